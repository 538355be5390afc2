// Runs in jsii's Node process before the aws bindings load; see bindings.py.
const fs = require("fs");
const Module = require("module");
const path = require("path");

// The package ships a lazy index that nothing uses.
const bindings = path.join("@cdktf", "provider-aws");
const resolve = Module._resolveFilename;
Module._resolveFilename = function (request, ...rest) {
  const file = resolve.call(this, request, ...rest);
  if (!request.endsWith(bindings) || path.basename(file) !== "index.js") return file;
  const lazy = path.join(path.dirname(file), "lazy-index.js");
  return fs.existsSync(lazy) ? lazy : file;
};

// Runs in jsii's Node process before the aws bindings load; see bindings.py.
const fs = require("fs");
const Module = require("module");
const path = require("path");

// The package ships a lazy index that nothing uses.
const bindings = /@cdkt[fn][\\/]provider-aws$/;
const resolve = Module._resolveFilename;
Module._resolveFilename = function (request, ...rest) {
  const file = resolve.call(this, request, ...rest);
  if (!bindings.test(request) || path.basename(file) !== "index.js") return file;
  const lazy = path.join(path.dirname(file), "lazy-index.js");
  return fs.existsSync(lazy) ? lazy : file;
};

const load = Module._load;
Module._load = function (request, parent, ...rest) {
  const framework = /[\\/](cdkt[fn])[\\/]lib[\\/]/.exec(parent?.filename ?? "")?.[1];
  // CDKTF loads its whole zip library, which only an archive asset needs.
  if (framework === "cdktf" && request === "archiver") {
    return (...given) => load.call(this, request, parent)(...given);
  }
  // Each token records the stack where it was made, which has no line of a Python app in it.
  if (framework && request.endsWith("/stack-trace")) {
    const exports = load.call(this, request, parent, ...rest);
    return { ...exports, captureStackTrace: () => [], captureCreationStack: () => [] };
  }
  return load.call(this, request, parent, ...rest);
};

// Two thirds of each of the frameworks' files is a source map in a comment, which is slow to parse.
const loadFile = Module._extensions[".js"];
Module._extensions[".js"] = function (module, file) {
  if (!/[\\/](cdkt[fn]|@cdkt[fn][\\/][^\\/]+)[\\/]lib[\\/]/.test(file)) return loadFile(module, file);
  const source = fs.readFileSync(file);
  const map = source.lastIndexOf("\n//# sourceMappingURL=");
  return module._compile(source.toString("utf8", 0, map < 0 ? undefined : map), file);
};

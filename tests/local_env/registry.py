"""An OCI registry that serves the stand-in charts under any path."""

import hashlib
import json
import re
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.local_env.certificate import Certificate
from tests.local_env.charts import chart_archive, chart_metadata
from tests.local_env.processes import LOOPBACK

_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_CONFIG = "application/vnd.cncf.helm.config.v1+json"
_CHART = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
_PULL = re.compile(r"/v2/(?:.+/)?(?P<chart>[^/]+)/(?:manifests|blobs)/(?P<reference>[^/]+)")


class Registry(ThreadingHTTPServer):
    """Serves TLS, as the Helm provider requires, and lets anyone log in.

    Attributes:
        host: `127.0.0.1:port`.
        url: What to use as a release's `repository`.
    """

    def __init__(self, certificate: Certificate) -> None:
        super().__init__((LOOPBACK, 0), _Handler)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate.path, certificate.key_path)
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.host = f"{LOOPBACK}:{self.server_port}"
        self.url = f"oci://{self.host}/karpenter"
        self._blobs: dict[str, tuple[str, bytes]] = {}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()

    def find(self, path: str) -> tuple[str, bytes] | None:
        """The media type and content at a URL path."""
        if path == "/v2/":
            return "application/json", b"{}"
        if not (pull := _PULL.fullmatch(path)):
            return None
        return self._blobs.get(pull["reference"]) or self._publish(*pull.groups())

    def _publish(self, chart: str, version: str) -> tuple[str, bytes] | None:
        if (archive := chart_archive(chart, version)) is None:
            return None
        manifest = {
            "schemaVersion": 2,
            "mediaType": _MANIFEST,
            "config": self._store(_CONFIG, json.dumps(chart_metadata(chart, version)).encode()),
            "layers": [self._store(_CHART, archive)],
        }
        return self._blobs[self._store(_MANIFEST, json.dumps(manifest).encode())["digest"]]

    def _store(self, media_type: str, content: bytes) -> dict:
        self._blobs[_digest(content)] = media_type, content
        return {"mediaType": media_type, "digest": _digest(content), "size": len(content)}


class _Handler(BaseHTTPRequestHandler):
    server: Registry

    def do_GET(self) -> None:
        if (found := self.server.find(self.path)) is None:
            self.send_error(404)
            return
        media_type, content = found
        self.send_response(200)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Docker-Content-Digest", _digest(content))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def do_HEAD(self) -> None:
        self.do_GET()

    def log_message(self, format: str, *args: object) -> None:
        """Keep requests out of the tests' output."""


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"

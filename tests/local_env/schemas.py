"""Serve the big providers' schemas from memory, without their largest resource types.

Every Terraform command first starts each provider only to ask for its schema. For the AWS provider
that costs 2 s, most of it spent on WAF and QuickSight. This server answers that first start with
the provider's own reply. Each later start, which validates, plans or applies, is the real provider.

Run as `python -m tests.local_env.schemas FOLDER`. It listens on a socket there for each provider.
"""

import functools
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from tests.local_env.tools import PLUGIN_PROTOCOLS, PROVIDERS

# The largest type that we use, aws_launch_template, has 6 KB.
_LARGEST_TYPE = 20_000
# The field numbers of resource types and of data sources.
_TYPE_FIELDS = (2, 3)
# A provider serves only a caller that sets this public constant of Terraform's plugin protocol.
_HANDSHAKE = {
    "TF_PLUGIN_MAGIC_COOKIE": "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"
}
_SCHEMA_METHOD = {5: "GetSchema", 6: "GetProviderSchema"}
_IDENTITY_METHOD = "GetResourceIdentitySchemas"


def _read_varint(message: bytes, position: int) -> tuple[int, int]:
    value = shift = 0
    while True:
        byte = message[position]
        value, shift, position = value | (byte & 0x7F) << shift, shift + 7, position + 1
        if byte < 0x80:
            return value, position


def _without_large_types(reply: bytes) -> bytes:
    """A reply is a protobuf message of messages, with one field for each type."""
    kept, start = [], 0
    while start < len(reply):
        tag, after_tag = _read_varint(reply, start)
        length, after_length = _read_varint(reply, after_tag)
        if tag >> 3 not in _TYPE_FIELDS or length <= _LARGEST_TYPE:
            kept.append(reply[start : after_length + length])
        start = after_length + length
    return b"".join(kept)


@functools.cache
def _replies(name: str, folder: Path) -> dict[str, bytes]:
    protocol = PLUGIN_PROTOCOLS[name]
    (program,) = PROVIDERS.glob(f"*/*/{name}/*/*/terraform-provider-*")
    environment = {
        **_HANDSHAKE,
        "PLUGIN_PROTOCOL_VERSIONS": str(protocol),
        "PLUGIN_UNIX_SOCKET_DIR": str(folder),
        "TF_LOG_SDK": "off",
        "GOGC": "400",
    }
    with subprocess.Popen([program], env=environment, stdout=subprocess.PIPE, text=True) as real:
        try:
            address = real.stdout.readline().split("|")[3]
            unlimited = [("grpc.max_receive_message_length", -1)]
            with grpc.insecure_channel(f"unix:{address}", unlimited) as channel:
                replies = {
                    method: channel.unary_unary(f"/tfplugin{protocol}.Provider/{method}")(b"")
                    for method in (_SCHEMA_METHOD[protocol], _IDENTITY_METHOD)
                }
        finally:
            real.kill()
    return {method: _without_large_types(reply) for method, reply in replies.items()}


def _end_launcher(pid_file: Path) -> bytes:
    """Terraform would wait 2 s for it to exit."""
    pid = int(pid_file.read_text())
    pid_file.unlink()
    os.kill(pid, signal.SIGTERM)
    return b""


def _serve(name: str, folder: Path) -> grpc.Server:
    def handler(method: str) -> grpc.RpcMethodHandler:
        return grpc.unary_unary_rpc_method_handler(lambda *_: _replies(name, folder)[method])

    protocol = PLUGIN_PROTOCOLS[name]
    methods = {method: handler(method) for method in (_SCHEMA_METHOD[protocol], _IDENTITY_METHOD)}
    service = grpc.method_handlers_generic_handler(f"tfplugin{protocol}.Provider", methods)
    shutdown = grpc.unary_unary_rpc_method_handler(lambda *_: _end_launcher(folder / f"{name}.pid"))
    control = grpc.method_handlers_generic_handler("plugin.GRPCController", {"Shutdown": shutdown})
    server = grpc.server(ThreadPoolExecutor(1), [service, control])
    server.add_insecure_port(f"unix:{folder / name}")
    server.start()
    return server


if __name__ == "__main__":
    servers = [_serve(name, Path(sys.argv[1])) for name in PLUGIN_PROTOCOLS]
    print("Listening", flush=True)
    threading.Event().wait()

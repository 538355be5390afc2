"""The AWS endpoint: logs each call, answers what moto cannot, and passes the rest on to it.

Run as `python -m tests.local_env.aws.server PORT CERTIFICATE`. Paths under /local_env/ control it.
"""

import dataclasses
import gc
import io
import json
import logging
import re
import sys
import threading
from pathlib import Path
from xml.sax.saxutils import escape

from moto.moto_api._internal.models import moto_api_backend
from moto.moto_server.werkzeug_app import DomainDispatcherApplication, create_backend_app
from werkzeug import Request, Response
from werkzeug.serving import make_server

from tests.local_env.aws import backends, eks_routes, gaps
from tests.local_env.aws.calls import AwsError, Call
from tests.local_env.aws.eks import Eks
from tests.local_env.aws.tokens import review_token
from tests.local_env.processes import LOOPBACK

_SCOPE = re.compile(r"Credential=(?P<key>[^/]+)/\d+/(?P<region>[^/]+)/(?P<service>[^/]+)/")


class Server:
    def __init__(self, certificate: bytes) -> None:
        self._certificate = certificate
        self._moto = DomainDispatcherApplication(create_backend_app)
        self._one_at_a_time = threading.Lock()
        self._calls: list[Call] = []
        self._done: dict[str, Response] = {}
        self._eks = Eks(certificate, "")

    def __call__(self, environ: dict, start_response):
        request = Request(environ)
        body = request.get_data()
        environ["wsgi.input"] = io.BytesIO(body)
        with self._one_at_a_time:
            if request.path.startswith("/local_env/"):
                response = _json(self._control(request.path.split("/")[2:], json.loads(body)))
            else:
                response = self._serve(request)
        return response(environ, start_response)

    def _serve(self, request: Request) -> Response:
        # On a busy machine the SDK now and then loses a reply and asks again. AWS knows a repeat
        # by its client token, which moto ignores; this header serves for every action.
        invocation = request.headers.get("Amz-Sdk-Invocation-Id")
        if invocation in self._done:
            print(f"Answering a repeated request again: {_read_call(request).name}", flush=True)
            return self._done[invocation]
        call = _read_call(request)
        self._calls.append(call)
        try:
            response = self._answer(call, request)
        except AwsError as error:
            response = _refusal(call, error)
        call.status = response.status_code
        if invocation and call.is_write and call.status < 300:
            self._done[invocation] = response
        return response

    def _answer(self, call: Call, request: Request) -> Response:
        if call.service == "eks":
            return _json(self._eks.answer(call))
        if (answer := gaps.fill_gap(call)) is not None:
            return _json(answer)
        return Response.from_app(self._moto, request.environ, buffered=True)

    def _control(self, command: list[str], arguments: dict) -> object:
        match command:
            case ["token-review", port]:
                return review_token(self._eks, f"https://{LOOPBACK}:{port}", arguments)
            case ["calls"]:
                return [dataclasses.asdict(call) for call in self._calls]
            case ["clear-calls"]:
                self._calls.clear()
            case ["endpoint"]:
                self._eks.endpoints[arguments["cluster_name"]] = arguments["endpoint"]
            case ["user"]:
                _add_user(**arguments)
            case ["reset"]:
                moto_api_backend.reset()
                self._calls.clear()
                self._eks = Eks(self._certificate, arguments["endpoint"])
            case _:
                raise LookupError(command)
        return None


def _add_user(name: str, access_key: str) -> None:
    region = "us-east-1"
    iam = backends.iam(region)
    iam.create_user(region, name)
    key = iam.create_access_key(name)
    iam.access_keys[access_key] = iam.access_keys.pop(key.access_key_id)
    key.access_key_id = access_key


def _read_call(request: Request) -> Call:
    scope = _SCOPE.search(request.headers.get("Authorization", ""))
    key, region, service = scope.groups() if scope else ("", "", "")
    if service == "eks":
        action, parameters = eks_routes.read_request(request)
    elif target := request.headers.get("X-Amz-Target"):
        action, parameters = target.rpartition(".")[2], json.loads(request.get_data() or "{}")
    else:
        parameters = request.values.to_dict()
        action = parameters.pop("Action", f"{request.method} {request.path}")
    return Call(service, action, region, key, parameters)


def _json(body: object, status: int = 200) -> Response:
    return Response(json.dumps(body), status, content_type="application/json")


def _refusal(call: Call, error: AwsError) -> Response:
    if call.service == "iam":
        detail = f"<Code>{error.code}</Code><Message>{escape(str(error))}</Message>"
        body = f"<ErrorResponse><Error><Type>Sender</Type>{detail}</Error></ErrorResponse>"
        return Response(body, error.status, content_type="text/xml")
    response = _json({"message": str(error)}, error.status)
    response.headers["x-amzn-errortype"] = error.code
    return response


if __name__ == "__main__":
    # moto keeps millions of objects, which the collector would scan again and again.
    gc.set_threshold(100_000)
    backends.keep_only_likely_managed_policies()
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = Server(Path(sys.argv[2]).read_bytes())
    make_server(LOOPBACK, int(sys.argv[1]), server, threaded=True).serve_forever()

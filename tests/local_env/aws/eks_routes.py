"""Turn an HTTP request to EKS into an action and its parameters, by botocore's model of the API."""

import functools
import json
import re
from urllib.parse import unquote

import botocore.session
from botocore.model import OperationModel
from werkzeug import Request


def read_request(request: Request) -> tuple[str, dict]:
    # ARNs in the path hold %2F, so match it before decoding it.
    path = request.environ["RAW_URI"].partition("?")[0]
    for pattern, operation in _routes():
        if operation.http["method"] == request.method and (match := pattern.fullmatch(path)):
            parameters = json.loads(request.get_data() or "{}")
            parameters.pop("clientRequestToken", None)
            for name, shape in operation.input_shape.members.items():
                label = shape.serialization.get("name", name)
                if shape.serialization.get("location") == "uri":
                    parameters[name] = unquote(match[label])
                elif values := request.args.getlist(label):
                    parameters[name] = values if shape.type_name == "list" else values[0]
            return operation.name, parameters
    return f"{request.method} {path}", {}


@functools.cache
def _routes() -> list[tuple[re.Pattern, OperationModel]]:
    model = botocore.session.get_session().get_service_model("eks")
    return [
        (re.compile(re.sub(r"{(\w+)}", r"(?P<\1>[^/]+)", operation.http["requestUri"])), operation)
        for operation in map(model.operation_model, model.operation_names)
    ]

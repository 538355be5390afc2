"""The backend of a config file."""

from typing import Any, NoReturn

from karpenter_constructs._constructs.framework.core import TerraformBackend, TerraformStack
from karpenter_constructs._stack.config.backends import CLOUD


class AnyBackend(TerraformBackend):
    """With its settings as the user wrote them. Terraform reads no template in them."""

    def __init__(self, stack: TerraformStack, kind: str, settings: dict[str, Any]) -> None:
        super().__init__(stack, "backend", kind)
        self._block = {kind: settings} if kind == CLOUD else {"backend": {kind: settings}}

    def to_terraform(self) -> dict[str, Any]:
        return {"terraform": self._block}

    def get_remote_state_data_source(self, *_: Any) -> NoReturn:
        raise TypeError("The app of a config file has no other stack to read this one.")

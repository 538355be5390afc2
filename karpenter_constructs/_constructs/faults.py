"""Collect what is wrong with a construct's arguments, and raise it all together."""

from collections.abc import Iterable

from constructs import Construct

from karpenter_constructs._constructs.framework.choice import refuse_other_framework
from karpenter_constructs._constructs.framework.core import Annotations, TerraformStack
from karpenter_constructs._constructs.stacks import record_of
from karpenter_constructs._model.argument_codes import INVALID_ARGUMENT
from karpenter_constructs._model.findings import (
    Code,
    ConfigurationError,
    Finding,
    Place,
    errors_in,
)
from karpenter_constructs._model.suggestions import nearest

IGNORE_CONTEXT = "karpenter-constructs:ignore"


class Faults:
    """The findings of one construct. Call `settle` before making any resource."""

    def __init__(self, construct: Construct, ignore: Iterable[str] = ()) -> None:
        refuse_other_framework(construct)
        self._construct = construct
        self._ignore = ignore
        self._findings: list[Finding] = []
        self.construct_path = construct.node.path

    def place(self, argument: str) -> Place:
        return Place(construct=self.construct_path, path=argument)

    def add(self, code: Code, argument: str, summary: str, cause: str, remedy: str) -> None:
        self._findings.append(code.at(self.place(argument), summary, cause, remedy))

    def extend(self, findings: Iterable[Finding]) -> None:
        self._findings.extend(findings)

    def choice(self, argument: str, value: object, allowed: Iterable[str]) -> None:
        """Refuse a value that is not one of a few words."""
        words = list(allowed)
        if value not in words:
            guess = nearest(str(value), words)
            remedy = f"Write {guess}." if guess else f"Write one of {', '.join(words)}."
            summary = f"{argument} has a value that does not exist"
            self.add(INVALID_ARGUMENT, argument, summary, f"it is {value!r}", remedy)

    def ignored_codes(self) -> list[str]:
        """The codes that this construct, or the app's context, silences."""
        return [*self._ignore, *(self._construct.node.try_get_context(IGNORE_CONTEXT) or ())]

    def settle(self) -> None:
        """Raise the errors so far, if any. Otherwise pass the warnings on to CDKTF."""
        findings, self._findings = self._findings, []
        if errors := errors_in(findings):
            raise ConfigurationError(errors)
        ignored = self.ignored_codes() if findings else ()
        if warnings := [finding for finding in findings if finding.code not in ignored]:
            record_of(TerraformStack.of(self._construct)).warnings.extend(warnings)
            # One annotation for all: each is a trip to Node, and there may be thousands.
            Annotations.of(self._construct).add_warning("\n".join(map(str, warnings)))

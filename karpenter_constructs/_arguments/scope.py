"""Where a construct's arguments were written, and the findings about them.

One run finds every mistake, and no finding follows from another. So an argument that cannot be read
is *refused*: its fault is reported, `Argument.report` says nothing more at or below its path, and
the rules go on with a stand-in for its value:

- Text, a number or a required argument becomes `REPORTED`. That is an unknown value, which rules
  pass over as they do a token. Test for it only where no token can stand, as before opening a file.
- A flag, a choice, a list or a mapping has no unknown value, since it decides which rules apply.
  It takes its default, as does the argument that an unknown key may have meant. Any rule could
  then be wrong, so the whole construct is refused, and `report_mismatch` is silent in the others.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from karpenter_constructs._model.documents import Origin
from karpenter_constructs._model.findings import (
    CONFLICTING_ARGUMENTS,
    Code,
    FieldPath,
    Finding,
    Place,
    errors_in,
)
from karpenter_constructs._model.unknowns import is_token, variable, with_expressions

NAME_TAKEN = Code("construct/name-taken")

REPORTED = variable("reported")
"""Stands for the value of a refused argument."""

Claims = Mapping[object, str]
"""The names that constructs have taken, each with its owner."""


@dataclass(kw_only=True, eq=False)
class Scope:
    """What one construct's model knows of its place in the stack, and what it has found."""

    origin: Origin
    owner: str = ""
    """The name by which other constructs' messages refer to this construct."""
    prefix: str = ""
    """The prefix of the construct's Terraform addresses."""
    is_config: bool = False
    """Whether the arguments are read as a file's keys even where Python gives them, as those of a
    KarpenterStack are."""
    ignore: Collection[str] = ()
    given_elsewhere: Collection[str] = ()
    """The arguments that come from another part of the file, so that no remedy offers them."""
    neighbours: Collection["Scope"] = ()
    """The scopes of all the constructs of the same config file, if there is one."""
    provider_alias: str | None = None
    taken: Claims = field(default_factory=dict)
    """The claims of earlier constructs."""
    resolve: Callable[[str], str] = with_expressions
    """Replaces each token in a text with the Terraform expression that it stands for."""
    convert: Callable[[Any, Any], Any] = lambda token, _: token
    """Casts a token to the Python type that its place takes. Terraform converts the value
    itself."""

    findings: list[Finding] = field(default_factory=list)
    claims: dict[object, str] = field(default_factory=dict)
    late_rules: list[Callable[["Argument"], None]] = field(default_factory=list)
    """The rules that wait for the claims of later constructs too. They may only warn."""
    refused: set[FieldPath] = field(default_factory=set)
    """The paths of the refused arguments. The empty path is the whole construct."""

    @property
    def in_file(self) -> bool:
        return self.is_config or self.origin.locate(()).file is not None

    @property
    def has_errors(self) -> bool:
        return bool(errors_in(self.findings))

    def shown(self, claims: Claims) -> list[Finding]:
        """The findings in a whole stack with these claims, less the warnings that are silenced."""
        whole = replace(self, taken=claims, findings=list(self.findings))
        for rule in self.late_rules:
            rule(Argument(whole))
        return [f for f in whole.findings if f.severity == "error" or f.code not in self.ignore]


@dataclass(frozen=True, slots=True)
class Argument:
    """An argument or a part of one. `at["addons"]["coredns"]` leads further in."""

    scope: Scope
    path: FieldPath = ()

    def __getitem__(self, step: str | int) -> "Argument":
        return Argument(self.scope, (*self.path, step))

    def below(self, *path: str | int) -> "Argument":
        return Argument(self.scope, (*self.path, *path))

    def in_document(self, origin: Origin) -> "Argument":
        """The top of a document that this argument names. Its findings are the construct's."""
        return Argument(replace(self.scope, origin=origin, refused=set()))

    @property
    def place(self) -> Place:
        return self.scope.origin.locate(self.path)

    @property
    def name(self) -> str:
        """The argument's name as the user wrote it, such as `network.zones[0]`."""
        return self.place.path

    @property
    def is_refused(self) -> bool:
        return any(self.path[:n] in self.scope.refused for n in range(len(self.path) + 1))

    def refuse(self) -> str:
        """Skip further checks of this argument, whose fault has been reported.

        Returns a stand-in for its value.
        """
        self.scope.refused.add(self.path)
        return REPORTED

    def report(self, code: Code, summary: str, cause: str, remedy: str) -> None:
        if not self.is_refused:
            self.scope.findings.append(code.at(self.place, summary, cause, remedy))

    def report_mismatch(self, code: Code, summary: str, cause: str, remedy: str) -> None:
        """Report a conflict with another construct, if all constructs were read whole."""
        if not any(Argument(each).is_refused for each in self.scope.neighbours):
            self.report(code, summary, cause, remedy)

    def add(self, findings: Iterable[Finding]) -> None:
        """Add findings that have their places already."""
        self.scope.findings += findings

    def for_provider(self, alias: str | None) -> "Argument":
        """This argument, with its names claimed for another provider than the construct's."""
        return replace(self, scope=replace(self.scope, provider_alias=alias))

    def owner_of(self, kind: object, name: str) -> str | None:
        """The other construct that uses this name for this kind of thing, if any."""
        return self.scope.taken.get((self.scope.provider_alias, kind, name))

    def claim(self, kind: object, name: str, remedy: str) -> None:
        """Refuse a name that another construct uses for this kind of thing."""
        if owner := self.owner_of(kind, name):
            cause = f"{owner} has it, with the same provider"
            self.report(NAME_TAKEN, f"the name {name} is taken", cause, remedy)
        self.scope.claims[self.scope.provider_alias, kind, name] = self.scope.owner

    def agreed(self, given: str | None, neighbour: str, theirs: str | None) -> str | None:
        """A value that another construct may supply too. Refuses two that are known to differ."""
        if given and theirs and given != theirs and not is_token(given) and not is_token(theirs):
            self.report_mismatch(
                CONFLICTING_ARGUMENTS,
                f"{self.name} differs from that of {neighbour}",
                f"one is {given!r}, the other {theirs!r}",
                f"Leave {self.name} out here, and give it to {neighbour} alone.",
            )
        return given or theirs

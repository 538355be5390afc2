"""How a construct gets on with the others of its app."""

from typing import TypeVar

from cdktf import TerraformStack
from constructs import Construct

from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.faults import Faults
from karpenter_constructs._model.findings import Code

NAME_TAKEN = Code("construct/name-taken", "error")

Other = TypeVar("Other", bound=Construct)


def in_same_stack(construct: Construct, other: Other | None) -> Other | None:
    """Neither a provider nor depends_on reaches into another stack."""
    if other is not None and TerraformStack.of(other) is TerraformStack.of(construct):
        return other
    return None


def claim_name(
    faults: Faults, builder: Builder, argument: str, name: tuple[object, ...], remedy: str
) -> None:
    """Refuse a name that another construct of the stack uses. `name` ends with the name itself."""
    owner = builder.record.owners.setdefault(name, faults.construct_path)
    if owner != faults.construct_path:
        summary = f"the name {name[-1]} is taken"
        faults.add(NAME_TAKEN, argument, summary, f"{owner} has it, with the same provider", remedy)

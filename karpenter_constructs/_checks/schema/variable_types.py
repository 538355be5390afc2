"""The type of Terraform variable that each field of a manifest takes."""

from karpenter_constructs._checks.schema import shapes
from karpenter_constructs._checks.schema.kinds import shapes_of
from karpenter_constructs._model.findings import FieldPath
from karpenter_constructs._model.releases.versions import NEWEST


def variable_types_at(kind: str, path: FieldPath) -> tuple[str, ...]:
    """Empty for a field that the schema lacks, or that no variable's type fits."""
    shape: shapes.Shape | None = shapes_of(NEWEST).get(kind)
    for step in path:
        match shape:
            case shapes.ObjectOf():
                shape = shape.fields.get(str(step))
            case shapes.MapOf():
                shape = shape.value
            case shapes.ListOf():
                shape = shape.item
            case _:
                return ()
    match shape:
        case shapes.Text(or_whole_number=True):
            return ("string", "number")
        case shapes.Text() | shapes.Choice():
            return ("string",)
        case shapes.Integer():
            return ("number",)
        case shapes.Boolean():
            return ("bool",)
        case shapes.ListOf(item=shapes.Text() | shapes.Choice()):
            return ("list(string)",)
    return ()

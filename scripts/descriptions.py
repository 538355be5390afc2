"""The docstrings below a class's attributes, which Python does not keep."""

import ast
import inspect
from functools import cache
from itertools import pairwise


@cache
def attribute_docs(kind: type) -> dict[str, str]:
    """By attribute, each on one line. Those of base classes count too."""
    docs = {}
    for base in reversed(kind.__mro__):
        if base.__module__.startswith("karpenter_constructs"):
            (definition,) = ast.parse(inspect.getsource(base)).body
            assert isinstance(definition, ast.ClassDef)
            for pair in pairwise(definition.body):
                match pair:
                    case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                        docs[name] = " ".join(text.split())
    return docs

"""HCL's operators: arithmetic, comparison, and the steps into a list or an object."""

import operator
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from karpenter_constructs._terraform.hcl.parsing import Expression
from karpenter_constructs._terraform.hcl.type_conversion import are_equal, collection
from karpenter_constructs._terraform.hcl.values import (
    BOOL,
    NUMBER,
    STRING,
    InvalidError,
    Unknown,
    UnknownError,
    Value,
    as_bool,
    as_dict,
    as_integer,
    as_list,
    as_number,
    as_text,
    known,
    parse_number,
)

_MANTISSA_BITS = 512
_INEXACT = "Terraform keeps more digits of this number than we do"

Operator = Callable[[Value, Value], Any]

Evaluate = Callable[[Expression], Value]


def _rounded(number: Fraction) -> Fraction:
    """The nearest of Terraform's binary floats."""
    exponent = number.numerator.bit_length() - number.denominator.bit_length()
    exponent += abs(number) >= Fraction(2) ** exponent
    scale = Fraction(2) ** (_MANTISSA_BITS - exponent)
    return round(number * scale) / scale


def _exactly(number: float) -> Fraction:
    return _rounded(Fraction(repr(number)))


def _arithmetic(function: Callable[[Any, Any], Any]) -> Operator:
    def calculate(left: Value, right: Value) -> int | float:
        first, second = as_number(left), as_number(right)
        is_product = function in (operator.mul, operator.truediv)
        if function is operator.truediv and not second:
            raise UnknownError("it divides by zero")
        if is_product and not first * second and min(first, second) < 0:
            raise UnknownError("Terraform has a negative zero")
        if isinstance(result := function(first, second), int):
            return parse_number(str(result))
        exact = _rounded(function(_exactly(first), _exactly(second)))
        if _exactly(float(exact)) != exact:
            raise UnknownError(_INEXACT)
        return parse_number(repr(float(exact)))

    return calculate


def _remainder(left: Value, right: Value) -> int:
    if not isinstance(as_number(left) + as_number(right), int) or not as_number(right):
        raise UnknownError(_INEXACT)
    remainder = abs(as_integer(left)) % abs(as_integer(right))
    return -remainder if as_integer(left) < 0 else remainder


def _comparison(function: Callable[[Any, Any], Any]) -> Operator:
    return lambda left, right: function(as_number(left), as_number(right))


# `&&` and `||` are the evaluator's, since they may not need their right side.
OPERATORS: dict[str, Operator] = {
    "+": _arithmetic(operator.add),
    "-": _arithmetic(operator.sub),
    "*": _arithmetic(operator.mul),
    "/": _arithmetic(operator.truediv),
    "%": _remainder,
    "<": _comparison(operator.lt),
    "<=": _comparison(operator.le),
    ">": _comparison(operator.gt),
    ">=": _comparison(operator.ge),
    "==": are_equal,
    "!=": lambda left, right: not are_equal(left, right),
}
UNARY_OPERATORS: dict[str, Callable[[Value], Any]] = {
    "!": lambda value: not as_bool(value),
    "-": lambda value: OPERATORS["*"](value, Value(-1, value.line)),
}


def step_into(whole: Value, step: Expression, evaluate: Evaluate) -> Value:
    """The value at `.name`, `.0` or `[key]`."""
    if step.rule == "braces_index":
        key = known(evaluate(step.parts()[0]))
    else:
        key = Value(step.written.lstrip(". "), step.line)
    if isinstance(whole.data, Unknown) and whole.data.is_reference:
        name = re.sub(r"\W+", "_", f"{whole.data.name}_{as_text(key)}", flags=re.ASCII)
        return Value(Unknown(name.strip("_"), is_reference=True), step.line)
    if isinstance(whole.data, list) and whole.kind != "set":
        if not 0 <= (index := as_integer(key)) < len(whole.data):
            raise InvalidError(f"the list has no item {index}")
        return as_list(whole)[index]
    if isinstance(whole.data, dict) and as_text(key) in whole.data:
        found: Value = whole.data[as_text(key)]
        return found
    if whole.is_unknown or isinstance(whole.data, dict):
        as_dict(whole)
    raise InvalidError(f"nothing here has the key {as_text(key)}")


def splat(whole: Value, steps: Expression, evaluate: Evaluate) -> Value:
    """The value at `[*]` or `.*` and the steps after it."""
    is_legacy = steps.rule == "attr_splat" and any(s.rule != "get_attr" for s in steps.parts())
    if whole.is_unknown or is_legacy or (whole.data is None and whole.type):
        raise UnknownError("only Terraform knows its items")
    single = [] if whole.data is None else [whole]
    items = as_list(whole) if isinstance(whole.data, list) else single
    if steps.parts() and whole.type and whole.type.element in (STRING, NUMBER, BOOL):
        raise InvalidError("its items have no attributes")
    for step in steps.parts():
        items = [step_into(item, step, evaluate) for item in items]
    if whole.kind in ("list", "set"):
        return collection("list", items, steps.line)
    return Value(items, steps.line)

"""The value of an HCL expression: Terraform's own, or else an unknown one that says why."""

import inspect
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

from karpenter_constructs._documents import syntax
from karpenter_constructs._model.findings import ConfigurationError, Finding
from karpenter_constructs._model.plain_data import MAX_DEPTH, too_deep
from karpenter_constructs._terraform.hcl import templates
from karpenter_constructs._terraform.hcl.encodings import ENCODING_FUNCTIONS, BadYamlError
from karpenter_constructs._terraform.hcl.file_set import TerraformOptions
from karpenter_constructs._terraform.hcl.functions import FUNCTIONS, Function
from karpenter_constructs._terraform.hcl.operators import (
    OPERATORS,
    UNARY_OPERATORS,
    splat,
    step_into,
)
from karpenter_constructs._terraform.hcl.parsing import Expression, unquoted
from karpenter_constructs._terraform.hcl.templates import render
from karpenter_constructs._terraform.hcl.text_functions import MAX_TEXT_LENGTH, TEXT_FUNCTIONS
from karpenter_constructs._terraform.hcl.type_conversion import only_text, to_shared_type, type_of
from karpenter_constructs._terraform.hcl.values import (
    InvalidError,
    Line,
    StepLimit,
    TooLargeError,
    Unevaluated,
    Unknown,
    UnknownError,
    Use,
    Value,
    as_bool,
    as_dict,
    as_list,
    as_text,
    at_line,
    entries,
    known,
    not_evaluable,
    parse_number,
)

Names = Mapping[str, Value]

_FUNCTIONS = FUNCTIONS | TEXT_FUNCTIONS | ENCODING_FUNCTIONS
# Their work does not grow with the size of their arguments' items.
_SHALLOW_FUNCTIONS = ("lookup", "length", "element", "keys", "merge", "values", "slice")
_TRAVERSALS = ("get_attr_expr_term", "index_expr_term", "identifier")
_BARE_KEY = re.compile(r"[\w-]+(\.[\w.-]+)?/[\w./-]+|[\w-]+\.[\w.-]+")
_LITERALS = {"true": True, "false": False, "null": None}


class ModuleScope(Protocol):
    """What expressions refer to outside themselves."""

    address: tuple[str, ...]

    def resolve(self, root: str, name: str, line: Line) -> Value | None:
        """The value of `root.name`, or None if nothing can have that name."""

    def function(self, name: str) -> Function | None:
        """A function that reads files."""


class Written(Protocol):
    """An expression or a block."""

    @property
    def written(self) -> str: ...

    @property
    def line(self) -> Line: ...


class FailedError(ConfigurationError):
    """Terraform fails on this expression, unless it is inside `try` or `can`."""


class LimitError(ConfigurationError):
    """The input is past a limit, so nothing more of it is evaluated."""


class Run:
    """What the evaluators of one root module share."""

    def __init__(self, root: Path | None, options: TerraformOptions) -> None:
        # The root module's folder, which standard input lacks.
        self.root, self.options = root, options
        self.steps = StepLimit()
        self.depth = 0
        # The tfvars files that have given a value so far.
        self.variable_files: set[str] = set()
        self.unknowns: Counter[int] = Counter()
        # The expressions that gave each unknown value, by the value's name.
        self.unevaluated: dict[str, dict[Any, Unevaluated]] = {}
        # The uses of each object that has been read, by its content.
        self.uses: dict[object, list[Use]] = {}

    def unknown(self, line: Line, problem: Finding) -> Value:
        """A new unknown value, with a name that no other has."""
        self.unknowns[line] += 1
        suffix = f"_{count}" if (count := self.unknowns[line]) > 1 else ""
        return Value(Unknown(f"value_on_line_{line:d}{suffix}"), line, problem=problem)


class Evaluator:
    """Evaluates expressions in one scope. `names` are those of `for`, `each` and templates."""

    def __init__(self, scope: ModuleScope, run: Run, names: Names | None = None) -> None:
        self._scope = scope
        self.run, self.steps = run, run.steps
        self.names = names or {}
        self._operands: list[Value] = []

    def with_names(self, names: Names) -> "Evaluator":
        return Evaluator(self._scope, self.run, {**self.names, **names})

    def value(self, expression: Expression | Value) -> Value:
        """Evaluate an expression.

        Raises ConfigurationError if Terraform would fail, or if the input is past a limit.
        """
        if isinstance(expression, Value):
            return expression
        inner = expression.unwrapped()
        handler = getattr(self, f"_on_{inner.rule}", self._unsupported)
        return self.guarded(inner, lambda: handler(inner))

    def guarded(self, expression: Written, compute: Callable[[], Value]) -> Value:
        """The result of `compute`, with whatever goes wrong in it placed at `expression`."""
        run, outer, self._operands = self.run, self._operands, []
        run.depth += 1
        try:
            run.steps.spend(1)
            if run.depth > MAX_DEPTH or (value := compute()).depth > MAX_DEPTH:
                raise LimitError([too_deep(expression.line.place)])
            run.steps.check_size(value.size)
        except UnknownError as error:
            # The first operand that could not be evaluated is the root cause.
            causes = (p for each in self._operands if not each.is_known for p in each.problems())
            problem = next(causes, None) or _finding(expression, error)
            value = run.unknown(expression.line, problem)
        except BadYamlError as error:
            raise FailedError(error.findings) from None
        except InvalidError as error:
            raise FailedError([_finding(expression, error)]) from None
        except TooLargeError as error:
            raise LimitError([_finding(expression, error)]) from None
        except RecursionError:
            raise LimitError([too_deep(expression.line.place)]) from None
        finally:
            run.depth -= 1
            operands, self._operands = self._operands, outer
        if value.is_unknown and not any(each.data is value.data for each in operands):
            # A block's own text does not name the block.
            written = getattr(expression, "reference", expression.written)
            found = run.unevaluated.setdefault(value.data.name, {})
            found.setdefault((self._scope.address, written), self.unevaluated(written))
        if run.depth:
            outer.append(value)
        return value

    def unevaluated(self, written: str) -> Unevaluated:
        """An expression in this scope."""
        return Unevaluated(written, self._scope.address, self.names)

    def charge(self, place: Written, steps: int) -> None:
        """Count work that is done outside any expression."""
        try:
            self.steps.spend(steps)
        except TooLargeError as error:
            raise LimitError([_finding(place, error)]) from None

    def _unsupported(self, _: Expression) -> Value:
        raise UnknownError("this kind of expression is left to Terraform")

    def _on_literal_value(self, expression: Expression) -> Value:
        return Value(_LITERALS[expression.written], expression.line)

    def _on_int_lit(self, expression: Expression) -> Value:
        return Value(parse_number(expression.written), expression.line)

    _on_float_lit = _on_int_lit

    def _on_identifier(self, expression: Expression) -> Value:
        if expression.written not in self.names:
            raise ConfigurationError([unquoted(expression.line.place)])
        return self.names[expression.written]

    def _on_string(self, expression: Expression) -> Value:
        written, line = expression.written, expression.line
        if "{" not in written and "\\" not in written:
            return Value(written[1:-1], line)
        self.steps.spend(_parsing_work(written))
        return render(templates.parse_string(written, line), line, self)

    def _on_heredoc_template(self, expression: Expression) -> Value:
        self.steps.spend(_parsing_work(expression.written))
        parts = templates.parse_heredoc(expression.written, expression.line)
        return render(parts, expression.line, self)

    _on_heredoc_template_trim = _on_heredoc_template

    def _on_tuple(self, expression: Expression) -> Value:
        return Value([self.value(item) for item in expression.parts()], expression.line)

    def _on_object(self, expression: Expression) -> Value:
        """Evaluate an object. The mistakes of all its entries are raised as one error."""
        data: dict[str, Value] = {}
        errors: list[ConfigurationError] = []
        for name, item in map(Expression.parts, expression.parts()):
            try:
                key, value = self._key(name), at_line(self.value(item), name.line)
            except LimitError:
                raise
            except ConfigurationError as error:
                errors.append(error)
                continue
            self.steps.spend(_shallow_work(value))
            text = as_text(key)
            if text in data:
                value = replace(
                    value, problem=syntax.duplicate_key(name.line.place, text, data[text].line)
                )
            data[text] = replace(value, problem=key.problem) if key.problem else value
        if errors:
            all_fail = all(type(error) is FailedError for error in errors)
            kind = FailedError if all_fail else ConfigurationError
            raise kind(dict.fromkeys(finding for error in errors for finding in error.findings))
        return Value(data, expression.line)

    def _key(self, name: Expression) -> Value:
        written = name.written
        if re.fullmatch(r"[A-Za-z_][\w-]*", written):
            return Value(written, name.line)
        is_reference = written.split(".")[0] in ("var", "local", *self.names)
        if _BARE_KEY.fullmatch(written) and not is_reference:
            raise ConfigurationError([unquoted(name.line.place)])
        return self.value(name.parts()[0])

    def _on_get_attr_expr_term(self, expression: Expression) -> Value:
        whole, step = expression.parts()
        root = whole.unwrapped()
        if root.rule != "identifier" or root.written in self.names or step.rule != "get_attr":
            return step_into(self.value(whole), step, self.value)
        value = self._scope.resolve(root.written, step.parts()[0].written, expression.line)
        if value is None:
            raise ConfigurationError([unquoted(expression.line.place)])
        return value

    _on_index_expr_term = _on_get_attr_expr_term

    def _on_full_splat_expr_term(self, expression: Expression) -> Value:
        whole, steps = expression.parts()
        if whole.unwrapped().rule.endswith("splat_expr_term"):
            raise UnknownError("a splat of a splat is left to Terraform")
        items = self.value(whole)
        self.steps.spend(items.size)
        return splat(items, steps, self.value)

    _on_attr_splat_expr_term = _on_full_splat_expr_term

    def _on_conditional(self, expression: Expression) -> Value:
        condition, *branches = expression.parts()
        taken, other = branches if as_bool(self.value(condition)) else reversed(branches)
        value = self.value(taken)
        if value.is_unknown:
            return value
        self.steps.spend(value.size // 4)
        # The result has the type that both branches share: `true ? 1 : "a"` is "1".
        try:
            alternative = self.value(other)
        except FailedError:
            if other.unwrapped().rule in _TRAVERSALS or _is_all_text(value):
                return value
            raise UnknownError("its type depends on a branch that fails") from None
        self.steps.spend(alternative.size // 4)
        if not alternative.is_known and _is_all_text(value):
            return value
        if alternative.is_unknown:
            return only_text(value)
        if alternative.kind == "any":
            return value
        if value.data is None and not value.type:
            return replace(value, type=type_of(alternative))
        return to_shared_type(value, alternative)

    def _on_unary_op(self, expression: Expression) -> Value:
        operand = self.value(expression.parts()[0])
        return Value(UNARY_OPERATORS[expression.written[0]](operand), expression.line)

    def _on_binary_op(self, expression: Expression) -> Value:
        left, term = expression.parts()
        sign, right = term.parts()
        if sign.written in ("&&", "||"):
            return Value(self._logic(left, right, decisive=sign.written == "||"), expression.line)
        first, second = self.value(left), self.value(right)
        self.steps.spend((first.size + second.size) // 2)
        return Value(OPERATORS[sign.written](first, second), expression.line)

    def _logic(self, left: Expression, right: Expression, *, decisive: bool) -> bool:
        sides: list[Value] = []
        try:
            sides.extend(map(self.value, (left, right)))
        except FailedError:
            if not (sides and sides[0].data is decisive):
                raise UnknownError("one of its sides fails") from None
        if any(side.data is None for side in sides):
            raise UnknownError("one of its sides is null")
        if decisive in [as_bool(side) for side in sides if side.is_known]:
            return decisive
        for side in sides:
            known(side)
        return not decisive

    def _on_for_tuple_expr(self, expression: Expression) -> Value:
        intro, item, *condition = expression.parts()
        return Value([each.value(item) for each in self._loop(intro, condition)], expression.line)

    def _on_for_object_expr(self, expression: Expression) -> Value:
        intro, key, item, *condition = expression.parts()
        groups: dict[str, list[Value]] = {}
        for each in self._loop(intro, condition):
            groups.setdefault(as_text(known(each.value(key))), []).append(each.value(item))
        line = expression.line
        if expression.has_ellipsis():
            return Value({name: Value(items, line) for name, items in groups.items()}, line)
        if any(len(items) > 1 for items in groups.values()):
            raise InvalidError("two of its items have the same key")
        return Value({name: items[0] for name, items in groups.items()}, line)

    def _loop(self, intro: Expression, condition: list[Expression]) -> Iterator["Evaluator"]:
        *names, items = intro.parts()
        for each in self.iterations([name.written for name in names], self.value(items)):
            if not condition or as_bool(each.value(condition[0].parts()[0])):
                yield each

    def iterations(self, names: list[str], items: Value) -> Iterator["Evaluator"]:
        """An evaluator for each item, with the `for`'s one or two names."""
        for entry in entries(items):
            self.steps.spend(1)
            yield self.with_names(dict(zip(reversed(names), reversed(entry), strict=False)))

    def _on_function_call(self, expression: Expression) -> Value:
        parts = expression.parts()
        name = "::".join(part.written for part in parts if part.rule == "identifier")
        written = parts[-1].parts() if parts[-1].rule == "arguments" else []
        if name in ("try", "can") and written and not parts[-1].has_ellipsis():
            found = self._first_valid(written)
            if name == "can":
                return Value(found is not None, expression.line)
            if found is None:
                raise InvalidError("none of its arguments has a value")
            return found
        function = _FUNCTIONS.get(name) or self._scope.function(name)
        if function is None:
            raise UnknownError(f"the function {name} is left to Terraform")
        arguments = [self.value(argument) for argument in written]
        if parts[-1].has_ellipsis():
            arguments += as_list(arguments.pop())
        if not _takes(function, len(arguments) + 1):
            raise UnknownError(f"this form of {name} is left to Terraform")
        self.steps.spend(sum(_work(name, argument) for argument in arguments))
        if name == "replace" and arguments[1].is_known and str(arguments[1].data).startswith("/"):
            self.steps.spend(min(len(as_text(arguments[0])), MAX_TEXT_LENGTH) * 2)
        result = function(expression.line, *arguments)
        self.steps.spend(_work(name, result))
        return result

    def _first_valid(self, candidates: list[Expression]) -> Value | None:
        for candidate in candidates:
            try:
                value = self.value(candidate)
            except FailedError:
                continue
            # What is unknown may yet fail, unless it was only looked up.
            if value.is_unknown or candidate.unwrapped().rule not in _TRAVERSALS:
                known(value)
            return value
        return None

    def template(self, text: Value, variables: Value) -> Value:
        """What `templatefile` makes of a file's text."""
        self.steps.spend(_parsing_work(as_text(text)))
        parts = templates.parse_template(as_text(text), text.line)
        return render(parts, text.line, Evaluator(self._scope, self.run, as_dict(variables)))


def _finding(expression: Written, why: Exception) -> Finding:
    return not_evaluable(expression.written, expression.line, str(why))


def _work(function: str, value: Value) -> int:
    """About how many steps it takes the function to read or to make this value."""
    return _shallow_work(value) if function in _SHALLOW_FUNCTIONS else value.size // 2


def _shallow_work(value: Value) -> int:
    return len(value.data) // 16 if isinstance(value.data, dict | list) else value.size // 16


def _parsing_work(template: str) -> int:
    return len(template) // 256 + template.count("\n") // 4 + template.count("{") * 4


def _is_all_text(value: Value) -> bool:
    return not isinstance(value.data, int | float) and all(map(_is_all_text, value.children()))


@lru_cache(maxsize=256)
def _takes(function: Function, count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    return True

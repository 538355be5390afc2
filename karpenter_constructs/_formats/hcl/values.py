"""The value of an HCL expression, with the line of each of its parts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from lark import Tree

from karpenter_constructs._formats import syntax
from karpenter_constructs._formats.hcl import functions, strings
from karpenter_constructs._formats.hcl.functions import Value
from karpenter_constructs._formats.hcl.parsing import Node, parse, unquoted
from karpenter_constructs._formats.source import Source, Spot
from karpenter_constructs._formats.yaml_scalars import typed
from karpenter_constructs._model.findings import ConfigurationError, Finding, Place
from karpenter_constructs._model.unknowns import is_token, variable

_REFERENCE = re.compile(r"[A-Za-z_][\w-]*(\.[\w-]+|\[\d+\])+")
_BARE_KEY = re.compile(r"(?!var\.|local\.)[\w-]+[./][\w./-]+")
_LITERALS = {"true": True, "false": False, "null": None}
_REMEDY = "Write the value itself; `terraform console` prints it."


@dataclass(frozen=True, slots=True)
class Expression:
    """A part of a parse tree, with its file."""

    node: Node
    file: str
    text: str
    line_offset: int = 0

    @property
    def line(self) -> int:
        return self.node.meta.line + self.line_offset

    @property
    def place(self) -> Place:
        return Place(file=self.file, line=self.line)

    @property
    def written(self) -> str:
        return self.text[self.node.meta.start_pos : self.node.meta.end_pos].strip()

    def parts(self) -> list["Expression"]:
        """The children that are neither punctuation nor comments."""
        return [
            Expression(child, self.file, self.text, self.line_offset)
            for child in self.node.children
            if isinstance(child, Tree) and child.data != "new_line_or_comment"
        ]


@dataclass
class Scope:
    """What `local.x` and `var.x` stand for. `collections` are variables that cannot be text."""

    named: dict[str, Expression] = field(default_factory=dict)
    collections: set[str] = field(default_factory=set)


class _UnevaluableError(Exception):
    def __init__(self, finding: Finding) -> None:
        self.finding = finding


def _unevaluable(expression: Expression, why: str) -> _UnevaluableError:
    summary = f"{syntax.excerpt(expression.written.partition(chr(10))[0])} cannot be evaluated"
    return _UnevaluableError(syntax.NOT_EVALUABLE.at(expression.place, summary, why, _REMEDY))


class Evaluator:
    """Evaluates what needs no state. A reference that only Terraform knows becomes a variable."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._findings: list[Finding] = []
        # Each named value with its size; None while it is being evaluated.
        self._known: dict[str, tuple[Value, int] | None] = {}
        self._size = 0
        self._depth = 0

    def attributes(self, attributes: list[Expression], at: Place) -> Source:
        """The `name = value` pairs of a block or a file. Raises ConfigurationError."""
        data, spots = self._pairs(attributes)
        if self._findings:
            raise ConfigurationError(dict.fromkeys(self._findings))
        return Source(data, at.file, (at.line or 1, spots))

    def _pairs(self, pairs: list[Expression]) -> tuple[dict[str, Any], dict[str, Spot]]:
        data: dict[str, Any] = {}
        spots: dict[str, Spot] = {}
        for pair in pairs:
            name, value = pair.parts()
            try:
                key = self._key(name)
                if key in data:
                    self._findings.append(syntax.duplicate_key(name.place, key, spots[key][0]))
                data[key], (_, inner) = self._value(value)
                spots[key] = (name.line, inner)
            except _UnevaluableError as error:
                self._findings.append(error.finding)
        return data, spots

    def _key(self, name: Expression) -> str:
        if re.fullmatch(r"[\w-]+", name.written):
            return name.written
        if _BARE_KEY.fullmatch(name.written):
            raise _UnevaluableError(unquoted(name.place, name.written))
        return self._spliced(name.parts()[0])

    def _value(self, expression: Expression) -> Value:
        while expression.node.data in ("expr_term", "interpolation"):
            expression = expression.parts()[0]
        evaluate = getattr(self, f"_on_{expression.node.data}", None)
        if evaluate is None:
            raise _unevaluable(expression, "loops, splats and directives are left to Terraform")
        self._grow(expression, 1)
        self._depth += 1
        try:
            if self._depth > syntax.MAX_DEPTH:
                raise ConfigurationError([syntax.too_deep(expression.place)])
            value: Value = evaluate(expression)
        except ConfigurationError:
            raise
        except (TypeError, ValueError, LookupError, ArithmeticError):
            raise _unevaluable(expression, "its parts are not of the types that it needs") from None
        finally:
            self._depth -= 1
        return value

    def _grow(self, expression: Expression, size: int) -> None:
        self._size += size
        if self._size > syntax.MAX_EXPANDED_VALUES:
            why = f"the file expands to more than {syntax.MAX_EXPANDED_VALUES:,} values"
            raise ConfigurationError([_unevaluable(expression, why).finding])

    def _certain(self, expression: Expression) -> Any:
        data = self._value(expression)[0]
        if is_token(data):
            raise _unevaluable(expression, "only Terraform knows it")
        return data

    def _spliced(self, expression: Expression) -> str:
        try:
            return functions.as_text(self._value(expression)[0])
        except TypeError:
            raise _unevaluable(expression, "it is not text") from None

    def _on_literal_value(self, expression: Expression) -> Value:
        return _LITERALS[expression.written], (expression.line, None)

    def _on_int_lit(self, expression: Expression) -> Value:
        return int(expression.written), (expression.line, expression.written)

    def _on_float_lit(self, expression: Expression) -> Value:
        return typed(expression.written), (expression.line, expression.written)

    def _on_identifier(self, expression: Expression) -> Value:
        raise _UnevaluableError(unquoted(expression.place, expression.written))

    def _on_tuple(self, expression: Expression) -> Value:
        values = [self._value(item) for item in expression.parts()]
        return [data for data, _ in values], (expression.line, [spot for _, spot in values])

    def _on_object(self, expression: Expression) -> Value:
        data, spots = self._pairs(expression.parts())
        return data, (expression.line, spots)

    def _on_string(self, expression: Expression) -> Value:
        parts = expression.parts()
        if len(parts) == 1 and parts[0].parts():
            return self._value(parts[0].parts()[0])
        return self._text(expression, "".join(map(self._string_part, parts)))

    def _string_part(self, part: Expression) -> str:
        if inner := part.parts():
            return self._spliced(inner[0])
        try:
            return strings.unescaped(str(part.node.children[0]))
        except ValueError as error:
            summary, remedy = f"HCL has no escape {error}", "Double the backslash."
            finding = syntax.SYNTAX.at(part.place, summary, "it is in a quoted string", remedy)
            raise _UnevaluableError(finding) from None

    def _on_heredoc_template(self, expression: Expression) -> Value:
        return self._text(expression, "".join(self._heredoc_pieces(expression)))

    _on_heredoc_template_trim = _on_heredoc_template

    def _heredoc_pieces(self, expression: Expression) -> Iterator[str]:
        body = strings.heredoc_body(str(expression.node.children[0]))
        for text, inner, line in strings.heredoc_parts(body):
            yield text
            if inner is None:
                continue
            offset, code = expression.line + line, f"x = {inner}"
            try:
                (attribute,) = Expression(parse(code, ""), expression.file, code, offset).parts()
                node = attribute.parts()[1]
                is_evaluable = not inner.strip().isidentifier()
            except (ConfigurationError, ValueError):
                is_evaluable = False
            if not is_evaluable:
                place = Place(file=expression.file, line=offset + 1)
                raise _UnevaluableError(
                    syntax.NOT_EVALUABLE.at(
                        place,
                        "this line of the heredoc cannot be evaluated",
                        "Terraform reads ${ and %{ in it as the start of a template",
                        "Write $${ or %%{ for the characters themselves, or write the value out.",
                    )
                )
            yield self._spliced(node)

    def _text(self, expression: Expression, text: str) -> Value:
        self._grow(expression, len(text) // syntax.CHARACTERS_A_VALUE)
        return text, (expression.line, None)

    def _on_get_attr_expr_term(self, expression: Expression) -> Value:
        written = expression.written
        if written in self._scope.named:
            return self._named(expression)
        root = ".".join(re.split(r"[.\[]", written)[:2])
        if root not in self._scope.named and _REFERENCE.fullmatch(written):
            return self._unknown(expression, root)
        whole, step = expression.parts()
        key = step.written.lstrip(".")
        if step.node.data == "braces_index":
            key = self._spliced(step.parts()[0])
        data, spot = self._value(whole)
        index: str | int = int(key) if isinstance(data, list) else key
        if not isinstance(data, dict | list) or (isinstance(data, dict) and key not in data):
            raise _unevaluable(expression, f"nothing known here has {key}")
        part = Source(data, spot=spot).child(index)
        return data[index], part.spot or spot  # type: ignore[index]

    _on_index_expr_term = _on_get_attr_expr_term

    def _unknown(self, expression: Expression, root: str) -> Value:
        kind = root.partition(".")[0]
        if kind in ("each", "count", "path", "self"):
            raise _unevaluable(expression, "only Terraform knows it")
        if kind == "local":
            raise _unevaluable(expression, "no file in this folder defines it")
        if expression.written in self._scope.collections:
            raise _unevaluable(expression, "it has no default, and no value in terraform.tfvars")
        # A resource's type has an underscore, so `m5.large` refers to nothing.
        if kind not in ("var", "module", "data", "terraform") and "_" not in kind:
            raise _UnevaluableError(unquoted(expression.place, expression.written))
        name = re.sub(r"\W+", "_", re.sub(r"^(var|module|data)\.", "", expression.written))
        return variable(name.rstrip("_")), (expression.line, None)

    def _named(self, reference: Expression) -> Value:
        name = reference.written
        definition = self._scope.named[name]
        if name not in self._known:
            self._known[name], before = None, self._size
            try:
                self._known[name] = (self._value(definition), self._size - before)
            except _UnevaluableError:
                del self._known[name]
                raise
        if (known := self._known[name]) is None:
            raise _unevaluable(reference, "it refers to itself")
        (data, spot), size = known
        self._grow(reference, size)
        # Lines of another file would be taken for lines of this one.
        return data, spot if definition.file == reference.file else (reference.line, None)

    def _on_conditional(self, expression: Expression) -> Value:
        condition, *branches = expression.parts()
        return self._value(branches[[True, False].index(self._certain(condition))])

    def _on_unary_op(self, expression: Expression) -> Value:
        operand = self._certain(expression.parts()[0])
        is_not = expression.written.startswith("!")
        return not operand if is_not else -functions.as_number(operand), (expression.line, None)

    def _on_binary_op(self, expression: Expression) -> Value:
        left, term = expression.parts()
        sign, right = term.parts()
        if sign.written not in functions.OPERATORS:
            raise _unevaluable(expression, f"the operator {sign.written} is left to Terraform")
        result = functions.OPERATORS[sign.written](self._certain(left), self._certain(right))
        return result, (expression.line, None)

    def _on_function_call(self, expression: Expression) -> Value:
        name, *rest = expression.parts()
        arguments, line = rest[-1].parts() if rest else [], expression.line
        if rearrange := functions.REARRANGING.get(name.written):
            return rearrange(line, *map(self._value, arguments))
        if splice := functions.SPLICING.get(name.written):
            return self._text(expression, splice(*(self._value(each)[0] for each in arguments)))
        if compute := functions.COMPUTING.get(name.written):
            return compute(*map(self._certain, arguments)), (line, None)
        raise _unevaluable(expression, f"the function {name.written} is left to Terraform")

"""The documents of a YAML file, so that an error or a template in one does not hide the others."""

import re
from collections.abc import Iterator, Sequence

from karpenter_constructs._documents import syntax, templates, unread
from karpenter_constructs._documents.source import Source
from karpenter_constructs._documents.unread import not_read
from karpenter_constructs._documents.yaml_text import AliasCount, parse_masked, parse_yaml
from karpenter_constructs._model.findings import ConfigurationError, Finding, Place

_BEFORE_SEPARATOR = re.compile(r"^(?=---(?:\s|$))", re.MULTILINE)


def documents_in(
    text: str, file: str, *, is_named: bool, is_deployed: bool, is_template: bool
) -> Iterator[Source | Finding]:
    """Each document that parses, and the findings of those that do not.

    Args:
        text: YAML or JSON.
        file: The name for messages.
        is_named: Report errors in documents that have nothing to do with Karpenter too.
        is_deployed: Nothing will render a template, so it is not read.
        is_template: The file's name or folder says so. What does not parse may be right as it is.
    """
    try:
        yield from parse_yaml(text, file, keep_tags=True)
        return
    except ConfigurationError:
        pass
    has_objects, aliases, first_line = unread.names_a_kind(text), AliasCount(), 1
    for document in _BEFORE_SEPARATOR.split(text):
        try:
            yield from parse_yaml(
                document, file, keep_tags=True, first_line=first_line, aliases=aliases
            )
        except ConfigurationError as error:
            first_error = error.findings[0]
            if unread.names_a_kind(document) and (is_template or templates.is_template(document)):
                read = _template(document, file, first_line, aliases, is_template)
                if is_deployed and not any(isinstance(each, Finding) for each in read):
                    place = Place(file=file, line=first_error.line)
                    remedy = templates.render_command(document, file)
                    read = [not_read(place, "it is a template, and nothing renders it", remedy)]
                yield from read
            elif first_error.code != syntax.TEMPLATE.name and not is_template:
                is_ours = unread.names_a_kind(document) or unread.may_be_convertible(document)
                if is_ours or is_named or is_deployed:
                    yield from error.findings
            elif is_named and not has_objects:
                yield from error.findings
            elif unread.may_be_convertible(document) and unread.has_pool_keys(document):
                remedy = "Pass the rendered file, such as the output of `atmos describe component`."
                yield not_read(Place(file=file, line=first_error.line), "it is a template", remedy)
        first_line += document.count("\n")


def _template(
    document: str, file: str, first_line: int, aliases: AliasCount, is_template: bool
) -> Sequence[Source | Finding]:
    """The document with its expressions as unknown values, or why it cannot be read so."""
    try:
        return parse_masked(templates.mask_template(document), file, first_line, aliases)
    except templates.DynamicStructureError as dynamic:
        place = Place(file=file, line=first_line + dynamic.line)
        cause = f"which fields there are depends on {syntax.excerpt(dynamic.expression)}"
    except ConfigurationError as error:
        if not (is_template or templates.has_more_than_dollars(document)):
            return error.findings
        place = Place(file=file, line=error.findings[0].line)
        cause = "it is not YAML until it is rendered"
    return [not_read(place, cause, templates.render_command(document, file))]

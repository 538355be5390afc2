"""Pieces of Markdown. A page is a series of blocks: headings, paragraphs and tables."""

import re
from collections.abc import Iterable, Sequence


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Empty if there are no rows. A column with nothing in it is left out."""
    columns = [column for column in zip(heads, *rows, strict=True) if any(column[1:])]
    lines = list(zip(*([head, "---", *cells] for head, *cells in columns), strict=True))
    return "\n".join(f"| {' | '.join(map(_cell, line))} |" for line in lines)


def link(heading: str, page: str = "") -> str:
    anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
    return f"[{heading}]({page}#{anchor})"


def _cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|")

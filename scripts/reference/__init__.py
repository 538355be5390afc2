"""The pages of docs/reference/, from docstrings, help texts and the registry of codes."""

from scripts.reference import commands, config, findings, python

_NOTICE = "<!-- `make reference` writes this page from the code. Do not edit it. -->"


def pages() -> dict[str, str]:
    """Each page's text, by its file's name."""
    blocks = {
        **python.pages(),
        "config.md": config.page(),
        "commands.md": commands.page(),
        "findings.md": findings.page(),
    }
    return {
        name: "\n\n".join(filter(None, (_NOTICE, *page))) + "\n" for name, page in blocks.items()
    }

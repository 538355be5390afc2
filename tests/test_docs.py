"""Run the examples of the README and the docs.

A page's blocks run in order, in an empty folder. A `python` block is executed, and so is each
`test_` function that it defines. A block whose first line is `# name.ext` is written to that file.
In a `console` block, what follows each `$` line must be its output, where `...` is any lines.
"""

import inspect
import os
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from karpenter_constructs._cli.main import main
from tests.reference import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"# ([\w./-]+\.\w+)\n")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


class FirstRun:
    """Stands for syrupy's fixture on the run that records: it takes any plain data."""

    def __eq__(self, other):
        return isinstance(other, dict | list | str) and bool(other)


def run_python(text, namespace, page):
    before = dict(namespace)
    exec(compile(text, str(page), "exec"), namespace)
    for name, function in list(namespace.items()):
        if name.startswith("test_") and before.get(name) is not function:
            function(*(FirstRun() for _ in inspect.signature(function).parameters))


def run_console(text):
    for command, wanted in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
        program, *arguments = shlex.split(command)
        assert program == "karpenter-constructs"
        result = CliRunner().invoke(main, arguments, catch_exceptions=False, prog_name=program)
        lines = (
            "(?:.*\n)*?" if line == "..." else f"{re.escape(line)}\n"
            for line in wanted.splitlines()
        )
        assert re.fullmatch("".join(lines), result.output), f"$ {command}\n{result.output}"


@pytest.mark.slow
@each_page
def test_examples(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Node keeps the working directory that it started in, so an App is told where to write.
    monkeypatch.setattr("cdktf.App.__init__", writing_under(tmp_path))
    namespace = {"__name__": "example"}
    for language, text in BLOCK.findall(page.read_text()):
        if name := FILE_NAME.match(text):
            Path(name[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(name[1]).write_text(text)
        if language == "python":
            run_python(text, namespace, page)
        elif language == "console":
            run_console(text)


def writing_under(folder):
    from cdktf import App

    construct = App.__init__

    def in_folder(self, *, outdir=None, **arguments):
        construct(self, outdir=os.fspath(folder / (outdir or "cdktf.out")), **arguments)

    return in_folder


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", BLOCK.sub("", linked.read_text()), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in anchors, f"{target}#{anchor}"


def test_messages_name_pages_that_exist():
    sources = (path.read_text() for path in (ROOT / "karpenter_constructs").rglob("*.py"))
    named = {page for source in sources for page in re.findall(r"docs/[\w/-]+\.md", source)}
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []

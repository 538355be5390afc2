"""What every later release has to keep. A snapshot here may gain lines, and must never lose one."""

import dataclasses
import importlib
import inspect
import json
import pkgutil
import re
import shutil
import subprocess
import sys

import click
import pytest

import karpenter_constructs
from karpenter_constructs import testing
from karpenter_constructs._cli.main import main
from karpenter_constructs._model.findings import Code
from tests.reference import ROOT

APPS = sorted(path.name for path in (ROOT / "apps").glob("*.py"))


def described(name, member):
    """A line for the name, for each argument with its default, and for each attribute."""
    yield name
    if callable(member) and not (isinstance(member, type) and issubclass(member, Exception)):
        function = member.__init__ if isinstance(member, type) else member
        for parameter in inspect.signature(function).parameters.values():
            if parameter.name != "self":
                yield f"{name}({parameter.replace(annotation=parameter.empty)})"
    if isinstance(member, type):
        ours = [base for base in member.__mro__ if base.__module__.startswith("karpenter_")]
        names = {n for base in ours for n in (*vars(base), *inspect.get_annotations(base))}
        fields = (
            {f.name for f in dataclasses.fields(member)} if dataclasses.is_dataclass(member) else ()
        )
        for attribute in sorted(n for n in names if not n.startswith("_") and n not in fields):
            if inspect.ismethod(method := getattr(member, attribute, None)):
                yield from described(f"{name}.{attribute}", method)
            else:
                yield f"{name}.{attribute}"


def every_code():
    modules = pkgutil.walk_packages(karpenter_constructs.__path__, "karpenter_constructs.")
    values = [value for m in modules for value in vars(importlib.import_module(m.name)).values()]
    return {value for value in values if isinstance(value, Code)}


@pytest.mark.parametrize("module", [karpenter_constructs, testing], ids=["root", "testing"])
def test_public_names(module, snapshot):
    lines = [line for name in module.__all__ for line in described(name, getattr(module, name))]
    assert "\n".join(lines) == snapshot


def test_type_checkers_see_the_same_names():
    source = inspect.getsource(karpenter_constructs)
    assert sorted(re.findall(r"(\w+) as \1\b", source)) == karpenter_constructs.__all__


def test_flags(snapshot):
    context = click.Context(main)
    commands = {name: main.get_command(context, name) for name in main.list_commands(context)}
    flags = [f"{name} {p.opts[0]}" for name, command in commands.items() for p in command.params]
    assert "\n".join(flags) == snapshot


def test_config_keys(snapshot):
    schema = json.loads((ROOT / "karpenter_constructs" / "config.schema.json").read_text())
    sections = {"": schema, **schema["$defs"]}
    keys = [f"{name}: {key}" for name, part in sections.items() for key in part["properties"]]
    assert "\n".join(sorted(keys)) == snapshot


@pytest.mark.slow
def test_finding_codes(snapshot):
    assert "\n".join(sorted(f"{code.name} {code.severity}" for code in every_code())) == snapshot


@pytest.mark.slow
def test_the_docs_have_an_entry_for_each_code_and_no_other():
    pages = "\n".join(page.read_text() for page in (ROOT / "docs" / "findings").glob("*.md"))
    entries = re.findall(r"^(?:\||#+) `([a-z-]+/[a-z0-9-]+)`", pages, re.MULTILINE)
    assert sorted(entries) == sorted(code.name for code in every_code())


@pytest.mark.slow
@pytest.mark.parametrize("app", APPS)
def test_terraform_addresses(app, tmp_path, monkeypatch, snapshot):
    monkeypatch.setenv("CDKTF_OUTDIR", str(tmp_path / "out"))
    # Node alone: a synth must not need Terraform.
    (tmp_path / "node").symlink_to(shutil.which("node"))
    monkeypatch.setenv("PATH", str(tmp_path))
    subprocess.run([sys.executable, ROOT / "apps" / app], cwd=tmp_path, check=True)
    (written,) = tmp_path.glob("out/stacks/*/cdk.tf.json")
    resources = json.loads(written.read_text())["resource"]
    addresses = [f"{kind}.{name}" for kind, named in resources.items() for name in named]
    assert "\n".join(addresses) == snapshot

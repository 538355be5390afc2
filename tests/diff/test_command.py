"""The `diff` command: its formats, its exit status, and git revisions."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

from karpenter_constructs import diff
from tests.diff.builders import node_class, pool, write
from tests.manual import DOCS, block_of
from tests.programs import invoke, run_cli

pytestmark = pytest.mark.usefixtures("in_empty_folder")

CONFIG = "name: prod\nregion: eu-west-1\nkubernetes_version: '1.33'\nkarpenter_version: 1.14.1\n"


def save(path, *manifests):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(yaml.safe_dump_all(manifests))


def effects(*arguments):
    result = invoke(["diff", *arguments, "--format", "json"])
    assert result.exit_code == 0, result.output
    return {each["name"]: each["effect"] for each in json.loads(result.stdout)["pools"]}


def error_codes(*arguments):
    result = invoke(["diff", *arguments, "--format", "json"])
    answer = json.loads(result.stdout)
    assert (result.exit_code, answer["pools"]) == (1, [])
    return {each["code"] for each in answer["findings"]}


def save_a_mixed_change():
    office = {"nodes": "0", "schedule": "0 9 * * mon-fri", "duration": "8h"}
    slow = {"consolidateAfter": "0s", "budgets": [{"nodes": "10%"}, office]}
    others = pool("idle", node_class="d"), node_class("d")
    save(
        "old.yaml",
        pool("web", disruption=slow),
        pool("gpu", labels={"gpu": "yes"}),
        pool("batch", node_class="d", limits={"cpu": 100}),
        node_class(tags={"team": "a"}, userData="#!/bin/bash\necho a\n"),
        *others,
    )
    save(
        "new.yaml",
        pool("web", disruption=slow),
        pool("gpus", labels={"gpu": "yes"}),
        pool("batch", node_class="d", limits={"cpu": 200}),
        node_class(tags={"team": "b"}, userData="#!/bin/bash\necho b\n"),
        *others,
    )


@pytest.mark.parametrize("output_format", ["text", "markdown", "json"])
def test_each_format(output_format, snapshot):
    save_a_mixed_change()
    result = invoke(["diff", "old.yaml", "new.yaml", "--nodes", "40", "--format", output_format])
    assert result.exit_code == 0
    assert result.stdout == snapshot


@pytest.mark.parametrize(
    ("after", "replace", "delete"),
    [
        ([pool(weight=5), pool("new")], 0, 0),
        ([pool(labels={"a": "b"})], 1, 0),
        ([pool(template={"expireAfter": "${TTL}"})], 1, 0),
        ([pool("other")], 1, 1),
    ],
)
def test_fail_on(after, replace, delete):
    save("old.yaml", pool(), node_class())
    save("new.yaml", *after, node_class())
    call = ["diff", "old.yaml", "new.yaml"]
    assert invoke(call).exit_code == 0
    assert invoke([*call, "--fail-on", "replace"]).exit_code == replace
    assert invoke([*call, "--fail-on", "delete"]).exit_code == delete


def test_users_text_stays_text():
    text = "```\n# @team <img src=x> [a](http://example.com) \x1b[2J|"
    save("old.yaml", pool(), pool("${A} @all *b*"), node_class(userData="a\n"))
    save("new.yaml", pool(), node_class(userData=text, tags={"a@b": "```"}))
    assert (
        "\x1b[2J"
        not in invoke(["diff", "old.yaml", "new.yaml", "--show-values"], color=True).stdout
    )
    comment = invoke(["diff", "old.yaml", "new.yaml", "--format=markdown", "--show-values"]).stdout
    tokens = MarkdownIt().parse(comment)
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} == {"text", "code_inline"}
    assert "@" not in "".join(child.content for child in inline if child.type == "text")
    assert any("<img src=x>" in token.content for token in tokens if token.type == "fence")
    assert sum(token.type == "heading_open" for token in tokens) == 3


def test_a_comment_fits_github_s_limit():
    write(Path("old.json"), [pool(f"p{number}") for number in range(400)])
    write(Path("new.json"), {"apiVersion": "v1", "kind": "List", "items": []})
    comment = invoke(["diff", "old.json", "new.json", "--format", "markdown"]).stdout
    assert comment.startswith("### This change deletes 400 pools")
    assert len(comment) < 65_536
    assert "more entries do not fit" in comment


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (None, "input/unreadable"),
        ("", "input/empty"),
        ("a: b\n", "input/unused-file"),
        (yaml.safe_dump({"extraObjects": [pool()]}), "input/not-read"),
    ],
)
def test_unreadable_input_on_either_side_is_an_error(content, code):
    save("good.yaml", pool(), node_class())
    if content is not None:
        Path("bad.yaml").write_text(content)
    assert error_codes("good.yaml", "bad.yaml") == error_codes("bad.yaml", "good.yaml") == {code}


@pytest.mark.parametrize(
    ("content", "code"),
    [
        ("kind: NodePool\napiVersion: karpenter.sh/v1\nspec: [\n", "input/syntax"),
        (yaml.safe_dump(pool() | {"kind": "Nodepool"}), "schema/unknown-kind"),
        (CONFIG + "manifests: [gone.yaml]\n", "input/unreadable"),
        (CONFIG + "deletion_policy: keep\n", "input/invalid-value"),
    ],
)
def test_a_change_that_mends_a_broken_file_passes_but_is_not_called_safe(content, code):
    save("good.yaml", pool(), node_class())
    Path("bad.yaml").write_text(content)
    assert error_codes("good.yaml", "bad.yaml") == {code}
    mended = invoke(["diff", "bad.yaml", "good.yaml"])
    assert mended.exit_code == 0
    assert "[diff/old-side-error]" in mended.stderr
    assert "may replace" in mended.stdout
    assert invoke(["diff", "bad.yaml", "good.yaml", "--fail-on", "replace"]).exit_code == 1


@pytest.mark.parametrize(
    "arguments", ["", "a b c", "- -", "--base main", "--base main a b", "--base main -"]
)
def test_a_wrong_call(arguments):
    assert invoke(["diff", *arguments.split()]).exit_code == 2


def test_one_input_has_to_be_a_plan():
    save("pools.yaml", pool())
    assert error_codes("pools.yaml") == {"diff/nothing-read"}


def commit():
    identity = ["-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false"]
    for command in (["init", "-q"], ["add", "-A"], [*identity, "commit", "-qm", "pools"]):
        subprocess.run(["git", *command], check=True)


def test_base_reads_the_files_that_the_path_refers_to_as_they_were():
    save("shared/pools.yaml", pool(), pool("gone"), node_class())
    save("old/pools.yaml", pool(), node_class())
    Path("prod").mkdir()
    Path("prod/pools").symlink_to("../shared")
    Path("prod/cluster.yaml").write_text(CONFIG + "manifests: [pools]\n")
    Path(".gitattributes").write_text("shared export-ignore\n")
    commit()
    assert set(effects("--base", "HEAD", "prod/cluster.yaml").values()) == {"none"}

    save("shared/pools.yaml", pool(), node_class(tags={"a": "b"}))
    assert effects("--base", "HEAD", "prod/cluster.yaml") == {"p": "all", "gone": "deleted"}
    assert "(HEAD:prod/pools/pools.yaml:" in invoke(
        ["diff", "--base", "HEAD", "prod"]
    ).stdout.replace("HEAD:shared", "HEAD:prod/pools")

    Path("old").rename("new")
    assert effects("--base", "HEAD", "old") == {"p": "deleted"}
    assert effects("--base", "HEAD", "new") == {"p": "added"}
    for moved in ("old", "new"):
        assert "[diff/path-on-one-side]" in invoke(["diff", "--base", "HEAD", moved]).stderr
    assert error_codes("--base", "HEAD", "neither") == {"input/unreadable"}
    assert error_codes("--base", "--help", "new") == {"diff/unreadable-revision"}


@pytest.mark.parametrize(("edited", "is_doubted"), [("other.yaml", False), ("pools.yaml", True)])
def test_a_new_path_gets_a_warning_only_if_its_pools_may_have_moved_there(edited, is_doubted):
    save("pools.yaml", pool(), pool("moved"), node_class())
    save("other.yaml", {"unrelated": 1})
    commit()
    save("new.yaml", pool("moved"), node_class())
    save(edited, pool(), node_class())
    assert effects("--base", "HEAD", "new.yaml") == {"moved": "added"}
    warnings = invoke(["diff", "--base", "HEAD", "new.yaml"]).stderr
    assert ("may have come from pools.yaml" in warnings) if is_doubted else warnings == ""


@pytest.mark.parametrize(
    ("gone", "is_doubted"), [("main.py", True), ("pools.yaml.tftpl", True), ("README.md", False)]
)
def test_a_new_path_s_pools_may_have_come_from_an_app_or_a_template(gone, is_doubted):
    Path(gone).write_text("NodePool")
    commit()
    Path(gone).unlink()
    save("new.yaml", pool(), node_class())
    warnings = invoke(["diff", "--base", "HEAD", "new.yaml"]).stderr
    assert (f"may have come from {gone}" in warnings) if is_doubted else warnings == ""


def test_a_branch_that_lacks_the_base_s_changes_to_the_path_is_told_so():
    for folder in ("prod", "staging"):
        save(f"{folder}/pools.yaml", pool(), node_class())
    commit()
    save("prod/pools.yaml", pool(), pool("newer"), node_class())
    commit()
    subprocess.run(["git", "branch", "ahead"], check=True)
    assert invoke(["diff", "--base", "HEAD~", "prod"]).stderr == ""

    subprocess.run(["git", "checkout", "-q", "HEAD~"], check=True)
    behind = invoke(["diff", "--base", "ahead", "prod", "--fail-on", "delete"])
    assert behind.exit_code == 1
    assert "[diff/behind-base]" in behind.stderr
    assert "prod/pools.yaml" in behind.stderr
    assert invoke(["diff", "--base", "ahead", "staging"]).stderr == ""


def test_the_manual_s_workflow_writes_a_comment_and_fails_on_a_deletion():
    workflow = yaml.safe_load(block_of(DOCS / "reviewing.md", "# .github"))
    [step] = (
        each for each in workflow["jobs"]["nodes"]["steps"] if " diff " in each.get("run", "")
    )
    Path("cluster.yaml").write_text(CONFIG)
    commit()
    subprocess.run(["git", "update-ref", "refs/remotes/origin/main", "HEAD"], check=True)
    Path("cluster.yaml").write_text(CONFIG + "node_pools: {}\n")
    command = step["run"].replace("$GITHUB_BASE_REF", "main").removesuffix(" > nodes.md")
    result = invoke(shlex.split(command)[1:])
    assert result.exit_code == 1
    assert result.stdout.startswith('### This change deletes pool "default"')


def test_base_reads_an_extended_file_as_it_was():
    Path("base.yaml").write_text(CONFIG)
    Path("prod").mkdir()
    Path("prod/cluster.yaml").write_text("extends: ../base.yaml\n")
    commit()
    Path("base.yaml").write_text(CONFIG + "tags: {team: a}\n")
    assert effects("--base", "HEAD", "prod/cluster.yaml") == {"default": "all"}


@pytest.mark.parametrize("name", ["large.yaml", "large.yaml.j2"])
def test_base_reads_a_large_file_as_it_was(name):
    save("pools/kept.yaml", pool(), node_class())
    Path("pools", name).write_text(f"# {'x' * 300_000}\n{yaml.safe_dump(pool('gone'))}")
    commit()
    Path("pools", name).unlink()
    assert effects("--base", "HEAD", "pools") == {"p": "none", "gone": "deleted"}


def test_base_refuses_a_file_that_git_cannot_give_as_it_was(tmp_path):
    save("pools.yaml", pool(), node_class())
    Path("lists.yaml").write_text(CONFIG + f"manifests: [{tmp_path}/pools.yaml]\n")
    Path("tags.yaml").write_text("tags: {team: a}\n")
    Path("extends.yaml").write_text(CONFIG + f"extends: {tmp_path}/tags.yaml\n")
    Path("link.yaml").symlink_to(tmp_path / "tags.yaml")
    Path("links.yaml").write_text(CONFIG + "extends: link.yaml\n")
    Path(".gitignore").write_text("out/\n")
    save("out/pools.yaml", pool(), node_class())
    commit()
    for path in ("lists.yaml", "extends.yaml", "links.yaml", "out/pools.yaml"):
        assert error_codes("--base", "HEAD", path) == {"diff/unreadable-revision"}


def test_a_class_s_changes_are_shown_once():
    pools = pool(), pool("slow", disruption={"consolidateAfter": "0s", "budgets": [{"nodes": "1"}]})
    save("old.yaml", *pools, node_class())
    save("new.yaml", *pools, node_class(tags={"a": "b"}))
    for form in ("text", "markdown"):
        shown = invoke(["diff", "old.yaml", "new.yaml", "--format", form]).stdout
        assert [shown.count(each) for each in ("spec.tags", "as above", "Pace")] == [1, 1, 2]


@pytest.mark.parametrize("output_format", ["text", "markdown", "json"])
def test_secrets_are_printed_only_when_asked_for(output_format):
    for side in ("old", "new"):
        values = {"controller": {"env": [{"name": "PROXY", "value": f"{side}-in-values"}]}}
        script = {"ami_alias": "al2023", "user_data": f"#!/bin/sh\necho {side}-in-user-data\n"}
        settings = {"classes": {"default": script}, "release": {"values": values}}
        Path(f"{side}.yaml").write_text(CONFIG + yaml.safe_dump(settings))
    call = ["diff", "old.yaml", "new.yaml", "--format", output_format]
    hidden, shown = invoke(call).output, invoke([*call, "--show-values"]).output
    assert "-in-" not in hidden + repr(diff("old.yaml", "new.yaml"))
    assert "It differs at line 2." in hidden
    assert "values.controller.env" in hidden
    assert "new-in-values" in shown
    assert "new-in-user-data" in shown


@pytest.mark.slow
def test_diff_starts_no_node(tmp_path):
    Path("old.yaml").write_text(CONFIG)
    Path("new.yaml").write_text(CONFIG + "tags: {team: a}\n")
    result = run_cli("diff", "old.yaml", "new.yaml", cwd=tmp_path, env={"PATH": ""})
    assert result.stdout.startswith('This change replaces every node of pool "default"')

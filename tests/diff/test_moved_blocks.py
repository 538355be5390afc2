"""Modules and resources that a `moved` block renames, and the references to them."""

import pytest

from karpenter_constructs import diff
from tests.diff.builders import outcomes
from tests.diff.folders import REPOSITORY, answer_for, edited, tagged_with, write_files

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.mark.parametrize(
    ("moved", "expected"),
    [("moved {\nfrom = module.eks\nto = module.main\n}\n", "none"), ("", "deleted?")],
)
def test_a_module_that_is_renamed_with_a_moved_block_changes_nothing(moved, expected):
    edits = {"eks.tf": ('module "eks"', f'{moved}module "main"')}
    answer = answer_for(REPOSITORY, edits)
    assert (outcomes(answer), answer.replaces_nodes) == ({"p": expected}, not moved)


_REFERRING = REPOSITORY | {
    "helm.tf": 'provider "kubectl" { host = module.eks.cluster_endpoint }\n',
    "karpenter.tf": REPOSITORY["karpenter.tf"].replace(
        "  name ", '  values = ["settings:\\n  clusterName: ${module.eks.cluster_name}"]\n  name '
    ),
    "pools.tf": 'locals { owner = "team-${module.eks.cluster_name}" }\n'
    + tagged_with("local.owner"),
}


def renamed(name, *, is_moved=True):
    files = {
        file: text.replace(f"module.{name}.", "module.main.").replace(f'"{name}" {{', '"main" {')
        for file, text in _REFERRING.items()
    }
    moved = f"moved {{\nfrom = module.{name}\nto = module.main\n}}\n"
    return files | {"moved.tf": moved if is_moved else None}


@pytest.mark.parametrize("name", ["eks", "vpc"])
def test_references_follow_a_moved_module_while_the_block_comes_stays_and_goes(name):
    steps = [_REFERRING, renamed(name), renamed(name), renamed(name, is_moved=False)]
    for number, files in enumerate(steps):
        write_files(str(number), files)
    for old, new in ("01", "12", "23"):
        assert diff(old, new).verdict == "This change replaces no node."
    assert outcomes(diff("0", "3")) == {"p": "deleted?"}


def test_an_unknown_value_in_the_controller_s_yaml_is_followed_to_its_definition():
    files = edited(REPOSITORY, {"karpenter.tf": _REFERRING["karpenter.tf"]})
    files = edited(files, {"karpenter.tf": ("module.eks.cluster_name", "data.a_b.c.value")})
    files["look-up.tf"] = 'data "a_b" "c" { name = "one" }\n'
    (reason,) = answer_for(files, {"look-up.tf": ("one", "other")}).stack
    assert (reason.path, reason.file) == ("release.values.settings.clusterName", "new/look-up.tf")


def test_a_moved_module_whose_inputs_change_too_may_replace_nodes():
    edits = edited(renamed("vpc"), {"vpc.tf": ("0.0/16", "0.0/17")})
    assert outcomes(answer_for(_REFERRING, edits)) == {"p": "deleted?"}


def key(name, usage="ENCRYPT_DECRYPT"):
    return f'resource "aws_kms_key" "{name}" {{\nkey_usage = "{usage}"\n}}\n'


def using(name):
    return tagged_with(f"aws_kms_key.{name}.arn")


def giving(name):
    return f'output "arn" {{ value = aws_kms_key.{name}.arn }}\n'


MOVE = "moved {\nfrom = aws_kms_key.a\nto = aws_kms_key.b\n}\n"
CALL = 'module "m" { source = "./m" }\n'
CALLER = CALL + tagged_with("module.m.arn")
OTHER = key("b", "SIGN_VERIFY")


@pytest.mark.parametrize(
    ("root", "inner", "expected"),
    [
        ((CALLER, CALLER), (key("a") + giving("a"), key("b") + giving("b") + MOVE), "none"),
        ((CALLER, CALLER), (key("a") + giving("a"), OTHER + giving("b") + MOVE), "all?"),
        ((CALL, CALL), (key("a") + using("a"), key("b") + using("b") + MOVE), "none"),
        ((CALL, CALL), (key("a") + using("a"), OTHER + using("b") + MOVE), "all?"),
        # The block that is moved is only a namesake of the one in the tag.
        (
            (CALL + key("a") + using("a"), CALL + key("b") + using("b")),
            (key("a"), key("b") + MOVE),
            "all?",
        ),
        (
            (CALLER + key("a"), CALLER + key("b") + MOVE),
            (key("a") + giving("a"), key("b") + giving("b")),
            "all?",
        ),
        ((CALLER + key("a"), CALLER + key("b") + MOVE), (key("a") + giving("a"),) * 2, "none"),
        ((CALL + key("a"), CALL + key("b") + MOVE), (key("a") + using("a"),) * 2, "none"),
    ],
)
def test_a_moved_block_holds_only_in_its_own_module(root, inner, expected):
    old, new = ({"main.tf": a, "m/main.tf": b} for a, b in zip(root, inner, strict=True))
    assert outcomes(answer_for(old, new)) == {"p": expected}


@pytest.mark.parametrize(("other", "expected"), [("b", "all?"), ("c", "none")])
@pytest.mark.parametrize("in_module", [False, True])
def test_nothing_is_moved_to_an_address_that_is_taken(in_module, other, expected):
    def files(name, text):
        inner = {"main.tf": CALLER, "m/main.tf": text + giving(name)}
        return inner if in_module else {"main.tf": text + using(name)}

    old, new = files("a", key("a") + key(other)), files("b", key("b") + MOVE)
    assert outcomes(answer_for(old, new)) == {"p": expected}


def test_a_moved_block_does_not_hold_in_another_root_module():
    cluster = 'resource "aws_eks_cluster" "a" { name = "shop" }\n'
    old = {"eks/main.tf": cluster + key("a"), "pools/main.tf": key("a") + using("a")}
    new = {"eks/main.tf": cluster + key("b") + MOVE, "pools/main.tf": key("b") + using("b")}
    assert outcomes(answer_for(old, new)) == {"p": "all?"}


def test_a_moved_block_s_name_in_a_file_that_is_read_is_text():
    main = tagged_with("local.sum") + 'locals { sum = filesha1("boot.sh") }\n'
    old = {"main.tf": main + key("a"), "boot.sh": "# From aws_kms_key.a"}
    new = {"main.tf": main + key("b") + MOVE, "boot.sh": "# From aws_kms_key.b"}
    assert outcomes(answer_for(old, new)) == {"p": "all?"}

"""Plans, states and cdk.tf.json files, for diff, check and explain."""

import json

import pytest
import yaml

from karpenter_constructs import ConfigurationError, diff
from tests.diff.builders import (
    CATEGORY,
    codes,
    node_class,
    outcome,
    outcomes,
    pool,
    requirement,
    write,
)
from tests.programs import check_findings, invoke

SECRET = "hunter2"
CHART = "./assets/karpenter-node-pools/chart"


def by_kind(*manifests):
    values = {}
    for manifest in manifests:
        values.setdefault(manifest["kind"], {})[manifest["metadata"]["name"]] = manifest
    return values


def release(*manifests, name="pools"):
    values = [json.dumps(by_kind(*manifests))]
    return {"name": name, "namespace": "kube-system", "chart": CHART, "values": values}


def change(address, before, after, actions=("update",), **marks):
    kind = address.removeprefix("module.m.").split(".")[0]
    index = {"index": address.split('"')[1]} if '"' in address else {}
    body = {"actions": list(actions), "before": before, "after": after, **marks}
    return {"address": address, "mode": "managed", "type": kind, "change": body, **index}


def plan(*changes):
    return {"format_version": "1.2", "planned_values": {}, "resource_changes": list(changes)}


def state(kind, *values):
    resources = [
        {"address": f"module.m.{kind}.r{at}", "mode": "managed", "type": kind, "values": each}
        for at, each in enumerate(values)
    ]
    root = {"child_modules": [{"resources": resources}]}
    return {"format_version": "1.0", "values": {"root_module": root}}


HOLDERS = {
    "kubernetes_manifest": lambda manifest: {"manifest": manifest},
    "kubectl_manifest": lambda manifest: {"yaml_body": yaml.safe_dump(manifest)},
    "local_file": lambda manifest: {"content": yaml.safe_dump(manifest)},
}


@pytest.mark.parametrize("kind", HOLDERS)
def test_a_plan_of_single_objects(kind):
    held = HOLDERS[kind]
    # A file is replaced for any change of its content.
    update = ["delete", "create"] if kind == "local_file" else ["update"]
    answer = diff(
        plan(
            change(f"{kind}.a", held(pool("a")), None, ["delete"]),
            change(f"{kind}.b", held(pool("b")), held(pool("b", weight=5)), update),
            change(f"{kind}.c", held(node_class()), held(node_class()), ["no-op"]),
            change(f"{kind}.d", held(pool("d")), held(pool("d", labels={"a": "b"})), update),
            change(f"{kind}.e", held(pool("e")), None, ["forget"]),
            change(f"{kind}.f", None, held(pool("f", labels={"new": "yes"})), ["create"]),
            change(f"{kind}.g", None, held({"apiVersion": "v1", "kind": "Secret"}), ["create"]),
        )
    )
    assert outcomes(answer) == {"a": "deleted", "b": "none", "d": "all", "e": "none", "f": "added"}


@pytest.mark.parametrize("kind", HOLDERS)
def test_check_and_explain_read_a_state(kind, tmp_path):
    impossible = pool(template={"requirements": [requirement(CATEGORY, "In", "zz")]})
    file = write(
        tmp_path / "state.json", state(kind, *map(HOLDERS[kind], (impossible, node_class())))
    )
    findings = check_findings(file)
    assert any(each["path"].startswith(f"module.m.{kind}.r0.") for each in findings)
    explained = json.loads(invoke(["explain", file, "--format", "json"]).stdout)
    assert [each["name"] for each in explained["pools"]] == ["p"]


def test_a_release_that_is_replaced_deletes_its_pools_unless_they_are_retained():
    kept = pool("kept")
    kept["metadata"]["annotations"] = {"helm.sh/resource-policy": "keep"}
    before, after = (release(pool(), kept, node_class(), name=name) for name in "ab")
    answer = diff(plan(change("helm_release.pools", before, after, ["delete", "create"])))
    assert outcomes(answer) == {"p": "deleted", "kept": "none"}


def retired_pool(**spec):
    retired = pool("retired", **spec)
    retired["spec"]["template"]["metadata"] = {
        "annotations": {"karpenter-constructs/retire": "true"}
    }
    return retired


def test_a_retired_pool_leaves_a_release_that_stays_without_losing_a_node():
    before, after = release(pool(), retired_pool(), node_class()), release(node_class())
    answer = diff(plan(change("helm_release.pools", before, after)))
    assert outcomes(answer) == {"p": "deleted", "retired": "none"}
    assert answer.verdict.endswith('all its nodes; removes retired pool "retired".')


def test_a_retired_static_pool_takes_its_tainted_nodes_with_it():
    before, after = release(retired_pool(replicas=2), node_class()), release(node_class())
    answer = diff(plan(change("helm_release.pools", before, after)))
    assert (answer.effects, answer.replaces_nodes) == ({"some"}, True)
    assert 'removes retired pool "retired"' in answer.verdict


STAYS = release(node_class())
WITH_RETIRED = release(retired_pool(), node_class())
NAMED = STAYS | {"values": [*STAYS["values"], '{"deletePools": ["retired"]}']}


@pytest.mark.parametrize(
    "unguarded",
    [
        change("helm_release.pools", WITH_RETIRED, NAMED),
        change("helm_release.pools", WITH_RETIRED, None, ["delete"]),
        change("helm_release.pools", WITH_RETIRED, STAYS, ["delete", "create"]),
        change("kubernetes_manifest.a", {"manifest": retired_pool()}, None, ["delete"]),
    ],
    ids=["in delete_pools", "release destroyed", "release replaced", "no chart"],
)
def test_a_retired_pool_whose_nodes_no_guard_counts_is_deleted(unguarded):
    answer = diff(plan(unguarded))
    assert outcomes(answer) == {"retired": "deleted"}
    assert "may be gone already" in answer.pools[0].reasons[0].message


def test_a_value_that_is_known_after_apply_may_replace_nodes():
    before, after = {"manifest": node_class()}, {"manifest": node_class(role=None)}
    unknown = {"manifest": {"spec": {"role": True}}, "object": True}
    unchanged = {"manifest": pool()}
    answer = diff(
        plan(
            change("kubernetes_manifest.c", before, after, after_unknown=unknown),
            change("kubernetes_manifest.p", unchanged, unchanged, ["no-op"]),
        )
    )
    assert outcomes(answer) == {"p": "all?"}
    assert answer.pools[0].reasons[0].after == "(known after apply)"


def test_undoing_an_edit_made_in_the_cluster_replaces_nodes():
    written, edited = pool(labels={"a": "b"}), pool(labels={"a": "edited"}, weight=None)
    before, after = ({"manifest": written, "object": live} for live in (edited, written))
    assert outcomes(diff(plan(change("kubernetes_manifest.p", before, after)))) == {"p": "all"}


def test_a_release_whose_values_are_unknown_is_not_a_deletion(tmp_path):
    before = release(pool("a"), pool("b"), node_class())
    unknown = change(
        "module.m.helm_release.pools",
        before,
        before | {"values": [None]},
        after_unknown={"values": [True]},
    )
    assert outcomes(diff(plan(unknown))) == {"a": "all?", "b": "all?"}
    marker = 'module.m.terraform_data.pools_nodes["{}"]'.format
    markers = (
        change(marker("a"), {}, {}, ["delete", "create"]),
        change(marker("b"), {}, None, ["delete"]),
        change(marker("c"), None, {}, ["create"]),
    )
    assert outcomes(diff(plan(unknown, *markers))) == {"a": "all?", "b": "deleted", "c": "added"}
    assert (
        "input/not-read" in invoke(["check", write(tmp_path / "plan.json", plan(unknown))]).stdout
    )


def sensitive_plans():
    before, after = node_class(tags={"a": "old"}), node_class(tags={"a": SECRET}, userData=SECRET)
    old_pool = pool(template={"requirements": [requirement("team", "In", "a", SECRET)]})
    new_pool = pool(template={"requirements": [requirement("team", "In", "a")]})
    whole = {"values": [True]}
    yield plan(
        change(
            "helm_release.pools",
            release(old_pool, before),
            release(new_pool, after),
            before_sensitive=whole,
            after_sensitive=whole,
        )
    )
    values = {
        "manifest": {"spec": {"template": {"spec": {"requirements": [{"values": [False, True]}]}}}}
    }
    yield plan(
        change(
            "kubernetes_manifest.p",
            {"manifest": old_pool},
            {"manifest": new_pool},
            before_sensitive=values,
        ),
        change(
            "kubernetes_manifest.c",
            {"manifest": before},
            {"manifest": after},
            after_sensitive={"manifest": {"spec": {"tags": {"a": True}, "userData": True}}},
        ),
    )
    text, marks = HOLDERS["kubectl_manifest"], {"yaml_body": True}
    shown = {
        "yaml_body_parsed": "kind: EC2NodeClass",
        "sensitive_fields": ["spec.tags", "spec.userData"],
    }
    yield plan(
        change("kubectl_manifest.p", text(old_pool), text(new_pool), before_sensitive=marks),
        change("kubectl_manifest.c", text(before), text(after) | shown, after_sensitive=marks),
    )


@pytest.mark.parametrize("sensitive", [*sensitive_plans()], ids=["helm", "kubernetes", "kubectl"])
def test_a_sensitive_value_is_compared_and_never_printed(sensitive, tmp_path):
    answer = diff(sensitive)
    assert outcomes(answer) == {"p": "all"}
    assert {reason.effect for reason in answer.pools[0].reasons} == {"all", "some"}
    assert SECRET not in repr(answer)
    file = write(tmp_path / "plan.json", sensitive)
    calls = [["diff", "--format", name] for name in ("text", "json", "markdown")]
    for call in (*calls, ["check"], ["explain"], ["convert"]):
        assert SECRET not in invoke([*call, file]).output


def test_an_invalid_sensitive_value_is_an_error_that_does_not_quote_it():
    after = release(pool(template={"expireAfter": SECRET}))
    bad = change("helm_release.pools", release(pool()), after, after_sensitive={"values": [True]})
    with pytest.raises(ConfigurationError, match="is not valid") as raised:
        diff(plan(bad))
    assert SECRET not in str(raised.value)


def stack_plan(kubernetes=("1.33", "1.33"), karpenter=("1.14.1", "1.14.1"), template=("1", "1")):
    custom = node_class("own", amiFamily="Custom", amiSelectorTerms=[{"id": "ami-1"}])
    pools = release(pool(), node_class(), pool("pinned", node_class="own"), custom)
    label = {"labels": {"karpenter.sh/controller": "true"}}
    return plan(
        change("helm_release.pools", pools, pools, ["no-op"]),
        change("aws_eks_cluster.c", *({"name": "prod", "version": each} for each in kubernetes)),
        change("helm_release.k", *({"chart": "karpenter", "version": each} for each in karpenter)),
        change(
            "aws_eks_node_group.g",
            *(label | {"launch_template": [{"version": each}]} for each in template),
        ),
    )


@pytest.mark.parametrize(
    ("versions", "aliased", "pinned", "findings"),
    [
        ({}, "none", "none", []),
        ({"kubernetes": ("1.33", "1.34")}, "all", "none", []),
        ({"kubernetes": ("1.33", "1.35")}, "all", "none", ["diff/kubernetes-version-step"]),
        ({"kubernetes": ("1.33", "1.32")}, "all", "none", ["diff/kubernetes-rollback"]),
        ({"karpenter": ("1.11.3", "1.12.0")}, "all?", "all?", []),
        ({"karpenter": ("1.12.0", "1.14.1")}, "none", "none", []),
        ({"template": ("1", "2")}, "none", "none", ["diff/controller-nodes-roll"]),
    ],
)
def test_the_stack_s_changes_in_a_plan(versions, aliased, pinned, findings):
    answer = diff(stack_plan(**versions))
    assert outcomes(answer) == {"p": aliased, "pinned": pinned}
    assert codes(answer) == findings


SUBNET = {"id": "subnet-1", "tags": {"karpenter.sh/discovery": "prod"}}
OTHER = {"id": "subnet-2", "tags": {"tier": "data"}}
GROUP = {"node_group_name": "apps", "version": "1.33", "scaling_config": [{"desired_size": 3}]}
CLUSTER = change("aws_eks_cluster.c", {"name": "prod"}, {"name": "new"}, ["delete", "create"])
REPLACE, DELETE = ["delete", "create"], ["delete"]
CONTROLLER = {"chart": "karpenter", "values": ["settings: {clusterName: prod}"]}
CRDS = {"name": "crd", "chart": "karpenter-crd"}


@pytest.mark.parametrize(
    ("changed", "of_pool", "of_group"),
    [
        (CLUSTER, "deleted", None),
        (change("aws_eks_cluster.c", {"name": "prod"}, None, ["forget"]), "none", None),
        (change("aws_subnet.a", SUBNET, SUBNET, REPLACE), "all?", None),
        (change("aws_subnet.a", SUBNET, SUBNET | {"tags": {}}), "some?", None),
        (change("helm_release.k", None, CONTROLLER, ["create"]), "none", None),
        (change("helm_release.k", CONTROLLER, CONTROLLER | {"values": ["{}"]}), "all?", None),
        (change("aws_subnet.a", OTHER, None, DELETE), "none", None),
        (change("aws_subnet.a", None, SUBNET, ["create"]), "none", None),
        (change("aws_security_group.a", SUBNET, SUBNET, REPLACE), "all", None),
        (change("aws_security_group.a", None, SUBNET, ["create"]), "all?", None),
        (change("aws_security_group.a", OTHER, OTHER, REPLACE), "none", None),
        (change("aws_iam_role.a", {"name": "nodes"}, {"name": "nodes"}, REPLACE), "all?", None),
        (change("aws_iam_role.a", {"name": "ci"}, None, DELETE), "none", None),
        (change("helm_release.crd", CRDS, None, DELETE), "deleted", None),
        (
            change(
                "helm_release.crd", CRDS | {"values": ["helm.sh/resource-policy"]}, None, DELETE
            ),
            "none",
            None,
        ),
        (change("aws_eks_node_group.g", GROUP, None, DELETE), "none", "deleted"),
        (change("aws_eks_node_group.g", GROUP, GROUP, REPLACE), "none", "deleted"),
        (change("aws_eks_node_group.g", GROUP, GROUP, REPLACE[::-1]), "none", "all"),
        (change("aws_eks_node_group.g", GROUP, GROUP | {"version": "1.34"}), "none", "all"),
        (change("aws_eks_node_group.g", GROUP, GROUP | {"labels": {"a": "b"}}), "none", None),
        (
            change(
                "aws_eks_node_group.g", GROUP, GROUP | {"scaling_config": [{"desired_size": 2}]}
            ),
            "none",
            "some",
        ),
    ],
)
def test_each_type_of_resource_in_a_plan(changed, of_pool, of_group):
    pools = release(pool(), node_class())
    answer = diff(plan(change("helm_release.pools", pools, pools, ["no-op"]), changed))
    assert outcomes(answer) == {"p": of_pool}
    assert [outcome(each) for each in answer.node_groups] == [of_group] * bool(of_group)
    is_harmless = (of_pool, of_group) == ("none", None)
    assert answer.replaces_nodes != is_harmless == ("replaces no node" in answer.verdict)


def test_what_a_failed_replacement_left_behind_is_not_the_resource_at_its_address():
    live, left = ({"manifest": pool(labels={"a": each})} for each in ("live", "left"))
    kept = change("kubernetes_manifest.p", live, live, ["no-op"])
    deposed = change("kubernetes_manifest.p", left, None, DELETE) | {"deposed": "1a2b3c4d"}
    assert outcomes(diff(plan(kept, deposed))) == {"p": "none"}

    with_deposed = state("kubernetes_manifest", live)
    resources = with_deposed["values"]["root_module"]["child_modules"][0]["resources"]
    resources.append(resources[0] | {"values": left, "deposed_key": "1a2b3c4d"})
    assert outcomes(diff(with_deposed, state("kubernetes_manifest", live))) == {"p": "none"}


def test_the_headline_names_the_worst_thing_first():
    pools = release(pool(), node_class())
    made_anew = change("helm_release.pools", None, pools, ["create"])
    for changes in ([CLUSTER], [CLUSTER, made_anew]):
        verdict = diff(plan(*changes)).verdict
        assert verdict == "This change replaces the cluster, and with it every node."
    subnet = change("aws_subnet.a", SUBNET, SUBNET, REPLACE)
    verdict = diff(plan(change("helm_release.pools", pools, release(node_class())), subnet)).verdict
    assert verdict.startswith(
        'This change replaces a subnet that nodes may be in; deletes pool "p"'
    )


def test_with_no_pool_in_the_input_the_headline_counts_only_lost_subnets_and_each_once():
    classes = change("helm_release.pools", *[release(node_class())] * 2, ["no-op"])
    replaced = diff(plan(classes, change("aws_subnet.a", SUBNET, SUBNET, REPLACE)))
    assert replaced.verdict.startswith("This change replaces a subnet that")
    assert {(each.category, each.resource) for each in replaced.stack} == {("replaced", "subnet")}
    untagged = diff(plan(classes, change("aws_subnet.a", SUBNET, SUBNET | {"tags": {}})))
    assert untagged.replaces_nodes
    assert "subnet" not in untagged.verdict


def configuration(*manifests, **blocks):
    values = {"name": "pools", "chart": CHART, "values": ["${jsonencode(local.objects)}"]}
    resources = {"helm_release": {"pools": values}} | blocks.pop("resource", {})
    return {"locals": {"objects": by_kind(*manifests)}, "resource": resources, **blocks}


def test_a_configuration_s_escapes_are_undone_and_its_references_are_unknown():
    script = 'echo ${HOME} %{x} $${y} "}"'
    escaped = 'echo $${HOME} %%{x} ${"$$"}{y} "}"'
    assert not diff(
        [pool(), node_class(userData=script)], configuration(pool(), node_class(userData=escaped))
    ).replaces_nodes
    looked_up = configuration(pool(), node_class(role='${one(data.x.y["}"].names)}'))
    assert outcomes(diff([pool(), node_class()], looked_up)) == {"p": "all?"}
    assert outcomes(diff(looked_up, looked_up)) == {"p": "none"}


def test_a_role_and_a_variable_are_followed_to_what_decides_them():
    def stack(prefix="nodes-", default="a"):
        objects = pool(), node_class(role="${aws_iam_role.node.name}", tags={"a": "${var.team}"})
        role = {"aws_iam_role": {"node": {"name_prefix": prefix}}}
        return configuration(*objects, resource=role, variable={"team": {"default": default}})

    assert outcomes(diff(stack(), stack(prefix="other-"))) == {"p": "all"}
    assert outcomes(diff(stack(), stack(default="b"))) == {"p": "all?"}


@pytest.mark.parametrize(
    ("edit", "expected"),
    [({"path": "/b"}, "all?"), ({"stage": "test"}, "all?"), ({"unused": "/b"}, "none")],
)
def test_a_look_up_is_followed_through_the_look_ups_and_modules_that_it_uses(edit, expected):
    def stack(path="/a", stage="prod", unused="/a"):
        parameters = {
            "team": {"name": "${data.aws_ssm_parameter.prefix.value}/${module.naming.id}"},
            "prefix": {"name": path},
            "unused": {"name": unused},
        }
        return configuration(
            pool(),
            node_class(tags={"team": "${data.aws_ssm_parameter.team.value}"}),
            data={"aws_ssm_parameter": parameters},
            module={"naming": {"source": "cloudposse/label/null", "stage": stage}},
        )

    assert outcomes(diff(stack(), stack(**edit))) == {"p": expected}


def test_a_cdk_tf_json_is_read_when_it_or_its_own_folder_is_named(tmp_path):
    file = write(tmp_path / "out" / "cdk.tf.json", configuration(pool(), node_class()))
    write(tmp_path / "out" / "plan.json", stack_plan())

    def checked(path):
        return invoke(["check", str(path)]).stderr

    assert "Checked 2 objects" in checked(file)
    assert "Checked 2 objects" in checked(tmp_path / "out")
    assert "Checked" not in checked(tmp_path)


@pytest.mark.parametrize(
    "unreadable",
    [
        {"resource": {"kubectl_manifest": {"node_pool": {"yaml_body": '${file("p.yaml")}'}}}},
        {"resource": {"kubernetes_manifest": {"x": {"manifest": pool(), "count": "${var.n}"}}}},
        {
            "resource": {
                "helm_release": {"raw": {"chart": "raw", "values": [yaml.safe_dump([pool()])]}}
            }
        },
        state("helm_release", release(pool()) | {"set": [{"name": "NodePool.p", "value": "null"}]}),
        state("helm_release", {"chart": "./charts/nodepools", "values": ["team: a"]}),
        {"module": {"pools": {"source": "./pools", "objects": [pool()]}}},
        {"version": 4, "lineage": "x", "terraform_version": "1.9.0", "resources": []},
        stack_plan() | {"errored": True},
        plan({"address": "a.b"}),
        json.dumps(stack_plan())[:-40],
    ],
)
def test_what_cannot_be_read_is_an_error_and_no_deletion(unreadable, tmp_path):
    good, bad = write(tmp_path / "good.json", [pool(), node_class()]), tmp_path / "bad.json"
    bad.write_text(unreadable if isinstance(unreadable, str) else json.dumps(unreadable))
    for sides in ((good, str(bad)), (str(bad), good)):
        result = invoke(["diff", *sides, "--format", "json"])
        answer = json.loads(result.stdout)
        assert (result.exit_code, answer["pools"]) == (1, [])
        codes = {each["code"] for each in answer["findings"]}
        assert codes <= {"input/not-read", "input/terraform-json"}


def test_a_group_whose_maximum_falls_may_lose_nodes():
    tag = [{"key": "kubernetes.io/cluster/a"}]
    sizes = [{"name": "a", "tag": tag, "max_size": size} for size in (9, 2)]
    assert diff(plan(change("aws_autoscaling_group.a", *sizes))).replaces_nodes
    assert not diff(plan(change("aws_autoscaling_group.a", *reversed(sizes)))).replaces_nodes

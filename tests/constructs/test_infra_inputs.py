"""Every input and output of the terraform-aws-eks sub-module, and what each input does."""

import inspect
import json
from functools import cache
from typing import NamedTuple

import pytest

from karpenter_constructs import KarpenterInfra
from karpenter_constructs.testing import new_stack, synthesize
from tests.cli.configs import ON_EXISTING, run
from tests.constructs.karpenter_kit import (
    KEY,
    OIDC,
    POLICY,
    ROLE,
    make_infra,
    stack_with_providers,
    synthesize_infra,
)
from tests.reference import REFERENCE, needs_reference

ABSENT = "absent"
CONTROLLER = "aws_iam_role/karpenter_controller"
MAIN = "aws_iam_policy/karpenter_controller"
NODE = "aws_iam_role/karpenter_node"
QUEUE = "aws_sqs_queue/karpenter"
IDENTITY = "aws_eks_pod_identity_association/karpenter_controller"
ENTRY = "aws_eks_access_entry/karpenter_node"
PROFILE = "aws_iam_instance_profile/karpenter_node"
RULE = "aws_cloudwatch_event_rule/karpenter_spot_interrupt"
ATTACHMENT = "aws_iam_role_policy_attachment/karpenter"
TRUST = "data/aws_iam_policy_document/karpenter_controller_trust"
OWN_KEY = {"queue_managed_sse_enabled": False, "queue_kms_master_key_id": KEY}
OWN_ROLE = {"create_node_iam_role": False, "node_iam_role_arn": ROLE}
OUR_TRUST = ["${jsonencode(local.karpenter_controller_trust)}"]
REGIONAL = (QUEUE, "aws_sqs_queue_policy/karpenter", RULE, IDENTITY, ENTRY)


def permission(policy, sid, part="Resource"):
    return f"aws_iam_policy/karpenter_controller_{policy}/policy/Statement/{sid}/{part}"


class Case(NamedTuple):
    argument: str
    arguments: dict
    expected: dict


def case(argument, value, expected, **beside):
    return Case(argument, {**beside, argument: value}, expected)


EFFECTS = [
    case("create", False, {CONTROLLER: ABSENT, "data": ABSENT, "locals": ABSENT}),
    case(
        "tags",
        {"a": "b"},
        {f"{each}/tags/a": "b" for each in (CONTROLLER, MAIN, NODE, QUEUE, IDENTITY, ENTRY, RULE)},
    ),
    case(
        "cluster_name",
        "other",
        {
            f"{QUEUE}/name": "Karpenter-other",
            f"{NODE}/name_prefix": "Karpenter-other-",
            f"{ENTRY}/cluster_name": "other",
            f"{IDENTITY}/cluster_name": "other",
            f"{RULE}/tags/ClusterName": "other",
        },
    ),
    case(
        "region",
        "us-west-2",
        {
            f"{each}/region": "us-west-2"
            for each in (*REGIONAL, RULE.replace("rule", "target"), "data/aws_region/karpenter")
        },
    ),
    case("create_iam_role", False, {CONTROLLER: ABSENT, MAIN: ABSENT, IDENTITY: ABSENT}),
    case(
        "enable_inline_policy",
        True,
        {
            "aws_iam_policy": ABSENT,
            "aws_iam_role_policy/karpenter_controller/name_prefix": "KarpenterController-",
        },
    ),
    case("iam_role_name", "Role", {f"{CONTROLLER}/name_prefix": "Role-"}),
    case("iam_role_use_name_prefix", False, {f"{CONTROLLER}/name": "KarpenterController"}),
    case("iam_role_path", "/r/", {f"{CONTROLLER}/path": "/r/"}),
    case("iam_role_description", "${mine}", {f"{CONTROLLER}/description": "${mine}"}),
    case("iam_role_max_session_duration", 7200, {f"{CONTROLLER}/max_session_duration": 7200}),
    case(
        "iam_role_permissions_boundary_arn", POLICY, {f"{CONTROLLER}/permissions_boundary": POLICY}
    ),
    case("iam_role_tags", {"a": "own"}, {f"{CONTROLLER}/tags": {"a": "own"}}, tags={"a": "b"}),
    case(
        "iam_policy_name",
        "Mine",
        {f"{MAIN}/name_prefix": "Mine-", f"{MAIN}_profiles/name_prefix": "Mine-Profiles-"},
    ),
    case("iam_policy_use_name_prefix", False, {f"{MAIN}/name": "KarpenterController"}),
    case("iam_policy_path", "/a/", {f"{MAIN}/path": "/a/", f"{MAIN}_discovery/path": "/a/"}),
    case("iam_policy_description", "Mine", {f"{MAIN}/description": "Mine"}),
    case(
        "iam_role_override_assume_policy_documents",
        ["{}"],
        {
            f"{TRUST}_overrides/source_policy_documents": OUR_TRUST,
            f"{TRUST}_overrides/override_policy_documents": ["{}"],
        },
    ),
    case(
        "iam_role_source_assume_policy_documents",
        ["{}"],
        {
            f"{TRUST}_sources/source_policy_documents": ["{}"],
            f"{TRUST}_sources/override_policy_documents": OUR_TRUST,
            f"{CONTROLLER}/assume_role_policy": f"${{{TRUST.replace('/', '.')}_sources.json}}",
        },
    ),
    case(
        "iam_policy_statements",
        [{"sid": "Mine", "actions": ["s3:Get*"], "resources": ["arn:aws:s3:::&{aws:userid}"]}],
        {
            permission("extra", "Mine"): ["arn:aws:s3:::${aws:userid}"],
            f"{ATTACHMENT}_controller_extra/role": "${aws_iam_role.karpenter_controller.name}",
        },
    ),
    case(
        "iam_role_policies",
        {"a.b": POLICY},
        {
            "locals/karpenter_controller_additional_policies": {"a.b": POLICY},
            f"{ATTACHMENT}_controller_additional/policy_arn": "${each.value}",
        },
    ),
    case(
        "ami_id_ssm_parameter_arns",
        ["arn:x"],
        {permission("discovery", "ReadImageParameters"): ["arn:x"]},
    ),
    case("create_pod_identity_association", False, {IDENTITY: ABSENT}),
    case("namespace", "mine", {f"{IDENTITY}/namespace": "mine"}),
    case("service_account", "me", {f"{IDENTITY}/service_account": "me"}),
    case(
        "enable_spot_termination",
        False,
        {QUEUE: ABSENT, RULE: ABSENT, permission("discovery", "ReadInterruptions"): ABSENT},
    ),
    case("queue_name", "events", {f"{QUEUE}/name": "events"}),
    case("queue_managed_sse_enabled", False, {f"{QUEUE}/sqs_managed_sse_enabled": ABSENT}),
    case(
        "queue_kms_master_key_id",
        "alias/mine",
        {
            f"{QUEUE}/kms_master_key_id": "alias/mine",
            "data/aws_kms_key/karpenter_queue/key_id": "alias/mine",
            permission("keys", "DecryptInterruptions"): ["${data.aws_kms_key.karpenter_queue.arn}"],
        },
        **OWN_KEY,
    ),
    case(
        "queue_kms_data_key_reuse_period_seconds",
        600,
        {f"{QUEUE}/kms_data_key_reuse_period_seconds": 600},
        **OWN_KEY,
    ),
    case(
        "queue_policy_statements",
        {
            "Mine": {
                "effect": "Deny",
                "not_actions": ["sqs:Get*"],
                "not_principals": [{"type": "AWS", "identifiers": [name]} for name in "ab"],
                "condition": [{"test": "Null", "variable": "k", "values": ["true"]}],
            }
        },
        {
            "aws_sqs_queue_policy/karpenter/policy/Statement/Mine": {
                "Sid": "Mine",
                "Effect": "Deny",
                "NotAction": ["sqs:Get*"],
                "NotPrincipal": {"AWS": ["a", "b"]},
                "Resource": "${aws_sqs_queue.karpenter.arn}",
                "Condition": {"Null": {"k": ["true"]}},
            }
        },
    ),
    case(
        "create_node_iam_role", False, {NODE: ABSENT, f"{ATTACHMENT}_node_cni": ABSENT}, **OWN_ROLE
    ),
    case(
        "cluster_ip_family",
        "ipv6",
        {
            f"{ATTACHMENT}_node_cni": ABSENT,
            "aws_iam_role_policy/karpenter_node_cni_ipv6/name": "CniIpv6",
        },
    ),
    case(
        "node_iam_role_arn",
        ROLE,
        {
            f"{ENTRY}/principal_arn": ROLE,
            f"{PROFILE}/role": "nodes",
            permission("profiles", "PassNodeRole"): [ROLE],
        },
        create_node_iam_role=False,
        create_instance_profile=True,
    ),
    case("node_iam_role_name", "Node", {f"{NODE}/name_prefix": "Node-"}),
    case("node_iam_role_use_name_prefix", False, {f"{NODE}/name": "Karpenter-prod"}),
    case("node_iam_role_path", "/n/", {f"{NODE}/path": "/n/"}),
    case("node_iam_role_description", "Nodes", {f"{NODE}/description": "Nodes"}),
    case("node_iam_role_max_session_duration", 9000, {f"{NODE}/max_session_duration": 9000}),
    case(
        "node_iam_role_permissions_boundary",
        f"{POLICY}2",
        {f"{NODE}/permissions_boundary": f"{POLICY}2"},
    ),
    case("node_iam_role_attach_cni_policy", False, {f"{ATTACHMENT}_node_cni": ABSENT}),
    case(
        "node_iam_role_additional_policies",
        {"a": POLICY},
        {
            "locals/karpenter_node_additional_policies": {"a": POLICY},
            f"{ATTACHMENT}_node_additional/for_each": "${local.karpenter_node_additional_policies}",
        },
    ),
    case(
        "node_iam_role_tags",
        {"a": "b"},
        {f"{NODE}/tags": {"a": "b"}, f"{PROFILE}/tags": {"a": "b"}},
        create_instance_profile=True,
    ),
    case("create_access_entry", False, {ENTRY: ABSENT}),
    case("access_entry_type", "EC2_WINDOWS", {f"{ENTRY}/type": "EC2_WINDOWS"}),
    case("create_instance_profile", True, {f"{PROFILE}/name_prefix": "Karpenter-prod-"}),
    case("rule_name_prefix", "Rule", {f"{RULE}/name_prefix": "RuleSpotInterrupt-"}),
    case(
        "ebs_kms_key_arns",
        [KEY],
        {permission("keys", "UseVolumeKeys"): [KEY], permission("keys", "LendVolumeKeys"): [KEY]},
    ),
    case(
        "allow_spot_service_linked_role",
        False,
        {permission("profiles", "CreateSpotRole", "Condition"): ABSENT},
    ),
    case(
        "enable_irsa",
        True,
        {
            f"{CONTROLLER}/assume_role_policy/Statement/IRSA/Principal": {"Federated": OIDC},
            f"{CONTROLLER}/assume_role_policy/Statement/IRSA/Condition/StringEquals": {
                "oidc.example.com/id/A1:sub": "system:serviceaccount:kube-system:karpenter",
                "oidc.example.com/id/A1:aud": "sts.amazonaws.com",
            },
        },
        irsa_oidc_provider_arn=OIDC,
    ),
]

# A synth is slow, so the inputs that take a value share one, each with a value of its own. These
# others turn something off or meet another input, and share only where neither can hide the other.
APART = (
    ("create",),
    ("tags", "iam_role_use_name_prefix", "node_iam_role_attach_cni_policy", "enable_irsa"),
    ("cluster_name", "iam_policy_use_name_prefix", "iam_role_source_assume_policy_documents"),
    ("create_iam_role", "node_iam_role_use_name_prefix", "queue_managed_sse_enabled"),
    ("enable_inline_policy", "create_access_entry", "create_instance_profile"),
    ("enable_spot_termination", "create_node_iam_role", "iam_role_tags"),
    (
        "create_pod_identity_association",
        "node_iam_role_arn",
        "queue_kms_data_key_reuse_period_seconds",
    ),
)

OUTPUTS = {
    "iam_role_name": "aws_iam_role.karpenter_controller.name",
    "iam_role_arn": "aws_iam_role.karpenter_controller.arn",
    "iam_role_unique_id": "aws_iam_role.karpenter_controller.unique_id",
    "queue_arn": "aws_sqs_queue.karpenter.arn",
    "queue_name": "aws_sqs_queue.karpenter.name",
    "queue_url": "aws_sqs_queue.karpenter.url",
    "node_iam_role_name": "aws_iam_role.karpenter_node.name",
    "node_iam_role_arn": "aws_iam_role.karpenter_node.arn",
    "node_iam_role_unique_id": "aws_iam_role.karpenter_node.unique_id",
    "node_access_entry_arn": "aws_eks_access_entry.karpenter_node.access_entry_arn",
    "instance_profile_arn": "aws_iam_instance_profile.karpenter_node.arn",
    "instance_profile_id": "aws_iam_instance_profile.karpenter_node.id",
    "instance_profile_name": "aws_iam_instance_profile.karpenter_node.name",
    "instance_profile_unique": "aws_iam_instance_profile.karpenter_node.unique_id",
}


def at(result, path):
    """A resource's argument, a data source's or a local. A statement is found by its sid."""
    first, *steps = path.split("/")
    found = result.resources(first) if first.startswith("aws_") else result.config.get(first)
    found = found or ABSENT
    for step in steps:
        if isinstance(found, list):
            found = {statement.get("Sid"): statement for statement in found}
        found = ABSENT if found is ABSENT else found.get(step, ABSENT)
    return found


@cache
def by_default():
    return synthesize_infra()


def group_of(effect):
    return next((group for group in APART if effect.argument in group), None)


@cache
def synthesized_with(group):
    given = [effect.arguments for effect in EFFECTS if group_of(effect) == group]
    return synthesize_infra(**{name: value for each in given for name, value in each.items()})


def sub_module():
    return json.loads((REFERENCE / "upstream" / "karpenter-module.json").read_bytes())


@pytest.mark.slow
@pytest.mark.parametrize("effect", EFFECTS, ids=lambda effect: effect.argument)
def test_an_input_has_its_effect(effect):
    result, expected = synthesized_with(group_of(effect)), effect.expected
    assert {path: at(result, path) for path in expected} == expected
    assert all(at(by_default(), path) != value for path, value in expected.items())


@needs_reference
def test_every_input_is_taken_under_its_name_and_default_and_has_an_effect_test():
    parameters = inspect.signature(KarpenterInfra.__init__).parameters
    theirs = {name: each["default"] for name, each in sub_module()["inputs"].items()}
    ours = {name: parameters[name].default for name in theirs if name in parameters}
    assert json.loads(json.dumps(ours)) == theirs
    assert theirs.keys() <= {effect.argument for effect in EFFECTS}


@needs_reference
def test_every_output_is_tested():
    assert {*OUTPUTS, "event_rules", "namespace", "service_account"} == set(sub_module()["outputs"])


def test_outputs_refer_to_their_resources():
    from cdktf import TerraformOutput

    stack = stack_with_providers()
    infra = make_infra(stack, create_instance_profile=True, namespace="a", service_account="b")
    TerraformOutput(stack, "all", value={name: getattr(infra, name) for name in OUTPUTS})
    TerraformOutput(stack, "rule", value=infra.event_rules["spot_interrupt"].arn)
    outputs = synthesize(stack).config["output"]
    assert outputs["all"]["value"] == {name: f"${{{value}}}" for name, value in OUTPUTS.items()}
    assert outputs["rule"]["value"] == f"${{{RULE.replace('/', '.')}.arn}}"
    assert (infra.namespace, infra.service_account) == ("a", "b")


def test_with_create_false_no_cluster_is_needed_and_outputs_are_none():
    infra = KarpenterInfra(stack_with_providers(), "off", create=False)
    assert {getattr(infra, name) for name in OUTPUTS} == {None}
    assert infra.event_rules == infra.resources == {}


def test_with_create_false_the_stack_is_left_as_it_was():
    stack = new_stack()
    KarpenterInfra(stack, "off", create=False)
    assert synthesize(stack).config == synthesize(new_stack()).config


@pytest.mark.usefixtures("in_empty_folder")
@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ({}, "Karpenter-prod- followed by digits"),
        ({"node_iam_role_use_name_prefix": False}, "Karpenter-prod"),
        (OWN_ROLE, "nodes"),
    ],
)
def test_a_class_with_another_role_is_told_the_node_roles_name(arguments, name):
    classes = "classes: {a: {ami_alias: al2023@v20250915, role: other}}"
    result = run("check", f"{ON_EXISTING}karpenter: {json.dumps(arguments)}\n{classes}")
    assert f"it is other, and the nodes' role is {name}\n" in result.stdout


@needs_reference
def test_every_resource_of_the_sub_module_is_adopted_under_some_inputs():
    policies = {
        "iam_role_policies": {"a": POLICY},
        "node_iam_role_additional_policies": {"a": POLICY},
    }
    adopted = {
        move["from"].removeprefix('module.all["a"].').partition("[")[0]
        for inputs in (
            {"create_instance_profile": True, **policies},
            {"enable_inline_policy": True},
        )
        for move in synthesize_infra(adopt_from='module.all["a"]', **inputs).config["moved"]
    }
    assert adopted == set(sub_module()["resources"])


def test_an_adopted_policy_shrinks_only_after_all_the_others_are_attached():
    statements = [{"actions": ["s3:Get*"], "resources": ["*"]}]
    result = synthesize_infra(iam_policy_statements=statements, ebs_kms_key_arns=[KEY])
    assert set(at(result, f"{MAIN}/depends_on")) == {
        f"aws_iam_role_policy_attachment.karpenter_controller_{policy}"
        for policy in ("profiles", "discovery", "keys", "extra")
    }


def test_adopting_ipv6_nodes_keeps_their_old_policy_beside_ours():
    result = synthesize_infra(adopt_from="module.old", cluster_ip_family="ipv6")
    policy = result.resources("aws_iam_role_policy")["karpenter_node_cni_ipv6"]
    assert policy["name"] == "CniIpv6"
    actions = policy["policy"]["Statement"][0]["Action"]
    assert {"ec2:DescribeSecurityGroups", "ec2:DescribeSubnets"} <= set(actions)
    assert {
        "from": 'module.old.aws_iam_role_policy_attachment.node["AmazonEKS_CNI_IPv6_Policy"]',
        "to": "aws_iam_role_policy_attachment.karpenter_node_cni_ipv6",
    } in result.config["moved"]


def test_snapshot(snapshot):
    assert synthesize_infra(karpenter_version="1.14.1").config == snapshot

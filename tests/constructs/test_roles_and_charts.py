"""PodRole, Chart and the add-ons' roles. tests/applied/test_production.py applies them."""

import json
from itertools import permutations

import pytest
from cdktf import App
from cdktf_cdktf_provider_aws.provider import AwsProvider

from karpenter_constructs import (
    Chart,
    Cluster,
    ConfigurationError,
    EC2NodeClass,
    KarpenterNodePools,
    KarpenterStack,
    PodRole,
    Providers,
    vendor,
)
from karpenter_constructs.testing import new_stack, synthesize
from tests.constructs.cluster_support import (
    EBS_POLICY,
    POLICY,
    ROLE,
    TEXT,
    addresses,
    awaited,
    aws_stack,
    errors_of,
    make_cluster,
    variable,
    warnings_of,
)
from tests.constructs.karpenter_kit import OIDC

INVALID, CONFLICTING = "argument/invalid", "argument/conflict"
EBS = "aws-ebs-csi-driver"
HOME = "arn:aws:s3:::home/${aws:username}/*"
READ = {"actions": ["s3:GetObject"], "resources": [HOME]}
STATEMENT = {"Effect": "Allow", "Action": "s3:GetObject", "Resource": HOME}


@pytest.fixture
def cluster():
    stack = new_stack()
    existing = Cluster.existing(stack, "cluster", name="prod", oidc_provider_arn=OIDC)
    Providers(stack, "providers", region="eu-west-1", cluster=existing)
    return existing


def make_role(cluster, id="app", **arguments):
    arguments = {"namespace": "apps", "service_account": id, "statements": [READ], **arguments}
    return PodRole(cluster.node.scope, id, cluster=cluster, **arguments)


def make_chart(cluster, id="web", **arguments):
    given = {"repository": "https://charts.example.com/", "chart": "web", "version": "1.2.3"}
    return Chart(cluster.node.scope, id, cluster=cluster, **given | arguments)


def make_pools(cluster):
    only = EC2NodeClass(name="a", ami_alias="al2023@v20250915", role="nodes")
    return KarpenterNodePools(
        cluster.node.scope, "pools", cluster=cluster, karpenter_version="1.14.1", node_pools=[only]
    )


def policy_text(*statements, **more):
    return json.dumps({"Version": "2012-10-17", "Statement": statements, **more}, indent=1)


def test_a_role_has_all_three_kinds_of_policy_and_their_variables_stay_text(cluster, tmp_path):
    (file := tmp_path / "policy.json").write_text(policy_text(STATEMENT))
    make_role(cluster, policy_file=file, policies={"mine": f"{POLICY}mine"}, tags={"Team": "a"})
    stack = synthesize(cluster.node.scope)
    (role,) = stack.resources("aws_iam_role").values()
    assert (role["name_prefix"], role["tags"]) == ("prod-app-", {"Team": "a"})
    (trust,) = role["assume_role_policy"]["Statement"]
    assert trust["Principal"] == {"Service": "pods.eks.amazonaws.com"}
    inline = stack.resources("aws_iam_role_policy")
    assert inline["app_policy_file"]["policy"] == json.loads(file.read_text())
    assert inline["app_statements"]["policy"]["Statement"][0]["Resource"] == [HOME]
    assert stack.text.count("home/$${aws:username}") == 2
    assert stack.config["locals"]["app_additional_policies"] == {"mine": f"{POLICY}mine"}
    (association,) = stack.resources("aws_eks_pod_identity_association").values()
    assert (association["namespace"], association["service_account"]) == ("apps", "app")
    assert stack.warnings == ()


def test_irsa_trusts_one_service_account_and_makes_no_association(cluster):
    make_role(cluster, irsa=True, name="exact")
    stack = synthesize(cluster.node.scope)
    role = stack.resources("aws_iam_role")["app"]
    (trust,) = role["assume_role_policy"]["Statement"]
    assert (role["name"], trust["Principal"]) == ("exact", {"Federated": OIDC})
    assert trust["Condition"]["StringEquals"] == {
        "oidc.example.com/id/A1:sub": "system:serviceaccount:apps:app",
        "oidc.example.com/id/A1:aud": "sts.amazonaws.com",
    }
    assert stack.resources("aws_eks_pod_identity_association") == {}


def test_every_condition_of_a_statement_is_kept(cluster):
    conditions = [
        {"test": "StringEquals", "variable": "aws:RequestedRegion", "values": ["eu-west-1"]},
        {"test": "Bool", "variable": "aws:SecureTransport", "values": ["true"]},
        {"test": "StringEquals", "variable": "aws:ResourceTag/team", "values": ["web"]},
        {"test": "StringEquals", "variable": "aws:RequestedRegion", "values": ["eu-west-2"]},
    ]
    make_role(cluster, statements=[READ | {"condition": conditions}])
    (inline,) = synthesize(cluster.node.scope).resources("aws_iam_role_policy").values()
    assert inline["policy"]["Statement"][0]["Condition"] == {
        "StringEquals": {
            "aws:RequestedRegion": ["eu-west-1", "eu-west-2"],
            "aws:ResourceTag/team": ["web"],
        },
        "Bool": {"aws:SecureTransport": ["true"]},
    }


def test_a_derived_name_fits_iam(cluster):
    make_role(cluster, "x" * 60)
    (role,) = synthesize(cluster.node.scope).resources("aws_iam_role").values()
    assert len(role["name_prefix"]) == 38


@pytest.mark.parametrize(
    ("arguments", "code", "path"),
    [
        ({"name": "x" * 65}, INVALID, "name"),
        ({"name": "taken"}, "construct/name-taken", "name"),
        ({"service_account": "first"}, "construct/name-taken", "service_account"),
        ({"policies": {"a": "ReadOnlyAccess"}}, INVALID, "policies.a"),
        ({"statements": [{"actions": ["s3:*"]}]}, "argument/missing", "statements[0]"),
        ({"statements": [{**READ, "sid": "A"}] * 2}, CONFLICTING, "statements"),
        ({"statements": [READ] * 120}, "roles/policy-too-large", "statements"),
        ({"policy_file": "missing.json"}, "input/unreadable", "policy_file"),
        ({"tags": {"a": "b,c"}}, INVALID, "tags.a"),
    ],
)
def test_refuses_a_role(cluster, arguments, code, path):
    make_role(cluster, "first", name="taken")
    assert errors_of(make_role, cluster, **arguments) == [(code, path)]


@pytest.mark.parametrize(
    ("text", "path"),
    [
        ("[]", "policy_file"),
        (policy_text(), "policy_file"),
        (policy_text(STATEMENT, Version="2024-01-01"), "Version"),
        (policy_text(STATEMENT, "s3:*"), "Statement[1]"),
        (policy_text({**STATEMENT, "Principal": "*"}), "Statement[0]"),
        (policy_text({**STATEMENT, "NotAction": "s3:*"}), "Statement[0]"),
        (policy_text({**STATEMENT, "Effect": "allow"}), "Statement[0].Effect"),
        (policy_text({**STATEMENT, "Conditions": {}}), "Statement[0].Conditions"),
        (policy_text({**STATEMENT, "Resource": "${TfVariable[a]}"}), "Statement[0].Resource"),
    ],
)
def test_refuses_a_policy_file(cluster, tmp_path, text, path):
    (file := tmp_path / "policy.json").write_text(text)
    assert errors_of(make_role, cluster, policy_file=file) == [("roles/invalid-policy", path)]


def test_a_broken_policy_file_is_shown_at_its_own_line(cluster, tmp_path):
    (file := tmp_path / "policy.json").write_text('{\n"Statement": [\n}\n')
    with pytest.raises(ConfigurationError) as raised:
        make_role(cluster, policy_file=str(file))
    assert [(each.file, each.line) for each in raised.value.findings] == [(str(file), 3)]


def test_warns_of_a_role_with_no_policy_or_too_many(cluster):
    make_role(cluster, "none", statements=None)
    make_role(cluster, "many", policies={f"p{n}": f"{POLICY}p{n}" for n in range(11)})
    assert warnings_of(synthesize(cluster.node.scope)) == [
        ("roles/no-permissions", ""),
        ("roles/too-many-policies", "policies"),
    ]


def test_addons_get_their_roles_and_only_the_ebs_drivers_outlives_the_nodes():
    names = (EBS, "aws-efs-csi-driver", "amazon-cloudwatch-observability")
    addons = {name: {"create_role": True} for name in names}
    cluster = make_cluster(aws_stack(), addons=addons, enable_irsa=False)
    second = {"namespace": "kube-system", "service_account": "ebs-csi-controller-sa"}
    assert errors_of(make_role, cluster, "a", **second) == [(CONFLICTING, "service_account")]
    assert errors_of(make_role, cluster, "b", irsa=True) == [(CONFLICTING, "irsa")]

    stack, found = synthesize(cluster.node.scope), {}
    attachments = stack.resources("aws_iam_role_policy_attachment")
    for name, addon in stack.resources("aws_eks_addon").items():
        for association in addon.get("pod_identity_association", ()):
            assert association["role_arn"] == f"${{aws_iam_role.{name}.arn}}"
            awaited = (attachments.get(each.partition(".")[2]) for each in addon["depends_on"])
            policies = [each["policy_arn"].partition(":policy/")[2] for each in awaited if each]
            found[association["service_account"]] = policies
    assert found == {
        "ebs-csi-controller-sa": [EBS_POLICY],
        "efs-csi-controller-sa": ["service-role/AmazonEFSCSIDriverPolicy"],
        "cloudwatch-agent": ["CloudWatchAgentServerPolicy", "AWSXrayWriteOnlyAccess"],
    }
    kept = [each for each in addresses(cluster.dependencies) if "csi" in each or "watch" in each]
    assert kept == ["aws_iam_role_policy_attachment.cluster_aws_ebs_csi_driver_volumes"]
    assert stack.warnings == ()


def test_refuses_create_role_where_it_cannot_work():
    addons = {
        "metrics-server": {"create_role": True},
        EBS: {"create_role": True, "pod_identity": {"ebs-csi-controller-sa": f"{ROLE}a"}},
        "aws-efs-csi-driver": {"create_role": True, "service_account_role_arn": f"{ROLE}a"},
    }
    assert errors_of(make_cluster, aws_stack(), addons=addons) == [
        (INVALID, "addons.metrics-server.create_role"),
        (CONFLICTING, f"addons.{EBS}.create_role"),
        (CONFLICTING, "addons.aws-efs-csi-driver.create_role"),
    ]


def test_a_chart_is_named_by_its_id_and_its_values_stay_text(cluster):
    token = variable(cluster.node.scope, "size").string_value
    make_chart(cluster, "MyWeb", namespace="apps", values={"a": TEXT, "b": None, "c": token})
    release = synthesize(cluster.node.scope).resources("helm_release")["my_web"]
    assert (release["name"], release["repository"]) == ("my-web", "https://charts.example.com")
    assert release["values"] == [{"a": TEXT, "b": None, "c": "${var.size}"}]
    assert release["create_namespace"] is True
    assert release["depends_on"] == ["data.helm_template.my_web_cluster_access"]


@pytest.mark.parametrize(
    ("arguments", "code", "path"),
    [
        *(({"version": each}, INVALID, "version") for each in ("1.2", "^1.2.3", "1.x", "")),
        ({"repository": "eks"}, INVALID, "repository"),
        ({"chart": "eks/web"}, INVALID, "chart"),
        ({"name": "first"}, "construct/name-taken", "name"),
        ({"values": {"a": [{1, 2}]}}, INVALID, "values.a[0]"),
        ({"after": ["first"]}, INVALID, "after"),
    ],
)
def test_refuses_a_chart(cluster, arguments, code, path):
    make_chart(cluster, "first")
    assert errors_of(make_chart, cluster, **arguments) == [(code, path)]


def test_a_chart_can_wait_for_another_unless_the_pools_are_in_the_way(cluster):
    first = make_chart(cluster, "first")
    assert errors_of(make_chart, cluster, "early", after=[first], before_pools=True) == [
        (CONFLICTING, "after")
    ]
    make_chart(cluster, after=[first])
    release = synthesize(cluster.node.scope).resources("helm_release")["web"]
    assert "helm_release.first" in release["depends_on"]


MAKERS = (make_role, lambda c: make_chart(c, "cni", before_pools=True), make_pools, make_chart)


@pytest.mark.parametrize("makers", list(permutations(MAKERS))[::11])
def test_the_order_is_the_same_whichever_is_made_first(cluster, makers):
    for make in makers:
        make(cluster)
    make_role(Cluster.existing(cluster.node.scope, "other", name="other"), "elsewhere")
    stack = synthesize(cluster.node.scope)
    role = {
        "aws_iam_role.app",
        "aws_iam_role_policy.app_statements",
        "aws_eks_pod_identity_association.app",
    }
    assert {name: awaited(stack.config, name) for name in stack.resources("helm_release")} == {
        "cni": role,
        "pools": {*role, "helm_release.cni"},
        "web": {*role, "helm_release.cni", "helm_release.pools"},
    }
    # A check that waits for a release is deferred when that release cannot be read.
    checks = [each for name, each in stack.resources("terraform_data").items() if "access" in name]
    assert {bool(each.get("depends_on")) for each in checks} == {False}


def test_a_construct_among_the_values_is_named(cluster):
    with pytest.raises(ConfigurationError, match=r"values\.role: it is a PodRole"):
        make_chart(cluster, values={"role": make_role(cluster)})


NO_ROLE = "cluster/addon-without-role"
FOR_EBS = {"namespace": "kube-system", "service_account": "ebs-csi-controller-sa"}


@pytest.mark.parametrize(
    ("role", "is_warned"),
    [
        (FOR_EBS, False),
        (FOR_EBS | {"namespace": "apps"}, True),
        (FOR_EBS | {"service_account": "efs-csi-controller-sa"}, True),
        (FOR_EBS | {"irsa": True}, True),
    ],
)
def test_a_pod_role_for_an_addons_service_account_is_its_role(role, is_warned):
    stack = aws_stack()
    make_role(cluster := make_cluster(stack, addons={EBS: {}}), **role)
    assert ((NO_ROLE, f"addons.{EBS}") in warnings_of(synthesize(stack))) == is_warned
    assert any(NO_ROLE in str(each.data) for each in cluster.node.metadata) == is_warned


def test_a_pod_role_with_a_provider_of_its_own_is_still_the_service_accounts_one_role():
    stack = aws_stack()
    cluster = make_cluster(stack, addons={EBS: {}})
    for_iam = AwsProvider(stack, "iam", alias="iam", region="eu-west-1")
    make_role(cluster, provider=for_iam, **FOR_EBS)
    assert NO_ROLE not in dict(warnings_of(synthesize(stack)))
    with pytest.raises(ConfigurationError, match="ebs-csi-controller-sa is taken"):
        make_role(cluster, "second", **FOR_EBS)


@pytest.mark.parametrize("account", ["ebs-csi-controller-sa", "other"])
@pytest.mark.parametrize("role_is_in_file", [True, False])
def test_a_files_addon_takes_its_role_from_the_file_or_from_python(
    tmp_path, account, role_is_in_file
):
    role = FOR_EBS | {"service_account": account}
    config = {"name": "prod", "region": "eu-west-1", "cluster": {"addons": {EBS: {}}}}
    config |= {"kubernetes_version": "1.35", "karpenter_version": "1.14.1"}
    config |= {"roles": {"ebs": role | {"statements": [READ]}}} if role_is_in_file else {}
    (file := tmp_path / "cluster.yaml").write_text(json.dumps(config))
    stack = KarpenterStack.from_file(App(outdir=str(tmp_path)), file)
    if not role_is_in_file:
        make_role(stack.cluster, **role)
    warned = [each.path for each in synthesize(stack).warnings if each.code == NO_ROLE]
    assert warned == ([f"cluster.addons.{EBS}"] if account == "other" else [])


def test_vendoring_warns_only_of_an_addon_that_is_left_without_a_role(tmp_path, capsys):
    stack = aws_stack()
    make_role(make_cluster(stack, addons={EBS: {}, "aws-efs-csi-driver": {}}), **FOR_EBS)
    vendor(stack, tmp_path)
    (warning,) = (line for line in capsys.readouterr().err.splitlines() if NO_ROLE in line)
    assert "aws-efs-csi-driver" in warning


def test_a_pod_role_answers_only_the_warning_of_its_own_cluster(tmp_path):
    versions = {"kubernetes_version": "1.35", "karpenter_version": "1.14.1"}
    stack = KarpenterStack(
        App(outdir=str(tmp_path)),
        "prod",
        region="eu-west-1",
        cluster={"addons": {EBS: {}}},
        **versions,
    )
    make_cluster(stack, "other", name="other", addons={EBS: {}})
    make_role(stack.cluster, **FOR_EBS)
    warned = [each.construct for each in synthesize(stack).warnings if each.code == NO_ROLE]
    assert warned == ["prod/other"]

import pytest

from karpenter_constructs import AssumeRole, Cluster, Providers, Registry
from karpenter_constructs.testing import new_stack, synthesize
from tests.constructs.cluster_support import ROLE, aws_stack, errors_of, variable, warnings_of

INVALID, CONFLICT, MISSING = "argument/invalid", "argument/conflict", "argument/missing"
ECR = "oci://123456789012.dkr.ecr.eu-central-1.amazonaws.com"


def make(stack, id="providers", **arguments):
    return Providers(stack, id, **{"region": "eu-west-1", **arguments})


def cluster_in(stack, id="cluster", **arguments):
    return Cluster.existing(stack, id, name="prod", **arguments)


def connected(stack, **arguments):
    make(stack, cluster=cluster_in(stack), **arguments)
    return synthesize(stack)


def test_snapshot(snapshot):
    assert connected(new_stack()).text == snapshot


def test_helm_acts_as_the_aws_provider_does():
    providers = connected(
        new_stack(),
        profile="a${b}",
        assume_role=AssumeRole(role_arn=f"{ROLE}deploy", session_name="ci", duration="1h"),
        allowed_account_ids=["123456789012"],
        default_tags={"team": "%{x}"},
    ).config["provider"]
    assert providers["aws"] == [
        {
            "region": "eu-west-1",
            "profile": "a$${b}",
            "assume_role": [{"role_arn": f"{ROLE}deploy", "session_name": "ci", "duration": "1h"}],
            "allowed_account_ids": ["123456789012"],
            "default_tags": [{"tags": {"team": "%%{x}"}}],
        }
    ]
    assert providers["helm"][0]["kubernetes"]["exec"]["args"][4:] == [
        *("--region", "eu-west-1", "--profile", "a$${b}"),
        *("--role-arn", f"{ROLE}deploy", "--output", "json"),
    ]


def test_an_aliased_set_is_connected_once_its_cluster_exists():
    stack = aws_stack()
    providers = make(stack, "us", region="us-east-1", alias="us", assume_role=f"{ROLE}us")
    assert errors_of(lambda: providers.helm) == [("providers/not-connected", "cluster")]
    cluster = cluster_in(stack, provider=providers.aws)
    providers.connect(cluster)
    providers.connect(cluster)
    assert providers.cluster is cluster
    assert "kubernetes" not in synthesize(stack).config["provider"]

    assert (providers.helm.fqn, providers.kubernetes.fqn) == ("helm.us", "kubernetes.us")
    blocks = synthesize(stack).config["provider"]
    assert blocks["kubernetes"] == [{"alias": "us", **blocks["helm"][0]["kubernetes"]}]
    assert errors_of(providers.connect, cluster_in(stack, "other")) == [(CONFLICT, "cluster")]


def test_logins():
    stack = new_stack()
    secret = variable(stack, "secret").string_value
    synthesized = connected(
        stack,
        ecr_public_login=True,
        registries=[
            Registry(url=ECR),
            {"url": "oci://a.example.com", "username": "me", "password": secret},
            {"url": "oci://b.example.com", "username": "me", "password": "${plain}"},
        ],
    )
    public, ecr, *others = synthesized.config["provider"]["helm"][0]["registries"]
    data = synthesized.config["data"]
    assert public["password"] == "${data.aws_ecrpublic_authorization_token.providers.password}"
    assert data["aws_ecrpublic_authorization_token"] == {"providers": {"region": "us-east-1"}}
    assert ecr["url"] == ECR
    assert list(data["aws_ecr_authorization_token"].values()) == [{"region": "eu-central-1"}]
    assert [login["password"] for login in others] == ["${var.secret}", "$${plain}"]
    assert warnings_of(synthesized) == [("providers/plain-password", "registries[2].password")]


@pytest.mark.parametrize(
    ("arguments", "code", "path"),
    [
        ({"region": "eu-west-1a"}, INVALID, "region"),
        ({"alias": "a.b"}, INVALID, "alias"),
        ({"assume_role": "deploy"}, INVALID, "assume_role"),
        (
            {"assume_role": {"role_arn": ROLE, "external_id": "x"}},
            INVALID,
            "assume_role.external_id",
        ),
        ({"allowed_account_ids": [123456789012]}, INVALID, "allowed_account_ids[0]"),
        (
            {"default_tags": {"karpenter.sh/discovery": "a"}},
            "network/shared-discovery-tag",
            "default_tags.karpenter.sh/discovery",
        ),
        ({"region": "cn-north-1", "ecr_public_login": True}, CONFLICT, "ecr_public_login"),
        ({"registries": [{"url": "oci://example.com"}]}, MISSING, "registries[0]"),
        (
            {"registries": [{"url": "example.com", "username": "a", "password": "b"}]},
            INVALID,
            "registries[0].url",
        ),
        ({"cluster": "prod"}, INVALID, "cluster"),
    ],
)
def test_refuses(arguments, code, path):
    assert errors_of(make, new_stack(), **arguments) == [(code, path)]


def test_refuses_a_second_set_without_an_alias():
    assert errors_of(make, aws_stack(), "second") == [("providers/duplicate", "alias")]


def test_refuses_a_cluster_in_another_region():
    stack = aws_stack()
    found = errors_of(make, stack, "us", region="us-east-1", alias="us", cluster=cluster_in(stack))
    assert found == [("providers/wrong-region", "region")]

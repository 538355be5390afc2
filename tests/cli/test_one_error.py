"""One mistake in a config file is one error, at its own line."""

import pytest

from tests.cli.configs import FOUR_LINES, findings_in

START = FOUR_LINES.replace("1.30", "'1.35'")


def errors(text):
    findings = findings_in(text)
    return [(f["file"], f["line"], f["code"]) for f in findings if f["severity"] == "error"]


@pytest.mark.parametrize(
    ("code", "mistake", "sound"),
    [
        ("input/invalid-value", "network: {ip_family: ipv7}", "cluster: {ip_family: ipv6}"),
        (
            "input/unknown-key",
            "network: {cdir: 10.1.0.0/16}",
            "cluster: {service_ipv4_cidr: 10.0.0.0/16}",
        ),
        (
            "input/invalid-value",
            "cluster: {existing: true, ip_family: ipv7}",
            "karpenter: {cluster_ip_family: ipv6}",
        ),
        (
            "input/unknown-key",
            "cluster: {controller_nodes: {sizes: 3}}",
            "release: {values: {replicas: 3}}",
        ),
        (
            "input/invalid-value",
            "karpenter: {enable_spot_termination: nope}",
            "release: {queue_name: q}",
        ),
        ("input/unknown-key", "karpenter: {namespac: a}", "release: {namespace: a}"),
        ("input/invalid-value", "cluster: {existing: ture, node_security_group_ids: [sg-1]}", ""),
        ("input/unknown-key", "release: {existing: true, node_rol: a}", ""),
        ("argument/missing", "karpenter: {create_node_iam_role: false}", ""),
        ("argument/missing", "karpenter: {create: false}", ""),
        ("config/undeclared-variable", "cluster: {admins: '${var.x}'}", ""),
        ("config/invalid-reference", "cluster: {enable_irsa: {$stack: nope}}", ""),
        (
            "config/invalid-variable",
            "cluster: {admins: ['${var.l}']}",
            "variables: {l: {type: list(string)}}",
        ),
        ("input/unknown-key", "cluster: {node_ingress: {a: {sorce: nodes, port: 1}}}", ""),
        ("input/invalid-value", "cluster: {node_ingress: {a: {source: nodes, protocol: al}}}", ""),
        ("input/unknown-key", "aws: {assume_role: {rol_arn: a}}", ""),
        ("input/missing-key", "aws: {registries: [{}]}", ""),
        ("input/not-evaluable", "manifests: ${var.l}", "variables: {l: {type: list(string)}}"),
        ("input/not-evaluable", "release: {timeout: '1${var.s}'}", "variables: {s: {}}"),
        ("input/unreadable", "manifests: [nowhere]", ""),
    ],
)
def test_nothing_follows_from_a_mistake(code, mistake, sound):
    assert errors(f"{START}{mistake}\n{sound}\n") == [("cluster.yaml", 5, code)]


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("kubernetes_verson: '1.35'", "kubernetes_version"),
        ("cluster: {exsting: true, node_security_group_ids: [sg-1]}", "existing"),
        ("cluster: {exists: true}", "existing"),
    ],
)
def test_a_misspelt_key_is_not_missing_too(line, meant):
    text = f"name: a\nregion: eu-west-1\nkarpenter_version: 1.14.1\n{line}\n"
    assert errors(text) == [("cluster.yaml", 4, "input/unknown-key")]
    assert findings_in(text)[0]["message"].endswith(f"Did you mean {meant}?")


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("cidr: 10.0.0.0/16", "Move it under network."),
        ("ip_family: ipv6", "Move it under network or cluster."),
        ("network: {variables: {}}", "The keys here are cidr, "),
    ],
)
def test_a_key_in_the_wrong_place_gets_a_remedy_that_works(line, remedy):
    assert errors(f"{START}{line}\n") == [("cluster.yaml", 5, "input/unknown-key")]
    assert remedy in findings_in(f"{START}{line}\n")[0]["message"]


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("cluster: {addons: {core-dns: {}}}", "coredns"),
        ("pools: {a: {node_class: a, limits: {memroy: 9Gi}}}", "memory"),
    ],
)
def test_a_guess_is_put_as_a_question(line, meant):
    findings = findings_in(f"{START}{line}\n")
    assert any(each["message"].endswith(f"Did you mean {meant}?") for each in findings)


def test_a_misspelt_extends_is_named():
    assert errors("extend: base.yaml\nname: dev\n") == [("cluster.yaml", 1, "input/unknown-key")]


@pytest.mark.parametrize(("number", "is_rounded"), [(2**53, False), (2**53 + 1, True)])
def test_a_helm_value_that_would_lose_digits(number, is_rounded):
    findings = findings_in(f"{START}release: {{values: {{podLabels: {{id: {number}}}}}}}\n")
    assert ("argument/rounded-number" in [each["code"] for each in findings]) is is_rounded


def test_a_mistake_hides_none_in_a_later_section():
    text = f"{START}network: {{cdir: a}}\ncluster: {{node_ingress: {{a: {{source: nodes}}}}}}\n"
    assert [code for *_, code in errors(text)] == ["input/unknown-key", "argument/missing"]

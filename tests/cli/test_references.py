"""`{$stack: ...}`, `{$tf: ...}` and `outputs` in a config file."""

import json
from pathlib import Path

import pytest

from karpenter_constructs._stack.config.stack_facts import STACK_FACTS
from tests.cli.configs import FOUR_LINES, ON_EXISTING, POOLS_ONLY, objects, run, written

EVERY_FACT = "outputs:\n" + "".join(
    f"  fact_{name}: {{$stack: {name}}}\n"
    for name in STACK_FACTS
    if "windows" not in name and "fargate" not in name
)
WIRED = f"""{FOUR_LINES}\
variables: {{secret: {{sensitive: true, default: s}}}}
network: {{zones: 2}}
cluster:
  log_retention_days: {{$tf: local.days}}
  endpoint_private_access_cidrs: {{$tf: local.ranges}}
  node_ingress:
    eks: {{source: {{$stack: cluster_security_group_id}}, port: 80}}
karpenter: {{create_instance_profile: true}}
release:
  values: {{podAnnotations: {{vpc: {{$stack: vpc_id}}}}, replicas: {{$tf: local.days}}}}
classes:
  c: {{ami_alias: al2023@v20260714, role: {{$stack: node_iam_role_name}}}}
pools:
  p:
    node_class: c
    labels: {{days: {{$tf: local.days}}, team: {{$tf: 'local.names["a b"]'}}}}
    weight: {{$tf: local.days}}
{EVERY_FACT}\
  text: ${{not.live}}
  secret: s-${{var.secret}}
  long: {{value: {{vpc: {{$stack: vpc_id}}}}, description: "The ${{vpc}}"}}
"""
NEIGHBOUR = 'locals {\n  days = 1\n  ranges = ["10.9.0.0/16"]\n  names = { "a b" = "c" }\n}\n'


def test_references_are_live_and_terraform_accepts_them(workspace):
    config, said = written(WIRED)
    assert "role-not-passable" not in said
    names = {
        value: f"local.{name}" for name, value in config["locals"].items() if "reference" in name
    }
    days = names["${local.days}"]
    (logs,) = config["resource"]["aws_cloudwatch_log_group"].values()
    assert logs["retention_in_days"] == f"${{{days}}}"
    spec = objects(config, "NodePool")["p"]["spec"]
    assert spec["weight"] == f"${{{days}}}"
    assert spec["template"]["metadata"]["labels"]["days"] == f"${{tostring({days})}}"
    values = config["locals"]["release_controller_values"]
    assert values["podAnnotations"] == {"vpc": "${aws_vpc.network.id}"}
    # The cluster's own rule needs the cluster, which did not exist when its arguments were read.
    rule = config["resource"]["aws_security_group_rule"]["cluster_ingress_eks"]
    own_group = "${aws_eks_cluster.cluster.vpc_config[0].cluster_security_group_id}"
    assert rule["source_security_group_id"] == f"${{{names[own_group]}}}"

    outputs = config["output"]
    assert all(outputs[f"fact_{name}"]["value"] for name in STACK_FACTS if name in EVERY_FACT)
    assert outputs["text"] == {"value": "$${not.live}"}
    assert outputs["secret"] == {"value": "s-${var.secret}", "sensitive": True}
    assert outputs["long"] == {
        "value": {"vpc": "${aws_vpc.network.id}"},
        "description": "The ${vpc}",
    }

    Path("out/neighbour.tf").write_text(NEIGHBOUR)
    terraform = workspace(Path("out").resolve())
    terraform.init()
    assert [each for each in terraform.validate() if each["severity"] == "error"] == []


def test_a_fact_may_stand_within_text():
    config, said = written(
        FOUR_LINES.replace("1.30", "'1.35'")
        + """\
network: {zones: 2, nat_gateways: per_zone}
tags: {owner: "${stack.account_id}"}
outputs:
  arn: "arn:${stack.partition}:sqs:${stack.region}:${stack.account_id}:jobs"
  text: "$${stack.region} ${other}"
  range: ${stack.vpc_cidr}
  tables: ${stack.private_route_table_ids}
  addresses: {$stack: nat_public_ips}
"""
    )
    account = "${data.aws_caller_identity.reference.account_id}"
    values = {name: output["value"] for name, output in config["output"].items()}
    assert "reference" not in said
    partition = "${data.aws_partition.reference.partition}"
    assert values["arn"] == f"arn:{partition}:sqs:eu-west-1:{account}:jobs"
    assert values["text"] == "$${stack.region} $${other}"
    assert values["range"] == "${aws_vpc.network.cidr_block}"
    assert values["tables"] == [f"${{aws_route_table.network_private_{n}.id}}" for n in (0, 1)]
    assert values["addresses"] == [f"${{aws_eip.network_nat_{n}.public_ip}}" for n in (0, 1)]
    assert config["resource"]["aws_vpc"]["network"]["tags"]["owner"] == account


def test_the_range_of_a_vpc_that_exists_is_looked_up_once():
    config, _ = written(
        ON_EXISTING
        + "release: {values: {podLabels: {a: '${stack.vpc_cidr}'}}}\n"
        + "outputs: {o: {$stack: vpc_cidr}}\n"
    )
    assert list(config["data"]["aws_vpc"]) == ["cluster"]
    assert config["output"]["o"]["value"] == "${data.aws_vpc.cluster.cidr_block}"


def test_a_cluster_that_exists_looks_up_only_what_is_named():
    plain, _ = written(POOLS_ONLY + "pools:\n")
    config, _ = written(POOLS_ONLY + "pools:\noutputs: {s: {$stack: private_subnet_ids}}\n")
    assert config["data"].keys() - plain["data"].keys() == {"aws_subnets"}
    assert config["output"].keys() - plain["output"].keys() == {"s"}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("outputs: {o: {$stack: vpcid}}", "Did you mean vpc_id?"),
        ("outputs: {o: {$stack: [a]}}", "no fact"),
        ("outputs: {o: {$stack:vpc_id}}", "a space after the colon"),
        ("release: {values: {o: {$tf:local.a}}}", "a space after the colon"),
        ("outputs: {o: {$stak: vpc_id}}", "Did you mean $stack?"),
        ("outputs: {o: {$stack: vpc_id, description: d}}", "other keys"),
        ("outputs: {o: [{$stack: private_subnet_ids}]}", "within a list"),
        ("outputs: {o: {$stack: node_security_group_id}}", "exists already"),
        (
            "karpenter: {enable_spot_termination: false}\noutputs: {o: {$stack: queue_arn}}",
            "no int",
        ),
        ("outputs: {o: 'arn:${stack.acount_id}'}", "Did you mean account_id?"),
        ("outputs: {o: 'in ${stack.private_subnet_ids}'}", "within text"),
        ("outputs: {o: '${stack.nat_public_ips}'}", "no NAT gateway"),
        ("outputs: {o: '${stack.private_route_table_ids}'}", "exists already"),
        ("outputs: {o: '${stack.region}/${stack.fargate_role_arn}'}", "fargate is off"),
        ("aws: {profile: '${stack.account_id}'}", "depend on aws"),
        ("tags: {a: {$stack: vpc_id}}", "depend on tags"),
        *(
            (f"outputs: {{o: {{$tf: {json.dumps(text)}}}}}", "not a Terraform reference")
            for text in (
                "a",
                "each.key",
                "a.b}${file(1)",
                'a.b["${c}"]',
                'a.b["c\\"]',
                "a.b\n",
                "file(a.b)",
                "${a.b}",
                1,
            )
        ),
    ],
)
def test_a_malformed_reference_is_an_error_on_its_line(text, words):
    text = ON_EXISTING + text
    result = run("check", text)
    assert result.stdout.startswith(
        f"cluster.yaml:{len(text.splitlines())}: error [config/invalid-reference]"
    )
    assert words in result.stdout
    assert " 1 error," in result.stderr


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("release: {timeout: {$stack: vpc_id}}", "config/invalid-variable"),
        ("karpenter: {create: {$tf: var.on}}", "input/not-evaluable"),
        ("backend: {s3: {bucket: 'state-${stack.account_id}'}}", "input/not-evaluable"),
        ("backend: {s3: {region: {$stack: region}}}", "input/not-evaluable"),
        ("outputs: {a b: c}", "argument/invalid"),
        ("outputs: {o: 'x ${TfVariable[tf.a%7D]}'}", "setup/cdktf-refused"),
    ],
)
def test_other_mistakes(text, code):
    assert f"error [{code}]" in run("check", ON_EXISTING + text).stdout


def test_other_keys_with_a_dollar_are_data():
    config, _ = written(ON_EXISTING + "release: {values: {podLabels: {$patch: delete}}}")
    assert config["locals"]["release_controller_values"]["podLabels"] == {"$patch": "delete"}


def test_an_output_that_is_a_fraction_stays_a_number():
    config, _ = written(POOLS_ONLY + "outputs: {share: 1.5}\n")
    assert config["output"]["share"]["value"] == 1.5


@pytest.mark.parametrize(
    ("declared", "warns"),
    [
        ("default: 'x-${var.a}'", True),
        ("type: list(string), default: ['${stack.region}']", True),
        ("default: '${HOME}', description: 'As ${var.a}'", False),
    ],
)
def test_a_reference_in_a_variables_default_is_a_warning(declared, warns):
    printed = run("check", f"{POOLS_ONLY}variables: {{a: {{}}, b: {{{declared}}}}}\n").output
    assert ("cluster.yaml:7: warning [config/reference-in-text]" in printed) is warns
    assert "0 errors" in printed


@pytest.mark.parametrize("text", ["{$stack: vpc_id}", "https://{$tf: a.b}/"])
def test_a_reference_within_text_is_a_warning(text):
    config = f"{POOLS_ONLY}outputs: {{o: '{text}'}}\n"
    assert "cluster.yaml:7: warning [config/reference-in-text]" in run("check", config).output
    assert "in-text" not in run("check", config + "ignore: [config/reference-in-text]\n").output


@pytest.mark.parametrize(
    ("text", "remedy"),
    [("fargate: true", "Move it under cluster."), ("cluster: {windows: true}", "to the top")],
)
def test_a_key_at_the_wrong_level_is_told_where_it_belongs(text, remedy):
    assert remedy in run("check", f"{FOUR_LINES}{text}\n").output


@pytest.mark.parametrize("value", ["'${var.NAME}'", "{$tf: var.NAME}", "[a, {$tf: var.NAME}]"])
@pytest.mark.parametrize(("name", "sensitive"), [("secret", True), ("plain", None)])
def test_an_output_is_sensitive_however_it_names_a_sensitive_variable(value, name, sensitive):
    variables = "variables: {secret: {sensitive: true}, plain: {}}"
    config, _ = written(f"{FOUR_LINES}{variables}\noutputs: {{o: {value.replace('NAME', name)}}}\n")
    assert config["output"]["o"].get("sensitive") is sensitive

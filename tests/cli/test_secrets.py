"""A marker is planted in each place that may hold a secret, and no command prints it."""

import json
import random
from pathlib import Path

import pytest

from karpenter_constructs._model.secrets import without_secrets
from tests.cli.configs import FOUR_LINES, POOLS_ONLY
from tests.diff.test_terraform_json import change, plan
from tests.formats.samples import POOL, write
from tests.programs import invoke

MARKER = "hunter2"
SEED = 7

# Each place is a file with @@ where the secret stands.
_POOLS = "pools: {web: {node_class: web}}\nclasses:\n  web:\n    ami_alias: al2023@v20260714\n"
_CONFIG = FOUR_LINES + _POOLS
_CHART = "charts:\n  a:\n    chart: a\n    version: 1.0.0\n    repository: https://"
_REGISTRY = "aws:\n  registries:\n    - url: oci://mirror.example.com\n"
_SECRET = "objects:\n  - apiVersion: v1\n    kind: Secret\n    metadata: {name: nodepool}\n"
CONFIG_FILES = {
    "user data": _CONFIG + "    user_data: |\n      #!/bin/bash\n      TOKEN=@@\n",
    "controller's values": _CONFIG + "release:\n  values:\n    podAnnotations:\n      a: @@\n",
    "chart's values": f"{_CONFIG}{_CHART}example.com\n    values:\n      a:\n        - b: @@\n",
    "value named as a kind": f"{_CONFIG}{_CHART}example.com\n    values:\n      NodePool: @@\n",
    "chart's address": f"{_CONFIG}{_CHART}me:@@@example.com\n",
    "add-on": _CONFIG + "cluster:\n  addons:\n    adot:\n      configuration:\n        a: @@\n",
    "password": f"{_CONFIG}{_REGISTRY}      username: me\n      password: @@\n",
    "user name": f"{_CONFIG}{_REGISTRY}      password: a\n      username: @@\n",
    "variable": _CONFIG + "variables:\n  key:\n    sensitive: true\n    default: @@\n",
    "backend": _CONFIG + "backend:\n  http:\n    password: @@\n",
    "substitute": _CONFIG + '    user_data: "#!/bin/sh\\n${KEY}"\nsubstitute:\n  KEY: @@\n',
    "Secret": _CONFIG + f"{_SECRET}    data:\n      key: @@\n",
    "Secret's text": _CONFIG + f"{_SECRET}    stringData:\n      key: @@\n",
    "load balancer": _CONFIG
    + "load_balancer_controller:\n  version: 3.5.0\n  values:\n    a: @@\n",
    "node_pools": FOUR_LINES + "node_pools:\n  a:\n    ami_family: AL2023\n    user_data: @@\n",
}

_CLASS = """\
apiVersion: karpenter.k8s.aws/v1
kind: EC2NodeClass
metadata: {name: web}
spec:
  role: nodes
  subnetSelectorTerms: [{id: subnet-0a}]
  securityGroupSelectorTerms: [{id: sg-0a}]
  amiSelectorTerms: [{alias: al2023@v20260714}]
"""
_MANIFESTS = f"{POOL}---\n{_CLASS}"
_BOTTLEROCKET = _MANIFESTS.replace("al2023@v20260714", "bottlerocket@v1.50.0")
_RESOURCE = 'resource "kubectl_manifest" "a" {\n  yaml_body = <<YAML\n%sYAML\n}\n'
_SENSITIVE = 'variable "key" {\n  sensitive = true\n  default = "@@"\n}\n'
_MODULE = """\
module "pools" {
  source       = "github.com/provectus/sak-karpenter-provisioner"
  cluster_name = "shop"
  provisioners = {
    web = {
      ami_family = "AL2023"
      user_data = %s
    }
  }
}
"""
OTHER_FILES = {
    "script.yaml": _MANIFESTS + "  userData: |\n    #!/bin/bash\n    TOKEN=@@\n",
    "line.yaml": _MANIFESTS + "  userData: @@\n",
    "mime.yaml": _MANIFESTS + "  userData: |\n    MIME-Version: 1.0\n    login @@\n",
    "toml.yaml": _BOTTLEROCKET + '  userData: |\n    [settings.kubernetes]\n    max-pods = "@@"\n',
    "atmos.yaml": "vars:\n  node_pools:\n    a:\n      ami_family: AL2023\n      user_data: @@\n",
    "heredoc.tf": _RESOURCE % (_CLASS + "  userData: |\n    #!/bin/bash\n    TOKEN=@@\n"),
    "variable.tf": _SENSITIVE + _RESOURCE % POOL.replace("[arm64]", '["${var.key}"]'),
    "derived.tf": _SENSITIVE + _RESOURCE % (_CLASS + "  tags: {a: ${upper(var.key)}}\n"),
    "marked.tf": _RESOURCE % (_CLASS + '  tags: {a: ${sensitive("@@")}}\n'),
    "call.tf": _MODULE % '"@@"',
    "function.tf": _MODULE % 'rsadecrypt("@@", "a")',
}

# Slips on the line that holds the secret, so that an error has reason to quote it.
SLIPS = [
    lambda line: line.lstrip(),
    lambda line: line[2:],
    lambda line: f"\t{line}",
    lambda line: line.replace(": ", " = "),
    lambda line: line.replace(" = ", ": "),
    lambda line: line.replace('"', ""),
    lambda line: line.replace('"', "'"),
    lambda line: f"{line}\n{line}",
    *(
        lambda line, form=form: line.replace("@@", form, 1)
        for form in ('"@@', "“@@”", "*@@", "!@@", "[@@]", "{a: @@}", "@@: b", "${@@ a}")
    ),
]


def plant(name, text):
    """Two folders that differ in the secret alone."""
    for number, side in enumerate(("old", "new")):
        write(Path(side), name, text.replace("@@", f"{MARKER}x{number}").encode())
    return f"old/{name}", f"new/{name}"


def assert_no_marker(*arguments):
    result = invoke(list(arguments))
    assert result.exit_code in (0, 1)
    assert MARKER not in result.output.lower(), f"{' '.join(arguments)}\n{result.output}"
    return result


PLACES = [
    *(pytest.param("cluster.yaml", text, id=id) for id, text in CONFIG_FILES.items()),
    *(pytest.param(name, text, id=name) for name, text in OTHER_FILES.items()),
]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "text"), PLACES)
def test_no_format_of_any_command_prints_a_secret(name, text):
    old, new = plant(name, text)
    for form in ("text", "json", "github"):
        assert_no_marker("check", new, "--format", form)
    for form in ("text", "json"):
        assert_no_marker("explain", new, "--format", form)
    for form in ("text", "json", "markdown"):
        assert_no_marker("diff", old, new, "--format", form)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "text"), PLACES)
def test_no_error_quotes_a_secret(name, text):
    (line,) = (line for line in text.split("\n") if "@@" in line)
    draw = random.Random(f"{SEED}{text}")
    pairs = [draw.sample(SLIPS, 2) for _ in range(3)]
    for slipped in [*(slip(line) for slip in SLIPS), *(a(b(line)) for a, b in pairs)]:
        _, new = plant(name, text.replace(line, slipped))
        assert_no_marker("check", new)


@pytest.mark.slow
@pytest.mark.parametrize("place", CONFIG_FILES)
def test_synth_says_what_changed_and_shows_values_only_on_request(place):
    old, new = plant("cluster.yaml", CONFIG_FILES[place])
    assert assert_no_marker("synth", old, "--out", "out").exit_code == 0
    stale = assert_no_marker("synth", new, "--out", "out", "--check")
    assert (stale.exit_code, "(not shown, changed)" in stale.stdout) == (1, True)
    assert_no_marker("synth", new, "--out", "absent", "--check")
    assert_no_marker("diff", "out/cdk.tf.json", new)
    assert MARKER in invoke(["synth", new, "--out", "out", "--check", "--show-values"]).stdout


@pytest.mark.parametrize(
    "backend",
    [
        "s3: {bucket: shown, access_key: @@, secret_key: @@, token: @@, sse_customer_key: @@,"
        " assume_role_with_web_identity: {web_identity_token: @@}}",
        "gcs: {prefix: shown, credentials: @@, access_token: @@, encryption_key: @@}",
    ],
    ids=lambda backend: backend.partition(":")[0],
)
def test_of_a_backend_synth_shows_only_where_the_state_is(backend):
    _, new = plant("cluster.yaml", f"{POOLS_ONLY}backend:\n  {backend}\n")
    assert '"shown"' in assert_no_marker("synth", new, "--out", "out", "--check").stdout


@pytest.mark.parametrize(
    "key", ["username", "password", "token", "access_key", "secret_key", "secretKey", "conn_str"]
)
def test_a_login_is_hidden_wherever_terraforms_json_has_it(key):
    written = {"provider": {"aws": [{key: MARKER, "region": "eu-west-1"}]}}
    (shown,) = without_secrets(written, written)["provider"]["aws"]
    assert shown == {key: "(not shown)", "region": "eu-west-1"}


@pytest.mark.slow
def test_a_folder_whose_json_is_broken_is_not_quoted():
    old, _ = plant("cluster.yaml", CONFIG_FILES["user data"])
    invoke(["synth", old, "--out", "out"])
    file = Path("out/cdk.tf.json")
    file.write_text(f"<<<<<<< HEAD\n{json.dumps(json.loads(file.read_text()))}")
    assert assert_no_marker("synth", old, "--out", "out", "--check").exit_code == 1


def test_convert_and_merge_print_the_data():
    assert MARKER in invoke(["merge", plant("cluster.yaml", CONFIG_FILES["password"])[0]]).stdout
    module = _SENSITIVE + _MODULE % "var.key"
    assert MARKER in invoke(["convert", plant("main.tf", module)[0]]).stdout


@pytest.mark.parametrize(
    ("keys", "text"),
    [
        (
            "objects: [a.yaml]",
            "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\ndata:\n  b: @@\n",
        ),
        (f"{_CHART}example.com\n    values_files: [a.yaml]", "nodePool:\n  b: @@\n"),
    ],
)
def test_a_secret_in_a_file_that_a_config_file_names_is_not_printed(keys, text):
    line = "  b: @@"
    old, new = plant("cluster.yaml", f"{_CONFIG}{keys}\n")
    for slipped in (line, *(slip(line) for slip in SLIPS)):
        plant("a.yaml", text.replace(line, slipped))
        assert_no_marker("check", new)
    plant("a.yaml", text)
    assert_no_marker("explain", new, "--format", "json")
    assert_no_marker("diff", old, new, "--format", "json")
    assert_no_marker("diff", "old", "new")


@pytest.mark.parametrize(
    ("argument", "is_refused"),
    [
        ("var.key", False),
        ('"#!/bin/sh\\nlogin ${upper(var.key)}"', False),
        ('"a"\nlabels = { a = var.key }', True),
        ('"a"\nlabels = { a = "not valid: ${upper(var.key)}" }', True),
        ('"a"\nweight = var.key', True),
        ('"a"\nlabels = { a = sensitive("@@") }', True),
    ],
)
def test_a_deployed_terraform_file_may_have_a_sensitive_value_only_in_user_data(
    argument, is_refused
):
    plant("main.tf", _SENSITIVE + _MODULE % argument)
    old, new = plant("cluster.yaml", FOUR_LINES + "manifests: [main.tf]\n")
    checked = assert_no_marker("check", new)
    assert ("a sensitive value reaches" in checked.output) is is_refused
    assert checked.exit_code == is_refused
    assert_no_marker("explain", new, "--format", "json")
    compared = assert_no_marker("diff", old, new, "--format", "json")
    assert ("replaces every node" in compared.output) is not is_refused


def _kubectl(text):
    return {"yaml_body": text, "yaml_body_parsed": text}


PLANNED = {
    "kubectl_manifest.user_data": (_kubectl(_CLASS + "  userData: login @@\n"), {}),
    "kubectl_manifest.tag": (_kubectl(_CLASS + "  tags: {a: 'is @@'}\n"), {"yaml_body": True}),
    "local_file.marked": ({"content": _CLASS + "  tags: {a: @@}\n"}, {"content": True}),
    "helm_release.values": ({"chart": "karpenter", "values": ["controller: {env: [@@]}"]}, {}),
    "helm_release.set": (
        {"chart": "karpenter", "set": [{"name": "controller.env[0].value", "value": "@@"}]},
        {},
    ),
    "aws_launch_template.nodes": ({"id": "lt-1", "user_data": "@@"}, {}),
}


@pytest.mark.parametrize("address", PLANNED)
def test_no_command_prints_a_secret_of_a_plan(address):
    values, marks = PLANNED[address]
    before, after = (json.loads(json.dumps(values).replace("@@", f"{MARKER}x{n}")) for n in (0, 1))
    group = {"node_group_name": "a", "launch_template": [{"id": "lt-1"}]}
    planned = plan(
        change(address, before, after, before_sensitive=marks, after_sensitive=marks),
        change("kubectl_manifest.pool", _kubectl(POOL), _kubectl(POOL), ["no-op"]),
        change("aws_eks_node_group.a", group, group, ["no-op"]),
    )
    if address == "kubectl_manifest.tag":
        planned["variables"] = {"key": {"value": f"{MARKER}x1"}}
        planned["configuration"] = {"root_module": {"variables": {"key": {"sensitive": True}}}}
    Path("plan.json").write_text(json.dumps(planned))
    for command in ("check", "explain"):
        assert_no_marker(command, "plan.json", "--format", "json")
    for form in ("json", "markdown", "text"):
        result = assert_no_marker("diff", "plan.json", "--format", form)
    assert "every node" in result.output
    assert MARKER in invoke(["diff", "plan.json", "--show-values"]).output


def _uses(*references):
    return {"references": list(references)}


def _block(address, **expressions):
    return {"address": address, "expressions": expressions}


def _plan_with(address, expression, *, root=None, call=None, sensitive=()):
    """A plan in which a tag of a class changes, and `expression` gives the class."""
    is_file = "local_file" in address
    before, after = (
        {"content": text} if is_file else _kubectl(text)
        for text in (f"{_CLASS}  tags: {{a: {MARKER.upper()}X{n}}}\n" for n in (0, 1))
    )
    marks = {} if is_file else {"yaml_body": True}
    planned = plan(
        change(address, before, after, before_sensitive=marks, after_sensitive=marks),
        change("kubectl_manifest.pool", _kubectl(POOL), _kubectl(POOL), ["no-op"]),
    )
    block = _block(
        address.removeprefix("module.m.").partition("[")[0],
        **{"content" if is_file else "yaml_body": expression},
    )
    block["for_each_expression"] = _uses("data.kubectl_path_documents.all.manifests")
    module = {"variables": {"team": {}}, "resources": [], **(root or {})}
    module["resources"] = [*module["resources"], _block("kubectl_manifest.pool")]
    if call:
        inner = {"variables": {"given": {}}, "resources": [block]}
        module["module_calls"] = {"m": {"expressions": {"given": call}, "module": inner}}
    else:
        module["resources"].append(block)
    planned["configuration"] = {"root_module": module}
    prior = [
        {"address": each, "mode": "data", "type": each.split(".")[1]}
        | {"sensitive_values": {"value": True}}
        for each in sensitive
    ]
    planned["prior_state"] = {"values": {"root_module": {"resources": prior}}}
    return planned


_KEY = {"variables": {"key": {"sensitive": True}, "team": {}}}
_TEMPLATES = _KEY | {
    "resources": [_block("data.kubectl_path_documents.all", sensitive_vars=_uses("var.key"))]
}
_OUTPUTS = {"module_calls": {"v": {"module": {"outputs": {"a": {"sensitive": True}, "b": {}}}}}}
_PARAMETER, _LOGIN = "data.aws_ssm_parameter.a", "data.aws_ecrpublic_authorization_token.a"
_OWN, _INNER = "kubectl_manifest.c", "module.m.kubectl_manifest.c"


def _looking_up(address, expression):
    root = {"resources": [_block(address)]}
    return _plan_with(_OWN, expression, root=root, sensitive=[address])


MADE_FROM_A_SECRET = {
    "variable": _plan_with(_OWN, _uses("var.key"), root=_KEY),
    "local": _plan_with(_OWN, _uses("local.tags"), root=_KEY),
    "module's input": _plan_with(_INNER, _uses("var.given"), root=_KEY, call=_uses("var.key")),
    "module's local": _plan_with(_INNER, _uses("local.a"), root=_KEY, call=_uses("local.b")),
    "module's output": _plan_with(_OWN, _uses("module.v.a", "module.v"), root=_OUTPUTS),
    "attribute": _looking_up(_PARAMETER, _uses(f"{_PARAMETER}.value", _PARAMETER)),
    "attribute in a local": _looking_up(_PARAMETER, _uses("local.tags")),
    "template": _plan_with(f'{_OWN}["a"]', _uses("each.value"), root=_TEMPLATES),
    "template in a file": _plan_with('local_file.c["a"]', _uses("each.value"), root=_TEMPLATES),
}
MADE_FROM_NO_SECRET = {
    "constant": _plan_with(_OWN, {"constant_value": "a"}, root=_KEY),
    "variable": _plan_with(_OWN, _uses("var.team"), root=_KEY),
    "local": _plan_with(_OWN, _uses("local.tags")),
    "module's input": _plan_with(_INNER, _uses("local.a"), root=_KEY, call=_uses("var.team")),
    "module's output": _plan_with(_OWN, _uses("module.v.b", "module.v"), root=_OUTPUTS),
    "attribute": _looking_up(_PARAMETER, _uses(f"{_PARAMETER}.name", _PARAMETER)),
    "local beside a login": _looking_up(_LOGIN, _uses("local.tags")),
    "local in a file": _plan_with("local_file.c", _uses("local.tags"), root=_KEY),
}


@pytest.mark.parametrize("way", MADE_FROM_A_SECRET)
def test_what_a_function_made_from_a_secret_is_not_printed(way):
    Path("plan.json").write_text(json.dumps(MADE_FROM_A_SECRET[way]))
    assert "input/not-read" in assert_no_marker("check", "plan.json").output
    assert_no_marker("explain", "plan.json", "--format", "json")
    for form in ("json", "markdown", "text"):
        result = assert_no_marker("diff", "plan.json", "--format", form)
    assert "replaces every node" in result.output
    assert MARKER.upper() in invoke(["diff", "plan.json", "--show-values"]).output


@pytest.mark.parametrize("way", MADE_FROM_NO_SECRET)
def test_what_no_secret_reaches_is_checked_and_compared_by_field(way):
    Path("plan.json").write_text(json.dumps(MADE_FROM_NO_SECRET[way]))
    assert "input/not-read" not in invoke(["check", "plan.json"]).output
    output = invoke(["diff", "plan.json"]).output
    assert "spec.tags.a" in output
    # The free text of a kubectl_manifest is hidden all the same.
    assert (f"+ {MARKER.upper()}X1" in output) is (way == "local in a file")


@pytest.mark.parametrize(
    "value",
    [f"first\n  {MARKER}\n", ["first", MARKER], {"team": {"key": MARKER}}],
    ids=["lines", "list", "map"],
)
def test_each_line_and_item_of_a_plans_sensitive_variable_is_hidden(value):
    before = _kubectl(_CLASS + "  tags: {a: old}\n")
    after = _kubectl(_CLASS + f"  tags: {{a: {MARKER}}}\n")
    planned = plan(
        change("kubectl_manifest.class", before, after, after_sensitive={"yaml_body": True}),
        change("kubectl_manifest.pool", _kubectl(POOL), _kubectl(POOL), ["no-op"]),
    )
    planned["variables"] = {"key": {"value": value}}
    Path("plan.json").write_text(json.dumps(planned))
    assert "input/not-read" not in invoke(["check", "plan.json"]).stdout

    planned["configuration"] = {"root_module": {"variables": {"key": {"sensitive": True}}}}
    Path("plan.json").write_text(json.dumps(planned))
    assert "every node" in assert_no_marker("diff", "plan.json").stdout
    assert "input/not-read" in assert_no_marker("check", "plan.json").stdout


@pytest.mark.parametrize("expression", [{"constant_value": "a"}, _uses("terraform_data.a.output")])
def test_a_secret_that_no_reference_leads_to_is_found_by_its_value(expression):
    """A plan has only the new configuration, which may no longer use the variable."""
    planned = _plan_with(_OWN, expression, root=_KEY)
    planned["variables"] = {"key": {"value": f"{MARKER.upper()}X0"}}
    Path("plan.json").write_text(json.dumps(planned))
    for form in ("json", "markdown", "text"):
        result = assert_no_marker("diff", "plan.json", "--format", form)
    assert "replaces every node" in result.output
    assert "spec.tags" not in result.output  # The object is hidden whole.

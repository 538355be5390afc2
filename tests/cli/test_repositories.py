"""`check` on folders as real repositories have them: all is checked, reported or counted."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.checks.manifests import node_class, pool
from tests.formats.samples import POOL, write
from tests.programs import invoke
from tests.reference import FAULTS, needs_reference

BROKEN = POOL + "        - {key: karpenter.k8s.aws/instance-family, operator: In, values: [m6i]}\n"
NO_TYPE = "requirements/no-instance-type"
NOT_READ = "input/not-read"


def check(files, *arguments):
    for name, text in files.items():
        write(Path(), name, text if isinstance(text, str | bytes) else yaml.safe_dump_all(text))
    result = invoke(["check", *map(str, arguments or ["."]), "--format", "json"])
    result.found = json.loads(result.stdout)["findings"]
    result.objects = json.loads(result.stdout)["objects"]
    result.codes = [each["code"] for each in result.found]
    return result


@pytest.mark.parametrize(
    "value",
    [
        "${NAME}",
        "${var.name}",
        '${join(": ", [a, b])}',
        "{{ .Values.name }}",
        '"{{ include "name" . }}-web"',
        "__NAME__",
        "<<NAME>>",
    ],
)
def test_a_placeholder_is_unknown_and_the_rest_is_checked(value):
    text = BROKEN.replace("name: web\n", f"name: {value}\n") + f"  weight: {value}\n"
    result = check({"pool.yaml.tpl": text})
    assert [(each["code"], each["line"]) for each in result.found] == [(NO_TYPE, 10)]
    assert result.objects[0]["name"] == value.strip('"')


@pytest.mark.parametrize(
    "text",
    [
        "{{- range .Values.pools }}\n---\n" + BROKEN + "{{- end }}\n",
        "{{/* a\n note */}}\n{% if on %}\n" + BROKEN + "{% endif %}\n",
        BROKEN + "  limits:\n{{ toYaml .Values.limits | indent 4 }}\n",
        BROKEN + "  limits:\n    cpu: 1\n    {{- if .m }}\n    memory: {{ .m }}\n    {{- end }}\n",
        BROKEN + "      taints:\n%{ for t in taints ~}\n      - ${t}\n%{ endfor ~}\n  weight: 1\n",
    ],
    ids=["range", "jinja", "toYaml", "if", "for"],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_directives_around_an_object_or_within_a_value(text, line_end):
    saved = ("\ufeff" + text).replace("\n", line_end).encode()
    result = check({"chart/Chart.yaml": "name: a", "chart/templates/pool.yaml": saved})
    line = text.split("\n").index("        - key: kubernetes.io/arch") + 1
    assert [(each["code"], each["line"]) for each in result.found] == [(NO_TYPE, line)]


@pytest.mark.parametrize(
    ("tail", "command"),
    [
        ("{{- if .capped }}\n  limits: {cpu: 1}\n{{- end }}\n", "helm template"),
        ("{{- toYaml .Values.rest | nindent 2 }}\n", "helm template"),
        ("%{ if capped ~}\n  limits: {cpu: 1}\n%{ endif ~}\n", "terraform show"),
        ("{% if capped %}\n  limits: {cpu: 1}\n{% endif %}\n", "Jinja"),
        ("  ${MORE}\n", "envsubst"),
    ],
)
def test_a_template_that_decides_the_structure_is_reported(tail, command):
    result = check({"pools.yaml": f"{POOL}{tail}---\n{BROKEN.replace('web', 'api')}"})
    assert (result.codes, result.found[0]["line"]) == ([NOT_READ, NO_TYPE], 13)
    assert command in result.found[0]["message"]
    assert "Read 1 file only in part." in result.stderr


def test_convert_prints_no_value_that_a_template_decides():
    write(Path(), "a.yaml", POOL + "  limits:\n{{ toYaml .Values.limits | indent 4 }}\n")
    result = invoke(["convert", "a.yaml"])
    assert (result.exit_code, result.stdout) == (1, "")
    assert "a.yaml:13: error [input/not-read]" in result.stderr


def test_each_file_that_names_a_kind_is_accounted_for():
    indented = "".join(f"    {line}\n" for line in POOL.splitlines())
    unread = {
        "apply.sh": f"cat <<EOF | kubectl apply -f -\n{POOL}EOF\n",
        "app.py": "from karpenter_constructs import NodePool\n",
        "values.yaml": [{"extraObjects": [yaml.safe_load(POOL)]}],
        "map.yaml": f"apiVersion: v1\nkind: ConfigMap\ndata:\n  pool: |\n{indented}",
        "own-format.yaml": "pools: [{nodeClassRef: {kind: EC2NodeClass}}]",
        "overlay/patch.yaml": POOL,
    }
    others = {
        "deploy/pool.yaml": POOL,
        ".cache/pool.yaml": BROKEN,
        "overlay/kustomization.yaml": "patches: [{path: patch.yaml}]",
        "README.md": POOL,
        "old.yaml": "".join(f"# {line}\n" for line in POOL.splitlines()),
        "auto.yaml": "apiVersion: eks.amazonaws.com/v1\nkind: NodeClass\n",
        "crd.yaml": "kind: CustomResourceDefinition\nspec: {names: {kind: NodePool}}",
        "examples/a.yaml": BROKEN,
        ".karpenter-constructs-ignore": "# Not deployed\r\nexamples/\r\n",
    }
    result = check(unread | others)
    assert {(f["file"], f["code"]) for f in result.found} == {(name, NOT_READ) for name in unread}
    assert result.objects == [
        {"kind": "NodePool", "name": "web", "file": "deploy/pool.yaml", "line": 1}
    ]
    coverage = [
        "Read 1 file in full and 6 files not at all.",
        "Left out on purpose: 1 Auto Mode NodeClass, 1 CRD or policy file, 1 commented-out file, "
        "1 documentation file, 1 hidden file, 1 ignored file.",
    ]
    assert (result.exit_code, result.stderr.splitlines()[1:]) == (0, coverage)
    silenced = check({}, ".", "--strict", "--ignore", NOT_READ)
    assert (silenced.exit_code, silenced.stderr.splitlines()[1:]) == (0, coverage)


def test_a_fault_in_one_document_hides_no_other():
    text = f"kind: Pod\na: [\n---\n{BROKEN}"
    named = check({"a.yaml": text}, "a.yaml")
    assert (named.codes, named.found[1]["line"]) == (["input/syntax", NO_TYPE], 13)
    assert check({}).codes == [NO_TYPE]


def test_unreadable_input_and_unknown_codes_cannot_be_ignored():
    result = check({"a.yaml": POOL + "  limits: {{cpu: 10}\n"}, ".", "--ignore", "input/syntax")
    assert (result.exit_code, result.codes) == (1, ["input/syntax"])
    assert invoke(["check", ".", "--ignore", "karpenter/typo"]).exit_code == 2


@pytest.mark.parametrize(
    ("folder", "beside"), [("assets", ".karpenter-constructs"), ("env", "env/pyvenv.cfg")]
)
def test_a_folder_is_passed_over_only_where_a_tool_has_marked_it_as_its_own(folder, beside):
    files = {f"ours/{folder}/pool.yaml": POOL, f"tool/{folder}/pool.yaml": BROKEN}
    result = check(files | {f"tool/{beside}": "# Written by a tool.\n"})
    assert [each["file"] for each in result.objects] == [f"ours/{folder}/pool.yaml"]
    assert result.codes == []


def test_links_are_followed_once(tmp_path):
    write(tmp_path, "outside/pool.yaml", POOL)
    Path("repo").mkdir()
    for link, target in {"a": "../outside", "b": "../outside", "self": ".", "up": ".."}.items():
        Path("repo", link).symlink_to(target)
    Path("repo/loop.yaml").symlink_to("loop.yaml")
    os.mkfifo("repo/pipe.yaml")
    result = check({}, "repo")
    assert [each["file"] for each in result.objects] == ["repo/a/pool.yaml"]
    assert [each["file"] for each in result.found] == [
        "repo/loop.yaml",
        "repo/pipe.yaml",
        "repo/up",
    ]


def test_each_cluster_of_a_repository_is_checked_with_its_own_class():
    windows = "kubernetes.io/os In windows"
    files = {
        "prod/pools/a.yaml": [pool(windows)],
        "prod/classes/a.yaml": [node_class()],
        "test/pools/a.yaml": [pool(windows)],
        "test/classes/a.yaml": [node_class("windows2022@latest")],
    }
    result = check(files, ".", "--ignore", "ami/latest")
    assert [(f["file"], f["severity"]) for f in result.found] == [
        ("test/classes/a.yaml", "warning"),
        ("prod/pools/a.yaml", "error"),
    ]
    assert result.codes[0] == "input/several-clusters"
    assert "names/duplicate" in check({}, "prod/pools/a.yaml", "test/pools/a.yaml").codes


def test_a_class_may_be_in_a_file_that_was_not_read():
    files = {"a.yaml": [pool(), node_class(name="other")]}
    assert [each["severity"] for each in check(files).found] == ["error"]
    assert {each["severity"] for each in check({"class.sh": POOL}).found} == {"warning"}


def test_a_repeated_warning_reads_as_one():
    classes = [node_class("al2023@latest", name=f"c{number}") for number in range(8)]
    assert check({"a.yaml": classes}).codes == ["ami/latest"] * 8
    result = invoke(["check", "a.yaml"])
    assert result.stdout.count("[ami/latest]") == 1
    assert "The same 7 more times in this file, on lines " in result.stdout
    assert "8 warnings" in result.stderr


def test_errors_come_first_and_a_warning_of_many_files_reads_as_one():
    files = {f"{name}.yaml": [node_class("al2023@latest", name=name)] for name in "abc"}
    check(files | {"z.yaml": BROKEN.replace("name: default", "name: a")})
    headlines = [line for line in invoke(["check", "."]).stdout.splitlines() if "[" in line]
    assert "error" in headlines[0]
    printed = invoke(["check", "a.yaml", "b.yaml", "c.yaml"]).stdout
    assert printed.count("[ami/latest]") == 1
    assert "The same 2 more times, at b.yaml:" in printed


def test_a_message_shows_a_variable_as_a_placeholder():
    text = """resource "kubernetes_manifest" "a" {
      manifest = {
        apiVersion = "karpenter.sh/v1alpha5", kind = "Provisioner", metadata = { name = "a" }
        spec = { provider = { launchTemplate = aws_launch_template.a.name } }
      }
    }"""
    printed = check({"main.tf": text}).stdout
    assert "the launch template ${AWS_LAUNCH_TEMPLATE_A_NAME} is left out" in printed
    assert "TfVariable" not in printed


def test_an_old_kind_with_a_new_version_is_told_its_successor():
    (found,) = check({"a.yaml": POOL.replace("kind: NodePool", "kind: Provisioner")}).found
    assert "Provisioner was replaced by NodePool" in found["message"]


def test_a_budget_is_checked_with_no_pool_beside_it():
    budget = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget"}
    result = check(
        {"a.yaml": [budget | {"metadata": {"name": "a"}, "spec": {"maxUnavailable": 0}}]}
    )
    assert result.codes == ["workloads/no-eviction"]
    assert "checked the other objects: 0 errors, 1 warning" in result.stderr


MODULE = """
variable "name" { default = "" }
variable "types" { default = [] }
resource "kubernetes_manifest" "pool" {
  manifest = {
    apiVersion = "karpenter.sh/v1", kind = "NodePool", metadata = { name = "${var.name}-web" }
    spec = { weight = 1, limits = { cpu = 100 }, template = { spec = {
      nodeClassRef = { group = "karpenter.k8s.aws", kind = "EC2NodeClass", name = "default" }
      requirements = [
        { key = "node.kubernetes.io/instance-type", operator = "In", values = var.types }
      ]
    } } }
  }
}
"""
CALL = 'module "pools" {\n  source = "../module"\n  name = "a"\n  types = %s\n}\n'


def test_an_empty_default_is_an_error_only_where_a_caller_keeps_it():
    alone = check({"module/main.tf": MODULE})
    assert (alone.exit_code, len(alone.found)) == (0, 2)
    assert all("empty default" in each["message"] for each in alone.found)
    overweight = check({"module/main.tf": MODULE.replace("weight = 1", "weight = 101")})
    assert [f["path"] for f in overweight.found if f["severity"] == "error"] == ["spec.weight"]
    called = check({"module/main.tf": MODULE, "prod/main.tf": CALL % "[]"})
    assert [each["severity"] for each in called.found] == ["error"]


def test_a_module_that_each_environment_calls_is_listed_once_and_is_no_finding():
    calls = {f"{name}/main.tf": CALL % '["m5.large"]' for name in ("prod", "test")}
    result = check(calls | {"module/main.tf": MODULE})
    assert (result.codes, len(result.objects)) == ([], 1)


def test_a_folder_is_checked_with_the_modules_that_it_calls():
    result = check({"module/main.tf": MODULE, "prod/main.tf": CALL % "[]"}, "prod")
    assert [(f["file"], f["severity"]) for f in result.found] == [("module/main.tf", "error")]


def test_namesakes_in_a_template_may_be_alternatives():
    text = "".join(
        f"---\n{{{{- if {test} }}}}\n{POOL}{{{{- end }}}}\n" for test in (".a", "not .a")
    )
    result = check({"pools.yaml": text})
    assert (result.exit_code, result.codes) == (0, ["names/duplicate"])


def test_of_a_new_python_project_only_the_app_is_reported_as_not_read():
    invoke(["init", "prod", "--region", "eu-west-1", "--python"])
    result = check({"__snapshots__/test_main.ambr": f"# name: test_stack\n{POOL}"})
    assert [(each["code"], each["file"]) for each in result.found] == [(NOT_READ, "main.py")]
    assert "Left out on purpose: 1 generated file, 1 test file." in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("folder", [".", "my cluster"])
def test_the_commands_that_check_gives_for_a_new_python_project_work(folder, monkeypatch):
    Path(folder).mkdir(exist_ok=True)
    with monkeypatch.context() as inside:
        inside.chdir(folder)
        invoke(["init", "prod", "--region", "eu-west-1", "--python"])
    before = check({})
    assert "synthesized" not in before.stderr
    run_app = before.found[0]["message"].split("`")[1]
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    subprocess.run(["sh", "-c", run_app], check=True)

    after = check({})
    assert after.codes == [NOT_READ]  # What was synthesized may be stale.
    (hint,) = (line for line in after.stderr.splitlines() if "last synthesized" in line)
    result = invoke(shlex.split(hint.partition(": karpenter-constructs ")[2]))
    assert result.exit_code == 0
    assert "Checked 2 objects" in result.stderr


def test_a_python_module_that_synthesizes_nothing_is_not_named_as_the_app_to_run():
    (finding,) = check({"pools.py": "from karpenter_constructs import NodePool\n"}).found
    assert "Run the app" in finding["message"]
    assert "python3" not in finding["message"]


@pytest.mark.parametrize(
    ("name", "function", "codes"),
    [
        ("test_cluster.py", "build", [NOT_READ]),
        ("cluster.py", "test_pool", [NOT_READ]),
        ("cluster_test.py", "test_pool", []),
    ],
)
def test_python_is_left_out_only_if_pytest_would_find_a_test_in_it(name, function, codes):
    text = f"from karpenter_constructs import NodePool\n\n\ndef {function}():\n    pass\n"
    assert check({name: text}).codes == codes


def test_pools_in_the_values_of_a_chart_are_reported():
    values = "nodePool:\n  requirements:\n  - {key: karpenter.sh/capacity-type}\n"
    release = f'resource "helm_release" "a" {{\n  values = [<<EOT\n{values}EOT\n  ]\n}}\n'
    result = check({"main.tf": release, "values.yaml": values})
    assert [(f["code"], f["line"]) for f in result.found] == [(NOT_READ, 3), (NOT_READ, 1)]


@needs_reference
@pytest.mark.parametrize(
    ("path", "codes", "words"),
    [
        ("files/partly-read", [NO_TYPE] * 2, "in-chart"),
        ("files/template-directive/pool.yaml.tpl", [NOT_READ], "terraform show"),
        ("files/python-app/app.py", [NOT_READ], "Run the app"),
        ("manifests/fault-in-a-bystander.yaml", ["input/duplicate-key", NO_TYPE], "arm64"),
        ("manifests/heredoc.tf", [NO_TYPE], "arm64"),
        ("manifests/kubernetes-manifest.tf", [NO_TYPE], "arm64"),
        ("manifests/terraform-placeholder.yaml", [], "${var.pool}"),
    ],
)
def test_known_faults(path, codes, words):
    result = check({}, FAULTS / path, "--kubernetes-version", "1.33")
    assert [code for code in result.codes if code != "pools/overlap"] == codes
    assert words in result.stdout
    assert "helm" not in result.stdout.lower()


@needs_reference
def test_convert_drops_a_tag_that_v1_reserves():
    text = (FAULTS / "files/cluster-tag/template.yaml").read_text()
    for tags, kept in (("{", None), ("{team: a, ", {"team": "a"})):
        given = text.replace("tags: {", f"tags: {tags}")
        result = invoke(["convert", "-", "--kubernetes-version", "1.30"], input=given)
        assert (result.exit_code, yaml.safe_load(result.stdout)["spec"].get("tags")) == (0, kept)
        assert "warning [convert/no-equivalent] the tag kubernetes.io/cluster/shop" in result.stderr

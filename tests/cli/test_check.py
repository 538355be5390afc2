import json
import os
import subprocess
import sys

import pytest
import yaml

from tests.checks.manifests import node_class, pool
from tests.cli.configs import FOUR_LINES, POOL
from tests.programs import PROGRAM, invoke


@pytest.fixture(autouse=True)
def files(tmp_path):
    for name, manifests in {
        "clean.yaml": [pool("arch In amd64"), node_class()],
        "warning.yaml": [node_class("al2023@latest")],
        "error.yaml": [pool("arch In arm")],
        "al2.yaml": [node_class("al2@v20250915")],
        "other.yaml": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}],
    }.items():
        (tmp_path / name).write_text(yaml.safe_dump_all(manifests, sort_keys=False))


def check(line, **options):
    return invoke(["check", *line.split()], **options)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("clean.yaml --strict", 0),
        ("warning.yaml", 0),
        ("warning.yaml --strict", 1),
        ("warning.yaml --strict --ignore limits/zero,ami/latest", 0),
        ("error.yaml", 1),
        ("error.yaml --ignore requirements/impossible-value", 0),
        ("missing.yaml", 1),
        ("al2.yaml", 0),
        ("al2.yaml --kubernetes-version 1.33", 1),
        ("al2.yaml --kubernetes-version 1.30 --karpenter-version v1.14.1", 0),
        ("clean.yaml --karpenter-version 1.2 --kubernetes-version 1.33", 1),
        ("clean.yaml --karpenter-version 1.99", 0),
        ("", 2),
        ("clean.yaml --format xml", 2),
        ("clean.yaml --karpenter-version latest", 2),
        ("clean.yaml --ignore schema/unknown-field", 2),
        ("clean.yaml --ignore ami/lastest", 2),
    ],
)
def test_exit_status(line, status):
    assert check(line).exit_code == status


def test_findings_go_to_standard_output_and_the_tally_to_standard_error():
    result = check("error.yaml")
    assert result.stdout == (
        'error.yaml:15: error [requirements/impossible-value] NodePool "pool" can launch nothing\n'
        "  spec.template.spec.requirements[0].values: kubernetes.io/arch is never arm\n"
        "  Did you mean arm64?\n"
    )
    assert result.stderr == "Checked 1 object for Karpenter 1.15: 1 error, 0 warnings.\n"


def test_colour_is_for_a_terminal_that_wants_it():
    assert "\x1b[31m" in check("error.yaml", color=True, env={"NO_COLOR": None}).stdout
    assert "\x1b" not in check("error.yaml", color=True, env={"NO_COLOR": "1"}).stdout


def test_json():
    assert json.loads(check("clean.yaml --format json").stdout)["findings"] == []
    assert json.loads(check("error.yaml --format json").stdout)["findings"] == [
        {
            "severity": "error",
            "code": "requirements/impossible-value",
            "file": "error.yaml",
            "line": 15,
            "path": "spec.template.spec.requirements[0].values",
            "message": 'NodePool "pool" can launch nothing: kubernetes.io/arch is never arm. '
            "Did you mean arm64?",
        }
    ]


def test_users_text_cannot_break_out_of_a_github_annotation(tmp_path):
    file, value = "a,b:c%\n.yaml", "50%\n::error::y\x1b"
    faulty = pool({"key": "kubernetes.io/arch", "operator": "In", "values": [value]})
    (tmp_path / file).write_text(yaml.safe_dump(faulty, sort_keys=False))
    assert invoke(["check", file, "--format", "github"]).stdout == (
        "::error file=a%2Cb%3Ac%25%0A.yaml,line=13,title=labels/invalid::"
        'NodePool "pool" never becomes ready%0A'
        "spec.template.spec.requirements[0]: "
        'no label can have the value "50%25\\n::error::y\\x1b"%0A'
        "Write at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end.\n"
    )
    assert check("warning.yaml --format github").stdout.startswith("::warning file=warning.yaml,")


@pytest.mark.parametrize(
    ("output_format", "start"),
    [("text", "broken.yaml:"), ("json", '{\n  "findings": [\n'), ("github", "::error file=broken")],
)
def test_an_unreadable_file_is_a_finding_and_hides_no_other(tmp_path, output_format, start):
    (tmp_path / "broken.yaml").write_text("kind: [NodePool\n")
    result = check(f"broken.yaml warning.yaml --format {output_format}")
    assert result.exit_code == 1
    assert result.stdout.startswith(start)
    assert "ami/latest" in result.stdout


def test_a_folder_and_standard_input_are_one_set(tmp_path):
    (tmp_path / "classes").mkdir()
    (tmp_path / "classes" / "a.yaml").write_text(yaml.safe_dump(node_class(name="other")))
    assert "class-ref/missing-class" in check("classes -", input=yaml.safe_dump(pool())).stdout


def test_it_says_when_there_is_nothing_to_check():
    result = check("other.yaml")
    assert (result.exit_code, result.stdout) == (0, "")
    assert result.stderr.startswith("Found nothing to check")


@pytest.mark.slow
@pytest.mark.parametrize("file", ["clean.yaml", "cluster.yaml"])
def test_it_starts_no_node_nor_any_other_process(file, tmp_path):
    config = FOUR_LINES + "ignore: [cluster/end-of-support]\n"
    (tmp_path / "cluster.yaml").write_text(config + POOL + "network: {cidr: 10.1.0.0/16}")
    program = """if True:
        import sys
        started = []
        spawning = ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.fork", "os.system")
        sys.addaudithook(lambda event, _: event in spawning and started.append(event))
        from karpenter_constructs._cli.main import main
        main(["check", sys.argv[1]], standalone_mode=False)
        print(started, {"jsii", "cdktf", "constructs"} & set(sys.modules))
    """
    result = subprocess.run([sys.executable, "-c", program, file], capture_output=True, text=True)
    assert result.stderr.startswith("Checked 2 objects")
    assert result.stdout == "[] set()\n"


@pytest.mark.slow
def test_only_a_terminal_is_told_how_to_look_a_code_up(tmp_path):
    hint = "karpenter-constructs code ami/latest"
    screen, terminal = os.openpty()
    command = [PROGRAM, "check", "warning.yaml"]
    subprocess.run(command, cwd=tmp_path, stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    shown = os.read(screen, 4096).decode()
    os.close(screen)
    os.close(terminal)
    assert hint in shown
    assert hint not in check("warning.yaml").output

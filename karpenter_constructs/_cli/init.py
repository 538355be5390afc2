"""The `init` command, and the files of a new project."""

import os
import uuid
from contextlib import ExitStack
from pathlib import Path

import click

from karpenter_constructs._cli.report import report
from karpenter_constructs._documents.yaml_writer import to_yaml
from karpenter_constructs._model.findings import errors_in
from karpenter_constructs._model.releases.versions import NEWEST, NEWEST_PATCH, RELEASES
from karpenter_constructs._stack.config.model import read_keywords

_WORKFLOW_FILE = ".github/workflows/nodes.yaml"

_CONFIG = """\
<name_as_yaml>
region: <region>
kubernetes_version: "<kubernetes>"
karpenter_version: <karpenter>

# Until there is a backend, the state is a file on this machine. Set one before the first apply.
# backend:
#   s3: {bucket: YOUR-BUCKET, key: <name>.tfstate, region: <region>}

network:
  endpoints: [s3] # It is free, and image layers then bypass the NAT gateway.
cluster:
  addons:
    metrics-server: {} # For `kubectl top` and HorizontalPodAutoscalers.
    aws-ebs-csi-driver: {create_role: true} # For volumes.
karpenter:
  node_iam_role_additional_policies: # For `aws ssm start-session` on Karpenter's nodes.
    ssm: arn:${stack.partition}:iam::aws:policy/AmazonSSMManagedInstanceCore

classes:
  default:
    ami_alias: al2023 # The newest image at the first apply, and then that one.
pools:
  default:
    node_class: default
    capacity_types: [on-demand]
    architectures: [amd64]
    instance_categories: [c, m, r]
    generation_above: 4
    consolidate_after: 1m
    limits: {cpu: 100}

objects: # Files, folders or manifests.
  - apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata:
      name: gp3
      annotations: {storageclass.kubernetes.io/is-default-class: "true"}
    provisioner: ebs.csi.aws.com
    parameters: {type: gp3, encrypted: "true"}
    volumeBindingMode: WaitForFirstConsumer # In the zone of the pod's node.
    allowVolumeExpansion: true
"""

_APP = '''\
"""The cluster <name>, with Karpenter and its node pools."""

from karpenter_constructs import EC2NodeClass, KarpenterStack, NodePool

from cdktf import App  # After karpenter_constructs, which reports a missing Node.js plainly.

SSM = "arn:${stack.partition}:iam::aws:policy/AmazonSSMManagedInstanceCore"
GP3 = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "StorageClass",
    "metadata": {
        "name": "gp3",
        "annotations": {"storageclass.kubernetes.io/is-default-class": "true"},
    },
    "provisioner": "ebs.csi.aws.com",
    "parameters": {"type": "gp3", "encrypted": "true"},
    "volumeBindingMode": "WaitForFirstConsumer",  # In the zone of the pod's node.
    "allowVolumeExpansion": True,
}


def build(app: App) -> KarpenterStack:
    # The newest image at the first apply, and then that one.
    nodes = EC2NodeClass(name="default", ami_alias="al2023")
    pool = NodePool(
        name="default",
        node_class=nodes,
        capacity_types=["on-demand"],
        architectures=["amd64"],
        instance_categories=["c", "m", "r"],
        generation_above=4,
        consolidate_after="1m",
        limits={"cpu": 100},
    )
    return KarpenterStack(
        app,
        "<name>",
        region="<region>",
        kubernetes_version="<kubernetes>",
        karpenter_version="<karpenter>",
        # Until there is a backend, the state is a file here. Set one before the first apply.
        # backend={"s3": {"bucket": "YOUR-BUCKET", "key": "<name>.tfstate", "region": "<region>"}},
        # The S3 endpoint is free, and image layers then bypass the NAT gateway.
        network={"endpoints": ["s3"]},
        # For `kubectl top` and HorizontalPodAutoscalers, and for volumes.
        cluster={"addons": {"metrics-server": {}, "aws-ebs-csi-driver": {"create_role": True}}},
        # For `aws ssm start-session` on Karpenter's nodes.
        karpenter={"node_iam_role_additional_policies": {"ssm": SSM}},
        pools=[pool],
        objects=[GP3],
    )


if __name__ == "__main__":
    app = App()
    build(app)
    app.synth()
'''

_TEST = '''\
"""After a change that you meant, run `pytest --snapshot-update` and review the snapshot's diff.

The snapshot is all of the Terraform, so a pull request shows all that an edit or an upgrade of the
library changes, IAM policies included. Commit it; only its diffs need reading.
"""

from karpenter_constructs.testing import synthesize

from cdktf import App
from main import build


def test_stack(snapshot, tmp_path):  # `snapshot` is syrupy's fixture.
    stack = synthesize(build(App(outdir=str(tmp_path))))
    assert stack.warnings == ()  # To accept a warning, pass its code in the stack's `ignore`.
    assert stack.text == snapshot
'''

_CDKTF_JSON = """\
{
  "language": "python",
  "app": "python3 main.py",
  "projectId": "<uuid>",
  "sendCrashReports": "false"
}
"""

_GITIGNORE = """\
# Terraform's state and plans hold secrets.
*.tfstate
*.tfstate.*
*.tfplan
.terraform/
cdktf.out/
.venv/
__pycache__/
"""

_WORKFLOW = """\
# Checks each pull request, and comments with what it would do to the nodes.
on: pull_request
permissions: {contents: read, pull-requests: write}
jobs:
  nodes:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {fetch-depth: 0}
      - uses: actions/setup-node@v4
        with: {node-version: 22}
      # This tool is on no package index, where its name may be another's. Set the repository
      # variable KARPENTER_CONSTRUCTS_SOURCE to your copy: a git+https:// URL, or a wheel's path.
      - run: pip install "${SOURCE:?set the repository variable KARPENTER_CONSTRUCTS_SOURCE}"
        env: {SOURCE: "${{ vars.KARPENTER_CONSTRUCTS_SOURCE }}"}
<steps>
      - if: always() && hashFiles('nodes.md') != ''
        run: gh pr comment ${{ github.event.number }} --body-file nodes.md
        env: {GH_TOKEN: "${{ github.token }}"}
"""

_STEPS_WITH_CONFIG = """\
      - run: karpenter-constructs check cluster.yaml --strict
      - run: >
          karpenter-constructs diff --base "origin/$GITHUB_BASE_REF" cluster.yaml
          --format markdown --fail-on delete > nodes.md
      # Terraform applies the committed folder, so that must match the file that was reviewed.
      - if: hashFiles('terraform/cdk.tf.json') != ''
        run: karpenter-constructs synth cluster.yaml --out terraform --check"""
_STEPS_IN_PYTHON = """\
      - run: pip install pytest syrupy
      - run: python3 -m pytest
      # diff cannot read Python, so it compares what the two versions of the app synthesize.
      - run: git worktree add --detach base "origin/$GITHUB_BASE_REF"
      - run: |
          python3 main.py
          if [ -e base/main.py ] || [ -e base/cdktf.json ]; then
            (cd base; python3 main.py)
            old=base/cdktf.out/stacks/<name>
          else # This pull request adds the project, so everything is new.
            old=base/nothing.json
            echo '{"apiVersion": "v1", "kind": "List", "items": []}' > "$old"
          fi
          karpenter-constructs diff "$old" cdktf.out/stacks/<name> \\
            --format markdown --fail-on delete > nodes.md"""

_NEXT_WITH_CONFIG = """\
Next, with AWS credentials (AWS bills for what this makes):
  karpenter-constructs synth cluster.yaml --out terraform
  cd terraform && terraform init && terraform apply"""
_NEXT_IN_PYTHON = """\
Next, with pytest, syrupy, the cdktf CLI and AWS credentials (AWS bills for what this makes):
  pytest --snapshot-update
  cdktf deploy"""


@click.command()
@click.argument("name")
@click.option("--region", metavar="R", required=True, help="The AWS region.")
@click.option("--python", is_flag=True, help="Write a Python app in place of a config file.")
def init(name: str, region: str, python: bool) -> None:
    """Start a project for a cluster named NAME, in the current folder.

    It writes cluster.yaml, a .gitignore and a workflow for pull requests. With --python, it writes
    main.py, cdktf.json and a snapshot test in place of cluster.yaml. It overwrites nothing.
    """
    _check_arguments(name, region)
    files = _project(name, region, python=python)
    existing = [path for path in files if os.path.lexists(path)]
    if (first := next(iter(files))) in existing:
        raise click.ClickException(f"{first} exists already. Wrote nothing.")
    new = {path: text for path, text in files.items() if path not in existing}
    _write_all(new)
    click.echo(f"Wrote {', '.join(new)}.", err=True)
    for path in existing:
        advice = " Make sure that it keeps *.tfstate* out." if path == ".gitignore" else ""
        click.echo(f"Left {path} as it was.{advice}", err=True)
    if _WORKFLOW_FILE in new and _is_below_a_repository():
        remedy = "Move .github to the repository's top, and correct the paths in the workflow."
        click.echo(f"GitHub runs no workflow from this folder. {remedy}", err=True)
    click.echo(_NEXT_IN_PYTHON if python else _NEXT_WITH_CONFIG, err=True)


def _check_arguments(name: str, region: str) -> None:
    """Check the name and the region by the rules of `check`, so that each is a plain word."""
    keys = {"name": name, "region": region, "pools": {}, "karpenter_version": NEWEST_PATCH}
    model = read_keywords("init", keys | {"kubernetes_version": str(RELEASES[NEWEST])}, ())
    for key, hint in (("name", "NAME"), ("region", "--region")):
        if "$" in str(keys[key]):
            raise click.BadParameter("it cannot hold a variable.", param_hint=hint)
        found = [each for each in model.findings if each.path == key]
        if errors := errors_in(found):
            raise click.BadParameter(errors[0].message, param_hint=hint)
        report(found, err=True)


def _project(name: str, region: str, *, python: bool) -> dict[str, str]:
    """Each file's text, by its path. The first describes the stack."""
    values = {
        # The steps come first, since they hold other placeholders.
        "<steps>": _STEPS_IN_PYTHON if python else _STEPS_WITH_CONFIG,
        "<name_as_yaml>": to_yaml({"name": name}).strip(),
        "<name>": name,
        "<region>": region,
        "<kubernetes>": str(RELEASES[NEWEST]),
        "<karpenter>": NEWEST_PATCH,
        "<uuid>": str(uuid.uuid4()),
    }
    own = {"cluster.yaml": _CONFIG}
    if python:
        own = {"main.py": _APP, "cdktf.json": _CDKTF_JSON, "test_main.py": _TEST}
    files = {**own, ".gitignore": _GITIGNORE, _WORKFLOW_FILE: _WORKFLOW}
    for placeholder, value in values.items():
        files = {path: text.replace(placeholder, value) for path, text in files.items()}
    return files


def _write_all(files: dict[str, str]) -> None:
    """Write the files. If one cannot be written, remove those that were written before it."""
    with ExitStack() as undo:
        for name, text in files.items():
            path = Path(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8", newline="\n") as file:
                undo.callback(path.unlink)
                file.write(text)
        undo.pop_all()


def _is_below_a_repository() -> bool:
    here = Path.cwd()
    return not (here / ".git").exists() and any((each / ".git").exists() for each in here.parents)

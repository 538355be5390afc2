"""Folders of files to compare, before and after some edits."""

from pathlib import Path

import yaml

from karpenter_constructs import diff
from tests.diff.builders import node_class, outcome, pool

POOL, CLASS = yaml.safe_dump(pool(limits={"cpu": 10})), yaml.safe_dump(node_class())


def applied(name, text, extra=""):
    return f'resource "kubectl_manifest" "{name}" {{\n{extra}\nyaml_body = <<EOT\n{text}EOT\n}}\n'


def from_file(name):
    body = f'yaml_body = file("${{path.module}}/{name}.yaml")'
    return f'resource "kubectl_manifest" "{name}" {{\n{body}\n}}\n'


def tagged_with(expression):
    text = CLASS.replace("  role:", f"  tags:\n    a: ${{{expression}}}\n  role:")
    return applied("class", text) + applied("pool", POOL)


def write_files(folder, files):
    for name, text in files.items():
        if text is not None:
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)


def edited(files, edits):
    """Each edit is a file's new text, None to remove it, or a text and its replacement."""
    result = dict(files)
    for name, edit in edits.items():
        if isinstance(edit, tuple):
            assert edit[0] in files[name]
        result[name] = files[name].replace(*edit) if isinstance(edit, tuple) else edit
    return result


def answer_for(files, edits):
    write_files("old", files)
    write_files("new", edited(files, edits))
    return diff("old", "new")


def by_environment(answer):
    return {each.environment: outcome(each) for each in answer.pools}


# terraform-aws-modules and Karpenter's chart, and none of our constructs.
REPOSITORY = {
    "vpc.tf": """module "vpc" {
  source           = "terraform-aws-modules/vpc/aws"
  cidr             = "10.0.0.0/16"
  private_subnets  = ["10.0.1.0/24"]
  database_subnets = ["10.0.8.0/24"]
}
""",
    "eks.tf": """provider "aws" { region = local.region }
locals { region = "eu-west-1" }
module "eks" {
  source     = "terraform-aws-modules/eks/aws"
  version    = "21.0.0"
  name       = "shop"
  vpc_id     = module.vpc.vpc_id
  subnet_ids = module.vpc.private_subnets
  eks_managed_node_groups = {
    system = { instance_types = ["m5.large"], pre_bootstrap_user_data = "login hunter2" }
  }
  cluster_encryption_policy_description = "hunter4"
}
""",
    "karpenter.tf": """variable "release" { default = "1.6.4" }
resource "helm_release" "karpenter" {
  name    = "karpenter"
  chart   = "karpenter"
  version = var.release
}
""",
    "pools.tf": applied("class", CLASS) + applied("pool", POOL),
}

"""What the tests of ClusterNetwork, Cluster and Providers share."""

import pytest
from cdktf import TerraformOutput, TerraformVariable

from karpenter_constructs import Cluster, ClusterNetwork, ConfigurationError, Providers
from karpenter_constructs._constructs.cluster.construct import cluster_model
from karpenter_constructs._constructs.facts import facts_of
from karpenter_constructs._stack.markers import with_facts
from karpenter_constructs.testing import new_stack, synthesize

ROLE = "arn:aws:iam::123456789012:role/"
POLICY = "arn:aws:iam::123456789012:policy/"
TEXT = 'say "${hi}" %{ if } \\ é'


def aws_stack():
    stack = new_stack()
    Providers(stack, "providers", region="eu-west-1")
    return stack


def variable(stack, name, default=None):
    return TerraformVariable(stack, name, default=default)


def given_network(scope, id="network", **arguments):
    arguments = {"vpc_id": "vpc-1", "private_subnet_ids": ["subnet-a", "subnet-b"], **arguments}
    return ClusterNetwork.existing(scope, id, **arguments)


def make_cluster(scope, id="cluster", **arguments):
    network = arguments.pop("network", None) or given_network(scope, f"{id}_network")
    arguments = {"name": "prod", "kubernetes_version": "1.35", **arguments}
    return Cluster(scope, id, network=network, **arguments)


def terms_of(cluster, name):
    """The selector terms that a class gets: `subnet`, `public_subnet` or `security_group`."""
    return with_facts(getattr(cluster_model(cluster), f"{name}_terms"), facts_of(cluster, None))


def node_count_of(cluster):
    return cluster_model(cluster).controller.node_count


def errors_of(make, *args, **arguments):
    """The code and the argument of each error."""
    with pytest.raises(ConfigurationError) as raised:
        make(*args, **arguments)
    return [(finding.code, finding.path) for finding in raised.value.findings]


def warnings_of(synthesized):
    return [(finding.code, finding.path) for finding in synthesized.warnings]


def resolved(stack, **values):
    """The synthesized stack, and what Terraform is given for each value."""
    for name, value in values.items():
        TerraformOutput(stack, name, value=value)
    synthesized = synthesize(stack)
    outputs = synthesized.config["output"]
    return synthesized, {name: output["value"] for name, output in outputs.items()}


def addresses(resources):
    return {f"{each.terraform_resource_type}.{each.friendly_unique_id}" for each in resources}

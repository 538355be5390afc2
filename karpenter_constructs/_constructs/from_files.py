"""What `synth` builds in: a scratch app, and the stack of a config file or an Atmos component."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from constructs import Construct
from jsii.errors import JSIIError

from karpenter_constructs._constructs.arguments import IGNORE_CONTEXT, from_model
from karpenter_constructs._constructs.builder import Builder
from karpenter_constructs._constructs.expressions import declare_variable, literal, with_tokens
from karpenter_constructs._constructs.framework import aws
from karpenter_constructs._constructs.framework.bindings import (
    first_sentence,
    is_damaged_package,
    javascript_stack,
    load_failure,
)
from karpenter_constructs._constructs.framework.core import App, TerraformStack, Token
from karpenter_constructs._constructs.guards import GuardedSet, guard_pools
from karpenter_constructs._constructs.karpenter_stack import KarpenterStack, add_outputs, stack_id
from karpenter_constructs._constructs.pools import KarpenterNodePools
from karpenter_constructs._constructs.providers import cluster_connection, helm_provider
from karpenter_constructs._migration.cloudposse.component import Component, Eks, Vars
from karpenter_constructs._model.findings import ConfigurationError, Place
from karpenter_constructs._model.unknowns import variable
from karpenter_constructs._stack.config.model import StackModel
from karpenter_constructs._stack.config.references import CDKTF_REFUSED
from karpenter_constructs._stack.config.settings import Output
from karpenter_constructs._stack.pools.leaving import plain_name
from karpenter_constructs._stack.pools.model import PoolsModel

_OUTPUTS = {"node_pools": "NodePool", "ec2_node_classes": "EC2NodeClass"}


@contextmanager
def app_for(file: str, ignore: Sequence[str]) -> Iterator[App]:
    """An app in a scratch folder, so that a synth which fails leaves nothing behind."""
    with tempfile.TemporaryDirectory() as scratch:
        try:
            yield App(outdir=scratch, stack_traces=False, context={IGNORE_CONTEXT: list(ignore)})
        except (RuntimeError, JSIIError) as error:
            if javascript_stack(error) is None:
                raise
            if is_damaged_package(error):
                raise load_failure(error) from None
            cause = first_sentence(error)
            remedy = "Look in the input for what this error names. Nothing was written."
            fault = CDKTF_REFUSED.at(Place(file=file), "CDKTF cannot write this", cause, remedy)
            raise ConfigurationError([fault]) from None


def stack_of_config(app: App, model: StackModel) -> TerraformStack:
    """The stack of a config file's model, which must have no errors.

    The caller shows its warnings.
    """
    return KarpenterStack(app, stack_id(model), _model=model)


def stack_of_component(
    app: App, component: Component, pools: PoolsModel | None, delete_pools: Sequence[str]
) -> TerraformStack:
    stack = TerraformStack(app, "karpenter-node-pool")
    for each in component.conversion.variables:
        declare_variable(stack, each.name, {"type": each.type, "description": each.description})
    # Also when it is disabled: Terraform needs the provider to remove what the stack had.
    helm_provider(stack, _connection(stack, component.variables))
    if pools:
        from_model(KarpenterNodePools, stack, "pools", pools)
    else:
        guard_pools(stack, GuardedSet("disabled", delete_pools=[*map(plain_name, delete_pools)]))
    _add_outputs(stack, component)
    return stack


def _add_outputs(stack: TerraformStack, component: Component) -> None:
    builder = Builder(Construct(stack, "outputs"))
    names = (
        Token.as_string(builder.local("names", component.names).expression)
        if component.names
        else ""
    )
    outputs = {}
    for output, kind in _OUTPUTS.items():
        each = f"{{ manifest = local.pools_objects.{kind}[name] }}"
        expression = f"{{ for key, name in {names} : key => {each} }}" if names else "{}"
        value = builder.compute(output, expression).expression
        outputs[output] = Output(value=value, description=f"Each {kind}, by key")
    add_outputs(stack, outputs)


def _connection(stack: TerraformStack, given: Vars) -> dict[str, Any]:
    """How the provider signs in. As in the component, a kubeconfig wins, and then `exec`."""
    if given.kubeconfig_file_enabled:
        formatted = given.kubeconfig_context_format.replace("%s", given.eks.eks_cluster_id)
        path, context = given.kubeconfig_file or None, given.kubeconfig_context or formatted or None
        return literal(with_tokens(stack, {"config_path": path, "config_context": context}))
    name, endpoint, authority = (
        _eks_input(stack, given.eks, f"eks_cluster_{name}")
        for name in ("id", "endpoint", "certificate_authority_data")
    )
    region, by_exec = with_tokens(stack, given.region), given.kube_exec_auth_enabled
    profile = given.kube_exec_auth_aws_profile if given.kube_exec_auth_aws_profile_enabled else ""
    role = given.kube_exec_auth_role_arn if given.kube_exec_auth_role_arn_enabled else ""
    connection = cluster_connection(
        name=name,
        endpoint=endpoint,
        certificate_authority_data=authority,
        region=region,
        profile=with_tokens(stack, profile) if by_exec and profile else None,
        role_arn=with_tokens(stack, role) if by_exec and role else None,
    )
    command = connection.pop("exec")
    if by_exec:
        version = with_tokens(stack, given.kubeconfig_exec_auth_api_version)
        connection["exec"] = command | {"api_version": literal(version)}
    elif given.kube_data_auth_enabled:
        connection["token"] = _token(stack, name, region)
    return connection


def _eks_input(stack: TerraformStack, eks: Eks, name: str) -> str:
    """One of the component's `eks` inputs, or a Terraform variable if the file does not give it."""
    given = getattr(eks, name)
    if not given:
        description = f"The output {name} of the cluster's component"
        declare_variable(stack, name, {"type": "string", "description": description})
    return str(with_tokens(stack, given or variable(name)))


def _token(stack: TerraformStack, cluster_name: str, region: str | None) -> str:
    aws.AwsProvider(stack, "aws", region=literal(region))
    builder = Builder(Construct(stack, "eks"))
    return builder.add(aws.DataAwsEksClusterAuth, "", name=cluster_name).token

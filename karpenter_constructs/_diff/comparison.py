"""`diff`: what a change does to running nodes."""

from collections.abc import Iterable
from dataclasses import replace

from karpenter_constructs._diff.answers import Diff
from karpenter_constructs._diff.pools import PoolComparison
from karpenter_constructs._diff.sides import Input, read_plan, read_side
from karpenter_constructs._diff.stack import stack_findings
from karpenter_constructs._diff.unknowns import with_comparable_unknowns
from karpenter_constructs._diff.validation import validated
from karpenter_constructs._diff.values import for_people
from karpenter_constructs._diff.verdict import verdict_of
from karpenter_constructs._model.deployment import Deployment
from karpenter_constructs._model.findings import Finding
from karpenter_constructs._stack.inputs import argument_error


def diff(
    old: Input | Iterable[Input],
    new: Input | Iterable[Input] | None = None,
    *,
    nodes: int | None = None,
    karpenter_version: str | None = None,
    kubernetes_version: str | None = None,
) -> Diff:
    """Say, offline, what going from `old` to `new` does to each pool's running nodes.

    Args:
        old: The path of anything that `check` reads, a typed object, a manifest or Terraform's
            JSON as data, or a list that may mix them. Alone, a plan from `terraform show -json`.
        new: The same, after the change.
        nodes: How many nodes a pool has, to count the rounds that replacing them takes.
        karpenter_version: The release that you run, unless the sides give different ones. By
            default that of a config file or of Terraform's JSON, or else the newest known.
        kubernetes_version: The same for the cluster's version.

    Raises:
        ConfigurationError: A side cannot be read. A change that the API server or EKS would refuse
            is not raised: it is an error in `findings`.
    """
    if nodes is not None and (type(nodes) is not int or nodes < 1):
        raise argument_error("diff", "nodes", f"it is {nodes!r}", "Give a whole number above 0.")
    sides = read_plan(old) if new is None else (read_side(old, "old"), read_side(new, "new"))
    return compare(
        *sides,
        nodes=nodes,
        karpenter_version=karpenter_version,
        kubernetes_version=kubernetes_version,
    )


def compare(
    old: Deployment,
    new: Deployment,
    *,
    nodes: int | None = None,
    karpenter_version: str | None = None,
    kubernetes_version: str | None = None,
) -> Diff:
    """Raises ConfigurationError with the errors of both sides."""
    old, new = with_comparable_unknowns(*validated(old, new, karpenter_version, kubernetes_version))
    comparison = PoolComparison(old, new)
    pools = comparison.pools(nodes)
    findings = [*stack_findings(old.cluster, new.cluster), *comparison.findings(), *new.findings]
    findings = list(map(_readable, findings))
    return Diff(verdict=verdict_of(pools, findings), pools=tuple(pools), findings=tuple(findings))


def _readable(finding: Finding) -> Finding:
    return replace(finding, summary=for_people(finding.summary))

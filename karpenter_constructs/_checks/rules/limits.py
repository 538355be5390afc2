"""Limits that leave no room for one node, or that limit nothing."""

import re
from collections.abc import Iterator
from functools import lru_cache

from karpenter_constructs._checks.fields import Field
from karpenter_constructs._checks.parsed import ParsedPool
from karpenter_constructs._model import allocatable as resources
from karpenter_constructs._model.allocatable import NodeSettings, amount, share_of_limits
from karpenter_constructs._model.catalogue import TypeSet, iter_types
from karpenter_constructs._model.findings import Code, Finding
from karpenter_constructs._model.units import MI, format_bytes
from karpenter_constructs._model.wording import listed, nearest, suggestion

BELOW_ONE_NODE = Code("limits/below-one-node")
ZERO = Code("limits/zero")
NO_EFFECT = Code("limits/no-effect")
REPLICAS = Code("limits/replicas")

_IN_BYTES = (resources.MEMORY, resources.STORAGE)
_DEPEND_ON_CLASS = (resources.STORAGE, resources.PODS, resources.EFA)
_KNOWN = (
    resources.CPU,
    resources.MEMORY,
    *_DEPEND_ON_CLASS,
    resources.NODES,
    *resources.GPU_RESOURCES.values(),
    resources.NEURON,
    resources.NEURON_CORE,
    resources.POD_ENI,
)
_NVIDIA = resources.GPU_RESOURCES["nvidia"]
_SYNONYMS = {"gpu": _NVIDIA, "gpus": _NVIDIA, "storage": resources.STORAGE}
_NEURON_NAMES = re.compile(r"neuron|inferentia|trainium", re.IGNORECASE)

_Limits = tuple[tuple[str, int], ...]


def below_one_node(pool: ParsedPool) -> Iterator[Finding]:
    fields = pool.spec["limits"].entries()
    needs_class = not fields.keys().isdisjoint(_DEPEND_ON_CLASS)
    settings = pool.node_class.settings if pool.node_class and needs_class else None
    limits = {
        name: limit
        for name, field in fields.items()
        if (settings or name not in _DEPEND_ON_CLASS)
        and field.quantity is not None
        and (limit := amount(name, field.raw)) is not None
    }
    if not limits or pool.is_retired:
        return
    types, settings = pool.candidates_or_all, settings or NodeSettings()
    if _some_type_fits(types, settings, tuple(limits.items())):
        return
    least = {name: _least(types, settings, name) for name in limits}
    too_low = [name for name in limits if limits[name] < least[name]]
    for name in too_low:
        yield _too_low(pool, fields[name], name, limits[name], least[name])
    if not too_low:
        yield BELOW_ONE_NODE.at(
            pool.spec["limits"].place,
            f"{pool.title} can launch nothing",
            f"each of its instance types exceeds one of the limits on {listed(limits)}",
            "Raise the limits, or allow smaller types.",
        )


@lru_cache(maxsize=4096)
def _some_type_fits(types: TypeSet, settings: NodeSettings, limits: _Limits) -> bool:
    sizes = (share_of_limits(instance, settings) for instance in iter_types(types))
    return any(all(size.get(name, 0) <= limit for name, limit in limits) for size in sizes)


@lru_cache(maxsize=1024)
def _least(types: TypeSet, settings: NodeSettings, name: str) -> int:
    return min(share_of_limits(instance, settings).get(name, 0) for instance in iter_types(types))


def _too_low(pool: ParsedPool, field: Field, name: str, limit: int, least: int) -> Finding:
    if limit == 0:  # The documented way to pause a pool.
        return ZERO.at(
            field.place,
            f"{pool.title} is paused",
            f"it launches nothing while its limit on {name} is 0",
            "Raise the limit, or silence this code if that is the intent.",
        )
    remedy = "Raise it: it bounds the sum of all the pool's nodes."
    given, needed = str(field.raw), str(least)
    if name == resources.CPU:
        needed = f"{least // 1000} vCPU"
    elif name in _IN_BYTES:
        needed = format_bytes(least)
        if given.isdecimal() and limit < MI:
            given, remedy = f"{given} bytes", f"Add a unit, as in {given}Gi."
        elif given.endswith("m"):
            remedy = "Write Mi or Gi: m stands for thousandths of a byte."
    cause = f"the limit is {given}, and the pool's smallest node has {needed}"
    return BELOW_ONE_NODE.at(field.place, f"{pool.title} can launch nothing", cause, remedy)


def unknown_resources(pool: ParsedPool) -> Iterator[Finding]:
    for name, field in pool.spec["limits"].entries().items():
        if field.refused:
            continue
        if name == resources.CPU and (field.text or "").endswith("i"):
            cause, remedy = f"{field.text} is an amount of bytes", "Write a number of vCPUs."
        elif name not in _KNOWN and (remedy := _resource_remedy(name)):
            cause = f"no node has a resource named {name}"
        else:
            continue
        yield NO_EFFECT.at(field.place, f"a limit of {pool.title} has no effect", cause, remedy)


@lru_cache(maxsize=256)
def _resource_remedy(name: str) -> str:
    """The remedy for a limit on no known resource; empty if a device plugin may add it."""
    if _NEURON_NAMES.search(name):
        return f"Write {resources.NEURON_CORE if 'core' in name.lower() else resources.NEURON}."
    is_extended = "/" in name or name.startswith("hugepages-")
    guess = _SYNONYMS.get(name.lower()) or nearest(name, _KNOWN, 0.95 if is_extended else 0.7)
    if guess:
        return suggestion(guess)
    return "" if is_extended else "Write cpu, memory, or an extended resource with its domain."


def gpus_on_neuron_types(pool: ParsedPool) -> Iterator[Finding]:
    limit = pool.spec["limits"][_NVIDIA]
    if limit.quantity and all(each.neuron_cores for each in iter_types(pool.candidates_or_all)):
        yield NO_EFFECT.at(
            limit.place,
            f"a limit of {pool.title} has no effect",
            "its instance types have Inferentia or Trainium chips, and no GPUs",
            f"Write {resources.NEURON}.",
        )


def replicas_against_limit(pool: ParsedPool) -> Iterator[Finding]:
    replicas, limit = pool.spec["replicas"].integer, pool.spec["limits"][resources.NODES].quantity
    if replicas and limit and replicas >= limit:
        outcome = "never reaches its replicas" if replicas > limit else "cannot replace a node"
        yield REPLICAS.at(
            pool.spec["replicas"].place,
            f"{pool.title} {outcome}",
            f"it wants {replicas} nodes and may have {limit}, a drifted one's replacement included",
            f"Raise limits.nodes to {replicas + 1} or more.",
        )

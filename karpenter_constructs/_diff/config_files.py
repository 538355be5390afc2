"""A config file as one side of a comparison. It must read the same as its synthesized output.

So its stack is given as the Terraform resources that it makes, with the attributes that bear on
nodes. An argument with any other effect on nodes is compared as it is written.
"""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields, replace
from functools import partial
from typing import Any

from karpenter_constructs._model import cluster_contents as model
from karpenter_constructs._model.cluster_contents import (
    ClusterSettings,
    DeployedObject,
    Setting,
    Settings,
)
from karpenter_constructs._model.codes import entry_of
from karpenter_constructs._model.documents import Document
from karpenter_constructs._model.drift import ArgumentEffect, argument_effects
from karpenter_constructs._model.findings import FieldPath, Finding, dotted, errors_in
from karpenter_constructs._model.plain_data import (
    deep_merge,
    map_texts,
    put,
    value_at,
    without_entries,
)
from karpenter_constructs._model.releases.versions import CRDS_KEPT_SINCE, NEWEST, parse_minor
from karpenter_constructs._model.tags import DISCOVERY_TAG, PRIVATE_ROLE, PUBLIC_ROLE
from karpenter_constructs._model.unknowns import generated_name, is_token, reference
from karpenter_constructs._stack import names
from karpenter_constructs._stack.charts import KARPENTER_OBJECT_IN_TEXT
from karpenter_constructs._stack.cluster.controller_nodes import CONTROLLER_LABEL, volumes_of
from karpenter_constructs._stack.cluster.fargate import profiles_for
from karpenter_constructs._stack.cluster.props import ClusterProps
from karpenter_constructs._stack.config.model import StackModel
from karpenter_constructs._stack.config.stack_facts import Parts, facts_with
from karpenter_constructs._stack.infra.model import InfraModel
from karpenter_constructs._stack.markers import with_facts
from karpenter_constructs._stack.names import sha256_of
from karpenter_constructs._stack.network import NetworkProps, subnets_of
from karpenter_constructs._stack.pools.delivery import keep_annotations
from karpenter_constructs._terraform.json_syntax import resources
from karpenter_constructs._terraform.json_syntax.resources import EXISTING_CLUSTER, Resource

# The arguments with an effect on nodes that `_StackResources` turns into attributes, by section.
MODELLED = {
    "": "name region tags",
    "aws": "region",
    "network": "cidr ip_family zones nat_gateways private_subnet_cidrs public_subnet_cidrs "
    "intra_subnet_cidrs intra_subnets secondary_cidrs vpc_id tag_subnets",
    "cluster": "name ip_family service_ipv4_cidr encrypt_secrets fargate tags tag_security_groups",
    "cluster.controller_nodes": "size disk_size encrypt_disks instance_types ami_type "
    "release_version subnet_ids",
    "karpenter": "create create_node_iam_role node_iam_role_arn node_iam_role_name region "
    "node_iam_role_use_name_prefix node_iam_role_path create_instance_profile create_access_entry "
    "access_entry_type",
    "release": "name namespace values",
}
# A selector on a pool's label makes no pool.
_NAMES_POOLS = re.compile(r"(?<!karpenter\.sh/)(?<!aws/ec2)node[_-]?(?:pool|class)", re.IGNORECASE)
_SCHEDULING = ("nodeSelector", "affinity", "tolerations", "topologySpreadConstraints")
_COMPARED_ELSEWHERE = {
    ArgumentEffect.NONE,
    ArgumentEffect.THROUGH_POOLS,
    ArgumentEffect.BY_FIELD,
    ArgumentEffect.UPGRADES,
}


def argument_errors(stack: StackModel) -> list[Finding]:
    """The errors in a stack's arguments.

    With one of them, the model holds a guess in place of what the file says.
    """
    return errors_in(each for each in stack.findings if entry_of(each.code).is_about_argument)


def objects_of(stack: StackModel) -> list[DeployedObject]:
    props = stack.pools.props
    owner = {
        "helm": model.helm_release(props.namespace, props.name),
        "kubernetes": model.KUBERNETES_MANIFEST,
        "argocd": model.ARGO_CD,
    }[props.delivery]
    documents, kept = stack.pools.assembly.documents, keep_annotations(props)
    bodies = with_facts([each.body for each in documents], _facts(stack))
    if kept:
        bodies = [deep_merge(body, {"metadata": {"annotations": kept}}) for body in bodies]
    return [
        DeployedObject(
            Document(map_texts(body, model.unicode_normalized), document.origin),
            owner=owner,
            delete_pools=props.delete_pools if props.delivery == "helm" else None,
            may_have_extra=True,
        )
        for body, document in zip(bodies, documents, strict=True)
    ]


def cluster_of(stack: StackModel) -> ClusterSettings:
    def setting(key: str) -> Setting | None:
        value = getattr(stack.settings, key)
        return Setting(value, stack.source.place(key)) if value else None

    # With an argument that was refused, the models do not describe resources.
    made = [] if argument_errors(stack) else list(_StackResources(stack))
    settings, _ = resources.cluster_of(made, "config file")
    return replace(
        settings,
        form="config file" if made else None,
        kubernetes_version=setting("kubernetes_version"),
        karpenter_version=setting("karpenter_version"),
        unproven={**settings.unproven, **dict(_unproven(stack))},
        definitions=_definitions(stack),
        ignored_codes=tuple(stack.settings.ignore),
    )


def _facts(stack: StackModel) -> dict[str, Any]:
    parts = Parts(stack.cluster, stack.infra, stack.settings.region)
    facts = {name: partial(fact.value, parts) for name, fact in facts_with(stack.roles).items()}

    def terms(fact: str) -> list[dict[str, str]]:
        ids = facts[fact]()
        return [{"id": each} for each in ([ids] if isinstance(ids, str) else ids)]

    return facts | {
        "subnet_terms": partial(terms, "private_subnet_ids"),
        "public_subnet_terms": partial(terms, "public_subnet_ids"),
        "security_group_terms": partial(terms, "node_security_group_ids"),
    }


def _unproven(stack: StackModel) -> Iterator[tuple[str, Setting]]:
    """The arguments that may reach nodes in some other way, and those that state no effect."""
    cluster, infra = stack.cluster, stack.infra
    sections: dict[FieldPath, Any] = {
        (): stack.settings,
        ("aws",): stack.providers,
        ("network",): cluster.network and cluster.network.props,
        ("cluster",): cluster.props,
        ("cluster", "controller_nodes"): getattr(cluster.props, "controller_nodes", None),
        ("karpenter",): infra and infra.props,
        ("release",): stack.release and stack.release.props,
    }
    # A chart can reach nodes only by making pools or classes of its own.
    for name, chart in stack.charts.items():
        # Its files count by their content, wherever they are.
        props = replace(chart.props, path=chart.local and chart.local.digest[:12], values_files=())
        if _may_make_pools(vars(props)) or (chart.local and chart.local.makes_pools):
            sections["charts", name] = props
    # So can an object that has another tool make them, such as Argo CD's Application.
    for each in (each for each in stack.objects.sources if _may_make_pools(each.data)):
        title, namespace = Document(each.data, each).title, each.data["metadata"].get("namespace")
        digest = sha256_of(json.dumps(each.data, sort_keys=True, default=str).encode())
        name = f"objects: {title} in {namespace}" if namespace else f"objects: {title}"
        yield name, Setting(digest[:12], each.place())
    for path, props in sections.items():
        effects, modelled = argument_effects(type(props)), MODELLED.get(dotted(path), "").split()
        for name in (field.name for field in fields(props)) if props else ():
            if effects.get(name) not in _COMPARED_ELSEWHERE and name not in modelled:
                value = getattr(props, name)
                yield dotted((*path, name)), Setting(value or None, stack.source.place(*path, name))


def _may_make_pools(data: Any) -> bool:
    text = json.dumps(without_entries(data, lambda key, _: key in _SCHEDULING), default=str)
    return bool(_NAMES_POOLS.search(text) or KARPENTER_OBJECT_IN_TEXT.search(text))


class _StackResources:
    """The resources of a config file's output that nodes depend on, at their addresses there."""

    def __init__(self, stack: StackModel) -> None:
        self._stack, self._facts = stack, _facts(stack)
        self._name = stack.cluster.name

    def __iter__(self) -> Iterator[Resource]:
        stack, cluster = self._stack, self._stack.cluster.props
        network = stack.cluster.network and stack.cluster.network.props
        if isinstance(network, NetworkProps):
            yield from self._network(network)
        if isinstance(cluster, ClusterProps):
            yield from self._cluster(cluster)
            yield from self._controller_nodes(cluster)
        else:
            named = {"name": (self._name, "name"), "region": (stack.settings.region, "region")}
            yield self._resource(EXISTING_CLUSTER, "", "cluster.existing", named)
        tagging = {"network.tag_subnets": network, "cluster.tag_security_groups": cluster}
        for key, props in tagging.items():
            if getattr(props, name := key.partition(".")[2], False):
                tag = {"key": (DISCOVERY_TAG, key), "value": (self._name, key)}
                yield self._resource("aws_ec2_tag", name, key, tag)
        if (infra := stack.infra) and infra.props.create:
            yield from self._node_roles(infra)
        if stack.release:
            yield from self._releases()

    def _resource(
        self, kind: str, name: str, key: str, attributes: Mapping[str, tuple[Any, str]]
    ) -> Resource:
        """`attributes` has each one's value and the key of the file that gives it."""
        values: dict[str, Any] = {}
        for attribute, (value, _) in attributes.items():
            put(values, attribute.split("."), value)
        place = self._stack.source.place
        return Resource(
            address=f"{kind}.{name}" if name else kind,
            type=kind,
            values=with_facts(map_texts(values, model.unicode_normalized), self._facts),
            file=place(*key.split(".")),
            places={name: place(*key.split(".")) for name, (_, key) in attributes.items()},
        )

    def _network(self, props: NetworkProps) -> Iterator[Resource]:
        vpc = {"cidr_block": (props.cidr, "network.cidr")}
        yield self._resource("aws_vpc", "network", "network", vpc)
        for_nodes = {**(props.private_subnet_tags or {}), DISCOVERY_TAG: props.cluster_name}
        tags = {
            "private": {**PRIVATE_ROLE, **for_nodes},
            "secondary": for_nodes,
            "public": {**PUBLIC_ROLE, **(props.public_subnet_tags or {})},
        }
        for subnet in subnets_of(props):
            name, tier = f"network_{subnet.name}", subnet.tier
            given = "secondary_cidrs" if tier == "secondary" else f"{tier}_subnet_cidrs"
            attributes = {
                "availability_zone": (subnet.zone, "network.zones"),
                "vpc_id": (reference("aws_vpc.network.id"), "network"),
                "tags": ({**(props.tags or {}), **tags.get(tier, {})}, "network"),
            }
            if not is_token(subnet.cidr) or getattr(props, given):
                key = f"network.{given if getattr(props, given) else 'cidr'}"
                attributes["cidr_block"] = (subnet.cidr, key)
            yield self._resource("aws_subnet", name, "network.zones", attributes)

    def _cluster(self, props: ClusterProps) -> Iterator[Resource]:
        vpc_id = self._facts["vpc_id"]()
        in_vpc = {} if "data.aws_subnet." in vpc_id else {"vpc_id": (vpc_id, "network.vpc_id")}
        is_encrypted = bool(props.encrypt_secrets or props.kms_key_arn)
        family = "cluster" if "ip_family" in (self._stack.settings.cluster or {}) else "network"
        cluster = {
            "name": (props.name, "name"),
            "region": (self._stack.settings.region, "region"),
            "encryption_config": (is_encrypted or None, "cluster.encrypt_secrets"),
            "kubernetes_network_config.ip_family": (props.ip_family, f"{family}.ip_family"),
            "kubernetes_network_config.service_ipv4_cidr": (
                props.service_ipv4_cidr,
                "cluster.service_ipv4_cidr",
            ),
        }
        yield self._resource("aws_eks_cluster", "cluster", "cluster", cluster | in_vpc)
        own = {"Name": f"{self._name}-node", DISCOVERY_TAG: self._name}
        own[f"kubernetes.io/cluster/{self._name}"] = "owned"
        group: dict[str, Any] = {"tags": ({**(props.tags or {}), **own}, "cluster.tags")}
        yield self._resource("aws_security_group", "cluster_nodes", "cluster", group | in_vpc)

    def _controller_nodes(self, props: ClusterProps) -> Iterator[Resource]:
        if not (nodes := props.controller_nodes):
            yield from self._fargate_profiles()
            return
        key, name = "cluster.controller_nodes", "cluster_controller_nodes"
        tags = {**(props.tags or {}), "Name": f"{self._name}-controller"}
        specifications = [
            {"resource_type": kind, "tags": tags}
            for kind in ("instance", "network-interface", "volume")
        ]
        tags_key = "cluster.tags" if "tags" in (self._stack.settings.cluster or {}) else "tags"
        template = {
            "tag_specifications": (specifications, tags_key),
            "block_device_mappings": (volumes_of(nodes), f"{key}.disk_size"),
        }
        yield self._resource("aws_launch_template", name, key, template)
        group: dict[str, tuple[Any, str]] = {
            argument: (getattr(nodes, argument), f"{key}.{argument}")
            for argument in ("ami_type", "instance_types", "release_version", "subnet_ids")
        }
        group |= {
            "version": (props.kubernetes_version, "kubernetes_version"),
            "scaling_config.desired_size": (nodes.size, f"{key}.size"),
            "launch_template.id": (reference(f"aws_launch_template.{name}.id"), key),
            "lifecycle.create_before_destroy": (True, key),
            "labels": (CONTROLLER_LABEL, key),
        }
        yield self._resource("aws_eks_node_group", name, key, group)

    def _fargate_profiles(self) -> Iterator[Resource]:
        for profile in profiles_for(self._stack.cluster.addons):
            key, name = "cluster.fargate", f"cluster_{names.identifier(profile.name)}"
            selector = [{"namespace": at, "labels": labels} for at, labels in profile.selectors]
            yield self._resource(
                "aws_eks_fargate_profile", name, key, {"selector": (selector, key)}
            )

    def _node_roles(self, infra: InfraModel) -> Iterator[Resource]:
        props = infra.props
        kinds = [("", infra.node_role_address, props.access_entry_type)]
        if infra.windows_role_address:
            kinds.append(("windows_", infra.windows_role_address, "EC2_WINDOWS"))
        for start, is_made, entry_type in kinds:
            name = f"karpenter_{start}node"
            if is_made:
                yield self._named("aws_iam_role", name, f"{start}node_iam_role_name", infra)
            if infra.has_instance_profile:
                fact = f"{start}instance_profile_name"
                yield self._named("aws_iam_instance_profile", name, fact, infra)
            if props.create_access_entry and (is_made or props.node_iam_role_arn):
                arn = self._facts[f"{start}node_iam_role_arn"]()
                entry = {
                    "principal_arn": (arn, "karpenter.node_iam_role_arn"),
                    "type": (entry_type, "karpenter.access_entry_type"),
                    "region": (props.region, "karpenter.region"),
                }
                key = "karpenter.create_access_entry"
                yield self._resource("aws_eks_access_entry", name, key, entry)

    def _named(self, kind: str, name: str, fact: str, infra: InfraModel) -> Resource:
        value, key = self._facts[fact](), "karpenter.node_iam_role_name"
        prefix = value.removesuffix(generated_name(""))
        attributes: dict[str, tuple[Any, str]]
        attributes = {"path": (infra.props.node_iam_role_path, "karpenter.node_iam_role_path")}
        if not is_token(prefix):
            attributes["name"] = (value if prefix == value else None, key)
            attributes["name_prefix"] = (None if prefix == value else prefix, key)
        return self._resource(kind, name, "karpenter", attributes)

    def _releases(self) -> Iterator[Resource]:
        release: Any = self._stack.release
        controller = {
            "chart": ("karpenter", "release"),
            "values": ([release.values], "release.values"),
        }
        yield self._resource("helm_release", "release_controller", "release", controller)
        if (parse_minor(release.version) or NEWEST) < CRDS_KEPT_SINCE:
            crds = {
                "chart": ("karpenter-crd", "release"),
                "name": (f"{release.props.name}-crd", "release.name"),
                "namespace": (release.namespace, "release.namespace"),
            }
            yield self._resource("helm_release", "release_crds", "release", crds)


def _definitions(stack: StackModel) -> dict[str, Settings]:
    """What decides each value that only Terraform knows."""
    source = stack.source

    def written(*keys: str) -> Settings:
        """Only another config file has these keys, so they are compared with no other input."""
        paths = {key: key.split(".") for key in keys}
        return {
            key: Setting(value_at(vars(stack.settings), *path), source.place(*path))
            for key, path in paths.items()
        }

    definitions = {
        f"var.{name}": {
            "default": Setting(each.get("default"), source.place("variables", name, "default"))
        }
        for name, each in stack.variables.items()
    }
    naming = ("name", "use_name_prefix", "path")
    of_nodes = written("name", *(f"karpenter.node_iam_role_{each}" for each in naming))
    looked_up = ["aws_eks_cluster.cluster", "aws_security_groups.cluster_discovery"]
    looked_up += ["aws_subnets.cluster_discovery", "aws_subnets.cluster_public"]
    in_vpc = ("aws_subnets.network_private", "aws_subnets.network_public", "aws_vpc.cluster")
    decided: dict[str, Settings] = {
        **{f"data.{each}": written("name", "region") for each in looked_up},
        **{f"data.{each}": written("network.vpc_id") for each in in_vpc},
        "aws_sqs_queue.karpenter": written("name", "karpenter.queue_name", "karpenter.region"),
        "aws_iam_role.karpenter_controller": written(*(f"karpenter.iam_role_{n}" for n in naming)),
    }
    for kind in ("aws_iam_role", "aws_iam_instance_profile"):
        decided |= {f"{kind}.karpenter_{each}": of_nodes for each in ("node", "windows_node")}
    for key in stack.roles:
        role = f"aws_iam_role.roles_{names.identifier(key)}"
        decided[role] = written("name", f"roles.{key}.name", f"roles.{key}.path")
    return {**definitions, **decided}

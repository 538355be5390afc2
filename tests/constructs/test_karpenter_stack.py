"""KarpenterStack, a config file and the six constructs are three ways to the same stack."""

import copy
import dataclasses
import inspect
import random
import runpy
from pathlib import Path

import pytest
import yaml

from karpenter_constructs import (
    Chart,
    Cluster,
    ClusterNetwork,
    ConfigurationError,
    ControllerNodes,
    EC2NodeClass,
    KarpenterInfra,
    KarpenterNodePools,
    KarpenterRelease,
    KarpenterStack,
    NodePool,
    PodRole,
    Providers,
)
from karpenter_constructs._constructs.framework.aws import SqsQueue
from karpenter_constructs._constructs.framework.core import (
    App,
    TerraformOutput,
    TerraformStack,
    TerraformVariable,
)
from karpenter_constructs._stack.config.settings import Settings
from karpenter_constructs.testing import synthesize
from tests.reference import ROOT

from constructs import Construct  # isort: skip

pytestmark = pytest.mark.usefixtures("in_empty_folder")

VERSIONS = {"region": "eu-west-1", "kubernetes_version": "1.35", "karpenter_version": "1.14.1"}
ALIAS = "al2023@v20260714"
ROLE = "arn:aws:iam::123456789012:role/a"
POLICY = "arn:aws:iam::aws:policy/A"
CHART = {"repository": "oci://example.com", "chart": "c", "version": "1.2.3"}


def app():
    return App(outdir=str(Path("out").resolve()), stack_traces=False)


def from_yaml(keys):
    Path("cluster.yaml").write_text(yaml.safe_dump(keys, sort_keys=False))
    return KarpenterStack.from_file(app(), "cluster.yaml")


def from_keywords(keys):
    return KarpenterStack(app(), keys["name"], **keys)


def from_constructs(keys):
    """The stack as a user wires it by hand, which shares no wiring with the other two."""
    name, stack = keys["name"], TerraformStack(app(), keys["name"])

    def section(key, *shared):
        given = {**keys.get(key, {}), **{each: keys[each] for each in shared if each in keys}}
        given.pop("existing", None)
        return given

    if keys.get("cluster", {}).get("existing"):
        given = section("cluster", "name", "kubernetes_version", "windows")
        cluster = Cluster.existing(stack, "cluster", **given)
    else:
        network = (
            ClusterNetwork.existing(stack, "network", cluster_name=name, **section("network"))
            if "vpc_id" in keys.get("network", {})
            else ClusterNetwork(stack, "network", cluster_name=name, **section("network", "tags"))
        )
        given = section("cluster", "name", "kubernetes_version", "windows", "tags")
        cluster = Cluster(stack, "cluster", network=network, **given)
    given = section("karpenter", "karpenter_version", "tags")
    infra = KarpenterInfra(stack, "karpenter", cluster=cluster, **given)
    Providers(stack, "providers", cluster=cluster, **section("aws", "region"))
    release = KarpenterRelease(stack, "release", infra=infra, **section("release"))
    objects = [
        kind(name=key, **given)
        for kind, named in ((EC2NodeClass, keys["classes"]), (NodePool, keys["pools"]))
        for key, given in named.items()
    ]
    given = section("pool_release", "deletion_policy", "plan_markers")
    KarpenterNodePools(stack, "pools", release=release, pools=objects, **given)
    roles, charts = Construct(stack, "roles"), Construct(stack, "charts")
    for key, given in keys.get("roles", {}).items():
        PodRole(roles, key, cluster=cluster, tags=keys.get("tags"), **given)
    for key, given in keys.get("charts", {}).items():
        Chart(charts, key, cluster=cluster, **given)
    return stack


BASE = {"name": "prod", **VERSIONS, "classes": {"c": {"ami_alias": ALIAS}}}
BASE["pools"] = {"p": {"node_class": "c", "limits": {"cpu": 100}}}
POD_ROLE = {"namespace": "a", "service_account": "a", "policies": {"p": POLICY}}
# Most of these matter to a construct other than their own.
MUTATIONS = {
    "kubernetes_version": ["1.33", "1.36"],
    "karpenter_version": ["1.9.1", "1.6.8"],
    "tags": [{"team": "a"}, {"team": "R&D"}],
    "windows": [True],
    "deletion_policy": ["retain"],
    "plan_markers": [False],
    "aws.default_tags": [{"team": "a"}, {"team": "R&D"}],
    "aws.assume_role": [ROLE],
    "network": [{"vpc_id": "vpc-1"}, {"vpc_id": "vpc-1", "private_subnet_ids": ["subnet-a"]}],
    "network.ip_family": ["ipv6"],
    "network.nat_gateways": ["none", "per_zone"],
    "cluster": [{"existing": True}],
    "cluster.fargate": [True],
    "cluster.enable_irsa": [False],
    "cluster.service_ipv4_cidr": ["10.0.0.0/20", "172.20.0.0/16"],
    "cluster.controller_nodes": [{"size": 1}, {"taints": [{"key": "a"}]}],
    "karpenter.enable_irsa": [True],
    "karpenter.enable_spot_termination": [False],
    "karpenter.create_instance_profile": [True],
    "karpenter.namespace": ["karpenter"],
    "release.namespace": ["other"],
    "release.queue_name": ["mine"],
    "release.values": [{"replicas": 3}, {"replicaz": 1}, {"hostNetwork": True}],
    "pool_release.name": ["mine", "karpenter"],
    "classes.c.role": ["other"],
    "pools.p.zones": [["eu-west-1a"], ["us-east-1a"]],
    "pools.p.node_class": ["missing"],
    "roles.r": [POD_ROLE, POD_ROLE | {"irsa": True}],
    "charts.c": [CHART, CHART | {"before_pools": True}, CHART | {"name": "karpenter"}],
}


def mutated(seed):
    rng, keys = random.Random(seed), copy.deepcopy(BASE)
    for path in sorted(rng.sample(list(MUTATIONS), rng.choice([2, 3, 4]))):
        *parents, key = path.split(".")
        section = keys
        for parent in parents:
            section = section.setdefault(parent, {})
        # A constructor for what exists has none of these keywords.
        if "existing" not in section and "vpc_id" not in section:
            section[key] = copy.deepcopy(rng.choice(MUTATIONS[path]))
    if "existing" in keys.get("cluster", {}):
        keys.pop("network", None)
    return keys


def outcome(build, keys):
    """The findings without their places, and the Terraform if there is no error."""
    try:
        made = synthesize(build(copy.deepcopy(keys)))
    except ConfigurationError as error:
        return {each.code for each in error.findings}, None
    config = {key: value for key, value in made.config.items() if key not in ("//", "output")}
    return {each.code for each in made.warnings}, config


def assert_the_three_agree(keys):
    codes, config = outcome(from_yaml, keys)
    assert outcome(from_keywords, keys) == (codes, config)
    by_hand, config_by_hand = outcome(from_constructs, keys)
    assert config_by_hand == config
    # By hand, the first construct with an error ends the program.
    assert by_hand == codes if config else by_hand <= codes
    return codes, config


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(24))
def test_a_mutated_stack_is_the_same_from_yaml_and_from_python(seed):
    assert_the_three_agree(mutated(seed))


@pytest.mark.parametrize("cluster", [{"fargate": True}, {"existing": True}])
def test_a_default_tag_that_iam_refuses_is_an_error_by_every_route(cluster):
    keys = BASE | {"cluster": cluster, "aws": {"default_tags": {"team": "R&D"}}}
    assert assert_the_three_agree(keys) == ({"argument/invalid"}, None)


def addresses(config):
    kinds = {**config["resource"], **{f"data.{k}": named for k, named in config["data"].items()}}
    return {f"{kind}.{name}" for kind, named in kinds.items() for name in named}


@pytest.mark.slow
def test_the_two_example_apps_write_the_same_resources(monkeypatch):
    monkeypatch.setattr(App, "synth", lambda app: None)
    one, six = (
        synthesize(runpy.run_path(str(ROOT / "apps" / name))["stack"]).config
        for name in ("karpenter_stack.py", "complete.py")
    )
    assert addresses(one) == addresses(six)
    assert (one["resource"], one["locals"]) == (six["resource"], six["locals"])


def test_every_config_key_has_a_keyword():
    keywords = inspect.signature(KarpenterStack.__init__).parameters.keys()
    keys = {field.name for field in dataclasses.fields(Settings)}
    assert keywords - {"self", "scope", "id", "_model"} == keys


def test_its_parts_and_facts_serve_the_users_own_resources():
    nodes = EC2NodeClass(name="c", ami_alias=ALIAS)
    stack = KarpenterStack(
        app(),
        "prod",
        **VERSIONS,
        cluster={"controller_nodes": ControllerNodes(size=3)},
        pools=[NodePool(name="p", node_class=nodes, limits={"cpu": 8})],
        roles={"shop": POD_ROLE},
    )
    tags = {"vpc": stack.network.vpc_id, "role": stack.roles["shop"].name}
    queue = SqsQueue(stack, "jobs", name=f"jobs-{stack.fact('account_id')}", tags=tags)
    more = NodePool(name="more", node_class="c", limits={"cpu": 8})
    KarpenterNodePools(stack, "more", release=stack.release, pools=[more])
    made = synthesize(stack)
    jobs = made.resources("aws_sqs_queue")[queue.friendly_unique_id]
    assert jobs["name"] == "jobs-${data.aws_caller_identity.reference.account_id}"
    assert jobs["tags"] == {
        "vpc": "${aws_vpc.network.id}",
        "role": "${aws_iam_role.roles_shop.name}",
    }
    assert made.resources("aws_eks_cluster")["cluster"]["name"] == "prod"
    (group,) = made.resources("aws_eks_node_group").values()
    assert group["scaling_config"]["desired_size"] == 3
    assert sorted(each["metadata"]["name"] for each in made.manifests) == ["c", "more", "p"]

    # What the stack's parts have named is taken.
    with pytest.raises(ConfigurationError, match="construct/name-taken"):
        Chart(stack, "mine", cluster=stack.cluster, **CHART, name="karpenter")
    with pytest.raises(ConfigurationError, match="in two constructs"):
        KarpenterNodePools(stack, "again", release=stack.release, pools=[nodes])
    with pytest.raises(ConfigurationError, match="Did you mean account_id"):
        stack.fact("acount_id")
    with pytest.raises(ConfigurationError, match="fargate is off"):
        stack.fact("fargate_role_arn")


def test_all_errors_are_raised_together_each_with_its_keyword():
    with pytest.raises(ConfigurationError) as raised:
        KarpenterStack(
            scope := app(),
            "prod",
            **VERSIONS,
            network={"cidr": "10.0.0.0"},
            cluster={"fargat": True},
            pools=[
                NodePool(name="p", node_class=EC2NodeClass(name="c", ami_alias=ALIAS), weight=0)
            ],
        )
    places = {(each.construct, each.path) for each in raised.value.findings}
    assert places == {("prod", p) for p in ("network.cidr", "cluster.fargat", "pools[0].weight")}
    assert scope.node.try_find_child("prod") is None


@pytest.mark.parametrize(
    ("path", "keywords_with"),
    [
        ("backend.s3.key", lambda value: {"backend": {"s3": {"bucket": "b", "key": value}}}),
        ("outputs.a[0]", lambda value: {"outputs": {"a": [value]}}),
        ("outputs.a.value", lambda value: {"outputs": {"a": {"value": value}}}),
        (
            "cluster.addons.coredns.configuration.a",
            lambda value: {"cluster": {"addons": {"coredns": {"configuration": {"a": value}}}}},
        ),
    ],
)
def test_a_value_that_is_not_plain_data_is_refused_at_its_place(path, keywords_with):
    for value in (object(), b"key", {"a", "b"}, float("nan")):
        with pytest.raises(ConfigurationError) as raised:
            KarpenterStack(app(), "prod", **VERSIONS, **keywords_with(value))
        found = [(each.code, each.path) for each in raised.value.findings]
        assert found == [("argument/invalid", path)]
    assert (
        "kept-as-it-is"
        in synthesize(
            KarpenterStack(app(), "prod", **VERSIONS, **keywords_with(Path("kept-as-it-is")))
        ).text
    )


def test_the_fields_of_extra_must_be_plain_data_too():
    def stack_with(value):
        nodes = EC2NodeClass(name="c", ami_alias=ALIAS, extra={"spec": {"later": value}})
        return KarpenterStack(app(), "a", **VERSIONS, pools=[NodePool(name="p", node_class=nodes)])

    with pytest.raises(ConfigurationError) as raised:
        stack_with(object())
    (finding,) = raised.value.findings
    assert finding.path == "pools[0].node_class.extra.spec.later"
    assert finding.code == "argument/invalid"
    assert "kept-as-it-is" in synthesize(stack_with("kept-as-it-is")).text


EXISTING = {"cluster": {"existing": True}, "release": {"existing": True, "node_role": "nodes"}}


def test_keywords_extend_a_config_file_and_its_warnings_keep_their_lines():
    Path("base.yaml").write_text(yaml.safe_dump(BASE | EXISTING).replace(ALIAS, "al2023@latest"))
    stack = KarpenterStack(app(), "dev", extends=Path("base.yaml"), name="dev")
    assert (stack.cluster.name, stack.network, stack.infra, stack.release) == ("dev", *[None] * 3)
    (warning,) = synthesize(stack).warnings
    assert (warning.code, warning.file, warning.line) == ("ami/latest", "base.yaml", 3)
    silenced = KarpenterStack(app(), "dev", extends="base.yaml", ignore=["ami/latest"])
    assert synthesize(silenced).warnings == ()


def test_typed_objects_count_as_entries_of_their_names():
    nodes = EC2NodeClass(name="default", ami_alias=ALIAS)
    alone = KarpenterStack(app(), "dev", **VERSIONS, **EXISTING, classes=[nodes])
    assert {each["kind"] for each in alone.pools.manifests} == {"EC2NodeClass", "NodePool"}
    Path("base.yaml").write_text(yaml.safe_dump(BASE | EXISTING))
    pool = NodePool(name="p", node_class="c", limits={"cpu": 8})
    over = KarpenterStack(app(), "dev", extends="base.yaml", pools=[pool])
    specs = {each["metadata"]["name"]: each["spec"] for each in over.pools.manifests}
    assert (specs.keys(), str(specs["p"]["limits"]["cpu"])) == ({"c", "p"}, "8")


def test_a_typed_object_takes_variables_and_facts():
    nodes = EC2NodeClass(name="c", ami_alias=ALIAS, tags={"owner": "${stack.account_id}"})
    pool = NodePool(name="p", node_class=nodes, labels={"n": "${var.n}"}, limits={"cpu": 8})
    keys = {**VERSIONS, **EXISTING, "variables": {"n": {"type": "number"}}}
    made = synthesize(KarpenterStack(app(), "dev", **keys, pools=[pool]))
    specs = {each["kind"]: each["spec"] for each in made.manifests}
    account = "${data.aws_caller_identity.reference.account_id}"
    assert specs["EC2NodeClass"]["tags"] == {"owner": account}
    assert specs["NodePool"]["template"]["metadata"]["labels"] == {"n": "${tostring(var.n)}"}


POOL = NodePool(name="p", node_class="c")


@pytest.mark.parametrize("pools", [POOL, [POOL, {}], {"p": POOL}, iter([POOL])])
def test_pools_in_neither_form_are_refused(pools):
    with pytest.raises(ConfigurationError, match="Pass a list of NodePool, or a mapping"):
        KarpenterStack(app(), "dev", **VERSIONS, pools=pools)


@pytest.mark.parametrize(
    ("path", "keywords_with"),
    [
        ("backend", lambda v: {"backend": {"s3": {"bucket": f"state-{v.string_value}"}}}),
        ("backend", lambda v: {"backend": {"s3": {"max_retries": v.number_value}}}),
        ("variables.a.default", lambda v: {"variables": {"a": {"default": v.string_value}}}),
        (
            "variables.a.default",
            lambda v: {"variables": {"a": {"type": "list(string)", "default": v.list_value}}},
        ),
    ],
)
def test_a_token_is_refused_where_terraform_would_take_it_for_text(path, keywords_with):
    scope = app()
    theirs = TerraformVariable(TerraformStack(scope, "other"), "v")
    with pytest.raises(ConfigurationError) as raised:
        KarpenterStack(scope, "prod", **VERSIONS, **keywords_with(theirs))
    assert [(f.code, f.path) for f in raised.value.findings] == [("input/not-evaluable", path)]


def test_a_construct_in_place_of_keys_is_named_by_its_class():
    scope = app()
    with pytest.raises(ConfigurationError, match=r"roles\.a: it is a TerraformStack\n"):
        KarpenterStack(scope, "prod", **VERSIONS, roles={"a": TerraformStack(scope, "other")})


@pytest.mark.parametrize("has_open_pool", [False, True])
def test_a_chart_finds_its_node_in_any_set_of_the_stack(has_open_pool):
    node_class = EC2NodeClass(name="a", ami_alias=ALIAS)
    tainted = NodePool(name="a", node_class=node_class, taints=[{"key": "team"}])
    stack = KarpenterStack(app(), "prod", **VERSIONS, cluster={"fargate": True}, pools=[tainted])
    Chart(stack, "shop", cluster=stack.cluster, **CHART)
    if has_open_pool:
        pools = [NodePool(name="b", node_class="a")]
        KarpenterNodePools(stack, "more", release=stack.release, pools=pools)
    warned = [f.path for f in synthesize(stack).warnings if f.code == "cluster/only-tainted-nodes"]
    assert warned == ([] if has_open_pool else ["pools[0].taints"])


def test_values_pass_to_and_from_other_stacks_of_the_app():
    before, after = TerraformStack(scope := app(), "before"), TerraformStack(scope, "after")
    team = TerraformVariable(before, "team", default="a").string_value
    keys = (
        BASE | EXISTING | {"backend": {"s3": {"bucket": "b", "key": "k"}}, "outputs": {"t": team}}
    )
    stack = KarpenterStack(scope, "prod", **keys)
    TerraformOutput(after, "arn", value=stack.cluster.arn)
    scope.synth()
    prod, later = (
        yaml.safe_load(Path(f"out/stacks/{name}/cdk.tf.json").read_text())
        for name in ("prod", "after")
    )
    assert "terraform_remote_state" in prod["output"]["t"]["value"]
    (state,) = later["data"]["terraform_remote_state"].values()
    assert (state["backend"], state["config"]) == ("s3", {"bucket": "b", "key": "k"})


@pytest.mark.parametrize(
    ("text", "code"),
    [(None, "input/unreadable"), ("kind: NodePool", "config/not-a-config")],
)
def test_from_file_refuses_what_is_no_config_file(text, code):
    if text:
        Path("cluster.yaml").write_text(text)
    with pytest.raises(ConfigurationError, match=code):
        KarpenterStack.from_file(app(), "cluster.yaml")

"""The instances of each module, and what `var.x`, `local.x` and other references mean in one."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path

from karpenter_constructs._documents.text import absolute_path
from karpenter_constructs._model.findings import ConfigurationError
from karpenter_constructs._terraform.hcl.configuration import (
    Block,
    Configuration,
    Definition,
    read_folder,
    read_variable_file,
)
from karpenter_constructs._terraform.hcl.evaluator import Evaluator, FailedError, Run
from karpenter_constructs._terraform.hcl.file_functions import DATA_SOURCES, Files
from karpenter_constructs._terraform.hcl.file_set import (
    CONFIGURATION_SUFFIXES,
    FileSet,
    automatic_variable_files,
    called_folders,
)
from karpenter_constructs._terraform.hcl.functions import Function
from karpenter_constructs._terraform.hcl.parsing import Expression
from karpenter_constructs._terraform.hcl.type_conversion import convert, parse_type
from karpenter_constructs._terraform.hcl.values import (
    ANY,
    InvalidError,
    Line,
    Type,
    Unknown,
    UnknownError,
    Value,
    as_integer,
    as_text,
    check_count,
    entries,
    known,
    not_evaluable,
    plain,
)

# A variable's value is worked out only when something asks for it.
ModuleInputs = Mapping[str, Callable[[], Value]]

_EMPTY = re.compile(r'""|null|\[\s*\]|\{\s*\}')
# The blocks that an instance of a module is set up from.
_DEFINING = ("variable", "locals", "data", "module", "")
# Setting up an instance costs about as much as this many steps of evaluation.
_STEPS_AN_INSTANCE = 100

_IS_SENSITIVE = "it is sensitive, so its value is not used"


class Module:
    """One instance of a module.

    `given` has the arguments of its call or, for a root module, the values of its tfvars.
    `address` is the root module's folder, and then the calls that lead here.
    """

    def __init__(
        self, configuration: Configuration, given: ModuleInputs, run: Run, address: tuple[str, ...]
    ) -> None:
        self._configuration, self._given, self.address = configuration, given, address
        self.evaluator = Evaluator(self, run)
        self.files = Files(configuration.folder, self.evaluator)
        self._variables: dict[str, Block] = {}
        self._locals: dict[str, Definition] = {}
        # Terraform refuses these, and taking either definition would be a guess.
        self._conflicts: set[str] = set()
        for block in configuration.of_kind("variable"):
            if _differ(self._variables.setdefault(block.address[-1], block), block):
                self._conflicts.add(f"var.{block.address[-1]}")
        for block in configuration.of_kind("locals"):
            for name, definition in block.arguments.items():
                if _differ(self._locals.setdefault(name, definition), definition):
                    self._conflicts.add(f"local.{name}")
        # None stands for a value that is being evaluated.
        self._values: dict[str, Value | None] = {}
        for text in configuration.texts.values():
            run.steps.allow_for(text)

    def resolve(self, root: str, name: str, line: Line) -> Value | None:
        written = f"{root}.{name}"
        if written in self._conflicts:
            return self._unknown(written, line, "this folder has two different definitions of it")
        if root == "var":
            return self._once(written, line, partial(self._variable, name, line))
        if root == "local" and name in self._locals:
            return self._once(written, line, partial(self.evaluator.value, self._locals[name]))
        if root == "local":
            return self._unknown(written, line, "no file in this folder defines it")
        if root == "data" and name in DATA_SOURCES:
            return self._once(written, line, partial(self._data_sources, name, line))
        if root == "path" and (path := self.files.path_named(name)):
            return Value(path, line)
        if root in ("each", "count", "path", "self"):
            return self._unknown(written, line, "only Terraform knows it")
        # A resource's type has an underscore, so `m5.large` refers to nothing.
        if root not in ("module", "data", "terraform") and "_" not in root:
            return None
        return reference(name if root in ("module", "data") else written, line)

    def function(self, name: str) -> Function | None:
        return self._sensitive if name == "sensitive" else self.files.functions.get(name)

    def _sensitive(self, _: Line, value: Value) -> Value:
        if not self.evaluator.run.options.shows_sensitive:
            raise UnknownError(_IS_SENSITIVE)
        return value

    def instances(self, block: Block) -> list[Evaluator]:
        """A block's instances: one for each item of `count` or `for_each`, or one if unknown."""
        argument = next((n for n in ("for_each", "count") if n in block.arguments), None)
        if argument is None:
            return [self.evaluator]
        definition = block.arguments[argument]
        items = self.evaluator.guarded(block, partial(self._repeats, argument, definition))
        name = "count" if argument == "count" else "each"
        each = [items] if items.is_unknown else items.data
        return [self.evaluator.with_names({name: item}) for item in each]

    def _repeats(self, argument: str, definition: Definition) -> Value:
        value = self.evaluator.value(definition)
        line = value.line
        if argument == "count":
            check_count(count := as_integer(value))
            return Value([Value({"index": Value(n, line)}, line) for n in range(count)], line)
        instances = []
        for key, item in entries(value):
            name = item if value.kind == "tuple" else key
            instances.append(Value({"key": Value(as_text(name), name.line), "value": item}, line))
        return Value(instances, line)

    def _once(self, written: str, line: Line, compute: Callable[[], Value]) -> Value:
        if written not in self._values:
            self._values[written] = None
            try:
                self._values[written] = compute()
            except FailedError as error:
                # No `try` around the reference can catch this.
                raise ConfigurationError(error.findings) from None
            finally:
                if self._values[written] is None:
                    del self._values[written]
        return self._values[written] or self._unknown(written, line, "it refers to itself")

    def _unknown(self, written: str, line: Line, why: str) -> Value:
        return self.evaluator.run.unknown(line, not_evaluable(written, line, why))

    def _variable(self, name: str, line: Line) -> Value:
        if name not in self._variables and self._configuration.errors:
            raise ConfigurationError(self._configuration.errors)
        block = self._variables.get(name) or Block(("variable", name), line, {})
        return self.evaluator.guarded(block, partial(self._typed_value, name, block, line))

    def _typed_value(self, name: str, block: Block, line: Line) -> Value:
        settings, evaluate = block.arguments, self.evaluator.value
        wanted = self._type_of(block)
        is_sensitive = block.constant("sensitive") not in ("", "false")
        if is_sensitive and not self.evaluator.run.options.shows_sensitive:
            return _withheld(name, wanted, line, _IS_SENSITIVE)
        value = self._given[name]() if name in self._given else None
        is_refused = value and value.data is None and block.constant("nullable") == "false"
        if (value is None or is_refused) and "default" in settings:
            value = evaluate(settings["default"])
        elif is_refused:
            raise InvalidError("it is null, and is not nullable")
        if value is not None:
            self.evaluator.steps.spend(value.size // 4)
            return convert(value, wanted)
        why = "it has no default, and no value in terraform.tfvars or in a named tfvars file"
        return _withheld(name, wanted, line, why)

    def _type_of(self, block: Block) -> Type:
        written = block.arguments.get("type")
        if isinstance(written, Value):
            known(written)
        return parse_type(written, self.evaluator.value) if isinstance(written, Expression) else ANY

    def _data_sources(self, kind: str, line: Line) -> Value:
        found = {
            block.address[-1]: self.evaluator.guarded(block, partial(self.files.data_source, block))
            for block in self._configuration.of_kind("data", kind)
        }
        return Value(found, line) if found else reference(kind, line)


def is_undecided(instance: Evaluator) -> bool:
    """Whether this stands for all the instances of a block, which may be none."""
    return any(value.is_unknown for value in instance.names.values())


def instance_key(evaluator: Evaluator) -> str:
    """As in `["web"]` or `[0]`. It is empty for a single instance, and where it is not known."""
    for name, field in (("each", "key"), ("count", "index")):
        if (value := evaluator.names.get(name)) and isinstance(value.data, dict):
            return f"[{json.dumps(plain(value.data[field]))}]"
    return ""


def _differ(first: Block | Definition, second: Block | Definition) -> bool:
    return first is not second and getattr(first, "written", "") != getattr(second, "written", "")


def reference(written: str, line: Line) -> Value:
    return Value(Unknown(re.sub(r"\W+", "_", written, flags=re.ASCII), is_reference=True), line)


def _withheld(name: str, wanted: Type, line: Line, why: str) -> Value:
    """A variable without its value. A placeholder can stand for text, but for no other type."""
    if wanted.kind in ("any", "string"):
        return reference(name, line)
    return replace(reference(name, line), problem=not_evaluable(f"var.{name}", line, why))


class Project:
    """Parses each folder once. Every method may raise ConfigurationError."""

    def __init__(self, file_set: FileSet) -> None:
        self._file_set = file_set
        self._configurations: dict[Path, Configuration] = {}
        self._instances: dict[Path, list[Module]] = {}
        self.loaded_variable_files = cache(automatic_variable_files)
        # What has been reported already, since several files can lead to one object.
        self.reported: set[object] = set()

    def modules_of(self, text: str, file: str) -> tuple[Configuration, list[Module]]:
        """The configuration that this file is a part of, and its instances."""
        path = Path(file)
        if not file.endswith(CONFIGURATION_SUFFIXES) or not path.is_file():
            alone = Configuration(None)
            alone.add(text, file)
            return alone, [self.root(alone)]
        configuration = self._configuration(path.parent)
        is_new = configuration.name_of(file) is None
        if is_new:
            configuration.add(text, str(path))
        if is_new and any(each.keyword in _DEFINING for each in configuration.blocks_of(file)):
            self._instances.pop(absolute_path(path.parent), None)
        modules = self._modules_in(path.parent)
        for module in modules if is_new else ():
            module.evaluator.steps.allow_for(text)
        return configuration, modules

    def blocks_in(self, text: str, file: str) -> Iterator[tuple[Block, Module]]:
        """Each block of a file, in each instance of its module."""
        configuration, modules = self.modules_of(text, file)
        return ((block, module) for module in modules for block in configuration.blocks_of(file))

    def absorb(self, *files: str | Path) -> None:
        """Note files that were read through a module, and so do not count on their own."""
        self._file_set.absorbed.update(map(absolute_path, files))

    def is_input(self, file: str) -> bool:
        return absolute_path(file) in self._inputs

    @cached_property
    def _inputs(self) -> set[Path]:
        return set(map(absolute_path, self._file_set.paths))

    def _configuration(self, folder: Path) -> Configuration:
        if (key := absolute_path(folder)) not in self._configurations:
            self._configurations[key] = read_folder(folder)
        return self._configurations[key]

    def _modules_in(self, folder: Path) -> list[Module]:
        if (key := absolute_path(folder)) not in self._instances:
            self._instances[key] = []  # This ends a cycle of calls.
            try:
                calls = list(self._calls_of(key))
                configuration = self._configuration(folder)
                modules = [m for call in calls for m in _called(configuration, *call)]
                self._instances[key] = modules if calls else [self.root(configuration)]
            except ConfigurationError:
                del self._instances[key]
                raise
        return self._instances[key]

    @cached_property
    def _callers(self) -> dict[Path, dict[Path, None]]:
        """The folders that call each local module, found without parsing."""
        callers: dict[Path, dict[Path, None]] = {}
        for file in self._file_set.paths:
            for called in called_folders(file):
                callers.setdefault(absolute_path(called), {})[Path(file).parent] = None
        return callers

    def _calls_of(self, target: Path) -> Iterator[tuple[Block, list[Module]]]:
        for folder in (e for e in self._callers.get(target, ()) if absolute_path(e) != target):
            for block in self._configuration(folder).of_kind("module"):
                is_local = block.source.startswith(".")
                if is_local and absolute_path(folder / block.source) == target:
                    yield block, self._modules_in(folder)

    def root(self, configuration: Configuration) -> Module:
        folder = configuration.folder
        run = Run(folder, self._file_set.options)
        given: dict[str, Callable[[], Value]] = {}
        module = Module(configuration, given, run, absolute_path(folder).parts if folder else ())
        is_variable_file = any(not block.address for block in configuration.blocks)
        for file in () if is_variable_file else self._variable_files(folder):
            self._file_set.loaded.add(absolute_path(file))
            for name, definition in read_variable_file(file).items():
                run.steps.allow_for(getattr(definition, "written", ""))
                given[name] = partial(_from_file, module.evaluator, definition, file)
        for block in configuration.of_kind("variable"):
            name = block.address[-1]
            if name not in given and _EMPTY.fullmatch(block.text_of("default")):
                self._file_set.has_empty_defaults = True
                if run.options.skips_empty_defaults:
                    given[name] = partial(reference, name, block.line)
        return module

    def _variable_files(self, folder: Path | None) -> list[str]:
        """A root module's tfvars files, the weakest first.

        Files that the user named count as `-var-file`.
        """
        named = [file for file in self._file_set.variable_files if self._may_be_for(folder, file)]
        return [*map(str, self.loaded_variable_files(folder)), *named]

    def _may_be_for(self, folder: Path | None, variable_file: str) -> bool:
        """Whether a tfvars file may be for this module.

        One in or under another module's folder is that module's.
        """
        if not Path(variable_file).is_file():
            return False
        if folder is None:
            return True
        parents = absolute_path(variable_file).parents
        others = (parent for parent in parents if not absolute_path(folder).is_relative_to(parent))
        return not any(map(self._is_module, others))

    def _is_module(self, folder: Path) -> bool:
        """Whether a folder is a module.

        An environment's folder may have a backend.tf and still be none.
        """
        is_given = not self._inputs.isdisjoint(folder.glob("*.tf"))
        return is_given or bool(read_folder(folder).of_kind("variable"))


def _from_file(evaluator: Evaluator, definition: Definition, file: str) -> Value:
    evaluator.run.variable_files.add(file)
    return evaluator.value(definition)


def _called(configuration: Configuration, call: Block, callers: list[Module]) -> Iterator[Module]:
    for caller in callers:
        for evaluator in caller.instances(call):
            evaluator.charge(call, _STEPS_AN_INSTANCE)
            given = {name: partial(evaluator.value, each) for name, each in call.arguments.items()}
            address = (*caller.address, call.reference + instance_key(evaluator))
            yield Module(configuration, given, evaluator.run, address)

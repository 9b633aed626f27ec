"""The names, flags, routes and fields that a release's manual showed are lines of surface.txt."""

import inspect
from pathlib import Path

import typer

import postos
from postos.cli.commands import COMMANDS, application
from postos.domain.filters import StationFilter
from postos.pipeline.workspace import Workspace
from postos.web.app import create_app
from tests.compatibility.store_sample import REVIEWED, live_a_little

PINNED = Path(__file__).with_name("surface.txt")


def python_names():
    for name in postos.__all__:
        value = getattr(postos, name)
        yield f"python {name}"
        yield from (f"python {name}.{field}" for field in getattr(value, "__struct_fields__", ()))
    methods = {f"Directory.{n}": f for n, f in vars(postos.Directory).items() if n[0] != "_"}
    functions = {name: getattr(postos, name) for name in ("asgi", "build", "open")}
    for name, function in (functions | methods).items():
        yield f"python {name}"
        parameters = inspect.signature(function).parameters.values() if callable(function) else ()
        for position, parameter in enumerate(parameters):
            place = position if parameter.kind == parameter.POSITIONAL_OR_KEYWORD else "*"
            yield f"python {name} {place}:{parameter.replace(annotation=parameter.empty)}"
    yield from (f"python filter {name}" for name in StationFilter.__struct_fields__)


def commands(command=None, path="postos"):
    command = command or typer.main.get_command(application(COMMANDS))
    yield path, command
    for name, child in getattr(command, "commands", {}).items():
        yield from commands(child, f"{path} {name}")


def flags():
    for path, command in commands():
        yield path
        for parameter in command.params:
            yield from (f"{path} {spelling}" for spelling in parameter.opts)


def routes(workspace):
    document = create_app(workspace).openapi()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            yield f"http {method} {path}"
            for parameter in operation.get("parameters", ()):
                yield f"http {method} {path} {parameter['name']}"
    for name, shape in document["components"]["schemas"].items():
        yield from (f"http {name}.{field}" for field in shape.get("properties", ()))


def json_fields(site):
    def paths(value, prefix, depth):
        if isinstance(value, list):
            for item in value:
                yield from paths(item, prefix, depth)
        elif isinstance(value, dict) and depth:
            for key, child in value.items():
                yield f"{prefix}.{key}"
                yield from paths(child, f"{prefix}.{key}", depth - 1)

    (registry,) = site.root.glob("raw/*/registry.csv")
    for name, *arguments in (
        ("build", registry),
        ("list",),
        ("near", "--lat", "-15.6", "--lon", "-56.1"),
        ("show", REVIEWED),
        ("changes", "--from", "1"),
        ("status",),
        ("quarantine",),
        ("accuracy",),
        ("review", "list"),
    ):
        yield from paths(site.json(name, *arguments), f"json {name}", depth=2)


def test_nothing_that_the_manual_showed_is_lost(site, tmp_path):
    live_a_little(site, tmp_path)
    with Workspace(site.root) as workspace:
        found = {*python_names(), *flags(), *routes(workspace), *json_fields(site)}
    pinned = set(PINNED.read_text().splitlines())
    assert sorted(pinned - found) == [], "released names may not change or go"


def test_every_command_has_help_and_a_place_in_the_manual():
    manual = " ".join(path.read_text() for path in Path(__file__).parents[2].glob("docs/*.md"))
    for path, command in commands():
        assert command.help, path
        assert path in manual
        assert all(p.help for p in command.params if p.param_type_name == "option"), path

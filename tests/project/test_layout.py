"""Imports and includes go only downwards and in no circle, and the commands use public names."""

import ast
import graphlib
import importlib
import os
import re
import tomllib
from pathlib import Path

import pytest

from support.toolkit import REPOSITORY

MAY_IMPORT = {
    "fatbin": set(),
    "ir": set(),
    "sass": {"fatbin", "ir"},
    "ptx": {"ir"},
    "translate": {"fatbin", "ir", "ptx", "sass"},
    "runtime": {"fatbin", "ir", "ptx", "sass", "translate"},
    "cli": {"fatbin", "sass", "translate", "runtime"},
}
# Each room of `translate` may import those before it.
ROOMS = ["contract", "record", "analysis", "passes", "modules", "backends", "pipeline"]
ROOMS += ["service", "reports"]
# Each folder of the core may include its own files, those at the top, and those of these.
MAY_INCLUDE = {
    "": {"texture_unit"},
    "texture_unit": set(),
    "memory": set(),
    "loader": {"memory"},
    "driver": {"loader", "memory"},
    "private_tables": {"driver"},
    "nvml": set(),
    "cupti": set(),
    "hooks": set(),
    "devices": {"memory", "texture_unit"},
}
NATIVE = REPOSITORY / "runtime/native"
FILES = {
    path.relative_to(REPOSITORY).with_suffix("").parts: path
    for layer in MAY_IMPORT
    for path in (REPOSITORY / layer).rglob("*.py")
}


def imported_by(path):
    """Each as the parts of its dotted name. Imports in functions and for types count too."""
    package = path.relative_to(REPOSITORY).parts[:-1]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            module, level = getattr(node, "module", None), getattr(node, "level", 0)
            for alias in node.names:
                name = ".".join(filter(None, [module, alias.name])).split(".")
                if level:
                    yield (*package[: len(package) + 1 - level], *name)
                else:
                    assert name[0] not in ("cubinkit", *MAY_IMPORT), path


def file_of(name):
    candidates = name, (*name, "__init__"), name[:-1], (*name[:-1], "__init__")
    return next(each for each in candidates if each in FILES)


def imports_in(*folder):
    files = (path for name, path in FILES.items() if name[: len(folder)] == folder)
    return {name for path in files for name in imported_by(path)}


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_import_directions(layer):
    assert {name[0] for name in imports_in(layer)} - {layer} <= MAY_IMPORT[layer]


@pytest.mark.parametrize("room", ROOMS)
def test_import_directions_within_translate(room):
    inside = {name[1] for name in imports_in("translate", room) if name[0] == "translate"}
    assert inside <= set(ROOMS[: ROOMS.index(room) + 1])


def test_no_import_circle():
    graph = {name: {*map(file_of, imported_by(path))} for name, path in FILES.items()}
    assert len([*graphlib.TopologicalSorter(graph).static_order()]) == len(FILES)


def test_commands_use_public_names():
    imports = [name for name in imports_in("cli") if name[0] != "cli"]
    assert imports
    for layer, *inside in imports:
        assert set(inside) <= set(importlib.import_module(f"cubinkit.{layer}").__all__)


def test_include_directions():
    def folder(path):
        return "".join(path.relative_to(NATIVE).parts[:-1][:1])

    graph = {}
    for path in (*NATIVE.rglob("*.h"), *NATIVE.rglob("*.cpp")):
        names = re.findall(r'^#include "(.*)"', path.read_text(), re.MULTILINE)
        graph[path] = {Path(os.path.normpath(path.parent / name)) for name in names}
        assert {*map(folder, graph[path])} <= {"", folder(path), *MAY_INCLUDE[folder(path)]}, path
    assert len([*graphlib.TopologicalSorter(graph).static_order()]) >= len(graph)


def test_every_package_is_installed():
    settings = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
    folders = {".".join(["cubinkit", *name[:-1]]) for name in FILES}
    assert set(settings["tool"]["setuptools"]["packages"]) == folders


def possessive_groups(parsed):
    for each in parsed:
        if isinstance(each, tuple) and each and each[0] is re._parser.POSSESSIVE_REPEAT:
            yield list(each[1][2])
        if isinstance(each, tuple | list | re._parser.SubPattern):
            yield from possessive_groups(each)


@pytest.mark.parametrize("package", ["fatbin", "ptx"])
def test_a_possessive_repeat_is_of_one_character_or_is_atomic(package):
    """Python 3.11.2 keeps part of any other that fails, and so misread initial values in PTX."""
    safe, bodies = {"ATOMIC_GROUP", "IN", "LITERAL", "NOT_LITERAL", "ANY"}, []
    for file in (REPOSITORY / package).glob("[a-z]*.py"):
        names = vars(importlib.import_module(f"cubinkit.{package}.{file.stem}"))
        for each in (each for each in names.values() if isinstance(each, re.Pattern)):
            bodies += possessive_groups(re._parser.parse(each.pattern, each.flags))
    assert bodies and [it for it in bodies if len(it) > 1 or str(it[0][0]) not in safe] == []

"""The layers import only downwards, and the commands use only public names."""

import ast
import importlib
import tomllib

import pytest
from toolkit import REPOSITORY

MAY_IMPORT = {
    "fatbin": set(),
    "ir": set(),
    "sass": {"fatbin", "ir"},
    "ptx": {"ir"},
    "translate": {"fatbin", "ir", "ptx", "sass"},
    "runtime": {"fatbin", "ir", "ptx", "sass", "translate"},
    "cli": {"fatbin", "sass", "translate", "runtime"},
}
# These exist only to make text for a command, and are no API.
VIEWS = (
    ["fatbin", "lines"],
    ["sass", "listing"],
    ["translate", "cache"],
    ["translate", "stages"],
    ["translate", "coverage"],
    ["translate", "ahead"],
    ["translate", "targets"],
    ["translate", "warming"],
)


def imports_from_other_layers(layer):
    """Each as the parts of its dotted name, from the layer's name on."""
    for path in (REPOSITORY / layer).rglob("*.py"):
        package = path.relative_to(REPOSITORY).parts[:-1]
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                module = getattr(node, "module", None)
                names = [
                    ".".join(filter(None, [module, alias.name])).split(".") for alias in node.names
                ]
                if not getattr(node, "level", 0):
                    assert all(name[0] not in ("cubinkit", *MAY_IMPORT) for name in names), path
                    continue
                names = [[*package[: len(package) + 1 - node.level], *name] for name in names]
                yield from (name for name in names if name[0] != layer)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_import_directions(layer):
    assert {name[0] for name in imports_from_other_layers(layer)} <= MAY_IMPORT[layer]


def test_commands_use_public_names():
    imports = list(imports_from_other_layers("cli"))
    assert imports
    for layer, *inside in (name for name in imports if name[:2] not in VIEWS):
        assert set(inside) <= set(importlib.import_module(f"cubinkit.{layer}").__all__)


def test_every_package_is_installed():
    listed = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["tool"]["setuptools"][
        "packages"
    ]
    folders = (path.parent for layer in MAY_IMPORT for path in (REPOSITORY / layer).rglob("*.py"))
    assert set(listed) == {
        ".".join(["cubinkit", *f.relative_to(REPOSITORY).parts]) for f in folders
    }

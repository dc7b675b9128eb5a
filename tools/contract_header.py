"""Writes `runtime/native/contract.h` from `translate/contract.py`. `--check` only compares."""

import importlib
import inspect
import json
import sys
import textwrap
from collections.abc import Iterator
from enum import Enum, Flag
from pathlib import Path
from types import ModuleType, UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

ROOT = Path(__file__).resolve().parent.parent
HEADER = ROOT / "runtime/native/contract.h"
_PACKAGE = "_source_tree"
_PLAIN = {bool: "bool", str: "std::string", bytes: "std::string", tuple[int, int, int]: "Dim3"}
# A pointer and a 64-bit number are passed alike.
_PASSED = {"void": "void", "i32": "uint32_t", "i64": "uint64_t", "ptr": "uint64_t"}
_HEAD = """\
// Generated from translate/contract.py by tools/contract_header.py. Do not edit.
// clang-format off
#pragma once
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

namespace cubinkit {

using Dim3 = std::array<uint32_t, 3>;

// A function that generated code calls.
template <class Signature>
struct Import {
  const char* name;
};
"""


def _load(name: str) -> Any:
    """A module of the source tree, without running any `__init__.py`."""
    for folder in ("", "ir", "translate"):
        package = ModuleType(".".join(filter(None, [_PACKAGE, folder])))
        package.__path__ = [str(ROOT / folder)]
        sys.modules.setdefault(package.__name__, package)
    return importlib.import_module(f"{_PACKAGE}.{name}")


contract, ops = _load("translate.contract"), _load("ir.ops")


def _camel(name: str) -> str:
    is_camel = name[:1].isupper() and not name.isupper()
    return name if is_camel else "".join(word.capitalize() for word in name.split("_"))


def _comment(declared: type[Any]) -> list[str]:
    text = inspect.cleandoc(vars(declared).get("__doc__") or "")
    is_automatic = text.startswith(f"{declared.__name__}(")
    return [] if is_automatic else [f"// {line}" for line in textwrap.wrap(text, 97)]


def _type(hint: Any) -> str:
    if hasattr(hint, "__metadata__"):
        return hint.__metadata__[0].name
    if get_origin(hint) is list:
        return f"std::vector<{_type(get_args(hint)[0])}>"
    if get_origin(hint) in (Union, UnionType):
        return f"std::optional<{_type(get_args(hint)[0])}>"
    return _PLAIN.get(hint) or hint.__name__


def _enumeration(name: str, members: dict[str, int]) -> Iterator[str]:
    yield f"enum class {name} : int32_t {{"
    yield from (f"  k{_camel(member)} = {value}," for member, value in members.items())
    yield "};"


def _structure(declared: type[Any]) -> Iterator[str]:
    name, hints = declared.__name__, get_type_hints(declared, include_extras=True)
    yield f"struct {name} {{"
    for field, hint in hints.items():
        length = hint.__metadata__[0].length if hasattr(hint, "__metadata__") else 0
        yield f"  {_type(hint)} {field}{f'[{length}]' if length else ''} = {{}};"
    if declared in contract.IN_MEMORY:
        offsets, size = contract.layout(declared)
        yield "};"
        yield f"static_assert(sizeof({name}) == {size});"
        yield from (f"static_assert(offsetof({name}, {f}) == {at});" for f, at in offsets.items())
        return
    members = ", ".join(f"it.{field}" for field in hints)
    yield f"  static auto fields(auto& it) {{ return std::tie({members}); }}"
    yield f"  auto operator<=>(const {name}&) const = default;"
    yield "};"


def _class(declared: type[Any]) -> Iterator[str]:
    yield from _comment(declared)
    name = declared.__name__
    if issubclass(declared, Flag):
        yield from (
            f"constexpr uint32_t k{_camel(it.name or '')}{name} = {it.value};" for it in declared
        )
    elif issubclass(declared, Enum):
        yield from _enumeration(name, {each.name: each.value for each in declared})
    else:
        yield from _structure(declared)


def _choice(name: str) -> Iterator[str]:
    words = contract.CHOICES[name]
    yield from _enumeration(name, {word: number for number, word in enumerate(words)})
    yield f"constexpr const char* k{name}Names[] = {{{', '.join(map(json.dumps, words))}}};"


def _service(name: str) -> Iterator[str]:
    types = {choices: type for type, choices in contract.CHOICES.items()}
    yield f"struct {_camel(name)}Attributes {{"
    yield f'  static constexpr const char* kOperation = "{name}";'
    for field, allowed in ops.SIGNATURES[name].attrs.items():
        yield f"  {'int32_t' if allowed in (int, ops.BOOLEAN) else types[allowed]} {field};"
    yield "};"


def _constants() -> Iterator[str]:
    for name, value in vars(contract).items():
        if name.isupper() and isinstance(value, int):
            type, text = ("int", str(value)) if value < 1 << 31 else ("uint64_t", hex(value))
            yield f"constexpr {type} k{_camel(name)} = {text};"


def _imports() -> Iterator[str]:
    for name, (result, parameters) in contract.IMPORTS.items():
        listed = ", ".join(_PASSED[each] for each in parameters.split(", ") if each)
        yield f'constexpr Import<{_PASSED[result]}({listed})> k{_camel(name)}Import = {{"{name}"}};'


def generate() -> str:
    classes = (
        each
        for each in vars(contract).values()
        if isinstance(each, type) and each.__module__ == contract.__name__
    )
    parts = [
        _constants(),
        *(_class(each) for each in classes if each is not contract.CType),
        *map(_choice, contract.CHOICES),
        *map(_service, contract.SERVICES),
        _imports(),
        ["}  // namespace cubinkit"],
    ]
    return "\n".join([_HEAD, *("\n".join(part) + "\n" for part in parts)])


if __name__ == "__main__":
    if sys.argv[1:] != ["--check"]:
        HEADER.write_text(generate())
    elif HEADER.read_text() != generate():
        sys.exit(
            "runtime/native/contract.h differs from translate/contract.py. "
            "Make the change in the latter, and run `python tools/contract_header.py`."
        )

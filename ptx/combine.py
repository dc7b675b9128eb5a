"""Linking PTX: several modules as the text of one."""

import re
from collections.abc import Iterator, Sequence

from .module import PtxModule, is_defined
from .syntax import Function, Variable
from .tokens import NAME

_WEAK = ("weak", "common")
_WORD = re.compile(rf"(?<![\w$%.]){NAME}")


class LinkError(ValueError):
    """Modules that do not fit together."""


def exports(module: PtxModule) -> set[str]:
    return {name for name, each in module.symbols.items() if each.linkage and is_defined(each)}


def imports(module: PtxModule) -> set[str]:
    """What its code and data name, and it does not define."""
    named = {each for function in module.functions for each in module.body(function).symbols}
    named.update(module.symbols[p.target] for each in module.variables for p in each.pointers)
    missing = (each for each in named if not is_defined(each))
    return {each.name for each in missing if getattr(each, "space", "") != "shared"}


def _winners(modules: Sequence[PtxModule]) -> dict[str, Variable | Function]:
    found: dict[str, Variable | Function] = {}
    for module in modules:
        for name in exports(module):
            new, old = module.symbols[name], found.setdefault(name, module.symbols[name])
            if new is not old and new.linkage not in _WEAK:
                if old.linkage not in _WEAK:
                    raise LinkError(f"{name} is defined twice")
                found[name] = new
    return found


def _statements(
    module: PtxModule, winners: dict[str, Variable | Function], renamed: dict[str, str]
) -> Iterator[str]:
    for place, declared in module.statements:
        losers = [e for e in declared if e.linkage and winners.get(e.name, e) is not e]
        if len(losers) < len(declared):
            text = module.source.text[place.start : place.stop]
            yield _WORD.sub(lambda word: renamed.get(word[0], word[0]), text) if renamed else text
    for name, each in module.symbols.items():
        if name != each.name:
            yield f".alias {renamed.get(name, name)}, {renamed.get(each.name, each.name)};"


def combine(modules: Sequence[PtxModule]) -> str:
    """A module's own names get a suffix where another has the same one."""
    winners, newest = _winners(modules), max(modules, key=lambda each: (each.sm, each.target))
    version = max(each.version for each in modules)
    size = min(each.address_size for each in modules)
    parts = [f".version {version[0]}.{version[1]}\n.target {newest.target}\n.address_size {size}"]
    taken = {name for each in modules for name, it in each.symbols.items() if it.linkage}
    for index, module in enumerate(modules):
        own = {name for name, it in module.symbols.items() if not it.linkage and is_defined(it)}
        parts += _statements(module, winners, {name: f"{name}${index}" for name in own & taken})
        taken |= own
    return "\n".join(parts) + "\n"

"""A cubin's sections as PTX variables. The driver lays those out anew, so each stands alone."""

import re
from typing import NamedTuple

from ....ir import Unsupported
from ....ir.idioms.places import import_address
from ...contract import Place
from ...modules import builds
from ...modules.builds import SassBuild

_USER_BANK, _BANK = ".nv.constant3", ".nv.constant"
_LITERALS = ("$", "__unnamed", "__const_$", "_$_")
_MAX_ALIGNMENTS = {"const": 16, "global": 1024}
_POINTER_SIZE, _PER_LINE = 8, 32


class Part(NamedTuple):
    """A variable or a parameter, and where the machine code has it."""

    name: str
    start: int
    size: int

    def holds(self, offset: int, size: int) -> bool:
        return self.start <= offset <= self.start + self.size - size


def identifier(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z][\w$]*|[_$][\w$]+", name, re.ASCII):
        raise Unsupported(f"PTX cannot have the name {name}")
    return name


def alignment_of(offset: int, limit: int) -> int:
    return (offset | limit) & -(offset | limit)


def is_compilers(section: str) -> bool:
    """Whether it is a bank of literals or addresses, which nothing can write."""
    return section.startswith(_BANK) and section != _USER_BANK


class Data:
    """Defines the parts of a module's data as they are asked for."""

    def __init__(self, build: SassBuild, module: int) -> None:
        self.build, self.module = build, module
        self.definitions: dict[str, tuple[int | None, str]] = {}
        self.spaces: dict[str, str] = {}
        self.points_to_constants = any(
            place[0] == _USER_BANK
            for section in build.sections
            if build.cubin.elf.relocations(build.sections[section])
            for _, place, _ in build.data(section).pointers
        )
        self._begun: set[str] = set()
        self._parts: dict[str, list[Part]] = {}
        self._contents: dict[str, builds.Data] = {}

    def content(self, section: str) -> builds.Data:
        if section not in self._contents:
            self._contents[section] = self.build.data(section)
        return self._contents[section]

    @staticmethod
    def space(section: str) -> str:
        """The compiler's banks would not fit in the 64 KiB that PTX has for constants."""
        return "const" if section == _USER_BANK else "global"

    def parts(self, section: str) -> list[Part]:
        """The variables in order, and whatever else is there and is not padding."""
        if section in self._parts:
            return self._parts[section]
        data, number = self.content(section), self.build.sections[section].number
        named = sorted(
            (each.offset, each.size, each.name)
            for each in self.build.cubin.variables
            if each.section.name == section and each.size and not is_compilers(section)
        )
        parts, end = list[Part](), 0
        for start, size, name in [*named, (data.size, 0, "")]:
            if start < end:
                raise Unsupported(f"its variable {name} overlaps another, or its section's end")
            if start > end and (not named or any(data.content[end:start])):
                parts.append(Part(f"$data_{self.module}_{number}_{end}", end, start - end))
            own = f"$data_{self.module}_{number}_{start}" if name.startswith(_LITERALS) else name
            parts += [Part(own, start, size)] if size else []
            end = start + size
        return self._parts.setdefault(section, parts)

    def find(self, place: Place) -> Part:
        section, offset = place
        for size in (1, 0):
            for part in self.parts(section):
                if part.holds(offset, size):
                    return part
        raise Unsupported(f"it points to no variable of section {section}")

    def words(self, section: str) -> dict[int, int | tuple[Place, int]]:
        """The relocated words: the driver's functions, and places with a distance from them."""
        data = self.content(section)
        return {
            **{offset: import_address(name) for offset, name in data.imports},
            **{offset: (place, addend) for offset, place, addend in data.pointers},
        }

    def generic(self, place: Place, addend: int) -> tuple[str, int]:
        """A variable's generic address as PTX writes it in an initialiser, and an offset."""
        part = self.find(place)
        if not part.holds(place[1] + addend, 0):
            raise Unsupported(f"it has a pointer that lies outside its variable {part.name}")
        self.points_to_constants |= place[0] == _USER_BANK
        return f"generic({self.define(place[0], part)})", place[1] + addend - part.start

    def _items(self, section: str, part: Part) -> tuple[str, list[str]]:
        """The type of the elements, and those up to the last that is not zero."""
        content = self.content(section).content[part.start : part.start + part.size]
        pointers: dict[int, str] = {}
        for offset, word in self.words(section).items():
            if part.holds(offset, _POINTER_SIZE) and isinstance(word, int):
                pointers[offset - part.start] = str(word)
            elif part.holds(offset, _POINTER_SIZE) and isinstance(word, tuple):
                name, distance = self.generic(*word)
                pointers[offset - part.start] = f"{name}+{distance}"
        whole = not any(each % _POINTER_SIZE for each in (part.start, part.size, *pointers))
        unit = _POINTER_SIZE if whole else 1
        items = [
            str(int.from_bytes(content[at : at + unit], "little"))
            for at in range(0, len(content), unit)
        ]
        for offset, text in pointers.items():
            masked = [f"0xFF{'00' * byte}({text})" for byte in range(_POINTER_SIZE)]
            items[offset // unit : (offset + _POINTER_SIZE) // unit] = [text] if whole else masked
        while items and items[-1] == "0":
            items.pop()
        return f".u{8 * unit} {identifier(part.name)}[{part.size // unit}]", items

    def define(self, section: str, part: Part) -> str:
        if part.name in self.definitions:
            return part.name
        if part.name in self._begun:
            raise Unsupported(f"its variable {part.name} points to itself, perhaps through others")
        self._begun.add(part.name)
        space, variable = self.space(section), self.build.variables.get(part.name)
        self.spaces[part.name] = space
        array, items = self._items(section, part)
        lines = (", ".join(items[at : at + _PER_LINE]) for at in range(0, len(items), _PER_LINE))
        alignment = alignment_of(part.start, _MAX_ALIGNMENTS[space])
        text = f".{space} {'.attribute(.managed) ' * bool(variable and variable.managed)}"
        text = f"{'.visible ' * bool(variable)}{text}.align {alignment} {array}"
        value = " = {\n  " + ",\n  ".join(lines) + "\n}" if items else ""
        self.definitions[part.name] = self.module, f"{text}{value};"
        return part.name

    def declare(self, name: str, text: str) -> str:
        """Something outside any module."""
        self.definitions[name] = None, text
        return name

    def define_variables(self) -> None:
        for section in self.build.sections:
            for part in () if is_compilers(section) else self.parts(section):
                if part.name in self.build.variables:
                    self.define(section, part)

"""The device linker: relocatable cubins to one that can be loaded.

Offsets into constant banks and shared memory are filled in. Addresses are left to the loader, as
are calls to functions that no input defines.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ..errors import FormatError
from ..layouts import (
    FUNCTION_FIGURE,
    WORD,
    FileType,
    SectionFlag,
    SectionType,
    SymbolBinding,
    SymbolType,
)
from .attributes import Attribute, Code
from .cubin import Cubin, holds_data
from .reader import Relocation, Section, Symbol
from .writer import OutputSection, RelocationRow, write_elf

_STO_ENTRY, _STO_SPACE, _STO_SHARED = 0x10, 0xE0, 0x40
_LOCAL, _WEAK = SymbolBinding.LOCAL, SymbolBinding.WEAK
_UNBOUNDED_STACK, _RESERVED_SHARED, _DYNAMIC_ALIGNMENT = 0xFFFFFFFF, 0x400, 16
# For each relocation that is an offset: its lowest bit, its bits, and how far it is shifted down.
_OFFSETS = {55: (32, 32, 0), 59: (32, 16, 0), 74: (40, 24, 0)}
_IN_BANK = {64: (40, 14, 2), 66: (38, 16, 0), 115: (37, 17, 0)}
_BANK_SHIFT, _BANK_MASK = 54, 0x1F
# Pointers to functions may go through a table that all modules share. Ours do not.
_TABLE_OFFSET, _UNIFIED = "__UFT_OFFSET", {102: 2, 112: 56, 113: 57}
_CALLS, _BYTES = (58, 75), range(76, 92)
_YIELD_PATCHES = (68, 69)  # for a driver that turns the independence of lanes off
_OF_FUNCTIONS = (Code.REGCOUNT, Code.FRAME_SIZE)


@dataclass(eq=False)
class _Section(OutputSection):
    relocations: list[tuple[int, int, "_Symbol", int]] = field(default_factory=list)


@dataclass(eq=False)
class _Symbol:
    """Until it is placed, a shared variable's `value` is its alignment."""

    name: str
    original: Symbol
    section: _Section | None = None
    value: int = 0

    @property
    def is_shared(self) -> bool:
        return self.original.other & _STO_SPACE == _STO_SHARED


def _is_defined(symbol: Symbol) -> bool:
    return bool(symbol.section) and symbol.type != SymbolType.SECTION


def exports(cubin: Cubin) -> set[str]:
    return {s.name for s in cubin.elf.symbols if _is_defined(s) and s.binding != _LOCAL}


def imports(cubin: Cubin) -> set[str]:
    """What its code and data name, and it does not define."""
    sections = (s for s in cubin.elf.sections if holds_data(s) or s.number in cubin.functions)
    named = (each.symbol for section in sections for each in cubin.elf.relocations(section))
    missing = (s for s in named if not s.section and s.name != _TABLE_OFFSET)
    return {s.name for s in missing if s.size or s.other & _STO_SPACE != _STO_SHARED}


class _Linker:
    def __init__(self, cubins: Sequence[Cubin]) -> None:
        self.cubins = cubins
        self.sections: dict[str, _Section] = {}
        self.symbols: dict[str, _Symbol] = {}
        self._fixed_shared: dict[_Symbol, int] = {}
        self.winners: dict[str, tuple[Cubin, Symbol]] = {}
        for cubin in cubins:
            for each in (s for s in cubin.elf.symbols if _is_defined(s) and s.binding != _LOCAL):
                other = self.winners.setdefault(each.name, (cubin, each))[1]
                if other is not each and _WEAK not in (each.binding, other.binding):
                    raise FormatError(f"{each.name} is defined twice")
                if other.binding == _WEAK != each.binding:
                    self.winners[each.name] = cubin, each
        self.resolved = [[self._symbol(c, s) for s in c.elf.symbols] for c in cubins]

    def _symbol(self, cubin: Cubin, symbol: Symbol) -> _Symbol:
        name = symbol.name
        if symbol.binding != _LOCAL:
            original = self.winners.get(name, (cubin, symbol))[1]
            return self.symbols.setdefault(name, _Symbol(name, original))
        while name in self.symbols or name in self.winners or not name:
            name += f"${len(self.symbols)}"
        return self.symbols.setdefault(name, _Symbol(name, symbol))

    def section(self, name: str, type: int) -> _Section:
        return self.sections.get(name) or self.sections.setdefault(name, _Section(name, type))

    def _new_name(self, section: Section, owners: Mapping[str, _Symbol | None]) -> str | None:
        """None for a section that is not kept. `owners` has None for a function that has lost."""
        prefix, _, function = section.name.removeprefix(".nv").removeprefix(".").partition(".")
        if prefix == "text" or (prefix.startswith("constant") and function):
            owner = owners.get(function)
            return section.name.removesuffix(function) + owner.name if owner else None
        return section.name if holds_data(section) else None

    def _take(self, cubin: Cubin, symbols: list[_Symbol]) -> dict[int, tuple[_Section, int]]:
        """Copy an input's sections. Says where each has gone."""
        elf, places = cubin.elf, dict[int, tuple[_Section, int]]()
        own = [
            (s, ours) for s, ours in zip(elf.symbols, symbols, strict=True) if ours.original is s
        ]
        owners = {s.name: ours for s, ours in own if s.type == SymbolType.FUNC and s.section}
        # Hand-written kernels have shared memory with no variable in it, which they use from 0 on.
        with_variables = {each.section for each in elf.symbols if each.type != SymbolType.SECTION}
        for each in elf.sections:
            owner = owners.get(each.name.removeprefix(".nv.shared."))
            if owner and each.name.startswith(".nv.shared.") and each.number not in with_variables:
                self._fixed_shared[owner] = each.size
            if name := self._new_name(each, owners):
                section = self.section(
                    name, SectionType.PROGBITS if each.has_content else SectionType.NOBITS
                )
                section.flags, section.info = each.flags, each.info & 0xFF << 24
                places[each.number] = (
                    section,
                    section.append(elf.content(each), each.alignment, each.size),
                )
        for symbol, ours in own:
            ours.section, start = places.get(symbol.section, (None, 0))
            ours.value = start + symbol.value
        return places

    def _relocate(self, section: _Section, start: int, it: Relocation, symbol: _Symbol) -> None:
        at, addend = start + it.offset, it.addend
        if at + (1 if it.type in _BYTES else 8) > len(section.content):
            raise FormatError(f"a relocation lies outside section {section.name}")
        if addend is None:
            bits = int.from_bytes(section.content[at : at + 8], "little")
            low, width, shift = (_OFFSETS | _IN_BANK).get(it.type, (32, 32, 0))
            in_code = section.flags & SectionFlag.EXECINSTR
            addend = (bits >> low & (1 << width) - 1) << shift if in_code else bits
            addend = 0 if it.type in _CALLS else addend
        if symbol.name != _TABLE_OFFSET and it.type not in _YIELD_PATCHES:
            section.relocations.append((at, _UNIFIED.get(it.type, it.type), symbol, addend))

    def _reached(self, kernel: _Symbol, taken: Iterable[_Symbol]) -> list[_Symbol]:
        found = dict.fromkeys([kernel, *taken])
        for each in (work := list(found)):
            for _, _, symbol, _ in each.section.relocations if each.section else ():
                if each.original.type == SymbolType.FUNC and symbol not in found:
                    found[symbol] = None
                    work.append(symbol)
        return work

    def _place_shared(self) -> set[_Symbol]:
        """A variable has one offset in all the kernels that reach it. Returns those placed."""
        uses = (each for section in self.sections.values() for each in section.relocations)
        taken = [s for _, kind, s, addend in uses if kind not in _CALLS and not addend]
        taken = [
            s
            for s in taken
            if s.original.type == SymbolType.FUNC and not s.original.other & _STO_ENTRY
        ]
        kernels = [s for s in self.symbols.values() if s.section and s.original.other & _STO_ENTRY]
        users: dict[_Symbol, list[_Symbol]] = {}
        for kernel in kernels:
            for each in (s for s in self._reached(kernel, taken) if s.is_shared):
                users.setdefault(each, []).append(kernel)
        ends = {kernel: self._fixed_shared.get(kernel, 0) for kernel in kernels}
        dynamic = [each for each in users if not each.original.size]
        for each in sorted(users.keys() - dynamic, key=lambda s: (-len(users[s]), s.name)):
            end = max(ends[kernel] for kernel in users[each])
            each.value = end + -end % max(each.original.value, 1)
            ends |= dict.fromkeys(users[each], each.value + each.original.size)
        # What is sized at launch starts at the same place for all who share a name for it.
        for each in dynamic * len(dynamic):
            end = max(ends[kernel] for kernel in users[each])
            each.value = end + -end % max(each.original.value, _DYNAMIC_ALIGNMENT)
            ends |= dict.fromkeys(users[each], each.value)
        # The code itself adds the size of the system's part to each offset.
        reserved = _RESERVED_SHARED * (self.cubins[0].arch.sm >= 90)
        for kernel in (each for each in kernels if ends[each]):
            self.section(f".nv.shared.{kernel.name}", SectionType.NOBITS).size = (
                reserved + ends[kernel]
            )
        return set(users)

    def _fill_offsets(self, section: _Section, shared: set[_Symbol]) -> None:
        kept = []
        for at, kind, symbol, addend in section.relocations:
            name = symbol.section.name if symbol.section else ""
            bank = name.removeprefix(".nv.constant").partition(".")[0]
            if kind not in _OFFSETS | _IN_BANK or not (bank.isdecimal() or symbol in shared):
                kept.append((at, kind, symbol, addend))
                continue
            low, width, shift = (_OFFSETS | _IN_BANK)[kind]
            mask, bits = (1 << width) - 1 << low, symbol.value + addend >> shift << low
            bits &= mask
            if kind in _IN_BANK and bank:
                mask, bits = mask | _BANK_MASK << _BANK_SHIFT, bits | int(bank) << _BANK_SHIFT
            word = int.from_bytes(section.content[at : at + 8], "little") & ~mask | bits
            section.content[at : at + 8] = word.to_bytes(8, "little")
        section.relocations = kept

    def _describe(self, cubin: Cubin, symbols: list[_Symbol], numbers: dict[_Symbol, int]) -> None:
        def translated(record: Attribute) -> bytes:
            if record.code != Code.EXTERNS:
                return record.encode()
            named = (symbols[each] for each in record.words() if each < len(symbols))
            missing = (WORD.write(value=numbers[each]) for each in named if not each.section)
            return Attribute(record.code, 0, b"".join(missing)).encode()

        for function in cubin.code_sections:
            ours = symbols[function.symbol.number]
            if ours.original is not function.symbol:
                continue
            figures = {code: cubin.figure(code, function.symbol) for code in _OF_FUNCTIONS}
            for code, figure in (figures | {Code.MIN_STACK_SIZE: _UNBOUNDED_STACK}).items():
                data = FUNCTION_FIGURE.write(symbol=numbers[ours], figure=figure)
                self.section(".nv.info", SectionType.CUDA_INFO).append(
                    Attribute(code, 0, data).encode()
                )
            records = b"".join(map(translated, function.attributes))
            self.section(f".nv.info.{ours.name}", SectionType.CUDA_INFO).append(records)

    def link(self) -> None:
        placed = [self._take(*pair) for pair in zip(self.cubins, self.resolved, strict=True)]
        for cubin, symbols, places in zip(self.cubins, self.resolved, placed, strict=True):
            for number, (section, start) in places.items():
                for each in cubin.elf.relocations(cubin.elf.section(number)):
                    self._relocate(section, start, each, symbols[each.symbol.number])
        shared = self._place_shared()
        for section in self.sections.values():
            self._fill_offsets(section, shared)
        numbers = {each: number for number, each in enumerate(self.symbols.values())}
        for cubin, symbols in zip(self.cubins, self.resolved, strict=True):
            self._describe(cubin, symbols, numbers)


def _write(model: Cubin, sections: list[_Section], symbols: list[_Symbol]) -> bytes:
    numbers = {each: number for number, each in enumerate(sections, 1)}
    indices = {each: index for index, each in enumerate(symbols)}

    def placed(it: _Symbol) -> Symbol:
        section = numbers[it.section] if it.section else 0
        return it.original._replace(name=it.name, section=section, value=it.value)

    def rows(section: _Section) -> list[RelocationRow]:
        return [
            (at, kind, indices[symbol], (addend + 2**63) % 2**64 - 2**63)
            for at, kind, symbol, addend in section.relocations
        ]

    relocations = {numbers[each]: rows(each) for each in sections if each.relocations}
    return write_elf(model.elf.data, FileType.EXEC, sections, [*map(placed, symbols)], relocations)


def link(cubins: Sequence[Cubin], extra: Mapping[str, bytes] | None = None) -> bytes:
    """Raises `FormatError` if they do not fit together. `extra` has more sections, by name."""
    linker, newest = _Linker(cubins), max(cubins, key=lambda cubin: cubin.arch)
    for each in cubins:
        if not each.relocatable:
            raise FormatError("a cubin is not relocatable; build it with -rdc=true")
        if each.arch.major != newest.arch.major:
            raise FormatError(f"code for {each.arch} cannot be linked with code for {newest.arch}")
    linker.link()
    compatibility = newest.elf.content_of_type(SectionType.CUDA_COMPAT)
    linker.section(".nv.compat", SectionType.CUDA_COMPAT).append(compatibility)
    for name, content in (extra or {}).items():
        linker.section(name, SectionType.PROGBITS).append(content)
    return _write(newest, list(linker.sections.values()), list(linker.symbols.values()))

"""Several ELF objects of one machine to one, as `ld -r` does. No symbol is left exported."""

from .....fatbin.elf.reader import Elf, Section, Symbol
from .....fatbin.elf.writer import OutputSection, write_elf
from .....fatbin.layouts import FileType, SectionFlag, SectionType, SymbolBinding, SymbolType

# Functions to call before `main`, at the first priority that is not the system's.
START_SECTION = ".init_array.00101"
_ALLOC, _WRITE, _EXECUTE = SectionFlag.ALLOC, SectionFlag.WRITE, SectionFlag.EXECINSTR
_OUTPUTS = {
    (SectionType.PROGBITS, _ALLOC | _EXECUTE): ".text",
    (SectionType.PROGBITS, _ALLOC): ".rodata",
    (SectionType.PROGBITS, _ALLOC | _WRITE): ".data",
    (SectionType.NOBITS, _ALLOC | _WRITE): ".bss",
    (SectionType.INIT_ARRAY, _ALLOC | _WRITE): START_SECTION,
    (SectionType.PROGBITS, 0): ".note.GNU-stack",
}
_NO_SYMBOL = Symbol(0, "", 0, 0, 0, 0, 0)


class _Merger:
    def __init__(self) -> None:
        self.sections = [OutputSection(name, *kind) for kind, name in _OUTPUTS.items()]
        self.symbols = [_NO_SYMBOL]
        self.defined: dict[str, int] = {}
        # For each section: the offset, the type, a symbol's number or name, and the addend.
        self.relocations: dict[int, list[tuple[int, int, int | str, int]]] = {}

    def _place(self, elf: Elf, section: Section) -> tuple[int, int]:
        """The number of the section that it goes into, and its offset there."""
        kinds = [(each.type, each.flags) for each in self.sections]
        index = kinds.index((section.type, section.flags & (_ALLOC | _WRITE | _EXECUTE)))
        start = self.sections[index].append(elf.content(section), section.alignment, section.size)
        return index + 1, start

    def _define(self, symbol: Symbol, section: int, start: int) -> int:
        if symbol.binding != SymbolBinding.LOCAL:
            self.defined[symbol.name] = len(self.symbols)
        type = SymbolType.NOTYPE if symbol.type == SymbolType.SECTION else symbol.type
        self.symbols.append(
            Symbol(0, symbol.name, type, 0, section, start + symbol.value, symbol.size)
        )
        return len(self.symbols) - 1

    def add(self, elf: Elf) -> None:
        loaded = [each for each in elf.sections if each.flags & _ALLOC and each.name != ".eh_frame"]
        places = {each.number: self._place(elf, each) for each in loaded}
        known = [
            self._define(each, *places[each.section]) if each.section in places else each.name
            for each in elf.symbols
        ]
        for section in loaded:
            into, start = places[section.number]
            for offset, type, symbol, addend in elf.relocations(section):
                row = start + offset, type, known[symbol.number], addend or 0
                self.relocations.setdefault(into, []).append(row)

    def _number(self, symbol: int | str) -> int:
        if isinstance(symbol, int):
            return symbol
        if symbol not in self.defined:
            self.defined[symbol] = len(self.symbols)
            self.symbols.append(_NO_SYMBOL._replace(name=symbol, binding=SymbolBinding.GLOBAL))
        return self.defined[symbol]

    def finish(self, model: bytes) -> bytes:
        relocations = {
            section: [(at, type, self._number(symbol), addend) for at, type, symbol, addend in rows]
            for section, rows in self.relocations.items()
        }
        return write_elf(model, FileType.REL, self.sections, self.symbols, relocations)


def merge(objects: list[bytes]) -> bytes:
    merger = _Merger()
    for each in objects:
        merger.add(Elf(each))
    return merger.finish(objects[0])

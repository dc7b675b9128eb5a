"""Several ELF objects of one machine to one, as `ld -r` does. No symbol is left exported."""

import struct
from dataclasses import dataclass, field
from typing import NamedTuple

# Functions to call before `main`, at the first priority that is not the system's.
START_SECTION = ".init_array.00101"
_HEADER, _SECTION = struct.Struct("<16sHHIQQQIHHHHHH"), struct.Struct("<IIQQQQIIQQ")
_SYMBOL, _RELOCATION = struct.Struct("<IBBHQQ"), struct.Struct("<QIIq")
_PROGBITS, _SYMTAB, _STRTAB, _RELA, _NOBITS, _INIT_ARRAY = 1, 2, 3, 4, 8, 14
_WRITE, _ALLOC, _EXECUTE, _INFO_LINK = 1, 2, 4, 0x40
_STT_SECTION, _GLOBAL = 3, 0x10


@dataclass(eq=False)
class _Section:
    name: str
    type: int
    flags: int = 0
    data: bytearray = field(default_factory=bytearray)
    size: int = 0  # of one that has no data
    alignment: int = 8
    link: int = 0
    info: int = 0
    entry_size: int = 0


class _Symbol(NamedTuple):
    name: bytes
    type: int
    section: int
    value: int
    size: int


def _outputs() -> list[_Section]:
    return [
        _Section("", 0, alignment=0),
        _Section(".text", _PROGBITS, _ALLOC | _EXECUTE),
        _Section(".rodata", _PROGBITS, _ALLOC),
        _Section(".data", _PROGBITS, _ALLOC | _WRITE),
        _Section(".bss", _NOBITS, _ALLOC | _WRITE),
        _Section(START_SECTION, _INIT_ARRAY, _ALLOC | _WRITE),
    ]


class _Merger:
    def __init__(self) -> None:
        self.sections = _outputs()
        self.symbols = [_Symbol(b"", 0, 0, 0, 0)]
        self.defined: dict[bytes, int] = {}
        # For each section: the offset, the type, a symbol's number or name, and the addend.
        self.relocations: dict[int, list[tuple[int, int, int | bytes, int]]] = {}

    def _place(self, header: tuple[int, ...], data: bytes) -> tuple[int, int]:
        _, type, flags, _, offset, size, _, _, alignment, _ = header
        kinds = [(each.type, each.flags) for each in self.sections]
        index = kinds.index((type, flags & (_ALLOC | _WRITE | _EXECUTE)))
        into = self.sections[index]
        start = into.size + -into.size % max(alignment, 1)
        if type != _NOBITS:
            into.data += bytes(start - into.size) + data[offset : offset + size]
        into.size, into.alignment = start + size, max(into.alignment, alignment)
        return index, start

    def add(self, data: bytes) -> None:
        header = _HEADER.unpack_from(data)
        table = data[header[6] : header[6] + _SECTION.size * header[12]]
        headers = list(_SECTION.iter_unpack(table))

        def content(index: int) -> bytes:
            return data[headers[index][4] : headers[index][4] + headers[index][5]]

        names = content(header[13])
        places = {
            index: self._place(each, data)
            for index, each in enumerate(headers)
            if each[2] & _ALLOC and not names.startswith(b".eh_frame", each[0])
        }
        symbols = next(index for index, each in enumerate(headers) if each[1] == _SYMTAB)
        names, known = content(headers[symbols][6]), dict[int, int | bytes]()
        for number, (at, info, _, section, value, size) in enumerate(
            _SYMBOL.iter_unpack(content(symbols))
        ):
            name, type = names[at : names.index(0, at)], info & 15
            known[number] = name
            if section in places:
                known[number] = len(self.symbols)
                self.defined |= {name: len(self.symbols)} if info >= _GLOBAL else {}
                index, start = places[section]
                self.symbols.append(
                    _Symbol(name, type * (type != _STT_SECTION), index, start + value, size)
                )
        for index, each in enumerate(headers):
            if each[1] == _RELA and each[7] in places:
                into, start = places[each[7]]
                self.relocations.setdefault(into, []).extend(
                    (start + offset, type, known[symbol], addend)
                    for offset, type, symbol, addend in _RELOCATION.iter_unpack(content(index))
                )

    def _number(self, symbol: int | bytes) -> int:
        if isinstance(symbol, bytes) and symbol not in self.defined:
            self.defined[symbol] = len(self.symbols)
            self.symbols.append(_Symbol(symbol, _GLOBAL, 0, 0, 0))
        return self.defined[symbol] if isinstance(symbol, bytes) else symbol

    def finish(self, model: bytes) -> bytes:
        """`model` is an object whose header has the machine and its flags."""
        first = len(self.sections)
        names = _Section(".strtab", _STRTAB, data=bytearray(1), alignment=1)
        table = _Section(
            ".symtab", _SYMTAB, link=first, info=len(self.symbols), entry_size=_SYMBOL.size
        )
        sections = [
            *self.sections,
            names,
            table,
            _Section(".note.GNU-stack", _PROGBITS, alignment=1),
        ]

        def intern(name: bytes) -> int:
            names.data += name + b"\0" if name else b""
            return len(names.data) - len(name) - 1 if name else 0

        for index, rows in self.relocations.items():
            packed = (
                _RELOCATION.pack(at, type, self._number(s), addend) for at, type, s, addend in rows
            )
            name, data = f".rela{sections[index].name}", bytearray(b"".join(packed))
            sections.append(
                _Section(name, _RELA, _INFO_LINK, data, 0, 8, first + 1, index, _RELOCATION.size)
            )
        for name, type, *rest in self.symbols:
            table.data += _SYMBOL.pack(intern(name), type, 0, *rest)
        offsets = [intern(each.name.encode()) for each in sections]
        body, headers = bytearray(_HEADER.size), bytearray(_SECTION.size)
        for at, it in zip(offsets[1:], sections[1:], strict=True):
            place = len(body), len(it.data) or it.size
            headers += _SECTION.pack(
                at, it.type, it.flags, 0, *place, it.link, it.info, it.alignment, it.entry_size
            )
            body += it.data + bytes(-len(it.data) % 8)
        header = list(_HEADER.unpack_from(model))
        header[6], header[12], header[13] = len(body), len(sections), first
        _HEADER.pack_into(body, 0, *header)
        return bytes(body + headers)


def merge(objects: list[bytes]) -> bytes:
    merger = _Merger()
    for each in objects:
        merger.add(each)
    return merger.finish(objects[0])

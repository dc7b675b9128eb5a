"""Reads of constant banks, and addresses that the loader patches into code."""

from collections.abc import Container

from ...fatbin.elf.cubin import holds_data
from ...fatbin.elf.reader import Section
from ...ir import I32, I64, Builder, Const, Type, Unsupported, Value
from ...ir.idioms.launches import kernel_handle
from ...ir.idioms.places import host_function_address
from ...ir.idioms.textures import reference_handle
from ..abi import driver_word, parameter_base, shared_allocation
from .link import HIGH_HANDLE, HIGH_WORD, LOW_HANDLE, LOW_WORD, Linked

_COMPILER_BANK = 2
_OFFSET_MASK = 0xFFFF
_HANDLES = (6, 52)  # R_CUDA_TEX_HEADER_INDEX and R_CUDA_SURF_HEADER_INDEX


class Banks:
    def __init__(self, linked: Linked, foreign: Container[str] = ()) -> None:
        self._linked, self._foreign = linked, foreign
        self.kernel = kernel = linked.kernel
        self._elf = kernel.cubin.elf
        self._base = parameter_base(kernel)
        self._parameter_size = -(-kernel.parameter_size // 4) * 4
        self._literals: dict[Section, bytes] = {}

    def immediate(self, b: Builder, bits: int) -> Value:
        """The current instruction's immediate, which may stand for half of an address."""
        relocation = self._linked.relocation_at(b.address)
        if relocation is None:
            return Const(I32, bits)
        symbol, addend = relocation.symbol, bits if relocation.addend is None else relocation.addend
        if relocation.type in (LOW_HANDLE, HIGH_HANDLE):
            address = Const(I64, kernel_handle(symbol.name))
        elif (code := self._linked.address_of(symbol)) is not None:
            address = Const(I64, code + addend)
        else:
            name = f"{self._elf.section(symbol.section).name}+{symbol.value}"
            address = b("add", b.make("symbol", I64, name=name), addend)
        return b.low(address) if relocation.type in (LOW_WORD, LOW_HANDLE) else b.high(address)

    def shared_allocation(self, b: Builder) -> Value:
        return shared_allocation(b, self.kernel)

    def imported_function(self, address: int) -> str:
        """The name in the call at `address`, if the cubin does not define that."""
        relocation = self._linked.relocation_at(address)
        return relocation.symbol.name if relocation and not relocation.symbol.section else ""

    def foreign_function(self, address: int) -> str | None:
        """The function of the other front end that the call at `address` names, if any."""
        named = self.imported_function(address)
        return named if named and named in self._foreign else None

    def runtime_function(self, address: int) -> str | None:
        return None if self.foreign_function(address) else self._linked.runtime_function_at(address)

    def host_function(self, address: int) -> Value:
        """The driver's function that the call at `address` names."""
        relocation = self._linked.relocation_at(address)
        if not relocation or not (found := host_function_address(relocation.symbol.name)):
            raise Unsupported("calls to absolute addresses are not supported")
        return Const(I64, found)

    def can_relocate(self, address: int, mnemonic: str) -> bool:
        relocation = self._linked.relocation_at(address)
        assert relocation
        symbol = relocation.symbol
        if mnemonic not in ("MOV", "UMOV"):
            return False
        if relocation.type in (LOW_HANDLE, HIGH_HANDLE):
            return symbol.name in self.kernel.cubin.kernels or symbol.name in self._foreign
        in_code = self._linked.address_of(symbol) is not None
        is_placed = in_code or holds_data(self._elf.section(symbol.section))
        return relocation.type in (LOW_WORD, HIGH_WORD) and is_placed

    def _section(self, bank: int, address: int) -> Section | None:
        function = self._linked.piece_at(address).function
        return self._elf.find(f".nv.constant{bank}.{function.name}") or self.kernel.bank(bank)

    def _literal(self, section: Section, offset: int, type: Type) -> Value | None:
        """The compiler's own literals never change, so they can become immediates."""
        if section not in self._literals:
            patched = self._elf.relocations(section)
            self._literals[section] = b"" if patched else self._elf.content(section)
        data = self._literals[section][offset : offset + type.size]
        return Const(type, int.from_bytes(data, "little")) if len(data) == type.size else None

    def read(self, b: Builder, bank: int, offset: Value, type: Type) -> Value:
        """`c[bank][offset]`. As on the GPU, a read past the end gives zero."""
        offset = b("and", offset, _OFFSET_MASK)
        if bank == 0:
            if isinstance(offset, Const):
                return self._launch_value(b, offset.bits, type)
            offset = b("sub", offset, self._base)
            return self._bounded(b, "param", offset, offset, self._parameter_size, type)
        section = self._section(bank, b.address)
        if section is None:
            raise Unsupported(f"it reads constant bank {bank}, which the cubin does not define")
        fixed = bank == _COMPILER_BANK and isinstance(offset, Const) and offset
        if literal := fixed and self._literal(section, fixed.bits, type):
            return literal
        address = b("add", b.make("symbol", I64, name=section.name), b.resize(offset, I64))
        return self._bounded(b, "const", address, offset, section.size, type)

    def _bounded(
        self, b: Builder, space: str, address: Value, offset: Value, size: int, type: Type
    ) -> Value:
        inside = b.compare("ult", offset, size)
        return b.select(inside, b.load(space, address, [type], inside)[0], 0)

    def _reference(self, b: Builder, offset: int) -> Value | None:
        """A relocation says where in bank 0 the handle of a texture or surface reference is."""
        bank, references = self.kernel.bank(0), self.kernel.cubin.references
        for each in self._elf.relocations(bank) if bank and references else ():
            if each.offset == offset and each.type in _HANDLES and each.symbol in references:
                return reference_handle(b, self._parameter_size, references.index(each.symbol))
        return None

    def _launch_value(self, b: Builder, offset: int, type: Type) -> Value:
        if 0 <= offset - self._base < self._parameter_size:
            return b.make("param", type, offset=offset - self._base)
        if type is I64:
            return b.pack(*(self._launch_value(b, offset + at, I32) for at in (0, 4)))
        word = driver_word(b, self.kernel, offset & ~3) or self._reference(b, offset & ~3)
        if word is None:
            raise Unsupported(f"it reads the driver's constant c[0x0][{offset:#x}]")
        return b.resize(b("lshr", word, 8 * (offset & 3)), type)

"""Reads of constant banks, and addresses that the loader patches into code."""

from ...fatbin import Kernel
from ...fatbin.cubin import holds_data
from ...ir import I32, I64, Builder, Const, Type, Unsupported, Value
from ..abi import driver_word, parameter_base

_COMPILER_BANK = 2
_OFFSET_MASK = 0xFFFF
_R_CUDA_ABS32_LO_32, _R_CUDA_ABS32_HI_32 = 56, 57


class Banks:
    def __init__(self, kernel: Kernel) -> None:
        self._kernel = kernel
        self._base = parameter_base(kernel)
        self._parameter_size = -(-kernel.parameter_size // 4) * 4
        elf, literals = kernel.cubin.elf, kernel.bank(_COMPILER_BANK)
        # The compiler's own literals never change, so they can become immediates.
        self._literals = (
            elf.content(literals) if literals and not elf.relocations(literals) else b""
        )
        self.relocations = {each.offset: each for each in elf.relocations(kernel.section)}

    def immediate(self, b: Builder, bits: int) -> Value:
        """The current instruction's immediate, which may stand for half of a variable's address."""
        relocation = self.relocations.get(b.address)
        if relocation is None:
            return Const(I32, bits)
        section = self._kernel.cubin.elf.section(relocation.symbol.section)
        offset = relocation.symbol.value + (
            bits if relocation.addend is None else relocation.addend
        )
        address = b("add", b.make("symbol", I64, name=section.name), offset)
        return b.low(address) if relocation.type == _R_CUDA_ABS32_LO_32 else b.high(address)

    def can_relocate(self, address: int, mnemonic: str) -> bool:
        relocation = self.relocations[address]
        return (
            mnemonic in ("MOV", "UMOV")
            and relocation.type in (_R_CUDA_ABS32_LO_32, _R_CUDA_ABS32_HI_32)
            and holds_data(self._kernel.cubin.elf.section(relocation.symbol.section))
        )

    def read(self, b: Builder, bank: int, offset: Value, type: Type) -> Value:
        """`c[bank][offset]`. As on the GPU, a read past the end gives zero."""
        offset = b("and", offset, _OFFSET_MASK)
        if bank == 0:
            if isinstance(offset, Const):
                return self._launch_value(b, offset.bits, type)
            offset = b("sub", offset, self._base)
            return self._bounded(b, "param", offset, offset, self._parameter_size, type)
        if bank == _COMPILER_BANK and isinstance(offset, Const):
            data = self._literals[offset.bits : offset.bits + type.size]
            if len(data) == type.size:
                return Const(type, int.from_bytes(data, "little"))
        section = self._kernel.bank(bank)
        if section is None:
            raise Unsupported(f"it reads constant bank {bank}, which the cubin does not define")
        address = b("add", b.make("symbol", I64, name=section.name), b.resize(offset, I64))
        return self._bounded(b, "const", address, offset, section.size, type)

    def _bounded(
        self, b: Builder, space: str, address: Value, offset: Value, size: int, type: Type
    ) -> Value:
        inside = b.compare("ult", offset, size)
        return b.select(inside, b.load(space, address, [type], inside)[0], 0)

    def _launch_value(self, b: Builder, offset: int, type: Type) -> Value:
        if 0 <= offset - self._base < self._parameter_size:
            return b.make("param", type, offset=offset - self._base)
        if type is I64:
            return b.pack(*(self._launch_value(b, offset + at, I32) for at in (0, 4)))
        word = driver_word(b, self._kernel, offset & ~3)
        if word is None:
            raise Unsupported(f"it reads the driver's constant c[0x0][{offset:#x}]")
        return b.resize(b("lshr", word, 8 * (offset & 3)), type)

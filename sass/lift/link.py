"""A kernel and the device functions of its module, in one space of addresses.

The kernel's own section starts at 0. `-G` and `-rdc` builds give every function a section, and
leave calls and return addresses for the loader to fill in.
"""

import bisect
import re
from functools import cached_property, lru_cache

from ...fatbin import Cubin, Kernel
from ...fatbin.elf.cubin import holds_data
from ...fatbin.elf.reader import Relocation, Symbol
from ...ir.idioms.launches import runtime_function
from ..abi import function_address
from ..decoder import split_words
from ..operands import INSTRUCTION_SIZE
from ..tables import first_bytes

LOW_WORD, HIGH_WORD = 56, 57  # R_CUDA_ABS32_LO_32 and R_CUDA_ABS32_HI_32
LOW_HANDLE, HIGH_HANDLE = 62, 63  # R_CUDA_FUNC_DESC32_LO_32 and R_CUDA_FUNC_DESC32_HI_32
CALLS = (58, 75)  # R_CUDA_ABS47_34 and R_CUDA_ABS55_16_34
TRANSFERS = frozenset(("BRA", "BRX", "BRXU", "CALL", "RET", "EXIT", "BPT"))
_MAY_TRANSFER = re.compile(b"[%s]" % re.escape(first_bytes(TRANSFERS)))


class Piece:
    """One section of code, at `base`."""

    def __init__(self, function: Kernel, base: int) -> None:
        self.function, self.base = function, base

    @cached_property
    def code(self) -> bytes:
        return self.function.code

    @cached_property
    def words(self) -> list[int]:
        return split_words(self.code)

    @cached_property
    def stops(self) -> list[int]:
        """The indices of the words that may be transfers, and of the last."""
        found = _MAY_TRANSFER.finditer(self.code[::INSTRUCTION_SIZE])
        return [*(each.start() for each in found), len(self.words) - 1]

    @cached_property
    def relocations(self) -> dict[int, Relocation]:
        found = self.function.cubin.elf.relocations(self.function.section)
        return {self.base + each.offset: each for each in found}


class _Functions:
    """What all the kernels of a module have in common."""

    def __init__(self, cubin: Cubin) -> None:
        self._cubin = cubin
        own = (each for each in cubin.code_sections if each.name not in cubin.kernels)
        pieces = (Piece(f, function_address(cubin, f.symbol) - f.symbol.value) for f in own)
        self.pieces = sorted(pieces, key=lambda piece: piece.base)
        self.symbols = {
            piece.base + symbol.value: symbol
            for piece in self.pieces
            for symbol in cubin.functions[piece.function.section.number]
        }

    @cached_property
    def address_taken(self) -> tuple[int, ...]:
        if not self.pieces:
            return ()
        cubin, elf = self._cubin, self._cubin.elf
        sections = (s for s in elf.sections if holds_data(s) or s.number in cubin.functions)
        uses = (each for section in sections for each in elf.relocations(section))
        named = (each.symbol for each in uses if each.type not in CALLS and not each.addend)
        addresses = {function_address(cubin, s) for s in named if s.section in cubin.functions}
        return tuple(sorted(addresses & self.symbols.keys()))


_functions_of = lru_cache(maxsize=8)(_Functions)


class Linked:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self._functions = kernel, _functions_of(kernel.cubin)
        self._pieces = [Piece(kernel, 0), *self._functions.pieces]
        self._bases = [each.base for each in self._pieces]
        own = kernel.cubin.functions[kernel.section.number]
        self.subroutines = self._functions.symbols | {s.value: s for s in own if s != kernel.symbol}

    @property
    def address_taken(self) -> tuple[int, ...]:
        """The functions that an absolute pointer can name."""
        return self._functions.address_taken

    def piece_at(self, address: int) -> Piece:
        return self._pieces[max(bisect.bisect(self._bases, address) - 1, 0)]

    def word_at(self, address: int) -> int | None:
        piece = self.piece_at(address)
        offset = address - piece.base
        if offset % INSTRUCTION_SIZE or not 0 <= offset < len(piece.code):
            return None
        return int.from_bytes(piece.code[offset : offset + INSTRUCTION_SIZE], "little")

    def may_start_function(self, address: int) -> bool:
        """Hand-written code calls places that have no symbol."""
        return address != self.kernel.symbol.value and self.word_at(address) is not None

    def relocation_at(self, address: int) -> Relocation | None:
        return self.piece_at(address).relocations.get(address)

    def runtime_function_at(self, address: int) -> str | None:
        """The function of the device runtime that the call at `address` names, if any."""
        relocation = self.relocation_at(address)
        if not relocation or relocation.type not in CALLS or relocation.addend:
            return None
        return runtime_function(relocation.symbol.name, bool(relocation.symbol.section))

    def address_of(self, symbol: Symbol) -> int | None:
        """None unless the symbol is in code."""
        if symbol.section == self.kernel.section.number:
            return symbol.value
        in_code = symbol.section in self.kernel.cubin.functions
        return function_address(self.kernel.cubin, symbol) if in_code else None

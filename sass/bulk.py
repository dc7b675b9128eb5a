"""Identifying many words at once, with numpy and the decoder's own tables."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..fatbin import Arch
from .decoder import check_architecture, check_length
from .encoding import OPCODE, SCHEDULING, Bits, Choice, Form, Pattern
from .tables import forms_with_opcode

Halves = tuple[NDArray[np.uint64], NDArray[np.uint64]]
_HALF = 64
# By the bits of their number: the registers that no instruction treats as special. That leaves out
# the stack pointer, zero, and those so near zero that a group could run into it.
_ORDINARY = {3: range(7), 6: range(2, 56), 8: range(2, 224)}


class Identified(NamedTuple):
    """Word `i` has the mnemonic `mnemonics[indices[i]]`. That of an unknown word is None."""

    mnemonics: tuple[str | None, ...]
    indices: NDArray[np.uint16]

    def counts(self) -> dict[str | None, int]:
        """How often each mnemonic occurs, the commonest first."""
        totals = np.bincount(self.indices, minlength=len(self.mnemonics))
        ranked = sorted(zip(self.mnemonics, totals.tolist(), strict=True), key=lambda p: -p[1])
        return {mnemonic: total for mnemonic, total in ranked if total}


def _matches(pattern: Pattern, words: Halves) -> NDArray[np.bool_]:
    (high_mask, low_mask), (high, low) = (divmod(each, 1 << _HALF) for each in pattern)
    return (words[0] & np.uint64(low_mask) == low) & (words[1] & np.uint64(high_mask) == high)


def _values(bits: Bits, words: Halves) -> NDArray[np.uint64]:
    values = np.zeros_like(words[0])
    for low, width in reversed(bits.ranges):
        half, shift = divmod(low, _HALF)
        part = words[half] >> np.uint64(shift)
        if shift + width > _HALF:
            part |= words[1] << np.uint64(_HALF - shift)
        values = values << np.uint64(width) | part & np.uint64((1 << width) - 1)
    return values


def _has_gaps(choice: Choice) -> bool:
    return len(choice.spellings) < 1 << choice.bits.width - choice.common().mask.bit_count()


def _fits(form: Form, words: Halves) -> NDArray[np.bool_]:
    fits = _matches(Pattern(form.fixed_mask, form.fixed), words)
    if not fits.any():
        return fits
    for choice in filter(_has_gaps, form.choices):
        valid = np.zeros(1 << choice.bits.width, bool)
        valid[list(choice.spellings)] = True
        fits &= valid[_values(choice.bits, words)]
    for part in (form, *form.operands.values()):
        for pattern in part.excluded:
            fits &= ~_matches(pattern, words)
    return fits


def _by_form(words: NDArray[np.uint64], arch: Arch) -> Iterator[tuple[Form, NDArray[np.intp]]]:
    """Each form that occurs, and the indices of its words."""
    opcodes = (words[:, 0] & np.uint64(OPCODE.mask)).astype(np.uint16)
    order, totals = np.argsort(opcodes, kind="stable"), np.bincount(opcodes)
    ends = np.cumsum(totals)
    for opcode in np.flatnonzero(totals).tolist():
        places = order[ends[opcode] - totals[opcode] : ends[opcode]]
        halves = words[places, 0], words[places, 1]
        for form in forms_with_opcode(arch.sm, opcode):
            if len(found := places[_fits(form, halves)]):
                yield form, found


def _words(code: bytes, arch: Arch) -> NDArray[np.uint64]:
    check_architecture(arch)
    check_length(code)
    return np.frombuffer(code, "<u8").reshape(-1, 2)


def identify(code: bytes, arch: Arch) -> Identified:
    """The mnemonic of each word in `code`. A word is unknown just where `decode` would raise."""
    words = _words(code, arch)
    numbers: dict[str | None, int] = {None: 0}
    indices = np.zeros(len(words), np.uint16)
    for form, found in _by_form(words, arch):
        indices[found] = numbers.setdefault(form.mnemonic, len(numbers))
    return Identified(tuple(numbers), indices)


def without_numbers(code: bytes, arch: Arch) -> bytes:
    """The code with no scheduling, and with one register standing for all the ordinary ones.

    It computes nothing of use, but has few distinct words. Unknown words stay as they are.
    """
    words = _words(code, arch).copy()
    for form, found in list(_by_form(words, arch)):
        halves = words[found, 0], words[found, 1] & ~np.uint64(SCHEDULING.mask >> _HALF)
        for bits in (each for f in (form.guard, *form.operands.values()) for each in f.numbers):
            if ordinary := _ORDINARY.get(bits.width):
                values = _values(bits, halves)
                chosen = (values >= ordinary.start) & (values < ordinary.stop)
                change = np.where(chosen, values ^ np.uint64(ordinary.start), np.uint64(0))
                half, shift = divmod(next(iter(bits.ranges))[0], _HALF)
                np.bitwise_xor(halves[half], change << np.uint64(shift), out=halves[half])
        words[found, 0], words[found, 1] = halves
    return words.tobytes()

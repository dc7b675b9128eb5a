"""The parameters of calls. Each is kept as words, like registers, unless its address is taken."""

from collections.abc import Sequence
from typing import Any

from ...ir import I1, I32, I64, Const, Type, Unsupported, Value
from ..syntax import KIND_BITS, Group, Register, Symbol, Variable
from .machine import PtxMachine

MAX_SIZE = 1 << 16


def word_count(variable: Variable) -> int:
    if variable.size > MAX_SIZE:
        raise Unsupported(f"a parameter has more than the limit of {MAX_SIZE} bytes")
    return -(-variable.size // 4)


def _place(m: PtxMachine, variable: Variable, index: int) -> Value:
    return m.b("add", m.address_of(variable), 4 * index)


def _word(m: PtxMachine, variable: Variable, index: int) -> Value:
    if variable in m.scope.offsets:
        return m.b.load("local", _place(m, variable, index), [I32])[0]
    return m.variable((variable, index), I32)


def _set_word(m: PtxMachine, variable: Variable, index: int, word: Value) -> None:
    if variable in m.scope.offsets:
        m.b.store("local", _place(m, variable, index), [word], m.guard)
    else:
        m.assign((variable, index), word)


def read_bytes(m: PtxMachine, variable: Variable, offset: int, type: Type) -> Value:
    b, (index, within) = m.b, divmod(offset, 4)
    if type is I64:
        return b.pack(*(read_bytes(m, variable, offset + at, I32) for at in (0, 4)))
    value = b("lshr", _word(m, variable, index), 8 * within)
    if within + type.size > 4:
        value = b("or", value, b("shl", _word(m, variable, index + 1), 32 - 8 * within))
    return b.resize(value, type)


def write_bytes(m: PtxMachine, variable: Variable, offset: int, value: Value) -> None:
    b, (index, within), type = m.b, divmod(offset, 4), value.type
    if within + type.size > 4:
        half = Type(f"i{type.bits // 2}")
        high = b.high(value) if type is I64 else b.resize(b("lshr", value, half.bits), half)
        write_bytes(m, variable, offset, b.resize(value, half))
        write_bytes(m, variable, offset + half.size, high)
        return
    word = b("shl", b.resize(value, I32), 8 * within)
    if type is not I32:
        word = b("or", word, b("and", _word(m, variable, index), ~(type.mask << 8 * within)))
    _set_word(m, variable, index, word)


def _variable(m: PtxMachine, holder: Any) -> Variable | None:
    found = holder.target if isinstance(holder, Symbol) else holder
    if not isinstance(found, Variable) or found.space != "param":
        return None
    return None if found in m.layout.parameters else found


def words_of(m: PtxMachine, holder: Any, kind: str = "b32") -> list[Value]:
    """The words of a parameter, a register, a vector, or a number of some kind."""
    b = m.b
    if variable := _variable(m, holder):
        return [_word(m, variable, index) for index in range(word_count(variable))]
    if isinstance(holder, Group):
        return [word for each in holder.items for word in words_of(m, each)]
    value = b.bits(m.read(holder, holder.kind if isinstance(holder, Register) else kind))
    return [b.low(value), b.high(value)] if value.type is I64 else [b.resize(value, I32)]


def size_in_words(m: PtxMachine, holder: Any) -> int:
    if variable := _variable(m, holder):
        return word_count(variable)
    if isinstance(holder, Group):
        return sum(size_in_words(m, each) for each in holder.items)
    return -(-KIND_BITS[holder.kind] // 32) if isinstance(holder, Register) else 1


def fitted(words: Sequence[Value], count: int) -> list[Value]:
    return [*words, *[Const(I32, 0)] * count][:count]


def set_words_of(m: PtxMachine, holder: Any, words: Sequence[Value]) -> None:
    b, words = m.b, fitted(words, size_in_words(m, holder))
    if variable := _variable(m, holder):
        for index, word in enumerate(words):
            _set_word(m, variable, index, word)
    elif isinstance(holder, Group):
        step = len(words) // len(holder.items)
        for index, each in enumerate(holder.items):
            set_words_of(m, each, words[step * index :])
    elif isinstance(holder, Register) and len(words) == 1:
        type = Type(f"i{KIND_BITS[holder.kind]}")
        m.write(holder, b.compare("ne", words[0], 0) if type is I1 else b.resize(words[0], type))
    else:
        m.write(holder, b.pack(words[0], words[-1]))

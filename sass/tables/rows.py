"""Table rows, and how they become the forms of one architecture.

A row is written once for all generations. Whatever differs between them is a `Varying`, such as
`when(SM[80:], flag("NAN", 81))`, and a row that only some of them have says `on=SM[80:]`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from ..encoding import NO_BITS, OPCODE, Bits, Choice, Form, Pattern

GENERATIONS = (70, 72, 75, 80, 86, 89, 90, 100, 103, 107, 110, 120)
# Set in most instructions that have a uniform register among their operands.
U = 1 << 91
_FORM = Bits(9, 12)
_VARIABLE_LATENCY = 0x100


class _Generations:
    def __getitem__(self, key: slice | int | tuple[int, ...]) -> frozenset[int]:
        """`SM[80:100]` is those from sm_80 and before sm_100; `SM[89, 120]` is just these two."""
        if isinstance(key, slice):
            return frozenset(sm for sm in GENERATIONS if (key.start or 0) <= sm < (key.stop or 999))
        return frozenset(key if isinstance(key, tuple) else [key])


SM = _Generations()
ALL = SM[:]


class Place(NamedTuple):
    """Where an arithmetic source is: its kind, its lowest bit and its bits for operand reuse."""

    kind: str
    low: int
    reuse: int = 0


class Context(NamedTuple):
    sm: int
    uniform: bool
    place: Place | None = None


@dataclass(frozen=True)
class Varying:
    """A part of a row that depends on the generation or the operand form. None leaves it out."""

    pick: Callable[[Context], Any]


def resolve(part: Any, context: Context) -> Any:
    while isinstance(part, Varying):
        part = part.pick(context)
    return part


def when(generations: frozenset[int], part: Any, otherwise: Any = None) -> Varying:
    return Varying(lambda context: part if context.sm in generations else otherwise)


def per_thread(part: Any, uniform: Any = None) -> Varying:
    """A part that an instruction's uniform twin lacks, or has differently."""
    return Varying(lambda context: uniform if context.uniform else part)


def flag(text: str, bit: int) -> Choice:
    return Choice(text.lower(), Bits(bit), f"_ {text}")


def mark(text: str, bit: int, name: str | None = None) -> Choice:
    """A modifier whose bit is always set in this form."""
    return Choice(name or text.lower(), Bits(bit), f"? {text}")


def always(text: str, name: str | None = None) -> Choice:
    """A modifier that the form itself implies."""
    return Choice(name or text.lower(), NO_BITS, text)


# Bits 9-11 of an arithmetic opcode say what sources b and c are, and where.
Layout = Mapping[str, Place]
_LAYOUTS: dict[int, Layout] = {
    1: {"b": Place("R", 32), "c": Place("R", 64)},
    2: {"b": Place("R", 64), "c": Place("imm", 32)},
    3: {"b": Place("R", 64), "c": Place("c", 32)},
    4: {"b": Place("imm", 32), "c": Place("R", 64)},
    5: {"b": Place("c", 32), "c": Place("R", 64)},
    6: {"b": Place("UR", 32), "c": Place("R", 64)},
    7: {"b": Place("R", 64), "c": Place("UR", 32)},
}
_KIND_EXISTS = {"R": ALL, "imm": ALL, "UR": SM[75:], "c": SM[:100], "cx": SM[75:100]}
B_VARIES = (1, 4, 5, 6)
C_VARIES = (1, 2, 3, 7)
BOTH_VARY = (1, 2, 3, 4, 5, 6, 7)
_REUSE = {"a": 1 << 122, "b": 1 << 123, "c": 1 << 124}


@dataclass(frozen=True)
class Row:
    mnemonic: Any
    opcode: int  # with every other bit that is always set
    modifiers: Sequence[Any]
    operands: Mapping[str, Any]
    on: frozenset[int]
    uniform: bool  # whether its registers and predicates are the warp's own
    fixed: Any
    ignored: Any
    excluded: Sequence[Any]
    # For arithmetic: the number of each operand form, and that of its usual layout.
    layouts: Mapping[int, int] | None = None
    second: str = "b"
    reuse: frozenset[int] = ALL

    @property
    def family(self) -> int:
        return self.opcode & OPCODE.mask & ~_FORM.mask

    def _form(self, sm: int, opcode: int, places: Layout, guard: Any) -> Form:
        def get(part: Any, role: str = "") -> Any:
            return resolve(part, Context(sm, self.uniform, places.get(role)))

        fields = {role: get(spec, role) for role, spec in self.operands.items()}
        return Form(
            get(self.mnemonic),
            opcode | (get(self.fixed) or 0),
            get(guard),
            [*filter(None, map(get, self.modifiers))],
            {role: field for role, field in fields.items() if field},
            get(self.ignored) or 0,
            [*filter(None, map(get, self.excluded))],
        )

    def _places(self, sm: int, layout: int) -> Iterator[Layout]:
        places = {"a": Place("R", 24), **_LAYOUTS[layout]}
        if self.second == "c" and layout != 1:
            places["b"] = places.pop("c")
        if self.uniform:
            if layout in (1, 2, 4):
                yield {r: p._replace(kind=p.kind.replace("R", "UR")) for r, p in places.items()}
            return
        if sm in self.reuse and not self.opcode & _VARIABLE_LATENCY:
            for role, place in places.items():
                bits = _REUSE[self.second if role == "b" else role]
                # On sm_70 a source that has moved also answers to its neighbour's bit.
                moved = role != "a" and (layout != 1 or self.second == "c")
                bits |= (_REUSE["b"] | _REUSE["c"]) * (sm == 70 and moved)
                places[role] = place._replace(reuse=bits)
        yield places
        if layout in (3, 5):  # a uniform register may name the constant bank
            yield {r: p._replace(kind="cx") if p.kind == "c" else p for r, p in places.items()}

    def forms(self, sm: int, opcode: int, guard: Any) -> Iterator[Form]:
        """Its forms in a generation that have these twelve low bits."""
        if sm not in self.on:
            return
        if self.layouts is None:
            if OPCODE(self.opcode) == opcode:
                yield self._form(sm, self.opcode, {}, guard)
        elif layout := self.layouts.get(_FORM(opcode)):
            for places in self._places(sm, layout):
                kinds = {place.kind for place in places.values()}
                if all(sm in _KIND_EXISTS[kind] for kind in kinds):
                    uniform = U * bool(kinds & {"UR", "cx"})
                    yield self._form(sm, self.opcode | opcode | uniform, places, guard)


def row(
    mnemonic: Any,
    opcode: int,
    modifiers: Sequence[Any] = (),
    on: frozenset[int] = ALL,
    fixed: Any = 0,
    ignored: Any = 0,
    excluded: Sequence[Pattern | Varying] = (),
    **operands: Any,
) -> list[Row]:
    """An instruction with one encoding."""
    on &= SM[75:] if opcode & U else ALL
    return [Row(mnemonic, opcode, modifiers, operands, on, False, fixed, ignored, excluded)]


def uniform_row(*args: Any, **options: Any) -> list[Row]:
    """The same, for an instruction that the warp runs once, on its uniform registers."""
    (plain,) = row(*args, **options)
    return [replace(plain, uniform=True, on=plain.on & SM[75:])]


def alu(
    mnemonic: str,
    opcode: int,
    forms: Sequence[int] | Mapping[int, int],
    modifiers: Sequence[Any] = (),
    twin: tuple[int, frozenset[int]] | None = None,
    second: str = "b",
    reuse: frozenset[int] = ALL,
    **options: Any,
) -> list[Row]:
    """An arithmetic instruction in several operand forms.

    `twin` is the opcode of its uniform version, and the generations that have one. A few
    two-source instructions encode `b` as others do `c`; they say `second="c"`.
    """
    layouts = forms if isinstance(forms, Mapping) else {form: form for form in forms}
    (plain,) = row(mnemonic, opcode, modifiers, **options)
    rows = [replace(plain, layouts=layouts, second=second, reuse=reuse)]
    if twin:
        opcode, on = opcode & ~OPCODE.mask | twin[0], plain.on & twin[1] & SM[75:]
        rows.append(replace(rows[0], mnemonic="U" + mnemonic, opcode=opcode, on=on, uniform=True))
    return rows


def uniform_alu(mnemonic: str, opcode: int, *args: Any, **options: Any) -> list[Row]:
    """A uniform arithmetic instruction that mirrors no per-thread one."""
    return alu(mnemonic.removeprefix("U"), opcode, *args, twin=(OPCODE(opcode), ALL), **options)[1:]

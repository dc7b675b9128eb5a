"""What a case is: its PTX, its inputs and its expected results."""

import itertools
import math
import random
import re
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from .numbers import FLOATS, bits_of, fields, integer, join, split

THREADS, WARP = 256, 32
# The bytes from one block's memory to the next one's.
BLOCK_STEP = 1 << 17
CASES = {}
_REGISTERS = {1: "pred", 8: "b16", 16: "b16", 32: "b32", 64: "b64"}


def _own_part(pointer, parameter, size):
    return (
        f"ld.param.b64 {pointer}, [{parameter}]; mov.u32 %t, %ctaid.x; "
        f"mad.wide.u32 {pointer}, %t, {BLOCK_STEP}, {pointer}; "
        f"mad.wide.u32 {pointer}, %thread, {size}, {pointer};"
    )


class Near(NamedTuple):
    """An approximate result: any within `error` of `value`."""

    value: float
    error: float


class Case(NamedTuple):
    """`code` reads `%a0`, `%a1`... and writes `%d0`, `%d1`...

    `%g` and `%s` point to 64 bytes of global and of shared memory that the thread has to itself.
    `model` takes the sources' bits, with integers signed as their types say. It gives the results'
    bits, each perhaps `Near`, or None if PTX does not say. With `warp`, each is a list by lane.
    """

    code: str
    results: list[str]
    sources: list[str]
    model: Callable
    sms: range | tuple
    warp: bool
    prepare: Callable | None

    def kernel(self, name):
        typed = [(f"%a{i}", t) for i, t in enumerate(self.sources)]
        typed += [(f"%d{i}", t) for i, t in enumerate(self.results)]
        loads, stores = [], []
        for index, (register, type) in enumerate(typed):
            kind, place = _REGISTERS[bits_of(type)], f"[%row+{8 * THREADS * index}]"
            loads.append(f".reg .{kind} {register};")
            if register[1] == "a" and type == "pred":
                loads.append(f"ld.global.b32 %t, {place}; setp.ne.b32 {register}, %t, 0;")
            elif register[1] == "a":
                loads.append(f"ld.global.{kind} {register}, {place};")
            elif type == "pred":
                stores.append(f"selp.b32 %t, 1, 0, {register}; st.global.b32 {place}, %t;")
            else:
                stores.append(f"st.global.{kind} {place}, {register};")
        memory = _own_part("%g", "own", 64) if "%g" in self.code else ""
        if re.search(r"%s\b", self.code):
            memory += "mov.u32 %s, room; mad.lo.u32 %s, %thread, 64, %s;"
        return f"""
.visible .entry {name}(.param .b64 rows, .param .b64 own) {{
  .reg .b64 %row, %g; .reg .b32 %t, %s, %thread; .shared .align 1024 .b8 room[{64 * THREADS}];
  mov.u32 %thread, %tid.x; {_own_part("%row", "rows", 8)}
  {memory} {" ".join(loads)}
  {{ {self.code}; }}
  {" ".join(stores)} ret;
}}"""


def case(code, results, sources, model, sms=70, warp=False, prepare=None):
    """`code` without operands gets them all. `sms` is the first architecture, or all of them."""
    results, sources = results.split(), sources.split()
    if "%" not in code:
        operands = [f"%d{i}" for i in range(len(results))] + [f"%a{i}" for i in range(len(sources))]
        code += " " + ", ".join(operands)
    sms = range(sms, 1000) if isinstance(sms, int) else sms
    CASES[code] = Case(code, results, sources, model, sms, warp, prepare)


def combinations(*choices):
    """Each choice is a string of words, with `_` for none."""
    return itertools.product(*([word.strip("_") for word in each.split()] for each in choices))


def dotted(*words):
    return ".".join(filter(None, words))


def _edges(type):
    if type in FLOATS:
        it, sign = FLOATS[type], 2 ** (FLOATS[type].bits - 1)
        numbers = (0.0, -0.0, 1.0, -1.5, 2.5, math.inf, -math.inf, math.nan)
        return [*map(it.code, numbers), 1, sign + 2**it.fraction - 1, 2**it.fraction, it.largest]
    top = 2 ** (bits_of(type) - 1)
    return [0, 1, 2, 7, 31, 32, 64, -1, -2, top, top - 1, top + 1]


def _random(type, chance):
    code = chance.getrandbits(bits_of(type))
    if type not in FLOATS:
        return chance.choice([code, code, code >> chance.randrange(bits_of(type)), code % 40])
    it = FLOATS[type]
    # Few digits make ties and cancellations; moderate sizes straddle the ranges of other types.
    digits = chance.getrandbits(chance.choice([3, 9, 12, 25, 53])) | 1
    power = chance.choice([0, 0, 3, 8, 16, 32, 64, -14, -24]) + chance.randint(-2, 2)
    number = math.ldexp(digits, power - digits.bit_length()) * chance.choice([1, -1])
    return chance.choice([code % 2**it.bits, it.code(number), it.code(number)])


@cache
def inputs(name):
    """A column for each source: every pair of edge values, then seeded random ones."""
    it, chance, columns = CASES[name], random.Random(name), []
    for index, type in enumerate(it.sources):
        element, count = split(type)
        edges = _edges(element)
        pick = (lambda i: i // 12, lambda i: i, lambda i: i // 12 + 5 * i)[min(index, 2)]

        def one(thread, part, edges=edges, pick=pick, element=element):
            return (
                edges[(pick(thread) + 5 * part) % 12] if thread < 144 else _random(element, chance)
            )

        size = bits_of(element)
        columns.append(
            [join([one(t, part) for part in range(count)], size) for t in range(THREADS)]
        )
    return it.prepare(columns, chance) if it.prepare else columns


@cache
def expected(name):
    """For each thread, its results."""
    it = CASES[name]
    columns = [
        [integer(kind, code) if "x" not in kind and kind[0] == "s" else code for code in column]
        for kind, column in zip(it.sources, inputs(name), strict=True)
    ]
    if it.warp:
        warps = (it.model(*(c[at : at + WARP] for c in columns)) for at in range(0, THREADS, WARP))
        rows = [row for warp in warps for row in warp]
    else:
        rows = [it.model(*row) for row in zip(*columns, strict=True)]
    return [row if type(row) in (tuple, list) else (row,) * len(it.results) for row in rows]


def agrees(type, want, got):
    element, count = split(type)
    if want is None:
        return True
    if isinstance(want, Near):
        number = FLOATS[element].value(got)
        same = number == want.value or (math.isnan(number) and math.isnan(want.value))
        return same or abs(number - want.value) <= want.error
    size = bits_of(element)
    wanted = want if isinstance(want, list) else fields(int(want), size, count)
    if count > 1:
        return all(map(agrees, [element] * count, wanted, fields(got, size, count)))
    # PTX does not say which NaN a result is.
    nans = element in FLOATS and all(math.isnan(FLOATS[element].value(x)) for x in (want, got))
    return nans or (int(want) - got) % 2**size == 0


def mismatches(name, results, threads):
    """`results` has a column for each, with an item for each of `threads`."""
    it = CASES[name]
    for thread, *got in zip(threads, *results, strict=True):
        if not all(map(agrees, it.results, want := expected(name)[thread], got)):
            sources = " ".join(f"{column[thread]:#x}" for column in inputs(name))
            wanted = " ".join(hex(each) if isinstance(each, int) else str(each) for each in want)
            yield f"{sources} gave {' '.join(map(hex, got))}, not {wanted}"

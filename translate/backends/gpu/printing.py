"""`vprintf`, as code that leaves a record for the launcher. `docs/gpus.md` has the layout.

A text may lie in a thread's own memory or change later, so it is copied. To find the texts among
the arguments, the code scans the format as the core's `vprintf` does.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce

from ....ir import FALSE, I1, I8, I32, I64, TRUE, Block, Builder, Const, Function, Value
from ....ir.ops import Ordering
from ....ir.variables import Variables
from ...passes.simplify import simplify

_CAPACITY, _USED, _LOST, _RECORDS = 0, 4, 8, 16
_SIZE_FIELD = 4
_ON_DEVICE = Ordering("relaxed", "device")
_NULL_TEXT = Const(I64, int.from_bytes(b"(null)", "little"))
_NO_LIMIT = Const(I32, -1)
# The parts of a format.
_OUTSIDE, _IN_FLAGS, _IN_LENGTH = 0, 1, 2
_TYPES = {"record": I64, "format": I64, "cursor": I64, "writes": I1, "is_long": I1}


class _Printer:
    """It goes over the record twice: to measure it, and once there is room, to write it."""

    def __init__(self) -> None:
        self.function = Function("vprintf", [Block([Value(I64) for _ in range(3)])])
        self._b, self._variables = Builder(self.function.blocks[0]), Variables(self.function)

    def __getitem__(self, name: str) -> Value:
        return self._variables.read(self._b.block, name, _TYPES.get(name, I32))

    def _set(self, **values: Value | int) -> None:
        for name, each in values.items():
            value = each if isinstance(each, Value) else Const(_TYPES.get(name, I32), each)
            self._variables.write(self._b.block, name, value)

    @contextmanager
    def _repeated(self) -> Iterator[Block]:
        """It gives the block that follows the loop."""
        b, head, after = self._b, self.function.add_block(), self.function.add_block()
        b.end("jump", [], [head])
        b.enter(head)
        yield after
        b.end("jump", [], [head])
        b.enter(after)

    def _leave_if(self, condition: Value, target: Block) -> None:
        rest = self._variables.side_block(self._b)
        self._b.end("branch", [condition], [target, rest])
        self._b.enter(rest)

    def _is_among(self, character: Value, choices: str) -> Value:
        b = self._b
        return reduce(
            lambda found, each: b("or", found, b.compare("eq", character, ord(each))),
            choices,
            FALSE,
        )

    def _put(self, byte: Value) -> None:
        """Another thread may have made a text longer since it was measured."""
        b, length = self._b, self["length"]
        fits = b("and", self["writes"], b.compare("ult", length, self["size"]))
        b.store("global", b("add", self["record"], b.resize(length, I64)), [byte], fits)
        self._set(length=b("add", length, 1))

    def _copy(self, source: Value, limit: Value, is_text: Value) -> None:
        b, is_null = self._b, self._b.compare("eq", source, 0)
        self._set(index=0)
        with self._repeated() as after:
            index = b.resize(self["index"], I64)
            self._leave_if(b.compare("eq", self["index"], limit), after)
            (byte,) = b.load("generic", b("add", source, index), [I8], b.invert(is_null))
            byte = b.select(is_null, b.resize(b("lshr", _NULL_TEXT, b("shl", index, 3)), I8), byte)
            self._leave_if(b("and", is_text, b.compare("eq", b.resize(byte, I32), 0)), after)
            self._put(byte)
            self._set(index=b("add", self["index"], 1))
        with self._variables.only_if(b, is_text):
            self._put(Const(I8, 0))

    def _take(self, is_wide: Value, is_text: Value, is_star: Value) -> None:
        b, precision = self._b, self["precision"]
        size = b.select(is_wide, 8, 4)
        step = b.resize(size, I64)
        place = b("and", b("add", self["cursor"], b("sub", step, 1)), b("sub", 0, step))
        (low,), (high,) = (
            b.load("generic", b("add", place, at), [I32], guard)
            for at, guard in ((0, TRUE), (4, is_text))
        )
        is_precision = b("and", is_star, b.compare("sge", precision, 0))
        self._set(
            cursor=b("add", place, step),
            precision=b.select(is_precision, b("smax", low, _NO_LIMIT), precision),
        )
        source = b.select(is_text, b.pack(low, high), place)
        self._copy(source, b.select(is_text, precision, size), is_text)

    def _scan(self, character: Value) -> None:
        b, part, precision = self._b, self["part"], self["precision"]

        def both(condition: Value, choices: str) -> Value:
            return b("and", condition, self._is_among(character, choices))

        inside, in_flags = b.compare("ne", part, _OUTSIDE), b.compare("eq", part, _IN_FLAGS)
        digit = b("sub", character, ord("0"))
        is_digit = b("and", in_flags, b.compare("ult", digit, 10))
        is_flag, is_length = b("or", is_digit, both(in_flags, "-+ #.*")), both(inside, "hlzjt")
        ends = b("and", inside, b.invert(b("or", is_flag, is_length)))
        is_star, is_long = both(in_flags, "*"), self["is_long"]
        is_wide = b("or", both(ends, "aAeEfFgGps"), both(b("and", ends, is_long), "diouxX"))
        takes = b("or", b("or", is_star, is_wide), both(ends, "diouxXc"))
        grows = b("and", is_digit, b.compare("sge", precision, 0))
        precision = b.select(grows, b("add", b("mul", precision, 10), digit), precision)
        part = b.select(is_length, _IN_LENGTH, b.select(ends, _OUTSIDE, part))
        counts = b("and", ends, b.compare("ne", character, ord("%")))
        self._set(
            part=b.select(both(b.invert(inside), "%"), _IN_FLAGS, part),
            precision=b.select(inside, b.select(both(in_flags, "."), 0, precision), _NO_LIMIT),
            is_long=b("and", inside, b("or", is_long, both(in_flags, "lzjt"))),
            count=b("add", self["count"], b.resize(counts, I32)),
        )
        is_text = both(ends, "s")
        with self._variables.only_if(b, takes):
            self._take(is_wide, is_text, is_star)

    def _reserve(self, buffer: Value, done: Block) -> None:
        b = self._b
        size, used = b("and", b("add", self["length"], 3), -4), b("add", buffer, _USED)
        (capacity,) = b.load("global", b("add", buffer, _CAPACITY), [I32])
        self._set(size=size, start=b.load("global", used, [I32], TRUE, _ON_DEVICE)[0])
        with self._repeated() as after:
            start = self["start"]
            is_full = b.compare("ugt", size, b("sub", capacity, start))
            b.atomic("add", "global", b("add", buffer, _LOST), [Const(I32, 1)], is_full, _ON_DEVICE)
            self._leave_if(is_full, done)
            values = [start, b("add", start, size)]
            seen = b.atomic("compare_swap", "global", used, values, TRUE, _ON_DEVICE)
            self._leave_if(b.compare("eq", seen, start), after)
            self._set(start=seen)
        record = b("add", b("add", buffer, _RECORDS), b.resize(self["start"], I64))
        b.store("global", record, [size])
        self._set(record=record, writes=TRUE)

    def build(self) -> Function:
        b, (buffer, format, arguments) = self._b, self.function.blocks[0].params
        self._set(writes=FALSE, record=0, size=0, count=-1)
        with self._repeated() as done:
            self._leave_if(b.compare("eq", format, 0), done)
            self._set(length=_SIZE_FIELD, format=format, cursor=arguments, count=0)
            self._set(part=_OUTSIDE, precision=_NO_LIMIT, is_long=FALSE)
            self._copy(format, _NO_LIMIT, TRUE)
            with self._repeated() as after:
                character = b.resize(b.load("generic", self["format"], [I8])[0], I32)
                self._leave_if(b.compare("eq", character, 0), after)
                self._set(format=b("add", self["format"], 1))
                self._scan(character)
            self._leave_if(self["writes"], done)
            self._reserve(buffer, done)
        b.end("return", [b.resize(self["count"], I64)], [])
        self._variables.finish()
        simplify(self.function)
        return self.function


def printer() -> Function:
    """It takes the buffer's address and the two arguments of `vprintf`, and gives its result."""
    return _Printer().build()

"""Reading tokens and constant expressions."""

import operator
import re
import struct
from collections.abc import Callable
from typing import Any

from .source import PtxError, Source
from .syntax import Number

NAME = r"(?:[A-Za-z][\w$]*+|[_$%][\w$]++)"
_TOKEN = re.compile(
    rf"""\s*+(?:(?P<name>{NAME})
      | (?P<number>0[xXbBfFdD]\w*+|(?:\d+\.\d*|\.\d+|\d+)(?:[eE][-+]?\d+)?\w*+)
      | (?P<directive>\.\w++(?>::\w++)*+)
      | (?P<string>"[^"]*+")
      | (?P<mark><<|>>|[<>=!]=|&&|\|\||.)
      | (?P<end>\Z))""",
    re.VERBOSE | re.ASCII,
)
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]{1,32}|0[bB][01]{1,128}|0[0-7]{0,43}|[1-9]\d{0,39})(U?)")
_MASK, _MAX_DEPTH = (1 << 64) - 1, 64
_PRECEDENCE = ["||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %"]
_LEVELS = {mark: level for level, marks in enumerate(_PRECEDENCE) for mark in marks.split()}
_COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "&&": lambda a, b: bool(a and b),
    "||": lambda a, b: bool(a or b),
}
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "%": operator.mod,
    "<<": operator.lshift,
    ">>": operator.rshift,
}


class _Unsigned(int):
    """A .u64. Any other integer in an expression is a .s64."""


def _integer(value: int, unsigned: bool) -> int:
    value &= _MASK
    return _Unsigned(value) if unsigned else value - (value >> 63 << 64)


def _apply(mark: str, a: Any, b: Any) -> Any:
    if isinstance(a, float) or isinstance(b, float):
        result = (_COMPARISONS.get(mark) or _ARITHMETIC[mark])(a, b)
        return int(result) if mark in _COMPARISONS else result
    if mark in ("<<", ">>"):
        return _integer(_ARITHMETIC[mark](a, min(b & _MASK, 64)), isinstance(a, _Unsigned))
    unsigned = isinstance(a, _Unsigned) or isinstance(b, _Unsigned) or mark == "%"
    a, b = _integer(a, unsigned), _integer(b, unsigned)
    if mark in _COMPARISONS:
        return int(_COMPARISONS[mark](a, b))
    if mark == "/":
        return _integer(abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1), unsigned)
    return _integer(_ARITHMETIC[mark](a, b), unsigned and mark != "%")


def literal(text: str) -> Number | None:
    if match := _INTEGER.fullmatch(text):
        digits = match[1]
        value = int(digits, 8 if digits.isdecimal() and digits[0] == "0" else 0)
        return Number(_integer(value, bool(match[2] or value >> 63))) if value <= _MASK else None
    if re.fullmatch(r"0[fF][0-9a-fA-F]{8}", text):
        return Number(struct.unpack(">f", bytes.fromhex(text[2:]))[0], int(text[2:], 16))
    if re.fullmatch(r"0[dD][0-9a-fA-F]{16}", text):
        return Number(struct.unpack(">d", bytes.fromhex(text[2:]))[0])
    decimal = re.fullmatch(r"(\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+", text)
    return Number(float(text)) if decimal else None


class Tokens:
    """A place in the text. `token` is the next one, which starts `at` and is of some `sort`."""

    def __init__(self, source: Source, at: int = 0) -> None:
        self.source, self._depth = source, 0
        self.seek(at)

    def seek(self, at: int) -> None:
        match = _TOKEN.match(self.source.text, at)
        assert match and match.lastgroup
        self.sort, self.previous_end = match.lastgroup, at
        self.token, (self.at, self.end) = match[self.sort], match.span(self.sort)

    def take(self) -> str:
        token = self.token
        self.seek(self.end)
        return token

    def accept(self, *tokens: str) -> str:
        return self.take() if self.token in tokens else ""

    def error(self, cause: str, at: int | None = None) -> PtxError:
        return self.source.error(self.at if at is None else at, cause)

    def expected(self, what: str) -> PtxError:
        found = "the end of the text" if self.sort == "end" else ascii(self.token[:40])
        return self.error(f"expected {what}, but found {found}")

    def expect(self, token: str) -> None:
        if not self.accept(token):
            raise self.expected(repr(token))

    def name(self) -> str:
        if self.sort != "name":
            raise self.expected("a name")
        return self.take()

    def listed(self, read: Callable[[], Any], closer: str) -> list[Any]:
        """Items with commas between them, up to and including the closing token."""
        items = [] if self.token == closer else [self.nested(read)]
        while self.accept(","):
            items.append(self.nested(read))
        if not self.accept(closer):
            raise self.expected(f"',' or {closer!r}")
        return items

    def nested(self, read: Callable[[], Any]) -> Any:
        if self._depth == _MAX_DEPTH:
            raise self.error(f"this is nested deeper than the limit of {_MAX_DEPTH}")
        self._depth += 1
        result = read()
        self._depth -= 1
        return result

    def integer(self, number: Number | None = None) -> int:
        at, value = self.at, (number or self.expression()).value
        if isinstance(value, float):
            raise self.error("expected an integer", at)
        return int(value)

    def count(self) -> int:
        """A plain number that is not negative."""
        if self.sort != "number":
            raise self.expected("a number")
        return self.integer(self._unary())

    def expression(self) -> Number:
        condition = self._binary(0)
        if not self.accept("?"):
            return condition
        first = self.nested(self.expression)
        self.expect(":")
        second = self.nested(self.expression)
        return first if condition.value else second

    def _binary(self, level: int) -> Number:
        left = self._unary()
        while _LEVELS.get(self.token, -1) >= level:
            at, mark = self.at, self.take()
            right = self._binary(_LEVELS[mark] + 1)
            try:
                left = Number(_apply(mark, left.value, right.value))
            except (TypeError, ArithmeticError):
                raise self.error(f"{mark!r} cannot take these numbers", at) from None
        return left

    def _unary(self) -> Number:
        if self.sort == "number":
            if (number := literal(self.token)) is None:
                raise self.error(f"{self.token[:40]!r} is not a number of up to 64 bits")
            self.take()
            return number
        if self.accept("WARP_SZ"):
            return Number(32)
        if self.accept("("):
            cast = self.accept(".s64", ".u64")
            inner = None if cast else self.nested(self.expression)
            self.expect(")")
            return inner or Number(_integer(self.integer(self.nested(self._unary)), cast == ".u64"))
        if not (mark := self.accept("+", "-", "!", "~")):
            raise self.expected("a number")
        number = self.nested(self._unary)
        if mark == "-" and isinstance(number.value, float):
            return Number(-number.value, None if number.single is None else number.single ^ 1 << 31)
        if mark == "-":
            return Number(_apply("-", 0, number.value))
        if mark == "~":
            return Number(_integer(~self.integer(number), True))
        return Number(int(not number.value)) if mark == "!" else number

    def offset(self) -> int:
        """What is added to or taken from the name before; 0 if nothing is."""
        return _integer(self.integer(), False) if self.token in ("+", "-") else 0

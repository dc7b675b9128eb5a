"""Declarations of variables, with their first values, and of functions."""

import math
import re
from collections.abc import Iterator

from ..ir import Type
from ..ir.floats import to_bits
from .syntax import KIND_BITS, Function, Number, Pointer, Variable
from .tokens import Tokens

LINKAGES = (".visible", ".extern", ".weak", ".common")
SPACES = (".reg", ".global", ".const", ".shared", ".local", ".param")
OPAQUE = ("texref", "samplerref", "surfref")
MAX_VARIABLE_SIZE, _MAX_ALIGNMENT, MAX_REGISTERS = 1 << 40, 1 << 30, 1 << 20
_POINTER_SIZE = 8
# A group that is repeated possessively must be atomic. Python 3.11.2 keeps part of a failed turn.
_DECIMALS = re.compile(r"(?>\s*+(?:0|-?[1-9]\d{0,18})\s*+,)++")
# What may follow a function's parameters. The value is the most numbers that it takes.
_DIRECTIVES = {".maxntid": 3, ".reqntid": 3, ".reqnctapercluster": 3, ".maxnreg": 1}
_DIRECTIVES |= dict.fromkeys((".minnctapersm", ".maxnctapersm", ".maxclusterrank"), 1)
_DIRECTIVES |= dict.fromkeys((".abi_preserve", ".abi_preserve_control", ".local_maxnreg"), 1)
_DIRECTIVES |= dict.fromkeys((".noreturn", ".explicitcluster", ".blocksareclusters"), 0)


def bits_of(number: Number, kind: str) -> int:
    """A number as a value of some type. A float in an integer type is its bits."""
    bits = KIND_BITS[kind]
    if isinstance(number.value, int) and kind not in ("f32", "f64"):
        return int(number.value != 0) if bits == 1 else number.value & (1 << bits) - 1
    if number.single is not None and bits == 32:
        return number.single
    if bits not in (16, 32, 64) or kind == "bf16":
        raise ValueError(f"a float cannot stand for a .{kind}")
    return to_bits(Type(f"f{bits}"), float(number.value))


def _attributes(tokens: Tokens) -> bool:
    """Reads `(.managed)` and the like, and says if it had that one."""

    def one() -> str:
        word = tokens.take()
        if tokens.accept("("):
            tokens.listed(tokens.expression, ")")
        return word

    tokens.expect("(")
    return ".managed" in tokens.listed(one, ")")


class _Initialiser:
    def __init__(self, tokens: Tokens, variable: Variable) -> None:
        self.tokens, self.variable = tokens, variable
        self.unit, self.content = KIND_BITS[variable.kind] // 8, bytearray()
        self.pieces: list[tuple[Pointer, int]] = []

    def read(self, lengths: list[int]) -> int:
        """A level of braces for each length, which gives the bytes that its items stand for.

        The first length may be 0, for as many as there are. ptxas does not pad a short row.
        """
        tokens, start, at = self.tokens, len(self.content), self.tokens.at
        if not lengths:
            self._element()
            return self.unit
        tokens.expect("{")
        step = self.unit * math.prod(lengths[1:])
        if not lengths[1:] and self.variable.kind[0] != "f":
            self._plain_numbers()
        size = len(self.content) - start
        size += step * len(tokens.listed(lambda: self.read(lengths[1:]), "}"))
        if size > (lengths[0] * step or MAX_VARIABLE_SIZE):
            raise tokens.error(f"{self.variable.name} has more values than it may have", at)
        return size

    def _plain_numbers(self) -> None:
        """Tables have millions of these."""
        if match := _DECIMALS.match(self.tokens.source.text, self.tokens.at):
            mask, numbers = (1 << 8 * self.unit) - 1, map(int, match[0].split(",")[:-1])
            self.content += b"".join((n & mask).to_bytes(self.unit, "little") for n in numbers)
            self.tokens.seek(match.end())

    def _address(self) -> Pointer:
        tokens = self.tokens
        name = tokens.name()
        if name == "generic" and tokens.accept("("):
            name = tokens.name()
            tokens.expect(")")
        return Pointer(len(self.content), name, tokens.offset())

    def _element(self) -> None:
        tokens, at, bits = self.tokens, self.tokens.at, 0
        if tokens.sort == "name" and tokens.token != "WARP_SZ":
            if self.unit != _POINTER_SIZE:
                raise tokens.error("an address needs a type of 64 bits")
            self.variable.pointers.append(self._address())
        else:
            number = tokens.expression()
            if tokens.accept("("):
                number = self._masked(max(tokens.integer(number).bit_length() - 8, 0))
                tokens.expect(")")
            try:
                bits = bits_of(number, self.variable.kind)
            except ValueError as error:
                raise tokens.error(str(error), at) from None
        self.content += bits.to_bytes(self.unit, "little")

    def _masked(self, shift: int) -> Number:
        """`0xFF00(x)` is a byte of `x`. Packed structures spell out their pointers so."""
        if self.tokens.sort != "name":
            return Number(self.tokens.integer() >> shift & 0xFF)
        pointer = self._address()
        self.pieces.append((pointer._replace(offset=pointer.offset - shift // 8), shift // 8))
        return Number(0)

    def finish(self) -> None:
        pointers = list(dict.fromkeys(pointer for pointer, _ in self.pieces))
        if self.pieces != [(each, byte) for each in pointers for byte in range(_POINTER_SIZE)]:
            raise self.tokens.error("an address needs all its 8 bytes, in order", self.variable.at)
        self.variable.pointers += pointers
        self.variable.content = bytes(self.content)


class Declaration:
    """What comes before the names, from the state space on."""

    def __init__(self, tokens: Tokens, linkage: str = "") -> None:
        if tokens.token not in SPACES:
            raise tokens.expected("a state space, such as .param")
        self.tokens, self.linkage, self.space = tokens, linkage, tokens.take()[1:]
        self.kind, self.width, self.alignment, self.managed, points = "", 1, 0, False, False
        while tokens.sort == "directive":
            at, word = tokens.at, tokens.take()[1:]
            if word == "align":
                alignment = tokens.count()
                if alignment.bit_count() != 1 or alignment > _MAX_ALIGNMENT:
                    raise tokens.error("an alignment must be a power of two, up to 2^30", at)
                self.alignment = self.alignment if points else alignment
            elif word == "attribute":
                self.managed = _attributes(tokens)
            elif word in ("v2", "v4", "v8"):
                self.width = int(word[1])
            elif word == "ptr" or (points and f".{word}" in SPACES):
                points = True
            elif not self.kind and (word in ("pred", *OPAQUE) or KIND_BITS.get(word, 0) >= 8):
                self.kind = word
            else:
                raise tokens.error(f"expected a type or a name, but found .{word[:40]}", at)
        if not self.kind or (self.kind == "pred" and self.space != "reg"):
            raise tokens.expected("a type that this space can hold")

    def names(self) -> list[str]:
        """One name, or those that `%r<5>` stands for."""
        tokens = self.tokens
        name = tokens.accept("_", "%", "$") or tokens.name()
        if not tokens.accept("<"):
            return [name]
        if (count := tokens.count()) > MAX_REGISTERS:
            raise tokens.error(f"one declaration may have up to {MAX_REGISTERS} names")
        tokens.expect(">")
        return [f"{name}{index}" for index in range(count)]

    def variables(self) -> Iterator[Variable]:
        tokens, at, names, lengths = self.tokens, self.tokens.at, self.names(), list[int]()
        while tokens.accept("["):
            lengths.append(0 if tokens.token == "]" and not lengths else tokens.integer())
            tokens.expect("]")
        lengths += [self.width] * (self.width > 1)
        unit = -(-KIND_BITS.get(self.kind, 64) // 8)
        size, alignment = unit * math.prod(lengths), self.alignment or unit * self.width
        if min(lengths, default=0) < 0 or 0 in lengths[1:] or size > MAX_VARIABLE_SIZE:
            raise tokens.error(f"a variable may have from 0 to {MAX_VARIABLE_SIZE} bytes", at)
        for name in names:
            variable = Variable(name, self.space, self.kind, size, alignment, at, self.linkage)
            variable.managed, variable.width = self.managed, self.width
            if tokens.accept("="):
                self._initialise(variable, lengths)
            yield variable

    def _initialise(self, variable: Variable, lengths: list[int]) -> None:
        tokens = self.tokens
        if self.space not in ("global", "const"):
            raise tokens.error(f"a variable in .{self.space} cannot have a first value")
        if self.kind in OPAQUE:
            # ptxas drops a texture reference's settings too.
            tokens.seek(max(tokens.source.text.find(";", tokens.at), tokens.at))
            return
        initialiser = _Initialiser(tokens, variable)
        size = initialiser.read(lengths)
        initialiser.finish()
        variable.size = variable.size or size


def read_variables(declaration: Declaration) -> list[Variable]:
    """The rest of a declaration, with its semicolon."""
    groups = declaration.tokens.listed(lambda: list(declaration.variables()), ";")
    return [variable for group in groups for variable in group]


def _parameters(tokens: Tokens) -> list[Variable]:
    if not tokens.accept("("):
        return []
    groups = tokens.listed(lambda: list(Declaration(tokens).variables()), ")")
    for variable in (parameters := [variable for group in groups for variable in group]):
        if variable.space not in ("param", "reg"):
            raise tokens.error("a parameter must be in .param or .reg", variable.at)
    return parameters


def read_signature(tokens: Tokens, is_kernel: bool, linkage: str = "") -> Function:
    """From after `.entry`, `.func` or `.callprototype`, up to the body or the semicolon."""
    if tokens.accept(".attribute"):
        _attributes(tokens)
    results = [] if is_kernel else _parameters(tokens)
    at, name = tokens.at, tokens.accept("_") or tokens.name()
    function = Function(name, is_kernel, at, linkage, results, _parameters(tokens), {})
    while tokens.token in (*_DIRECTIVES, ".pragma"):
        if (word := tokens.take()) == ".pragma":
            tokens.listed(tokens.take, ";")
            continue
        numbers = [tokens.count()] if _DIRECTIVES[word] else []
        while len(numbers) < _DIRECTIVES[word] and tokens.accept(","):
            numbers.append(tokens.count())
        function.directives[word[1:]] = numbers
    return function

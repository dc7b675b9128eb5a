"""The statements of a function."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from .declarations import MAX_REGISTERS, SPACES, Declaration, read_signature, read_variables
from .source import Source
from .syntax import (
    KIND_BITS,
    Address,
    Body,
    Decorated,
    Function,
    Group,
    Instruction,
    Label,
    Number,
    Operand,
    Register,
    Special,
    Symbol,
    Variable,
    opcode,
)
from .tokens import NAME, Tokens, literal

_PLACE = r"\s+\d+\s+\d+\s+\d+"
DEBUG_DIRECTIVE = re.compile(
    rf"\.loc{_PLACE}(?:\s*,\s*function_name\s[^,]*+,\s*inlined_at{_PLACE})?"
    r'|\.file\s+\d+(?:\s*"[^"]*+")+(?>\s*,\s*\w+)*+'
    r"|\.section\s+[.\w]+\s*\{[^}]*+\}|@@DWARF.*"
)
_STATEMENT = re.compile(
    rf"\s*+(?:(?P<label>{NAME})\s*+:"
    rf"|(?P<whole>(?:@\s*+(?P<not>!?)\s*+(?P<guard>{NAME})\s*+)?"
    r"(?P<opcode>[a-z]\w*+(?>\s*+\.\w++(?>::\w++)*+)*+)(?P<operands>[^;]*+));"
    rf"|(?P<debug>{DEBUG_DIRECTIVE.pattern})|(?P<other>))",
    re.ASCII,
)
_OPERAND = re.compile(r"\s*\{[^}]*\}\s*(?=,|$)|[^,]+|,(?=,|$)")
_ADDRESS = re.compile(rf"\[({NAME})(?:\+(0|-?[1-9]\d{{0,17}}))?\]")
_SPECIAL = re.compile(
    r"%(n?(tid|ctaid|clusterid)|cluster_n?ctaid)(\.[xyzw])?"
    r"|%(laneid|n?warpid|n?smid|gridid|is_explicit_cluster|cluster_n?ctarank|lanemask_(eq|[lg][et])"
    r"|clock(_hi|64)?|pm[0-7](_64)?|envreg\d\d?|globaltimer(_lo|_hi)?|current_graph_exec"
    r"|reserved_smem_offset_(begin|end|cap|[01])|(total|aggr|dynamic)_smem_size)"
)
_ELEMENTS = ("xr", "yg", "zb", "wa")


@lru_cache(maxsize=1 << 16)
def _plain(text: str) -> Number | Special | None:
    """An operand that is the same in every scope."""
    if text[:1] == "%":
        return Special(text) if _SPECIAL.fullmatch(text) else None
    if re.fullmatch(r"-[1-9]\d{0,17}", text):
        return Number(int(text))
    return literal(text)


class _Scope:
    def __init__(self) -> None:
        self.hidden: dict[str, Any] = {}  # what each of its names means outside
        self.labels: dict[str, Label] = {}


class _Parser:
    def __init__(self, source: Source, symbols: Mapping[str, Any], function: Function) -> None:
        self.source, self.symbols, self.function = source, symbols, function
        self.tokens, self.body = Tokens(source), Body()
        self.names: dict[str, Any] = {}
        self.scopes = [_Scope()]
        self.declared = 0
        self.label = Label("", 0)
        for each in (*function.results, *function.parameters):
            if each.space == "reg":
                register = self._declare_register(each.name, each.kind, each.width, each.at)
                self.body.formals[each] = register
            else:
                self.body.formals[each] = self._declare(each.name, each, each.at)

    def _declare(self, name: str, meaning: Any, at: int) -> Any:
        hidden = self.scopes[-1].hidden
        self.declared += 1
        if name in hidden and name != "_":
            raise self.source.error(at, f"{name} is declared twice")
        if self.declared > 4 * MAX_REGISTERS:
            raise self.source.error(at, f"a function may have up to {4 * MAX_REGISTERS} names")
        hidden[name] = self.names.get(name)
        self.names[name] = meaning
        return meaning

    def _declare_register(self, name: str, kind: str, width: int, at: int) -> Any:
        """A vector, or a register of 128 bits, is a group of plain ones."""
        if kind == "b128":
            kind, width = "b64", 2 * width
        if width == 1:
            return self._declare(name, Register(name, kind), at)
        parts = tuple(Register(name, kind) for _ in range(width))
        self.body.grouped.update(parts)
        for part, letters in zip(parts, _ELEMENTS, strict=False):
            for letter in letters:
                self._declare(f"{name}.{letter}", part, at)
        return self._declare(name, Group("{", parts), at)

    def _leave_scope(self) -> None:
        scope = self.scopes.pop()
        for name, meaning in scope.hidden.items() if self.scopes[1:] else ():
            self.names[name] = meaning
        for label in (each for each in scope.labels.values() if each.index is None):
            if not self.scopes[1:]:
                raise self.source.error(label.at, f"the label {label.name} is not defined")
            label.outer = self._label(label.name, label.at)

    def _label(self, name: str, at: int) -> Label:
        labels = self.scopes[-1].labels
        return labels.get(name) or labels.setdefault(name, Label(name, at))

    def _define(self, name: str, at: int) -> None:
        self.label = self._label(name, at)
        if self.label.index is not None:
            raise self.source.error(at, f"the label {name} is defined twice")
        self.label.index = len(self.body.instructions)

    def _read_label(self) -> Label:
        at = self.tokens.at
        return self._label(self.tokens.name(), at)

    def _read_targets(self) -> list[Label]:
        at, name = self.tokens.at, self.tokens.name()
        if not self.tokens.accept("<"):
            return [self._label(name, at)]
        count = min(self.tokens.count(), MAX_REGISTERS)
        self.tokens.expect(">")
        return [self._label(f"{name}{index}", at) for index in range(count)]

    def _directive(self, at: int) -> int:
        """Reads anything but a label or an instruction, and says where it ends."""
        tokens = self.tokens
        tokens.seek(at)
        if tokens.accept("{"):
            self.scopes.append(_Scope())
        elif tokens.accept("}"):
            self._leave_scope()
        elif tokens.token == ".reg":
            it = Declaration(tokens)
            for name in (name for names in tokens.listed(it.names, ";") for name in names):
                self._declare_register(name, it.kind, it.width, at)
        elif tokens.token in (*SPACES, ".extern"):
            for variable in read_variables(Declaration(tokens, tokens.accept(".extern")[1:])):
                self.body.variables.append(self._declare(variable.name, variable, variable.at))
                if variable.space in ("global", "const"):
                    variable.name += f" {self.function.name} {len(self.body.variables)}"
        elif tokens.accept(".pragma", ".calltargets"):
            tokens.listed(tokens.take, ";")
        elif tokens.accept(".branchtargets"):
            groups = tokens.listed(self._read_targets, ";")
            self.label.targets = [label for group in groups for label in group]
        elif tokens.accept(".callprototype"):
            read_signature(tokens, False)
            tokens.expect(";")
        elif not tokens.accept(";"):
            raise tokens.expected("an instruction that ends in ';', a label or a declaration")
        return tokens.previous_end

    def _meaning(self, name: str) -> Any:
        found = self.names.get(name) or self.symbols.get(name)
        if isinstance(found, Variable | Function):
            self.body.symbols[found] = None
        return found or _plain(name)

    def _named(self) -> Operand:
        tokens = self.tokens
        at, name = tokens.at, tokens.name()
        selector = tokens.take() if tokens.sort == "directive" else ""
        if selector and (found := self._meaning(name + selector)):
            name, selector = name + selector, ""
        found = self._meaning(name)
        if found is None:
            raise tokens.error(f"{name} is not declared", at)
        if isinstance(found, Register):
            self.body.grouped.add(found)
            offset = tokens.offset()
            return Decorated(found, "", selector[1:], offset) if selector or offset else found
        if selector:
            raise tokens.error(f"{name} has no part {selector}", at)
        if isinstance(found, Variable) and tokens.accept("["):
            unit, index = max(KIND_BITS.get(found.kind, 64) // 8, 1), tokens.integer()
            tokens.expect("]")
            return Symbol(found, unit * index)
        if isinstance(found, Function):
            self.body.taken[found] = None
        return Symbol(found, tokens.offset()) if isinstance(found, Variable | Function) else found

    def _address(self) -> Address:
        at, (first, *rest) = self.tokens.at, self.tokens.listed(self._operand, "]") or [None]
        match first:
            case Register():
                return Address(first, 0, tuple(rest))
            case Decorated(register, "", "", offset):
                return Address(register, offset, tuple(rest))
            case Symbol(Variable() as variable, offset):
                return Address(variable, offset, tuple(rest))
            case Number(int(value)):
                return Address(None, value, tuple(rest))
            case _:
                raise self.tokens.error("expected an address", at)

    def _simple(self) -> Operand:
        tokens, at = self.tokens, self.tokens.at
        if tokens.accept("_"):
            return None
        prefix = tokens.accept("!", "-")
        if tokens.sort != "name" or tokens.token == "WARP_SZ":
            tokens.seek(at)
            return tokens.expression()
        found = self._named()
        if prefix and isinstance(found, Register | Decorated):
            plain = found if isinstance(found, Decorated) else Decorated(found)
            return plain._replace(prefix=prefix)
        if prefix:
            raise tokens.error(f"{prefix!r} needs a register or a number", at)
        return found

    def _operand(self) -> Operand:
        tokens = self.tokens
        if tokens.accept("["):
            return self._address()
        in_braces = tokens.accept("{")
        found = Group("{", tuple(tokens.listed(self._simple, "}"))) if in_braces else self._simple()
        return Group("|", (found, self._simple())) if tokens.accept("|") else found

    def _call_operand(self) -> Operand:
        """A list in parentheses, what is called, or the name of a prototype or a table."""
        tokens = self.tokens
        if tokens.accept("("):
            return Group("(", tuple(tokens.listed(self._simple, ")")))
        if isinstance(found := self._meaning(tokens.token), Function):
            tokens.take()
            return Symbol(found)
        self.body.indirect |= isinstance(found, Register)
        return self._named() if found else self._read_label()

    def _quickly(self, text: str) -> list[Operand] | None:
        """The common forms of operands, without tokens. None if there is any other."""
        names, operands = self.names, list[Operand]()
        for piece in _OPERAND.findall(text) if "{" in text else text.split(","):
            piece = piece.strip()
            found = names.get(piece)
            if found.__class__ is Register or (found is None and (found := _plain(piece))):
                operands.append(found)
            elif match := _ADDRESS.fullmatch(piece):
                if not isinstance(base := self._meaning(match[1]), Register | Variable):
                    return None
                operands.append(Address(base, int(match[2] or 0)))
            elif piece[:1] == "{" and piece[-1] == "}":
                items = [names.get(each.strip()) for each in piece[1:-1].split(",")]
                if not all(isinstance(each, Register) for each in items):
                    return None
                self.body.grouped.update(items)  # type: ignore[arg-type]
                operands.append(Group("{", tuple(items)))
            else:
                return None
        return operands

    def _operands(self, name: str, text: str, at: int) -> list[Operand]:
        if name not in ("bra", "brx", "call") and (found := self._quickly(text)):
            return found
        tokens = self.tokens
        tokens.seek(at)
        if name == "brx":
            index = self._simple()
            tokens.expect(",")
            return [index, *tokens.listed(self._read_label, ";")]
        read = {"bra": self._read_label, "call": self._call_operand}.get(name, self._operand)
        return tokens.listed(read, ";")

    def _guard(self, match: re.Match[str]) -> Register | Decorated:
        found = self.names.get(match["guard"])
        if not isinstance(found, Register) or found.kind != "pred":
            raise self.source.error(match.start("guard"), f"{match['guard']} is not a predicate")
        return Decorated(found, "!") if match["not"] else found

    def parse(self, line: int) -> Body:
        assert self.function.body
        text, counted = self.source.text, self.function.body.start
        at = self._directive(counted)
        while self.scopes[1:]:
            match = _STATEMENT.match(text, at, self.function.body.stop)
            assert match
            at = match.end()
            if match.lastgroup == "whole":
                start, code = match.start("whole"), opcode(match["opcode"])
                line, counted = line + text.count("\n", counted, start), start
                guard = self._guard(match) if match["guard"] else None
                operands = self._operands(code.name, match["operands"], match.start("operands"))
                self.body.instructions.append(Instruction(code, operands, guard, start, line))
            elif match.lastgroup == "label":
                self._define(match["label"], match.start("label"))
            elif match.lastgroup == "other":
                at = self._directive(at)
        return self.body


def parse_body(source: Source, symbols: Mapping[str, Any], function: Function, line: int) -> Body:
    """`line` is that of the opening brace."""
    return _Parser(source, symbols, function).parse(line)

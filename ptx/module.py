"""A module's own statements. The bodies of its functions are parsed when they are asked for."""

import re
from functools import cached_property

from ..ir.idioms.launches import runtime_function
from .body import DEBUG_DIRECTIVE, parse_body
from .declarations import LINKAGES, SPACES, Declaration, read_signature, read_variables
from .source import Source
from .syntax import Body, Function, Variable
from .tokens import Tokens

_OLDEST_VERSION = (2, 0)
_DATA = re.compile(r"\.(?:global|const)(?<![\w:]\.global)(?<![\w:]\.const)")


def _closing_brace(tokens: Tokens) -> int:
    """Where the brace that is the next token is closed."""
    text, depth, at = tokens.source.text, 0, tokens.at
    while (close := text.find("}", at)) >= 0:
        depth, at = depth + text.count("{", at, close) - 1, close + 1
        if not depth:
            return close
    raise tokens.error("this '{' is never closed")


class PtxModule:
    """Raises `PtxError` for text that is not valid, as does `body`."""

    def __init__(self, data: bytes) -> None:
        self.source = Source(data)
        self.symbols: dict[str, Variable | Function] = {}
        # Where each statement that declares something lies, and what it declares.
        self.statements: list[tuple[range, list[Variable | Function]]] = []
        self._bodies: dict[Function, Body] = {}
        self._last_line = (0, 1)
        tokens = Tokens(self.source)
        self._header(tokens)
        while tokens.sort != "end":
            start = tokens.at
            if declared := self._statement(tokens):
                self.statements.append((range(start, tokens.previous_end), declared))
        for variable in self.variables:
            self.check_pointers(variable)

    def _header(self, tokens: Tokens) -> None:
        tokens.expect(".version")
        version = re.fullmatch(r"(\d{1,3})\.(\d{1,3})", tokens.token)
        if not version or (int(version[1]), int(version[2])) < _OLDEST_VERSION:
            raise tokens.expected("a version of the ISA from 2.0 on")
        self.version = int(version[1]), int(version[2])
        tokens.take()
        tokens.expect(".target")
        at, targets = tokens.at, [tokens.name()]
        while tokens.accept(","):
            targets.append(tokens.name())
        archs = (re.fullmatch(r"(?:sm|compute)_(\d{2,3})[af]?", each) for each in targets)
        if not (arch := next(filter(None, archs), None)):
            raise tokens.error("expected an architecture, such as sm_80", at)
        self.sm, self.target = int(arch[1]), arch[0]
        self.address_size = tokens.count() if tokens.accept(".address_size") else 64

    def _statement(self, tokens: Tokens) -> list[Variable | Function]:
        if debug := DEBUG_DIRECTIVE.match(self.source.text, tokens.at):
            tokens.seek(debug.end())
        elif tokens.accept(".pragma"):
            tokens.listed(tokens.take, ";")
        elif tokens.accept(".alias"):
            self._alias(tokens)
        elif not tokens.accept(";"):
            linkage = tokens.accept(*LINKAGES)[1:]
            if tokens.token in (".entry", ".func"):
                return [self._declare(self._function(tokens, linkage))]
            if tokens.token not in SPACES[1:-1]:
                raise tokens.expected("a kernel, a function or a variable")
            return [*map(self._declare, read_variables(Declaration(tokens, linkage)))]
        return []

    def _alias(self, tokens: Tokens) -> None:
        at, names = tokens.at, tokens.listed(tokens.name, ";")
        if len(names) != 2 or not isinstance(self.symbols.get(names[1]), Function):
            raise tokens.error("expected a name, and a function that it is to stand for", at)
        self.symbols[names[0]] = self.symbols[names[1]]

    def _function(self, tokens: Tokens, linkage: str) -> Function:
        function = read_signature(tokens, tokens.take() == ".entry", linkage)
        if tokens.token == "{":
            function.body = range(tokens.at, _closing_brace(tokens) + 1)
            tokens.seek(function.body.stop)
            if runtime_function(function.name, is_defined=True):
                function.body = None
        elif not tokens.accept(";") and tokens.sort not in ("directive", "end"):
            raise tokens.expected("'{' or ';'")
        return function

    def _declare(self, new: Variable | Function) -> Variable | Function:
        old = self.symbols.setdefault(new.name, new)
        if old is not new and (type(old) is not type(new) or (is_defined(old) and is_defined(new))):
            raise self.source.error(new.at, f"{new.name} is defined twice")
        if old is not new and is_defined(new):
            self.symbols |= {name: new for name, each in self.symbols.items() if each is old}
        return new

    def check_pointers(self, variable: Variable) -> None:
        for pointer in variable.pointers:
            if pointer.target not in self.symbols:
                raise self.source.error(variable.at, f"{pointer.target} is not declared")

    @property
    def variables(self) -> list[Variable]:
        return [each for each in self.symbols.values() if isinstance(each, Variable)]

    @cached_property
    def references(self) -> list[Variable]:
        """The texture and surface references, in the order of their names."""
        found = (each for each in self.variables if each.kind in ("texref", "surfref"))
        return sorted(found, key=lambda each: each.name)

    @cached_property
    def functions(self) -> list[Function]:
        """Those that are defined, with the kernels."""
        named = (each for each in self.symbols.values() if isinstance(each, Function) and each.body)
        return list(dict.fromkeys(named))

    @cached_property
    def kernels(self) -> dict[str, Function]:
        return {each.name: each for each in self.functions if each.is_kernel}

    @cached_property
    def inner_variables(self) -> list[Variable]:
        """The global and constant variables that functions declare. Few do."""
        text, bodies = self.source.text, ((each, each.body or range(0)) for each in self.functions)
        holders = (each for each, at in bodies if _DATA.search(text, at.start, at.stop))
        every = (variable for each in holders for variable in self.body(each).variables)
        return [each for each in every if each.space in ("global", "const")]

    @cached_property
    def address_taken(self) -> list[Function]:
        """The device functions that a pointer can name."""
        bodies = [self.body(each) for each in self.functions]
        variables = (*self.variables, *self.inner_variables)
        taken = {self.symbols[pointer.target] for each in variables for pointer in each.pointers}
        taken.update(each for body in bodies for each in body.taken)
        return [each for each in self.functions if each in taken and not each.is_kernel]

    def body(self, function: Function) -> Body:
        if function not in self._bodies:
            assert function.body
            start = function.body.start
            at, line = self._last_line if self._last_line[0] <= start else (0, 1)
            self._last_line = start, line + self.source.text.count("\n", at, start)
            body = parse_body(self.source, self.symbols, function, self._last_line[1])
            for variable in body.variables:
                self.check_pointers(variable)
            self._bodies[function] = body
        return self._bodies[function]

    def forget(self, function: Function) -> None:
        """Free a body, which is parsed again if it is asked for."""
        self._bodies.pop(function, None)


def is_defined(symbol: Variable | Function) -> bool:
    return symbol.body is not None if isinstance(symbol, Function) else symbol.linkage != "extern"

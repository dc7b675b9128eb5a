"""The text form: `format_program` prints it and `parse_program` reads it back."""

import ast
import re
from typing import Any

from .nodes import Block, Const, Edge, Function, Op, Program, Type, Undefined, Value, undefined

_SIZES = ("shared_size", "local_size", "recursive", "spins_marked")
_STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_TOKEN = re.compile(
    rf"""(?P<comment>;.*)
      | (?P<key>\w+)=(?P<attribute>{_STRING}|\([^)]*\)|-?\w+)
      | (?P<target>\^\w+)(?:\((?P<passed>[^)]*)\))?
      | @(?P<address>\w+)
      | (?P<value>[%\w:-]+)
      | (?P<stray>[^\s,])""",
    re.VERBOSE,
)


class ParseError(ValueError):
    """Text that is not IR."""


def _format_attribute(value: Any) -> str:
    return value if isinstance(value, str) and re.fullmatch(r"[a-z]\w*", value) else repr(value)


def _format_function(function: Function) -> list[str]:
    labels = {block: f"^b{index}" for index, block in enumerate(function.blocks)}
    numbers: dict[Value, int] = {}

    def use(value: Value) -> str:
        if isinstance(value, Const):
            return f"{value.bits if value.bits < 10 else hex(value.bits)}:{value.type}"
        if isinstance(value, Undefined):
            return f"undefined:{value.type}"
        return f"%{numbers.setdefault(value, len(numbers))}"

    def define(values: list[Value]) -> str:
        return ", ".join(f"{use(value)}:{value.type}" for value in values)

    def call(block: Block, listed: str) -> str:
        return labels[block] + (f"({listed})" if listed else "")

    lines = [f"function name={_format_attribute(function.name)}"]
    for block in function.blocks:
        lines.append(call(block, define(block.params)))
        for op in block.ops:
            head = f"{define(op.results)} = {op.name}" if op.results else op.name
            operands = [*map(use, op.args)]
            operands += (call(edge.target, ", ".join(map(use, edge.args))) for edge in op.edges)
            attrs = (f"{key}={_format_attribute(value)}" for key, value in op.attrs.items())
            parts = [head, ", ".join(operands), *attrs, f"@{op.address:#x}"]
            lines.append("  " + " ".join(filter(None, parts)))
    return lines


def format_program(program: Program) -> str:
    lines = ["program " + " ".join(f"{key}={int(getattr(program, key))}" for key in _SIZES)]
    for function in program.functions:
        lines += _format_function(function)
    return "\n".join(lines) + "\n"


def _parse_attribute(text: str) -> Any:
    return text if text[0].isalpha() else ast.literal_eval(text)


class _Parser:
    def __init__(self) -> None:
        self.program = Program([])
        self.values: dict[str, Value] = {}
        self.blocks: dict[str, Block] = {}
        self.missing: set[str] = set()

    def use(self, text: str) -> Value:
        if not text.startswith("%"):
            number, _, type = text.partition(":")
            if number == "undefined":
                return undefined(Type(type))
            return Const(Type(type), int(number, 0))
        if text not in self.values:
            self.values[text] = Value(Type.I1)
            self.missing.add(text)
        return self.values[text]

    def claim(self, name: str) -> None:
        if name not in self.missing:
            raise ValueError(f"{name} is defined twice")
        self.missing.remove(name)

    def define(self, text: str, op: Op | None) -> Value:
        name, _, type = text.partition(":")
        value = self.use(name)
        self.claim(name)
        value.type, value.op = Type(type), op
        return value

    def block(self, label: str) -> Block:
        if label not in self.blocks:
            self.blocks[label] = Block()
            self.missing.add(label)
        return self.blocks[label]

    def close_function(self) -> None:
        if self.missing:
            raise ValueError(f"{min(self.missing)} is never defined")
        self.values, self.blocks = {}, {}

    def line(self, text: str) -> None:
        results, text = text.split(" = ", 1) if text.lstrip().startswith("%") else ("", text)
        tokens = [token for token in _TOKEN.finditer(text) if not token["comment"]]
        if not tokens:
            return
        if stray := next((token[0] for token in tokens if token["stray"]), None):
            raise ValueError(f"unexpected {stray!r}")
        head, *rest = tokens
        attrs = {t["key"]: _parse_attribute(t["attribute"]) for t in rest if t["key"]}
        if head[0] == "program":
            self.program = Program([], **attrs)
        elif head[0] == "function":
            self.close_function()
            self.program.functions.append(Function(**attrs))
        elif head["target"]:
            block = self.block(head["target"])
            self.claim(head["target"])
            block.params = [self.define(each, None) for each in _listed(head["passed"])]
            self.program.functions[-1].blocks.append(block)
        else:
            op = Op(head[0], [self.use(t[0]) for t in rest if t["value"]], attrs)
            op.address = next((int(t["address"], 0) for t in rest if t["address"]), 0)
            op.edges = [
                Edge(self.block(t["target"]), [self.use(each) for each in _listed(t["passed"])])
                for t in rest
                if t["target"]
            ]
            op.results = [self.define(each, op) for each in _listed(results)]
            self.program.functions[-1].blocks[-1].ops.append(op)


def _listed(text: str | None) -> list[str]:
    return (text or "").replace(",", " ").split()


def parse_program(text: str) -> Program:
    """Read the text form. The result is not verified."""
    parser = _Parser()
    number = 0
    try:
        for line in text.splitlines():
            number += 1
            parser.line(line)
        parser.close_function()
    except IndexError:
        raise ParseError(f"line {number}: expected a function and a block first") from None
    except (ValueError, TypeError, SyntaxError) as error:
        raise ParseError(f"line {number}: {error}") from None
    return parser.program

"""A kernel and its helpers as OpenCL C that is meant to be read."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from itertools import islice
from typing import NamedTuple

from ....ir import KIND, Const, Kind, Op, Undefined, Value
from ...contract import Site
from .expressions import TYPES, Text, expression, literal, negated
from .helpers import Builtin
from .lowering import Kernel, Routine
from .statements import Assign, Declare, Goto, If, Label, Repeat, Return, Statement, reads, walk

_LONGEST_OPERAND, _COMMENT_COLUMN = 56, 72
_BUILTINS = frozenset(Builtin)
HEAD = """\
// Translated from NVIDIA GPU code by cubinkit. The manifest says how to build and launch it.
#pragma OPENCL FP_CONTRACT OFF
#ifdef cl_khr_int64_extended_atomics
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif

// A sub-group is one warp of 32 threads, or two.
#ifndef SUB_GROUP_SIZE
#define SUB_GROUP_SIZE 32
#endif
#ifdef cl_intel_required_subgroup_size
#define IN_WARPS __attribute__((intel_reqd_sub_group_size(SUB_GROUP_SIZE)))
#else
#define IN_WARPS
#endif
#ifdef __opencl_c_atomic_scope_all_devices
#define SYSTEM_SCOPE memory_scope_all_svm_devices
#else
#define SYSTEM_SCOPE memory_scope_device
#endif

// Without the bound, Intel's compiler misses that threads' accesses lie side by side.
static uint local_id(uint axis) {
#ifdef __clang__
  __builtin_assume(get_local_id(axis) < 1024);
#endif
  return get_local_id(axis);
}

// Machine code reads the same bytes as different types.
typedef uchar u8;
typedef ushort __attribute__((may_alias)) u16;
typedef uint __attribute__((may_alias)) u32;
typedef ulong __attribute__((may_alias)) u64;
#define GLOBAL_ARRAY(type, address) ((global type*)(address))
#define SHARED_ARRAY(type, offset) ((local type*)((local uchar*)shared + (int)(offset)))
#define GLOBAL(type, address) (*GLOBAL_ARRAY(type, address))
#define SHARED(type, offset) (*SHARED_ARRAY(type, offset))
#define STACK(type, offset) (*(private type*)(stack + (int)(offset)))
"""
_COMPARE_SWAP = """\
static {type} compare_swap_{space}_{type}(
    volatile {qualifier} atomic_{type}* place, {type} old, {type} value,
    memory_order order, memory_scope scope) {{
  atomic_compare_exchange_strong_explicit(place, &old, value, order, order, scope);
  return old;
}}
"""
# What expressions call, apart from helpers.
_LIBRARY = {
    "from_half": "static float from_half(ushort bits) {\n"
    "  const u16 copy = bits;\n  return vload_half(0, (const private half*)&copy);\n}\n",
    "to_half": "static ushort to_half(float x) {\n  u16 bits;\n"
    "  vstore_half_rte(x, 0, (private half*)&bits);\n  return bits;\n}\n",
    **{
        f"compare_swap_{space}_{type}": _COMPARE_SWAP.format(
            type=type, space=space, qualifier=qualifier
        )
        for space, qualifier in (("global", "global"), ("shared", "local"))
        for type in ("uint", "ulong")
    },
}


def comment(text: str) -> str:
    """Nothing in it can end the line, or join the next one to it."""
    return "// " + re.sub(r"[^ -~]|\\|\?", "_", text)


class _Operand(NamedTuple):
    """The variables that it reads, and the addresses of the instructions that it comes from."""

    text: Text
    reads: frozenset[Value] = frozenset()
    addresses: frozenset[int] = frozenset()


def _is_pure(op: Op) -> bool:
    is_helper = op.name == "call" and op.attrs["callee"] not in _BUILTINS
    return KIND[op.name] is Kind.PURE or (is_helper and not op.attrs["callee"].startswith("warp_"))


def _used_on_the_spot(code: list[Statement]) -> set[Value]:
    """The results that are read once, before any variable that they depend on can change."""
    counts = Counter(value for each in walk(code) for value in reads(each))
    counts.update(each.variable for each in walk(code) if isinstance(each, Declare))
    found: set[Value] = set()
    fresh: set[Value] = set()

    def visit(body: list[Statement]) -> None:
        for each in body:
            found.update(value for value in reads(each) if value in fresh and counts[value] == 1)
            if isinstance(each, Op):
                fresh.update(each.results if _is_pure(each) else ())
            elif isinstance(each, If):
                only_accesses = all(isinstance(it, Op) for it in each.then) and not each.otherwise
                for arm in (each.then, each.otherwise):
                    visit(arm)
                    fresh.intersection_update(fresh if only_accesses else ())
            elif not isinstance(each, Declare):
                fresh.clear()
                visit(each.body if isinstance(each, Repeat) else [])
                fresh.clear()

    visit(code)
    return found


class _Body:
    def __init__(
        self, code: list[Statement], names: Mapping[Value, str], site: Callable[[int], Site | None]
    ) -> None:
        self._names, self._site, self._inlined = names, site, _used_on_the_spot(code)
        self._operands: dict[Value, _Operand] = {}
        self._used = {value for each in walk(code) for value in reads(each)}
        self._labels: dict[Hashable, str] = {}
        self._undeclared: set[Value] = set()
        self._count, self._source = 0, ""
        self.lines: list[str] = []
        self._write(code, 1, None)

    def _name(self, value: Value, prefix: str) -> str:
        self._count += value not in self._names
        name = self._names.get(value) or f"{prefix}{self._count}"
        self._operands[value] = _Operand(Text(name), frozenset([value]))
        return name

    def _operand(self, value: Value) -> _Operand:
        if isinstance(value, Const | Undefined):
            return _Operand(literal(value.type, getattr(value, "bits", 0)))
        return self._operands.get(value) or _Operand(Text(self._names[value]))

    def _line(self, depth: int, text: str, addresses: frozenset[int] = frozenset()) -> None:
        """It is marked with its last instruction, and with the addresses of the others."""
        indent, site = "  " * depth, self._site(max(addresses)) if addresses else None
        if site and site.source not in ("", self._source):
            self._source = site.source
            self.lines.append(indent + comment(site.source))
        if site:
            earlier = "".join(f"{each:#06x} " for each in sorted(addresses)[:-1])
            note = earlier * site.instruction.startswith("0x") + site.instruction
            text = f"{text:{max(_COMMENT_COLUMN - len(indent), 1)}} {comment(note)}"
        self.lines.append(indent + text)

    def _op(self, op: Op, depth: int) -> None:
        args = [*map(self._operand, op.args)]
        text = expression(op, [each.text for each in args])
        addresses = frozenset({op.address} - {0}).union(*(each.addresses for each in args))
        wanted = [each for each in op.results if each in self._used or each in self._operands]
        if not wanted:
            return None if _is_pure(op) else self._line(depth, f"{text.text};", addresses)
        if op.name != "texture":
            return self._define(wanted[0], text, args, addresses, depth)
        texel = self._name(Value(wanted[0].type), "texel")
        self._line(depth, f"const Texel {texel} = {text.text};", addresses)
        for each in wanted:
            self._define(
                each, Text(f"{texel}.word[{op.results.index(each)}]"), [], addresses, depth
            )

    def _define(
        self, result: Value, text: Text, args: list[_Operand], addresses: frozenset[int], depth: int
    ) -> None:
        if (
            result in self._inlined
            and result not in self._names
            and len(text.text) <= _LONGEST_OPERAND
        ):
            variables = frozenset[Value]().union(*(each.reads for each in args))
            self._operands[result] = _Operand(text, variables, addresses)
        elif result in self._operands:
            self._line(depth, f"{self._operand(result).text} = {text.text};", addresses)
        else:
            self._line(
                depth,
                f"const {TYPES[result.type]} {self._name(result, 't')} = {text.text};",
                addresses,
            )

    def _declare(self, variable: Value, following: Iterator[Statement], depth: int) -> None:
        """If it is assigned at once, that line declares it."""
        name, first = self._name(variable, "v"), next(following)
        if (
            isinstance(first, Assign)
            and variable in dict(first.pairs)
            and variable not in reads(first)
        ):
            self._undeclared.add(variable)
        else:
            self._line(depth, f"{TYPES[variable.type]} {name} = 0;")

    def _assign(self, statement: Assign, depth: int) -> None:
        """What reads a variable that is set before it is computed first."""
        sources, done = list[_Operand](), set[Value]()
        for target, value in statement.pairs:
            source = self._operand(value)
            if source.reads & done:
                name = self._name(held := Value(target.type), "t")
                self._line(
                    depth,
                    f"const {TYPES[target.type]} {name} = {source.text.text};",
                    source.addresses,
                )
                source = self._operand(held)
            sources.append(source)
            done.add(target)
        for (target, _), source in zip(statement.pairs, sources, strict=True):
            kind = f"{TYPES[target.type]} " * (target in self._undeclared)
            self._undeclared.discard(target)
            self._line(
                depth, f"{kind}{self._operand(target).text} = {source.text.text};", source.addresses
            )

    def _if(self, statement: If, depth: int, loop: Repeat | None) -> None:
        test, _, addresses = self._operand(statement.condition)
        then, otherwise = statement.then, statement.otherwise
        if not then:
            test, then, otherwise = negated(test), otherwise, []
        self._line(depth, f"if ({test.text}) {{", addresses)
        self._write(then, depth + 1, loop)
        if otherwise:
            self._line(depth, "} else {")
            self._write(otherwise, depth + 1, loop)
        self._line(depth, "}")

    def _goto(self, label: Hashable, loop: Repeat | None) -> str:
        if loop and label in (loop.start, loop.after):
            return "continue;" if label == loop.start else "break;"
        return f"goto {self._labels.setdefault(label, f'label{len(self._labels)}')};"

    def _repeat(self, loop: Repeat, depth: int) -> None:
        self._line(depth, "for (;;) {")
        self._write([*loop.body, Label(loop.start)], depth + 1, loop)
        self._line(depth, "}")

    def _write(self, code: list[Statement], depth: int, loop: Repeat | None) -> None:
        for at, each in enumerate(code):
            match each:
                case Op():
                    self._op(each, depth)
                case Assign():
                    self._assign(each, depth)
                case Declare(variable):
                    self._declare(
                        variable,
                        (it for it in islice(code, at, None) if not isinstance(it, Declare)),
                        depth,
                    )
                case If():
                    self._if(each, depth, loop)
                case Repeat():
                    self._repeat(each, depth)
                case Label(name) if name in self._labels:
                    self._line(depth - 1, f"{self._labels[name]}:;")
                case Goto(label):
                    self._line(depth, self._goto(label, loop))
                case Return(values):
                    self._line(
                        depth,
                        "".join(
                            ["return", *(f" {self._operand(v).text.text}" for v in values), ";"]
                        ),
                    )


def _helper(routine: Routine) -> str:
    names = {value: f"x{number}" for number, value in enumerate(routine.parameters)}
    listed = ", ".join(f"{TYPES[value.type]} {name}" for value, name in names.items())
    kept = "__attribute__((noinline)) " * routine.is_long
    body = _Body(routine.code, names, lambda _: None)
    return "\n".join(
        [f"{kept}static {TYPES[routine.result]} {routine.name}({listed}) {{", *body.lines, "}\n"]
    )


def write_source(kernel: Kernel, title: str, site: Callable[[int], Site | None]) -> dict[str, str]:
    """The definitions, by name. Each comes after those that it needs."""
    names = kernel.names | {each.value: each.name for each in kernel.arguments if each.value}
    lines = _Body(kernel.code, names, site).lines
    stack = [f"  uchar stack[{kernel.stack_size}] __attribute__((aligned(16)));"]
    listed = (
        f"{TYPES[each.value.type] if each.value else 'local uint4*'} {each.name}"
        for each in kernel.arguments
    )
    start = f"{'IN_WARPS ' * kernel.in_warps}kernel void {kernel.entry}"
    head = f"{start}({', '.join(listed) or 'void'}) {{"
    lines = [
        comment(title),
        head,
        *stack * bool(kernel.stack_size),
        *lines[: -1 if lines[-1:] == ["  return;"] else None],
        "}\n",
    ]
    found = {each.name: _helper(each) for each in kernel.helpers} | {kernel.entry: "\n".join(lines)}
    text = "".join(found.values())
    return {name: it for name, it in _LIBRARY.items() if f"{name}(" in text} | found

"""The functions that a kernel calls: the chip's own, and helpers that are made for it."""

from collections.abc import Callable
from enum import StrEnum

from ....ir import I1, I32, I64, Block, Builder, Const, Function, Type, Value
from ...passes.simplify import simplify


class Builtin(StrEnum):
    """Every writer has these. The first five take a constant axis."""

    LOCAL_ID = "get_local_id"
    GROUP_ID = "get_group_id"
    LOCAL_SIZE = "get_local_size"
    GROUPS = "get_num_groups"
    OFFSET = "get_global_offset"  # every launch has zero, but a compiler cannot know
    LANE = "get_sub_group_local_id"
    # All of a sub-group must reach these together, and all of a work-group the last.
    BALLOT = "sub_group_ballot"
    ANY = "sub_group_any"
    SHUFFLE = "sub_group_shuffle"
    SUB_GROUP_BARRIER = "sub_group_barrier"
    BARRIER = "work_group_barrier"

    def __call__(self, b: Builder, *args: Value | int) -> Value:
        given = [each if isinstance(each, Value) else Const(I32, each) for each in args]
        return b.append("call", given, [_RESULTS.get(self, I32)], callee=self)[0]

    def do(self, b: Builder) -> None:
        b.append("call", callee=self)


_RESULTS = {Builtin.BALLOT: I64, Builtin.ANY: I1}


class Helpers:
    """One name means one function, in every kernel. Each comes after those that it calls."""

    def __init__(self) -> None:
        self.functions: dict[str, Function] = {}
        self._results: dict[str, Type] = {}

    def call(
        self, b: Builder, name: str, build: Callable[..., Value], *args: Value,
        finish: Callable[[Function], None] | None = None,
    ) -> Value:  # fmt: skip
        """`build` is given a builder and the parameters. It may go on to other blocks."""
        if name not in self.functions:
            function = Function(name, [Block([Value(each.type) for each in args])])
            inner = Builder(function.blocks[0])
            result = build(inner, *function.blocks[0].params)
            inner.end("return", [result], [])
            simplify(function)
            self.add(function, finish)
        return self.invoke(b, name, *args)

    def add(self, function: Function, finish: Callable[[Function], None] | None) -> None:
        if function.name not in self.functions:
            if finish:
                finish(function)
            end = next(op for op in function.ops() if op.name == "return")
            self.functions[function.name], self._results[function.name] = function, end.args[0].type

    def invoke(self, b: Builder, name: str, *args: Value) -> Value:
        return b.append("call", args, [self._results[name]], callee=name)[0]

"""Modules that were linked from both PTX and machine code, in which each calls the other.

Such a module is a cubin with its PTX in a section. A call across is a `call` of a name that the
program lacks, and a function of that name is added, which adapts it to the other front end's.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property

from ... import ptx
from ...fatbin import Image
from ...ir import (
    I32,
    Block,
    Builder,
    Const,
    Function,
    Op,
    Program,
    Unsupported,
    Value,
    undefined,
)
from ...sass import lift as sass_lift
from ...sass.abi import (
    ARGUMENT_REGISTERS,
    FIRST_ARGUMENT,
    RESULT_REGISTERS,
    STACK_POINTER,
    free_registers,
)
from ..contract import KernelInfo, ReferenceInfo
from .builds import Build, Data, PtxBuild, SassBuild, Variable

PTX_SECTION = ".cubinkit.ptx"
# Gives a callee's arguments from those of the call, and the call's results from the callee's.
Adapter = Callable[[Builder, list[Value]], list[Value]]


def _registers(variables: list[ptx.Variable], limit: int, function: str) -> list[int]:
    """For each word, its register. Each value takes the first that are free and aligned."""
    found: list[int] = []
    for each in variables:
        taken = free_registers(found, -(-each.size // 4), max(each.alignment // 4, 1), limit)
        plain = each.size <= each.alignment or (each.alignment >= 4 and found == sorted(found))
        if not taken or not plain:
            where = "between PTX and machine code"
            raise Unsupported(f"the parameter {each.name} of {function} cannot be passed {where}")
        found += taken
    return found


def _adapted(call: Op, callee: Program, enter: Adapter, leave: Adapter) -> list[Function]:
    """A function that suits the call, and those of the other front end that it reaches."""
    name = call.attrs["callee"]
    for function in callee.functions:
        function.name = f"{name} {function.name}"
    for op in (op for op in callee.ops() if op.name == "call"):
        op.attrs["callee"] = f"{name} {op.attrs['callee']}"
    b = Builder(Block([Value(each.type) for each in call.args]))
    b.address = call.address
    args = enter(b, b.block.params)
    end = next((op for op in callee.kernel.ops() if op.name == "return"), None)
    types = [each.type for each in end.args] if end else []
    results = b.append("call", args, types, callee=callee.kernel.name)
    if end:
        b.end("return", leave(b, results), [])
    else:
        b.end("trap", [], [], reason="bad_branch")
    return [Function(name, [b.block]), *callee.functions]


class MixedBuild(Build):
    source = "sass"

    def __init__(self, sass: SassBuild, text: bytes) -> None:
        super().__init__(sass.image, sass.device)
        self.sass = sass
        self.ptx = PtxBuild(Image("ptx", self.image.arch, 0, len(text), text), self.device)
        kernels = sass.cubin.kernels
        self.functions = {f.name: f for f in sass.cubin.code_sections if f.name not in kernels}

    def _owner(self, name: str) -> Build:
        """Of a kernel or a section."""
        return self.ptx if name in self.ptx.names or name in self.ptx.sections else self.sass

    @cached_property
    def names(self) -> dict[str, None]:
        return self.sass.names | self.ptx.names

    @cached_property
    def sections(self) -> Iterable[str]:
        return [*self.sass.sections, *self.ptx.sections]

    @cached_property
    def variables(self) -> dict[str, Variable]:
        return self.sass.variables | self.ptx.variables

    @cached_property
    def references(self) -> list[ReferenceInfo]:
        if self.sass.references or self.ptx.references:
            raise Unsupported("texture references cannot be linked from PTX and machine code")
        return []

    def data(self, section: str) -> Data:
        found = self._owner(section).data(section)
        for _, name in found.imports:
            if name in self.variables or name in self.functions or name in self.ptx.module.symbols:
                raise Unsupported(f"a pointer to {name} goes between PTX and machine code")
        return found

    def info(self, name: str) -> KernelInfo:
        return self._owner(name).info(name)

    def uses_function_pointers(self, name: str) -> bool:
        return True

    def locate(self, symbol: str) -> tuple[str, int | None]:
        variable = self.variables.get(symbol)
        return variable.place if variable else self._owner(symbol).locate(symbol)

    def _signature(self, name: str) -> tuple[ptx.Function, list[int], list[int]]:
        function = self.ptx.module.symbols[name]
        assert isinstance(function, ptx.Function)
        sides = (function.parameters, ARGUMENT_REGISTERS), (function.results, RESULT_REGISTERS)
        parameters, results = (_registers(*each, name) for each in sides)
        return function, parameters, results

    def _machine_code(self, name: str) -> tuple[Program, Adapter, Adapter]:
        """A callee for PTX. Its stack grows down from the end, and that of PTX up from 0."""
        _, parameters, results = self._signature(name)
        program, inputs, outputs = sass_lift.lift_function(self.functions[name])
        held: dict[tuple[str, int], Value] = {}

        def enter(b: Builder, args: list[Value]) -> list[Value]:
            held.update({("R", n): each for n, each in zip(parameters, args[1:], strict=True)})
            held["R", STACK_POINTER] = b.make("local_size", I32)
            params = program.kernel.blocks[0].params
            return [held.get(s) or undefined(p.type) for s, p in zip(inputs, params, strict=True)]

        def leave(b: Builder, values: list[Value]) -> list[Value]:
            after = held | dict(zip(outputs, values, strict=True))
            return [after.get(("R", number)) or undefined(I32) for number in results]

        return program, enter, leave

    def _ptx_code(self, name: str) -> tuple[Program, Adapter, Adapter]:
        function, parameters, results = self._signature(name)
        program = ptx.lift.lift_function(self.ptx.module, function, self.device.sm)

        def enter(b: Builder, args: list[Value]) -> list[Value]:
            return [Const(I32, 0), *(args[number - FIRST_ARGUMENT] for number in parameters)]

        def leave(b: Builder, values: list[Value]) -> list[Value]:
            held = dict(zip(results, values, strict=True))
            numbers = range(FIRST_ARGUMENT, FIRST_ARGUMENT + RESULT_REGISTERS)
            return [held.get(number) or undefined(I32) for number in numbers]

        return program, enter, leave

    def lift(self, name: str) -> Program:
        module = self.ptx.module
        if name in self.ptx.names:
            foreign, make = (
                {*self.functions, *self.sass.variables, *self.sass.names},
                self._machine_code,
            )
            program = ptx.lift.lift(module, module.kernels[name], self.device.sm, foreign=foreign)
        else:
            foreign, make = {each.name for each in module.functions}, self._ptx_code
            program = sass_lift.lift(self.sass.cubin.kernels[name], foreign)
        own = {each.name for each in program.functions}
        calls = {
            op.attrs["callee"]: op
            for op in program.ops()
            if op.name == "call" and op.attrs["callee"] not in own
        }
        stack = 0
        for function, call in calls.items():
            callee, enter, leave = make(function)
            if program.recursive and callee.local_size:
                raise Unsupported("a recursion cannot share its stack between PTX and machine code")
            program.functions += _adapted(call, callee, enter, leave)
            stack = max(stack, callee.local_size)
        program.local_size += stack
        program.spins_marked &= name not in self.ptx.names and not module.functions
        return program


def with_inner_ptx(build: Build) -> Build:
    """The build itself, unless it is a cubin that we have linked with PTX."""
    if isinstance(build, SassBuild) and (section := build.cubin.elf.find(PTX_SECTION)):
        return MixedBuild(build, build.cubin.elf.content(section))
    return build

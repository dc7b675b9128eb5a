"""A kernel and its helpers as LLVM IR. A `Dialect` has what differs between chips."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from functools import cache

import llvmlite.binding as llvm

from ....ir import KIND, Const, Kind, Op, Undefined, Value
from ..cpu.arithmetic import WRITERS, Site
from ..cpu.writer import LlvmModule, Traits, Writer, literal, scalar_type
from .features import lacking
from .helpers import Builtin
from .indexing import INDEXED
from .lowering import Kernel, Routine
from .statements import Assign, Declare, Goto, If, Label, Repeat, Return, Statement

Definitions = dict[str, str]
GLOBAL, SHARED = "ptr addrspace(1)", "ptr addrspace(3)"


class Dialect(ABC):
    """`stack` is the type of a pointer to private memory, and `convention` that of a helper."""

    triple: str
    chip = ""
    stack: str
    convention = ""
    attributes = "convergent nounwind"
    volatile_stack = False  # whether stores to private memory are marked so

    @abstractmethod
    def head(self, kernel: Kernel, parameters: list[str]) -> str:
        """What follows `define`."""

    @abstractmethod
    def shared_memory(self, w: Writer) -> str | None:
        """The pointer to it, or None if that is an argument."""

    @abstractmethod
    def builtin(self, w: Writer, name: Builtin, args: list[str]) -> str: ...

    @abstractmethod
    def atomic(self, w: Writer, op: Op, kind: str, pointer: str, values: list[str]) -> str:
        """A strong access of 32 or 64 bits. `pointer` begins with its type."""

    @abstractmethod
    def fence(self, w: Writer, order: str, scope: str) -> None: ...

    def to_widen(self, w: Writer, kind: str, value: str) -> str:
        """The operand of a `zext`."""
        return value

    def kernel(self, kernel: Kernel) -> Definitions:
        """Each by its name, so that a file has it once."""
        module = LlvmModule(Traits(), has_masks=False, direct_calls=False)
        for each in kernel.helpers:
            _Body(self, module).helper(each)
        _Body(self, module).kernel(kernel)
        names = [*(each.name for each in kernel.helpers), kernel.entry]
        return {each: each for each in module.declarations} | dict(
            zip(names, module.functions, strict=True)
        )

    def machine(self, level: int) -> llvm.TargetMachine:
        return _machine(self.triple, self.chip, level)

    def parse(self, units: Sequence[Definitions], *more: str) -> llvm.ModuleRef:
        head = (
            f'target datalayout = "{self.machine(0).target_data}"\ntarget triple = "{self.triple}"'
        )
        definitions = {name: text for each in units for name, text in each.items()}
        module = llvm.parse_assembly("\n".join([head, *definitions.values(), *more]))
        module.verify()
        return module


@cache
def _machine(triple: str, chip: str, level: int) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(triple)
    return target.create_target_machine(cpu=chip, opt=level, reloc="pic", codemodel="small")


class _Body:
    """A variable is a place on the stack, of which LLVM makes registers."""

    def __init__(self, dialect: Dialect, module: LlvmModule) -> None:
        self._dialect, self._w = dialect, Writer(module)
        self._values: dict[Value, str] = {}
        self._variables: dict[Value, str] = {}
        self._labels: dict[Hashable, str] = {}
        self._shared = "%shared"

    def _allocate(self, name: str, kind: str, alignment: int) -> str:
        space = self._dialect.stack.removeprefix("ptr")
        self._w.prologue.append(
            f"  {name} = alloca {kind}, align {alignment}{',' * bool(space)}{space}"
        )
        return f"{self._dialect.stack} {name}"

    def _get(self, value: Value) -> str:
        if isinstance(value, Const | Undefined):
            return literal(value.type, getattr(value, "bits", 0))
        if value in self._variables:
            return self._w(f"load {scalar_type(value.type)}, {self._variables[value]}")
        return self._values[value]

    def _typed(self, value: Value) -> str:
        return f"{scalar_type(value.type)} {self._get(value)}"

    def _set(self, value: Value, text: str) -> None:
        if value in self._variables:
            self._w.do(f"store {scalar_type(value.type)} {text}, {self._variables[value]}")
        else:
            self._values[value] = text

    def _pointer(self, space: str, address: str) -> str:
        if space == "global":
            return f"{GLOBAL} {self._w(f'inttoptr i64 {address} to {GLOBAL}')}"
        kind, base = (
            (SHARED, self._shared) if space == "shared" else (self._dialect.stack, "%stack")
        )
        return f"{kind} {self._w(f'getelementptr i8, {kind} {base}, i32 {address}')}"

    def _access(self, op: Op, address: str, guard: str, *values: str) -> str:
        w, type = self._w, (op.results or op.args[2:])[0].type
        pointer, strong = self._pointer(op.attrs["space"], address), op.attrs["order"] != "weak"
        if INDEXED in op.attrs:
            element = w(f"getelementptr {type.text}, {pointer}, i64 {values[-1]}")
            pointer = f"{pointer.rpartition(' ')[0]} {element}"
        if strong and type.bits >= 32:
            return self._dialect.atomic(w, op, type.text, pointer, [*values])
        to_stack = op.name == "store" and op.attrs["space"] == "local"
        is_volatile = strong or (to_stack and self._dialect.volatile_stack)
        words = f"{op.name} {'volatile ' * is_volatile}{type.text}"
        if op.name == "load":
            return w(f"{words}, {pointer}, align {type.size}")
        w.do(f"{words} {values[0]}, {pointer}, align {type.size}")
        return ""

    def _compute(self, op: Op) -> str:
        w, dialect, callee = self._w, self._dialect, op.attrs.get("callee")
        if op.name == "call" and not isinstance(callee, Builtin):
            kind, listed = scalar_type(op.results[0].type), ", ".join(map(self._typed, op.args))
            return w(f"call {dialect.convention} {kind} @{callee}({listed})")
        args = [*map(self._get, op.args)]
        if isinstance(callee, Builtin):
            return dialect.builtin(w, callee, args)
        if op.name == "fence":
            dialect.fence(w, op.attrs["order"], op.attrs["scope"])
            return ""
        if KIND[op.name] is not Kind.PURE:
            return self._access(op, *args)
        if op.name not in WRITERS:
            raise lacking(f"operation {op.name}", op)
        if op.name == "zext":
            args = [dialect.to_widen(w, scalar_type(op.args[0].type), *args)]
        return WRITERS[op.name](Site(w, op, None), *args)

    def _label(self, name: Hashable) -> str:
        return self._labels.setdefault(name, f"label{len(self._labels)}")

    def _go_on_at(self, label: str) -> None:
        self._w.go(label)
        self._w.label(label)

    def _if(self, statement: If) -> None:
        w = self._w
        then, otherwise, after = map(w.fresh, ("then", "else", "after"))
        w.branch(self._get(statement.condition), then, otherwise)
        for label, body in ((then, statement.then), (otherwise, statement.otherwise)):
            w.label(label)
            self._write(body)
            w.go(after)
        w.label(after)

    def _write(self, code: list[Statement]) -> None:
        w = self._w
        for each in code:
            match each:
                case Op():
                    text = self._compute(each)
                    for result in each.results:
                        self._set(result, text)
                case Assign(pairs):
                    for target, text in [(target, self._get(source)) for target, source in pairs]:
                        self._set(target, text)
                case Declare(variable):
                    kind, size = scalar_type(variable.type), variable.type.size
                    self._variables[variable] = self._allocate(w.fresh("%variable"), kind, size)
                    self._set(variable, literal(variable.type, 0))
                case If():
                    self._if(each)
                case Label(name):
                    self._go_on_at(self._label(name))
                case Repeat(body, start):
                    self._go_on_at(self._label(start))
                    self._write([*body, Goto(start)])
                case Goto(label):
                    w.go(self._label(label))
                case Return(values):
                    w.do(f"ret {self._typed(values[0]) if values else 'void'}")
            if isinstance(each, Goto | Return):
                w.label(w.fresh("unreached"))

    def _parameter(self, value: Value, name: str) -> str:
        self._values[value] = f"%{name}"
        return self._typed(value)

    def helper(self, routine: Routine) -> None:
        dialect = self._dialect
        listed = ", ".join(
            self._parameter(each, f"x{n}") for n, each in enumerate(routine.parameters)
        )
        self._write(routine.code)
        self._w.do("unreachable")
        head = (
            f"internal {dialect.convention} {scalar_type(routine.result)} @{routine.name}({listed})"
        )
        self._w.finish(
            f"{head} {'noinline' if routine.is_long else 'alwaysinline'} {dialect.attributes}"
        )

    def kernel(self, kernel: Kernel) -> None:
        parameters = [
            self._parameter(each.value, each.name) for each in kernel.arguments if each.value
        ]
        if len(parameters) < len(kernel.arguments):
            self._shared = self._dialect.shared_memory(self._w) or self._shared
            parameters += [f"{SHARED} align 16 %shared"] * (self._shared == "%shared")
        if kernel.stack_size:
            self._allocate("%stack", f"[{kernel.stack_size} x i8]", 16)
        self._write(kernel.code)
        self._w.do("ret void")
        self._w.finish(self._dialect.head(kernel, parameters))

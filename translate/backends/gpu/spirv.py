"""SPIR-V for OpenCL. LLVM knows OpenCL's built-in functions by their mangled names."""

import multiprocessing
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor

import llvmlite.binding as llvm

from ....ir import Op
from ...contract import MAX_BLOCK_THREADS
from ..cpu.writer import Writer
from .helpers import Builtin
from .llvm import GLOBAL, Definitions, Dialect
from .lowering import Kernel
from .memory import WARP

# The numbers of SPIR-V's scopes and memory semantics.
_SCOPES = {"system": 0, "device": 1, "block": 2, WARP: 3}
_RELAXED, _ORDERS, _SHARED_MEMORY, _GLOBAL_MEMORY = (
    0,
    {"acq_rel": 0x8, "seq_cst": 0x10},
    0x100,
    0x200,
)
_ATOMICS = {"load": "Load", "store": "Store", "swap": "Exchange", "compare_swap": "CompareExchange"}
_ATOMICS |= {"add": "IAdd", "and": "And", "or": "Or", "xor": "Xor"}
_ATOMICS |= {"smin": "SMin", "smax": "SMax", "umin": "UMin", "umax": "UMax"}
_CODES = {"i1": "b", "i32": "j", "i64": "m"}
_VERSION = "!opencl.ocl.version = !{!0}\n!0 = !{i32 3, i32 0}"


def _call(w: Writer, result: str, name: str, *args: str) -> str:
    """Each argument begins with its type. A pointer is to the result's type, or the last one's."""
    kinds = [each.rpartition(" ")[0] for each in args]
    pointee = _CODES.get(result if result != "void" else kinds[-1] if kinds else "")
    codes = (_CODES.get(each) or f"PU3AS{1 if each == GLOBAL else 3}{pointee}" for each in kinds)
    function = f"{result} @_Z{len(name)}{name}{''.join(codes) or 'v'}"
    w.module.declarations[f"declare spir_func {function}({', '.join(kinds)}) convergent"] = None
    text = f"call spir_func {function}({', '.join(args)})"
    return w(text) if result != "void" else w.do(text) or ""


def _local_id(w: Writer, axis: str) -> str:
    """With its bound, for the reasons that the function of this name in `source.py` gives."""
    number, within, beyond = _call(w, "i64", Builtin.LOCAL_ID, axis), *map(w.fresh, ("in", "out"))
    w.branch(w(f"icmp ult i64 {number}, {MAX_BLOCK_THREADS}"), within, beyond)
    w.label(beyond)
    w.do("unreachable")
    w.label(within)
    return w(f"trunc i64 {number} to i32")


class Spirv(Dialect):
    triple, stack, convention = "spirv64v1.3-unknown-unknown", "ptr", "spir_func"
    volatile_stack = True  # Intel's runtime 2026.2.1 can lose the zeros that fill a private array

    def __init__(self, sub_group_size: int) -> None:
        self._size = sub_group_size

    def head(self, kernel: Kernel, parameters: list[str]) -> str:
        size = f" !intel_reqd_sub_group_size !{{i32 {self._size}}}" * kernel.in_warps
        return f"spir_kernel void @{kernel.entry}({', '.join(parameters)}) {self.attributes}{size}"

    def shared_memory(self, w: Writer) -> None:
        return None

    def to_widen(self, w: Writer, kind: str, value: str) -> str:
        """LLVM makes a mask of a `trunc` and a `zext`, even where their widths then differ."""
        return w(f"or {kind} {value}, 0")

    def builtin(self, w: Writer, name: Builtin, args: list[str]) -> str:
        words = [f"i32 {each}" for each in args]
        match name:
            case Builtin.BARRIER | Builtin.SUB_GROUP_BARRIER:
                scope = f"i32 {_SCOPES['block' if name is Builtin.BARRIER else WARP]}"
                semantics = f"i32 {_ORDERS['acq_rel'] | _SHARED_MEMORY | _GLOBAL_MEMORY}"
                return _call(w, "void", "__spirv_ControlBarrier", scope, scope, semantics)
            case Builtin.BALLOT:
                votes = _call(w, "<4 x i32>", name, f"i32 {w(f'zext i1 {args[0]} to i32')}")
                low, high = (
                    w(f"zext i32 {w(f'extractelement <4 x i32> {votes}, i32 {at}')} to i64")
                    for at in (0, 1)
                )
                return w(f"or i64 {low}, {w(f'shl i64 {high}, 32')}")
            case Builtin.ANY:
                return w(f"icmp ne i64 {self.builtin(w, Builtin.BALLOT, args)}, 0")
            case Builtin.LOCAL_ID:
                return _local_id(w, words[0])
            case Builtin.LANE | Builtin.SHUFFLE:
                return _call(w, "i32", name, *words)
        return w(f"trunc i64 {_call(w, 'i64', name, *words)} to i32")

    def atomic(self, w: Writer, op: Op, kind: str, pointer: str, values: list[str]) -> str:
        name = _ATOMICS[op.attrs.get("operation", op.name)]
        semantics = [f"i32 {_RELAXED}"] * (1 + (op.name == "compare_swap"))
        args = (
            pointer,
            f"i32 {_SCOPES[op.attrs['scope']]}",
            *semantics,
            *(f"{kind} {v}" for v in reversed(values)),
        )
        return _call(w, kind if op.results else "void", f"__spirv_Atomic{name}", *args)

    def fence(self, w: Writer, order: str, scope: str) -> None:
        semantics = (
            _ORDERS.get(order, _ORDERS["acq_rel"])
            | _SHARED_MEMORY
            | _GLOBAL_MEMORY * (scope != WARP)
        )
        _call(w, "void", "__spirv_MemoryBarrier", f"i32 {_SCOPES[scope]}", f"i32 {semantics}")

    def combine(self, units: Sequence[Definitions], form: str) -> bytes:
        """LLVM keeps state from each SPIR-V module, which spoils the next. So a child writes it."""
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
            return child.submit(self._write, units, form).result()

    def _write(self, units: Sequence[Definitions], form: str) -> bytes:
        """The driver optimises it. LLVM's own passes would make types that SPIR-V lacks."""
        module, machine = self.parse(units, _VERSION), self.machine(0)
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.run(
            module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(0))
        )
        return str(module).encode() if form == "llvm" else machine.emit_object(module)

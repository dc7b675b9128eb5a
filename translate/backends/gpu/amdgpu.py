"""AMD's GPUs, and Hygon's, which are of the class of gfx906."""

from collections.abc import Sequence

import llvmlite.binding as llvm

from ....ir import Op
from ..cpu.writer import Writer
from .code_object import link
from .helpers import Builtin
from .llvm import Definitions, Dialect
from .lowering import Kernel
from .memory import WARP

MOST_SHARED = 1 << 16
_SCOPES = {WARP: 'syncscope("wavefront")', "block": 'syncscope("workgroup")'}
_SCOPES |= {"device": 'syncscope("agent")', "system": ""}
_UPDATES = {"swap": "xchg", "smin": "min", "smax": "max"}
# Where the dispatch packet has the size of a work-group, and that of the grid in work-items.
_GROUP_SIZES, _GRID_SIZES = 4, 12
_PACKET = "ptr addrspace(4)"
_MODULE_FLAGS = '!llvm.module.flags = !{!0}\n!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}'


def _dispatched(w: Writer, kind: str, offset: int) -> str:
    place = w(
        f"getelementptr i8, {_PACKET} {w.intrinsic('amdgcn.dispatch.ptr', _PACKET)}, i64 {offset}"
    )
    return w(f"load {kind}, {_PACKET} {place}, !invariant.load !{{}}")


class Amdgpu(Dialect):
    triple, stack = "amdgcn-amd-amdhsa", "ptr addrspace(5)"

    def __init__(self, chip: str) -> None:
        self.chip, self.wave_size = chip, 64 if chip.startswith("gfx9") else 32

    def head(self, kernel: Kernel, parameters: list[str]) -> str:
        sizes = f'"amdgpu-flat-work-group-size"="1,{kernel.max_threads}"'
        listed = ", ".join(parameters)
        return f"protected amdgpu_kernel void @{kernel.entry}({listed}) {self.attributes} {sizes}"

    def shared_memory(self, w: Writer) -> str:
        """A launch gives all of it as dynamic shared memory."""
        w.module.declarations["@shared = external addrspace(3) global [0 x i8], align 16"] = None
        return "@shared"

    def _barrier(self, w: Writer, name: str, scope: str) -> str:
        self.fence(w, "release", scope)
        w.intrinsic(name, "void")
        self.fence(w, "acquire", scope)
        return ""

    def builtin(self, w: Writer, name: Builtin, args: list[str]) -> str:
        match name:
            case Builtin.LOCAL_ID | Builtin.GROUP_ID:
                what = "workitem" if name is Builtin.LOCAL_ID else "workgroup"
                return w.intrinsic(f"amdgcn.{what}.id.{'xyz'[int(args[0])]}", "i32")
            case Builtin.LOCAL_SIZE:
                return w(
                    f"zext i16 {_dispatched(w, 'i16', _GROUP_SIZES + 2 * int(args[0]))} to i32"
                )
            case Builtin.GROUPS:
                items = _dispatched(w, "i32", _GRID_SIZES + 4 * int(args[0]))
                return w(f"udiv i32 {items}, {self.builtin(w, Builtin.LOCAL_SIZE, args)}")
            case Builtin.OFFSET:
                return "0"
            case Builtin.LANE:
                low = w.intrinsic("amdgcn.mbcnt.lo", "i32", ("i32", "-1"), ("i32", "0"))
                return (
                    low
                    if self.wave_size == 32
                    else w.intrinsic("amdgcn.mbcnt.hi", "i32", ("i32", "-1"), ("i32", low))
                )
            case Builtin.BALLOT:
                votes = w.intrinsic("amdgcn.ballot", f"i{self.wave_size}", ("i1", args[0]))
                return votes if self.wave_size == 64 else w(f"zext i32 {votes} to i64")
            case Builtin.ANY:
                return w(f"icmp ne i64 {self.builtin(w, Builtin.BALLOT, args)}, 0")
            case Builtin.SHUFFLE:
                place = w(f"shl i32 {args[1]}, 2")
                return w.intrinsic("amdgcn.ds.bpermute", "i32", ("i32", place), ("i32", args[0]))
            case Builtin.SUB_GROUP_BARRIER:
                return self._barrier(w, "amdgcn.wave.barrier", WARP)
            case Builtin.BARRIER:
                return self._barrier(w, "amdgcn.s.barrier", "block")

    def atomic(self, w: Writer, op: Op, kind: str, pointer: str, values: list[str]) -> str:
        order, aligned = f"{_SCOPES[op.attrs['scope']]} monotonic", f"align {int(kind[1:]) // 8}"
        operands = ", ".join(f"{kind} {each}" for each in values)
        match op.name:
            case "load":
                return w(f"load atomic {kind}, {pointer} {order}, {aligned}")
            case "store":
                w.do(f"store atomic {operands}, {pointer} {order}, {aligned}")
                return ""
            case "compare_swap":
                both = w(f"cmpxchg {pointer}, {operands} {order} monotonic")
                return w(f"extractvalue {{{kind}, i1}} {both}, 0")
        name = op.attrs["operation"]
        return w(f"atomicrmw {_UPDATES.get(name, name)} {pointer}, {operands} {order}")

    def fence(self, w: Writer, order: str, scope: str) -> None:
        w.do(f"fence {_SCOPES[scope]} {order}")

    def combine(self, units: Sequence[Definitions], form: str) -> bytes:
        module, machine = self.parse(units, _MODULE_FLAGS), self.machine(2)
        builder = llvm.create_pass_builder(
            machine, llvm.create_pipeline_tuning_options(speed_level=2)
        )
        builder.getModulePassManager().run(module, builder)
        if form == "object":
            return link(machine.emit_object(module))
        return (str(module) if form == "llvm" else machine.emit_assembly(module)).encode()

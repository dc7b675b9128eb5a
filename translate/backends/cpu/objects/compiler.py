"""LLVM's part in making an object, its LLVM IR or its assembly."""

import os
import re
import tempfile

import llvmlite.binding as llvm

from .....ir import Program
from ...base import TargetError
from ..codegen import TargetCpu, emit_object, optimize, parse, target_machine
from ..entry import ENTRY_NAME
from ..lowering import Lowered, lower
from ..sizes import BlockShapes
from .halves import CONVERSIONS
from .merge import merge

_PROBE = """
define <8 x double> @probe(<8 x double> %x, double %y) {
  %sum = fadd <8 x double> %x, %x
  %both = insertelement <8 x double> %sum, double %y, i32 0
  ret <8 x double> %both
}
"""
_STANDARD_ERROR = 2


class Compiler:
    def __init__(self, machine: TargetCpu, form: str) -> None:
        self.machine, self.form = machine, form

    def check(self) -> None:
        """Of a name that it does not know, LLVM only complains, or else it ends the process."""
        words = self.machine.features.split(",") if self.machine.features else []
        if not all(re.fullmatch(r"[+-]\w[\w.-]*", each, re.ASCII) for each in words):
            raise TargetError("features are a list such as +sve,-lse")
        if not re.fullmatch(r"[\w.-]+", self.machine.cpu, re.ASCII):
            raise TargetError(f"{self.machine.cpu} is not the name of a CPU")
        with tempfile.TemporaryFile() as log:
            if not (child := os.fork()):
                try:
                    os.dup2(log.fileno(), _STANDARD_ERROR)
                    emit_object(_PROBE, self.machine)
                    os._exit(0)
                finally:
                    os._exit(1)
            status = os.waitpid(child, 0)[1]
            log.seek(0)
            complaint = re.sub(
                r" \(ignoring.*", "", log.readline().decode(errors="replace")
            ).strip()
        if status or complaint:
            raise TargetError(f"LLVM does not take that CPU or those features: {complaint}")

    def kernel(
        self, program: Program, shapes: BlockShapes, in_clusters: bool, entry: str
    ) -> tuple[Lowered, bytes]:
        lowered = lower(
            program, shapes.block, in_clusters=in_clusters, size=shapes.size, machine=self.machine
        )
        text = lowered.text.replace(f"@{ENTRY_NAME}(", f"{entry}(")
        if self.form == "object":
            return lowered, emit_object(text, self.machine)
        return lowered, optimize(text, self.machine).as_bitcode()

    def combine(self, units: list[bytes], catalogue: str) -> bytes:
        module, machine = parse(catalogue + CONVERSIONS, self.machine), target_machine(self.machine)
        if self.form == "object":
            return merge([machine.emit_object(module), *units])
        for unit in units:
            module.link_in(llvm.parse_bitcode(unit))
        for function in module.functions:
            if not function.is_declaration:
                function.linkage = llvm.Linkage.internal
        return (str(module) if self.form == "llvm" else machine.emit_assembly(module)).encode()

"""Relocatable objects for CPUs, which `runtime/native/devices/cpu/standalone/` launches."""

import math
from pathlib import Path
from typing import NamedTuple

from .....ir import Unsupported
from .....ir.idioms.launches import calls_runtime
from ....contract import ObjectCode
from ....modules.binding import Binding, describe_data
from ....modules.builds import Build
from ...base import Job, Settings, Target, TargetError
from ..calls import NATIVE, CpuCalls
from ..sizes import shapes_for
from ..writer import Traits
from . import core, descriptions

HOST = "host"
_LINUX = "-unknown-linux-gnu"
# qemu 7 aborts at RISC-V's conversions of vectors toward zero.
_RISCV = Traits(strict=True, divides_vectors=True, truncates=False)
# The triple, the default CPU and features, the ABI and the traits.
_MACHINES = {
    "x86_64": (f"x86_64{_LINUX}", "x86-64-v3", "", "", Traits()),
    "aarch64": (f"aarch64{_LINUX}", "generic", "+neon", "", Traits(strict=True)),
    "riscv64": (f"riscv64{_LINUX}", "generic-rv64", "+m,+a,+f,+d,+c,+v", "lp64d", _RISCV),
}


class Piece(NamedTuple):
    """`units` are objects, or LLVM bitcode. The rest goes in one more, as LLVM IR by name."""

    units: list[bytes]
    definitions: dict[str, str]
    imports: list[str]
    kernels: dict[str, str]


class ObjectTarget(CpuCalls, Target[Piece]):
    forms = {"object": ".o", "llvm": ".ll", "asm": ".s"}  # noqa: RUF012
    keeps = NATIVE

    def __init__(self, name: str, settings: Settings) -> None:
        from ..codegen import TargetCpu, host  # LLVM takes a while to load
        from .compiler import Compiler

        super().__init__(name, settings)
        self.is_host = name == HOST
        machine = host() if self.is_host else TargetCpu(*_MACHINES[name])
        if settings.cpu:
            machine = machine._replace(
                cpu=settings.cpu, features="" if self.is_host else machine.features
            )
        features = ",".join(filter(None, [machine.features, settings.features]))
        self.compiler = Compiler(machine._replace(features=features), self.settings.form)
        if settings.cpu or settings.features:
            self.compiler.check()

    def kernel(self, job: Job) -> Piece:
        for op in job.program.ops():
            if calls_runtime(op) or op.name == "multicast_load":
                what = "dynamic parallelism" if calls_runtime(op) else "multicast addresses"
                raise Unsupported(f"objects have no {what}", op.address)
        info, binding = job.info, Binding(job.build, job.main)
        piece, rows = Piece([], {}, [], {}), list[ObjectCode]()
        in_clusters = math.prod(info.required_cluster) > 1
        for shapes in shapes_for(info, self.settings.blocks):
            entry = descriptions.global_name("kernel", job.module, f"{info.name}.{shapes.name}")
            program = shapes.prepare(job.program)
            lowered, unit = self.compiler.kernel(program, shapes, in_clusters, entry)
            places = [descriptions.place(job.module, binding.symbol(s)) for s in lowered.symbols]
            rows.append(descriptions.code(piece.definitions, job, shapes, lowered, entry, places))
            piece.units.append(unit)
            piece.imports.extend(descriptions.imports_of(lowered.text))
        descriptions.add_data(piece.definitions, job.module, binding.data())
        piece.kernels[info.name] = descriptions.kernel(piece.definitions, job, rows)
        return piece

    def variables(self, main: Build, module: int) -> Piece:
        piece = Piece([], {}, [], {})
        descriptions.add_data(piece.definitions, module, describe_data(main))
        descriptions.add_variables(piece.definitions, module, main)
        return piece

    def combine(self, pieces: list[Piece]) -> bytes:
        kernels: dict[str, str] = {}
        for name, description in (each for piece in pieces for each in piece.kernels.items()):
            if kernels.setdefault(name, description) != description:
                raise TargetError(f"two modules define {name}")
        definitions = {name: text for piece in pieces for name, text in piece.definitions.items()}
        imports = sorted({name for piece in pieces for name in piece.imports})
        text = descriptions.catalogue(definitions, [*kernels.values()], imports, core.stamp())
        return self.compiler.combine([unit for piece in pieces for unit in piece.units], text)

    def runtime(self) -> dict[Path, bytes]:
        return core.files()

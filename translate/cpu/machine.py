"""LLVM IR to an object file, for the host or for another CPU."""

from contextlib import suppress
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm


class Machine(NamedTuple):
    """All as LLVM names them."""

    triple: str
    cpu: str
    features: str
    abi: str = ""

    @property
    def is_strict(self) -> bool:
        """Whether it needs to be told of order and alignment in memory. x86 does not."""
        return not self.triple.startswith("x86_64")

    @property
    def has_masks(self) -> bool:
        """Whether loads, stores and gathers cost little more when some lanes sit out."""
        return {"+avx512bw", "+avx512vl"} <= set(self.features.split(","))


@cache
def host() -> Machine:
    features = ""
    with suppress(RuntimeError):  # not every system tells
        features = llvm.get_host_cpu_features().flatten()
    return Machine(llvm.get_default_triple(), llvm.get_host_cpu_name(), features)


@cache
def target_machine(machine: Machine) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm.Target.from_triple(machine.triple).create_target_machine(
        cpu=machine.cpu,
        features=machine.features,
        opt=2,
        reloc="pic",
        codemodel="small",
        abiname=machine.abi,
    )


def parse(text: str, machine: Machine) -> llvm.ModuleRef:
    layout = target_machine(machine).target_data
    head = f'target datalayout = "{layout}"\ntarget triple = "{machine.triple}"\n'
    module = llvm.parse_assembly(head + text)
    module.verify()
    return module


def optimize(text: str, machine: Machine | None = None) -> llvm.ModuleRef:
    machine = machine or host()
    module = parse(text, machine)
    # The code is vectorised and unrolled already; more of either only costs compile time.
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
    builder = llvm.create_pass_builder(target_machine(machine), options)
    builder.getModulePassManager().run(module, builder)
    return module


def emit_object(text: str, machine: Machine | None = None) -> bytes:
    return target_machine(machine or host()).emit_object(optimize(text, machine))

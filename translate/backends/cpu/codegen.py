"""LLVM IR to an object file, for the host or for another CPU."""

from contextlib import suppress
from functools import cache
from typing import NamedTuple

import llvmlite.binding as llvm

from .writer import Traits

# These passes take more than linear time, or stretch live ranges so that others do.
_NOT_FOR_LONG_CODE, _MOST_LINES = ("machine-licm", "post-ra", "cgp"), 30_000
# LLVM's own pipeline runs its slowest passes many times, which gains little in all but short code.
_SHORT_PIPELINE = ("sroa", "sccp", "simplify_cfg", "instruction_combine", "jump_threading")
_SHORT_PIPELINE += ("simplify_cfg", "aggressive_dce")
_MOST_LINES_FOR_FULL_PIPELINE = 6_000


class TargetCpu(NamedTuple):
    """The names are those of LLVM."""

    triple: str
    cpu: str
    features: str
    abi: str = ""
    traits: Traits = Traits()

    @property
    def has_masks(self) -> bool:
        """Whether loads, stores and gathers cost little more when some lanes sit out."""
        return {"+avx512bw", "+avx512vl"} <= set(self.features.split(","))

    @property
    def resident_sums(self) -> int:
        """How many sums of 16 lanes stay in registers, with as many left for their factors."""
        return 16 if "+avx512f" in self.features.split(",") else 0


@cache
def host() -> TargetCpu:
    features = ""
    with suppress(RuntimeError):  # not every system tells
        features = llvm.get_host_cpu_features().flatten()
    triple = llvm.get_default_triple()
    traits = Traits(strict=not triple.startswith("x86_64"))
    return TargetCpu(triple, llvm.get_host_cpu_name(), features, "", traits)


@cache
def target_machine(machine: TargetCpu) -> llvm.TargetMachine:
    # In long code this pass stretches live ranges, and register allocation becomes quadratic.
    llvm.set_option("", "-disable-machine-sink")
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


def parse(text: str, machine: TargetCpu) -> llvm.ModuleRef:
    layout = target_machine(machine).target_data
    head = f'target datalayout = "{layout}"\ntarget triple = "{machine.triple}"\n'
    module = llvm.parse_assembly(head + text)
    module.verify()
    return module


def optimize(text: str, machine: TargetCpu | None = None) -> llvm.ModuleRef:
    machine = machine or host()
    module = parse(text, machine)
    # The code is vectorised and unrolled already; more of either only costs compile time.
    options = llvm.create_pipeline_tuning_options(speed_level=2)
    options.loop_vectorization = options.slp_vectorization = options.loop_unrolling = False
    builder = llvm.create_pass_builder(target_machine(machine), options)
    if text.count("\n") <= _MOST_LINES_FOR_FULL_PIPELINE:
        passes = builder.getModulePassManager()
    else:
        passes = llvm.create_new_module_pass_manager()
        for name in _SHORT_PIPELINE:
            getattr(passes, f"add_{name}_pass")()
    passes.run(module, builder)
    return module


def emit_object(text: str, machine: TargetCpu | None = None) -> bytes:
    is_long = text.count("\n") > _MOST_LINES
    for option in _NOT_FOR_LONG_CODE:
        llvm.set_option("", f"-disable-{option}={int(is_long)}")
    return target_machine(machine or host()).emit_object(optimize(text, machine))

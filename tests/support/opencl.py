"""Exported kernels on Intel's OpenCL runtime for CPUs, launched by `examples/opencl.py`."""

import json
import os
import runpy
import sys
from functools import cache
from pathlib import Path

import numpy as np

from support.toolkit import REPOSITORY, SCRIPTS, succeed

# Each way's target and sub-group size.
GPUS = {f"{target}{size}": (target, size) for target in ("opencl", "spirv") for size in (32, 64)}


@cache
def _example():
    """The wheel's own registration has a placeholder for its path."""
    library = Path(sys.prefix, "lib/libintelocl.so")
    assert library.exists(), "Intel's OpenCL runtime is missing: run tools/setup"
    os.environ.update(OCL_ICD_VENDORS=str(library), PYOPENCL_NO_CACHE="1")
    return runpy.run_path(REPOSITORY / "examples/opencl.py")["Exported"]


def export(binary, way, *options):
    target, size = GPUS[way]
    output = binary.with_suffix(f".{way}")
    options += ("--cpu", f"wave{size}") * (target == "spirv")
    command = binary, "--target", target, "--jobs", 1, "-o", output, *options
    succeed(SCRIPTS / "cubin-translate", *command, timeout=3000)
    return output


def manifest_of(output):
    return json.loads(Path(f"{output}.json").read_text())


class OnOpenCl:
    def __init__(self, output, sub_group_size=None):
        self.exported = _example()(output, sub_group_size)
        self.kernels = {each["name"]: each for each in self.exported.manifest["kernels"]}

    def launch(self, name, grid, block, *args, shared=0, **variables):
        places = {n: self.exported.variable(n).view(v.dtype) for n, v in variables.items()}
        for each, value in variables.items():
            places[each][...] = value
        self.exported.launch(name, grid, block, *args, shared=shared)
        for each, value in variables.items():
            np.copyto(value, places[each])


def open_on_opencl(way, binary, *options):
    return OnOpenCl(export(binary, way, *options), GPUS[way][1])

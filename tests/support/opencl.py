"""Exported kernels on Intel's OpenCL runtime for CPUs, launched by `examples/opencl.py`."""

import atexit
import io
import json
import multiprocessing
import os
import re
import runpy
import sys
import warnings
from contextlib import redirect_stderr, redirect_stdout
from functools import cache
from pathlib import Path

import numpy as np

from support.toolkit import REPOSITORY, SCRIPTS, succeed

# Each way's target and sub-group size.
GPUS = {f"{target}{size}": (target, size) for target in ("opencl", "spirv") for size in (32, 64)}


def opencl_environment():
    """The wheel's own registration with the loader has a placeholder for its path."""
    library = Path(sys.prefix, "lib/libintelocl.so")
    assert library.exists(), "Intel's OpenCL runtime is missing: run tools/setup"
    return {"OCL_ICD_VENDORS": str(library), "PYOPENCL_NO_CACHE": "1"}


def export(binary, way, *options):
    target, size = GPUS[way]
    output = binary.with_suffix(f".{way}")
    options += ("--cpu", f"wave{size}") * (target == "spirv")
    command = binary, "--target", target, "--jobs", 1, "-o", output, *options
    succeed(SCRIPTS / "cubin-translate", *command, timeout=3000)
    return output


def manifest_of(output):
    return json.loads(Path(f"{output}.json").read_text())


_built = {}


def _build(key, output, sub_group_size):
    os.environ.update(opencl_environment())
    warnings.filterwarnings("ignore", "Non-empty compiler output")
    example = runpy.run_path(str(REPOSITORY / "examples/opencl.py"))
    _built.clear()
    try:
        _built[key] = example["Exported"](output, sub_group_size)
    except example["cl"].Error as error:  # which cannot leave this process
        raise RuntimeError(str(error)) from None


def _launch(key, name, grid, block, args, shared, room, variables):
    places = {n: _built[key].variable(n).view(v.dtype) for n, v in variables.items()}
    for each, value in variables.items():
        places[each][...] = value
    _built[key].print_buffer_size = room
    with redirect_stdout(printed := io.StringIO()), redirect_stderr(printed):
        _built[key].launch(name, grid, block, *args, shared=shared)
    return printed.getvalue(), [*args, *map(np.array, places.values())]


@cache
def _process():
    """The runtime has threads and an LLVM of its own, which other tests should not inherit."""
    pool = multiprocessing.get_context("spawn").Pool(1)
    atexit.register(pool.terminate)
    return pool


class OnOpenCl:
    """Only the latest one can launch."""

    def __init__(self, output, sub_group_size=None):
        manifest = manifest_of(output)
        self.kernels = {each["name"]: each for each in manifest["kernels"]}
        if manifest["target"] == "spirv":
            succeed("spirv-val", output)
        self._call(_build, output, sub_group_size)

    def _call(self, function, *args):
        return _process().apply_async(function, (id(self), *args)).get(timeout=900)

    def launch(self, name, grid, block, *args, shared=0, room=1 << 16, **variables):
        """Returns what was printed, for which there are `room` bytes."""
        printed, results = self._call(_launch, name, grid, block, args, shared, room, variables)
        for value, result in zip([*args, *variables.values()], results, strict=True):
            if isinstance(value, np.ndarray):
                value[...] = result
        return printed


def open_on_opencl(way, binary, *options):
    return OnOpenCl(export(binary, way, *options), GPUS[way][1])


def device_environment():
    """For `cubin-run --backend opencl`. The wheel has Khronos's loader too."""
    library = Path(opencl_environment()["OCL_ICD_VENDORS"])
    return {
        "LD_LIBRARY_PATH": str(library.parent),
        "OCL_ICD_FILENAMES": str(library),
        "OCL_ICD_VENDORS": os.devnull,
    }


def launches_in(summary):
    """How many ran on the device, and how many on the CPU."""
    pattern = r"(\d+) launch.* ran on opencl.*, and (\d*).* on the CPU"
    return tuple(int(each or 0) for each in re.search(pattern, summary).groups())

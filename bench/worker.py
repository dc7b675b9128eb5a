"""One side of a comparison, in a process of its own. PoCL's runs in PoCL's environment.

Each line that it reads has a workload's name and a number of launches. It answers with the best
time. A workload's first launch is checked against numpy, and is not timed.
"""

import ctypes
import math
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from workloads import WORKLOADS, Workload

# What runs a kernel to its end, and what gives its output.
Prepared = tuple[Callable[[], object], Callable[[], np.ndarray]]


def _placed(work: Workload, place: Callable[[np.ndarray], Any]) -> list[Any]:
    return [place(each) if isinstance(each, np.ndarray) else each for each in work.args]


def cubinkit(path: str, name: str, work: Workload) -> Prepared:
    from cubinkit import runtime

    run, args = runtime.load(path)[name][work.grid, work.block], _placed(work, runtime.to_device)
    return lambda: run(*args), lambda: np.asarray(args[-1])


@cache
def opencl_context(maker: str) -> Any:
    import pyopencl as cl

    platform = next(each for each in cl.get_platforms() if maker in each.name)
    return cl.Context(platform.get_devices()[:1])


def opencl(path: str, name: str, work: Workload, maker: str = "") -> Prepared:
    import pyopencl as cl

    program = cl.Program(opencl_context(maker), Path(path).read_text()).build()
    return in_opencl(cl.CommandQueue(opencl_context(maker)), cl.Kernel(program, name), work)


def in_opencl(queue: Any, kernel: Any, work: Workload) -> Prepared:
    import pyopencl as cl

    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    args = _placed(work, lambda array: cl.Buffer(queue.context, flags, hostbuf=array))
    kernel.set_args(*args)
    size = tuple(blocks * threads for blocks, threads in zip(work.grid, work.block, strict=True))

    def output() -> np.ndarray:
        cl.enqueue_copy(queue, work.args[-1], args[-1])
        return work.args[-1]

    return lambda: cl.enqueue_nd_range_kernel(queue, kernel, size, work.block).wait(), output


def c(path: str, name: str, work: Workload) -> Prepared:
    args = [np.ctypeslib.as_ctypes(np.array(each, copy=None)) for each in work.args]
    function = ctypes.CDLL(path)[name]
    return lambda: function(*args, math.prod(work.grid)), lambda: work.args[-1]


POCL = "Portable"  # in the name of its platform
SIDES = {"cubinkit": cubinkit, "opencl": opencl, "pocl": partial(opencl, maker=POCL), "c": c}


def seconds(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def main(side: str, path: str) -> None:
    current = None
    for name, count in map(str.split, sys.stdin):
        if name != current:
            current, work = name, WORKLOADS[name]()
            run, output = SIDES[side](path, name, work)
            run()
            work.check(output())
        print(min(seconds(run) for _ in range(int(count))), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Runs in PoCL's environment. Reads a workload's name, then answers each line with one timing."""

import sys
import time
from pathlib import Path

import numpy as np
import pyopencl as cl
from workloads import WORKLOADS


def main() -> None:
    platform = next(each for each in cl.get_platforms() if "Portable" in each.name)
    context = cl.Context(platform.get_devices()[:1])
    queue = cl.CommandQueue(context)
    program = cl.Program(context, Path(__file__).with_name("kernels.cl").read_text()).build()
    work = WORKLOADS[sys.argv[1]]()
    kernel = cl.Kernel(program, sys.argv[1])
    flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
    args = [
        cl.Buffer(context, flags, hostbuf=a) if isinstance(a, np.ndarray) else a for a in work.args
    ]
    kernel.set_args(*args)
    size = tuple(blocks * threads for blocks, threads in zip(work.grid, work.block, strict=True))

    def launch() -> float:
        start = time.perf_counter()
        cl.enqueue_nd_range_kernel(queue, kernel, size, work.block).wait()
        return time.perf_counter() - start

    launch()
    cl.enqueue_copy(queue, work.args[-1], args[-1])
    work.check(work.args[-1])
    print(f"{platform.version.split()[3]} {context.devices[0].max_compute_units}", flush=True)
    for line in sys.stdin:
        print(min(launch() for _ in range(int(line))), flush=True)


if __name__ == "__main__":
    main()

"""Times what is not a kernel's inner loop, each against a peer. See docs/performance.md."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import click
from suite import CUBIN_RUN, HERE, NVCC, thread_settings

Row = tuple[str, float, float]
ROUNDS = 5
VECTOR_ADD = """
__global__ void add(float* x, float* y) { y[threadIdx.x] += x[threadIdx.x]; }
int main() {
  float *x, last;
  cudaMalloc(&x, 2048), cudaMemset(x, 0, 2048), add<<<1, 256>>>(x, x + 256);
  return cudaMemcpy(&last, x + 511, 4, cudaMemcpyDeviceToHost);
}"""


def long_kernel(statements: int) -> str:
    """Straight code with an instruction mix like a library's. It is CUDA, and OpenCL."""
    steps = [
        "a = a * 0.5f + b * {n}.25f * c;",
        "k = (k ^ k >> {m}) * 0x9e3779b9u + {n};",
        "b = k & 1 << {m} ? b * 0.75f + in[i + {n}] : a * 0.001f;",
        "c = fmin(c * 0.5f + a, 0.{n}f);",
    ]
    body = "\n".join(steps[n % 4].format(n=n, m=n % 13 + 1) for n in range(statements))
    return f"""KERNEL void chain(GLOBAL const float* in, GLOBAL float* out) {{
      unsigned i = INDEX, k = i; float a = in[i], b = 1, c = 2;\n{body}\nout[i] = a + b + c; }}"""


class Bench:
    def __init__(self, folder: Path, pocl: str) -> None:
        self.folder, self.pocl = folder, Path(pocl, "bin/python")

    def build(self, source: str, name: str, *flags: str) -> Path:
        names = 'KERNEL extern "C" __global__', "GLOBAL", "INDEX blockIdx.x * 256 + threadIdx.x"
        path = self.folder / f"{name}.cu"
        path.write_text("".join(f"#define {each}\n" for each in names) + source)
        command = [NVCC, "-arch=sm_80", f"-L{NVCC.parents[1]}/lib", *flags, path]
        subprocess.run([*command, "-o", self.folder / name], check=True)
        return self.folder / name

    def ask(self, peer: bool, *args: object) -> list[float]:
        """The figures that a function of probes.py gives, in a new process with an empty cache."""
        with tempfile.TemporaryDirectory() as cache:
            caches = dict.fromkeys(
                ("CUBINKIT_CACHE_DIR", "POCL_CACHE_DIR", "XDG_CACHE_HOME"), cache
            )
            when = "hot" if args[0] == "first_result" else "always"
            python = [self.pocl] if peer else [CUBIN_RUN, f"--optimize={when}", sys.executable]
            command = [*python, HERE / "probes.py", *map(str, args)]
            return [*map(float, subprocess.check_output(command, env=os.environ | caches).split())]

    def cold(self) -> Iterator[Row]:
        cubin = self.build((HERE / "kernels.cu").read_text(), "kernels", "-cubin")
        chain = self.build(long_kernel(1450), "chain", "-cubin")
        head = "#define KERNEL __kernel\n#define GLOBAL __global\n#define INDEX get_global_id(0)\n"
        texts = (HERE / "kernels.cl").read_text().split("__kernel")
        for name in ("saxpy", "reduce", "sgemm", "softmax", "chain"):
            own = [f"{texts[0]}__kernel{each}" for each in texts if f" {name}(" in each]
            (source := self.folder / "k.cl").write_text(own[0] if own else head + long_kernel(1450))
            ours = partial(
                self.ask, False, "first_result", "cubinkit", cubin if own else chain, name
            )
            theirs = partial(self.ask, True, "first_result", "pocl", source, name)
            yield f"First result, {name} / PoCL", *best(lambda: ours()[0], lambda: theirs()[0])  # noqa: B023

    def warm(self) -> Iterator[Row]:
        commands = (
            [CUBIN_RUN, self.build(VECTOR_ADD, "add")],
            [sys.executable, "-c", "import click"],
        )
        yield "Warm process / import click", *best(*(partial(whole, each) for each in commands))

    def launch(self) -> Iterator[Row]:
        cubin = self.build("KERNEL void empty() {}", "empty", "-cubin")
        times = best(
            lambda: self.ask(False, "our_launch", cubin)[0],
            lambda: self.ask(True, "pocl_launch")[0],
        )
        yield "Empty launch and sync / PoCL", *times

    def copy(self) -> Iterator[Row]:
        yield "256 MiB on the device / memcpy", *self.ask(False, "copy")

    def cublas(self) -> Iterator[Row]:
        yield "cuBLAS SGEMM 1024 / OpenBLAS", *self.ask(False, "sgemm", NVCC.parents[1] / "lib")

    def growth(self) -> Iterator[Row]:
        cubin = self.build((HERE / "kernels.cu").read_text(), "kernels", "-cubin")
        yield "Run time, 10x the grid", *self.ask(False, "grids", cubin)
        chains = [self.build(long_kernel(n), f"chain{n}", "-cubin") for n in (3620, 362)]
        for tier in ("interpreter", "cpu"):
            large, small = (self.ask(False, "translation", each, tier) for each in chains)
            yield f"10x the code, {tier}: time", large[0], small[0]
            yield f"10x the code, {tier}: kB", large[1], small[1]


def whole(command: list[str | Path]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True)
    return time.perf_counter() - start


def best(*sides: Callable[[], float]) -> list[float]:
    return [*map(min, zip(*([side() for side in sides] for _ in range(ROUNDS)), strict=True))]


PARTS = ("cold", "warm", "launch", "copy", "cublas", "growth")


@click.command(help=__doc__)
@click.option("--pocl", default=".pocl", help="PoCL's environment.")
@click.option("--threads", default=len(os.sched_getaffinity(0)), help="Threads for both sides.")
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
def main(pocl: str, threads: int, parts: tuple[str, ...]) -> None:
    os.environ.update(thread_settings(threads))
    click.echo(f"{'Seconds':34}{'first':>10}{'second':>10}{'ratio':>8}")
    with tempfile.TemporaryDirectory() as folder:
        for part in parts or PARTS:
            for name, first, second in getattr(Bench(Path(folder), pocl), part)():
                click.echo(f"{name:34}{first:10.3g}{second:10.3g}{first / second:8.2f}")


if __name__ == "__main__":
    main()

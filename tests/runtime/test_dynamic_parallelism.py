"""Kernels that launch kernels."""

import numpy as np
import pytest

from support import driver
from support.toolkit import CUDA, FIXTURES, cubin_run, cubin_translate, nvcc, nvidia

BOTH_CODES = "-rdc=true", "-gencode=arch=compute_80,code=[sm_80,compute_80]", "-lcudadevrt"
FAILURES = r"""
#include <cstdio>
#include <cstring>
__global__ void faulty(int* p) { *p = 1; }
__global__ void refused() { asm("pmevent 1;"); printf("ran\n"); }
__global__ void later() { printf("later\n"); }
__global__ void idle() {}
__global__ void endless() { endless<<<1, 1, 0, cudaStreamTailLaunch>>>(); }
__global__ void parent(char how, cudaStream_t stream) {
  if (how == 'f') faulty<<<1, 1>>>(nullptr);
  if (how == 'r') refused<<<1, 1>>>();
  if (how == 's') idle<<<1, 1, 0, stream>>>();
  if (how == 'e') endless<<<1, 1>>>();
  if (how != 't') return later<<<1, 1, 0, cudaStreamTailLaunch>>>();
  int made = 0;
  while (idle<<<1, 1, 0, cudaStreamTailLaunch>>>(), !cudaPeekAtLastError()) made++;
  printf("%d %s\n", made, cudaGetErrorName(cudaGetLastError()));
}
int main(int, char** args) {
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  parent<<<1, 1>>>(*args[1], stream);
  puts(cudaGetErrorName(cudaDeviceSynchronize()));
}"""
CHILD = "__global__ void child(int* out, int n) { out[threadIdx.x] = n * threadIdx.x; }"
PARENT = """
__global__ void child(int* out, int n);
extern "C" __global__ void k(int* out, int n) {
  child<<<1, 8>>>(out + 8 * threadIdx.x, n + threadIdx.x);
}"""
# As the programming guide's section on launches from PTX has it.
FROM_PTX = """
.extern .func (.param .b64 r) cudaGetParameterBuffer(.param .b64 alignment, .param .b64 size);
.extern .func (.param .b32 r) cudaLaunchDevice(.param .b64 f, .param .b64 buffer,
  .param .align 4 .b8 grid[12], .param .align 4 .b8 block[12], .param .b32 s, .param .b64 stream);
.entry child(.param .u64 out) {
  .reg .b64 p; .reg .b32 old;
  ld.param.u64 p, [out]; atom.add.u32 old, [p], 1;
}
.entry k(.param .u64 out) {
  .reg .b64 p, buffer, f; .reg .b32 status; .param .align 4 .b8 grid[12], block[12];
  ld.param.u64 p, [out]; mov.u64 f, child;
  call (buffer), cudaGetParameterBuffer, (8, 8); st.u64 [buffer], p;
  st.param.b32 [grid], 2; st.param.b32 [grid+4], 3; st.param.b32 [grid+8], 1;
  st.param.b32 [block], 5; st.param.b32 [block+4], 1; st.param.b32 [block+8], 7;
  call (status), cudaLaunchDevice, (f, buffer, grid, block, 0, 0); st.u32 [p+4], status;
}"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("launches")


def test_the_program_checks_itself(folder):
    program = nvcc(FIXTURES / "programs/dynamic/launches.cu", folder / "launches", *BOTH_CODES)
    for options in (["--source=sass", "--optimize=always"], ["--source=ptx"]):
        done = cubin_run(*options, program)
        assert (done.returncode, done.stdout, done.stderr) == (0, "ok\n", ""), options


def test_failures_are_reported(folder):
    program = nvcc(FAILURES, folder / "failures", *BOTH_CODES)
    for how, status, output, message in [
        ("fault", 0, "cudaErrorIllegalAddress", "kernel faulty(int*) (_Z6faultyPi) stopped"),
        ("refusal", 1, "cudaErrorNoKernelImageForDevice", "cannot translate kernel refused()"),
        ("stream", 0, "cudaErrorInvalidResourceHandle", "which no kernel has made"),
        ("endless", 0, "cudaErrorLaunchTimeout", "the time limit has passed"),
        ("tails", 0, "2048 cudaErrorLaunchPendingCountExceeded\ncudaSuccess", "a tail launch"),
    ]:
        done = cubin_run("--source=sass", *["--timeout=0.3"] * (how == "endless"), program, how)
        assert (done.returncode, done.stdout) == (status, output + "\n"), done.stderr
        assert message in done.stderr


def test_parents_and_children_that_the_driver_links(folder):
    def forms(source, name):
        return [
            (type, nvcc(source, folder / f"{name}.{flag}", f"-{flag}", "-rdc=true", "-arch=sm_80"))
            for type, flag in ((driver.PTX, "ptx"), (driver.CUBIN, "cubin"))
        ]

    children, library = forms(CHILD, "child"), (driver.LIBRARY, CUDA / "lib/libcudadevrt.a")
    for parent in forms(PARENT, "parent"):
        for child in children:
            code, image = driver.link(parent, child, library)
            assert code == 0, image
            driver.launch(driver.load(image), "k", 4, out := np.zeros(32, np.int32), np.int32(3))
            assert out.tolist() == [(3 + i // 8) * (i % 8) for i in range(32)]


def test_the_documented_calls_of_ptx_run_and_are_not_exported(folder):
    (path := folder / "launch.ptx").write_text(driver.HEAD + FROM_PTX)
    driver.launch(driver.load(path.read_bytes()), "k", 1, out := np.array([0, -1], np.int32))
    assert out.tolist() == [2 * 3 * 5 * 7, 0]
    nvidia("ptxas", "-arch=sm_80", "-c", path, "-o", cubin := folder / "launch.cubin")
    for target in ("host", "opencl", "ptx"):
        done = cubin_translate(cubin, "--target", target, "--kernel", "k", "-o", folder / "out")
        assert done.returncode == 1 and "dynamic parallelism" in done.stderr, done.stderr

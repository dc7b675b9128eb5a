"""`cuLink*`, for each mixture of PTX and relocatable cubins."""

import numpy as np
import pytest

from support import driver
from support.driver import CUBIN, FATBIN, LIBRARY, OBJECT, PTX
from support.toolkit import CUDA, cubin_inspect, cubin_run, nvcc, succeed

CALLER = """
struct Pair { int a, b; };
extern __device__ Pair blend(const float*, int, double, char);
static __device__ __noinline__ int own(int x) { return x + 1000; }
__device__ __noinline__ inline int common(int x) { return 3 * x; }
extern "C" __global__ void k(int* out, int n) {
  float numbers[8];
  for (int i = 0; i < 8; i++) numbers[i] = i * n;
  Pair found = blend(numbers, threadIdx.x % 8, 0.5 * n, 3);
  out[threadIdx.x] = own(found.a) + common(found.b) / n;
}"""
CALLEE = """
struct Pair { int a, b; };
static __device__ int bias = 7;
static __device__ __noinline__ int own(int x) { return x * 2; }
__device__ __noinline__ inline int common(int x) { return 3 * x; }
__device__ Pair blend(const float* p, int i, double d, char c) {
  volatile int mine[4] = {c, bias++ * 0, 2, 3};
  return {own(p[i] + d * 1.25), common(mine[i % 4])};
}"""
USER = """
extern __device__ int counter, (*chosen)(int);
extern __constant__ int table[8];
__constant__ int mine[3] = {1, 2, 3};
extern __device__ int swap(int);
extern __shared__ int spare[];
extern "C" __global__ void k(int* out, int n) {
  __shared__ int here[32];
  int t = threadIdx.x;
  here[t] = t, spare[t] = 2 * t;
  int swapped = swap(t + 50);
  out[t] = swapped + here[31 - t] + spare[31 - t] + table[t % 8] + table[5];
  out[t] += mine[n] + chosen(counter);
}"""
DATA = """
__device__ int counter = 11;
__constant__ int table[8] = {0, 10, 20, 30, 40, 50, 60, 70};
static __device__ int square(int x) { return x * x; }
__device__ int (*chosen)(int) = square;
__device__ int swap(int x) {
  __shared__ int there[32];
  there[threadIdx.x] = x;
  __syncthreads();
  return there[threadIdx.x ^ 1];
}"""
FLAGS = {PTX: "-ptx", CUBIN: "-cubin", FATBIN: "-fatbin", OBJECT: "-c"}


def compiled(source, type, folder, name, sm=80):
    return type, nvcc(source, folder / f"{name}.bin", FLAGS[type], "-rdc=true", f"-arch=sm_{sm}")


def results(image, n):
    driver.launch(driver.load(image), "k", 32, out := np.zeros(32, np.int32), np.int32(n))
    return out.tolist()


@pytest.mark.parametrize("first", [PTX, CUBIN])
@pytest.mark.parametrize("second", [PTX, CUBIN, FATBIN, OBJECT])
def test_calls(first, second, tmp_path):
    inputs = compiled(CALLER, first, tmp_path, "a"), compiled(CALLEE, second, tmp_path, "b")
    code, image = driver.link(*inputs)
    assert code == 0, image
    expected = [1000 + 2 * (t % 8 * 8 + 5) + 9 * (3, 0, 2, 3)[t % 4] // 8 for t in range(32)]
    assert results(image, 8) == expected


def test_variables_in_every_space(tmp_path):
    expected = [(t ^ 1) + 50 + 3 * (31 - t) + t % 8 * 10 + 50 + 3 + 121 for t in range(32)]
    for type in (PTX, CUBIN):
        code, image = driver.link(
            compiled(USER, type, tmp_path, "a"), compiled(DATA, type, tmp_path, "b")
        )
        assert code == 0, image
        assert results(image, 2) == expected


@pytest.mark.parametrize("sm", [75, 90, 120])
def test_a_relocatable_cubin_is_linked_when_it_is_loaded(sm, tmp_path):
    cubin = compiled(DATA + USER, CUBIN, tmp_path, "a", sm)[1]
    expected = [(t ^ 1) + 50 + 3 * (31 - t) + t % 8 * 10 + 50 + 1 + 121 for t in range(32)]
    assert results(cubin.read_bytes(), 0) == expected


def test_a_library_gives_only_what_is_needed(tmp_path):
    members = [compiled(s, OBJECT, tmp_path, n)[1] for s, n in ((CALLEE, "b"), (USER, "c"))]
    succeed("ar", "rc", tmp_path / "lib.a", *members)
    libraries = [(LIBRARY, each) for each in (CUDA / "lib/libcudadevrt.a", tmp_path / "lib.a")]
    code, image = driver.link(compiled(CALLER, PTX, tmp_path, "a"), *libraries)
    assert code == 0, image
    assert results(image, 8)[1] == 1026


@pytest.mark.parametrize("type", [PTX, CUBIN])
def test_errors_are_in_the_log(type, tmp_path):
    caller, callee = compiled(CALLER, type, tmp_path, "a"), compiled(CALLEE, type, tmp_path, "b")
    assert driver.link(caller) == (200, "error: cannot link: nothing defines _Z5blendPKfidc\n")
    assert driver.link(caller, callee, callee)[1].endswith("_Z5blendPKfidc is defined twice\n")
    (tmp_path / "bad.ptx").write_text(driver.HEAD + ".entry k( {}")
    code, log = driver.link((PTX, tmp_path / "bad.ptx"))
    assert code == 218 and "cannot link bad.ptx: line 4, column 11: expected" in log


@pytest.mark.parametrize("code", ["compute_80", "[sm_80,compute_80]"])
def test_a_program_whose_ptx_is_in_parts(code, tmp_path):
    (tmp_path / "b.cu").write_text("__device__ int three() { return 3; }")
    source = """#include <cstdio>
      extern __device__ int three();
      __global__ void k() { printf("%d", three()); asm("pmevent 1;"); }
      int main() { k<<<1, 2>>>(); return cudaDeviceSynchronize(); }"""
    flags = "-rdc=true", f"-gencode=arch=compute_80,code={code}"
    done = cubin_run(nvcc(source, tmp_path / "program", tmp_path / "b.cu", *flags))
    assert (done.returncode, done.stdout) == (0, "33"), done.stderr
    assert "100.00% of 1 kernel " in cubin_inspect("coverage", tmp_path / "program").stdout

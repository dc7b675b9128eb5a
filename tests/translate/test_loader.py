"""What a module's data and attributes say is honoured, or else refused."""

import sys

import numpy as np
import pytest

from cubinkit import fatbin, runtime
from cubinkit.translate.contract import Question, Topic, Variant
from cubinkit.translate.modules.builds import SassBuild
from cubinkit.translate.record import encode
from cubinkit.translate.service import server

from support.driver import HEAD
from support.toolkit import build_cubin, build_program, cubin_run, nvcc

PACKED = """
__device__ __noinline__ int twice(int x) { return 2 * x; }
__device__ __noinline__ int thrice(int x) { return 3 * x; }
__device__ int seven = 7;
struct __attribute__((packed)) Entry { char tag; int (*f)(int); int* p; int after; };
__device__ Entry table[2] = {{1, twice, &seven, 1234}, {2, thrice, &seven, 5678}};
extern "C" __global__ void k(int* out, int i) {
  out[0] = table[i].f(*table[i].p), out[1] = table[i].after, out[2] = table[i].tag;
}"""
TOKENS = """
#include <cstdio>
__global__ void make(unsigned long long* token) {
  __shared__ unsigned long long barrier;
  unsigned at = __cvta_generic_to_shared(&barrier);
  asm volatile("mbarrier.init.shared.b64 [%0], 9;" ::"r"(at));
  asm volatile("mbarrier.arrive.noComplete.shared.b64 %0, [%1], 2;" : "=l"(*token) : "r"(at));
}
// pmevent makes it run from PTX.
__global__ void read(unsigned long long* token) {
  int count;
  asm volatile("pmevent 1; mbarrier.pending_count.b64 %0, %1;" : "=r"(count) : "l"(*token));
  printf("%d\\n", count);
}
int main() {
  unsigned long long* token;
  cudaMalloc(&token, 8), make<<<1, 1>>>(token), read<<<1, 1>>>(token), cudaDeviceSynchronize();
}"""
CLUSTERS = """
#include "../hosts/host.h"
__global__ void __cluster_dims__(2, 1, 1) fixed() {}
__global__ void __cluster_dims__() needs() {}
__global__ void __launch_bounds__(32, 1, 2) bounded() {}
int main() {
  GIVES(cudaFuncSetAttribute(fixed, cudaFuncAttributeRequiredClusterWidth, 4),
        cudaErrorNotPermitted);
  cudaLaunchAttribute four = {cudaLaunchAttributeClusterDimension};
  four.val.clusterDim = {4, 1, 1};
  cudaLaunchConfig_t with = {4, 32, 0, 0, &four, 1}, without = {4, 32};
  GIVES(cudaLaunchKernelEx(&without, needs), cudaErrorInvalidClusterSize);
  GIVES(cudaLaunchKernelEx(&with, bounded), cudaErrorInvalidClusterSize);
  CUDA(cudaLaunchKernelEx(&with, needs));
  return ok();
}"""


@pytest.mark.parametrize("flags", [["-cubin", "-rdc=true"], ["-cubin", "-G"], ["-ptx"]])
def test_pointers_in_a_packed_structure(flags, tmp_path):
    out = np.zeros(3, "i4")
    runtime.load(nvcc(PACKED, tmp_path / "k.bin", "-arch=sm_80", *flags))["k"][1, 1](out, 1)
    assert out.tolist() == [21, 5678, 2]


def test_an_unknown_relocation_is_refused(tmp_path):
    data = bytearray(build_cubin(PACKED, tmp_path / "k.cubin", "-G").read_bytes())
    table = fatbin.Cubin(bytes(data)).elf.find(".rel.nv.global.init")
    for entry in range(table.offset, table.offset + table.size, 16):
        data[entry + 8] = 1  # R_CUDA_32
    with pytest.raises(runtime.KernelRefused, match="the module's data has relocation 1"):
        runtime.load(bytes(data))["k"][1, 1](np.zeros(3, "i4"), 1)


def test_data_that_points_to_nothing_is_refused():
    text = HEAD + ".extern .global .u32 missing;\n.global .u64 p = generic(missing);\n"
    with pytest.raises(runtime.KernelRefused, match="missing, which the module does not define"):
        runtime.load(f"{text}.visible .entry k() {{ ret; }}".encode())["k"][1, 1]()


def test_a_grid_of_clusters_is_refused(tmp_path):
    source = 'extern "C" __global__ void __block_size__((32, 1, 1), (2, 1, 1)) k(int* p) {*p = 1;}'
    kernel = runtime.load(nvcc(source, tmp_path / "k.cubin", "-cubin", "-arch=sm_90"))["k"]
    with pytest.raises(runtime.KernelRefused, match="blocksareclusters"):
        kernel[2, 32](np.zeros(1, "i4"))


def test_machine_code_and_ptx_agree_on_a_barrier_s_state(tmp_path):
    assert cubin_run(nvcc(TOKENS, tmp_path / "tokens", "-arch=sm_80")).stdout == "9\n"


@pytest.mark.parametrize("code", ["sass", "ptx"])
def test_a_kernel_s_demands_on_clusters(code, tmp_path):
    done = cubin_run(build_program(CLUSTERS, tmp_path / "clusters", sm=90, code=code))
    assert done.stdout == "ok\n", done.stderr


@pytest.mark.parametrize(
    ("fault", "message"),
    [(KeyError("oops"), b"internal error in"), (OSError(24, "Too many"), b"Too many")],
)
@pytest.mark.parametrize("kind", ["-cubin", "-fatbin"])
def test_a_crash_or_a_passing_error_is_reported_and_not_kept(
    kind, fault, message, tmp_path, monkeypatch
):
    def lift(*_):
        raise fault

    source = 'extern "C" __global__ void k(int* p) { *p = 1; }'
    image = nvcc(source, tmp_path / "k.bin", kind, "-arch=sm_80").read_bytes()
    monkeypatch.setattr(SassBuild, "lift", lift)
    question = Question(Topic.KERNEL, "sm_80", "auto", "cpu", "k", Variant((1, 1, 1)))
    reply, is_kept = server.answer(image, question)
    assert message in encode(reply) and not is_kept


def test_an_empty_kernel_for_another_gpu_does_not_pass_for_the_real_one(tmp_path):
    source = """#include <cstdio>
    __global__ void k(int* p) {
    #if __CUDA_ARCH__ >= 800
      *p = 1;
    #endif
    }
    int main() { k<<<1, 1>>>(nullptr), printf("%d", cudaGetLastError()); }"""
    done = cubin_run("--arch", "sm_80", build_program(source, tmp_path / "k", sm=75))
    # A GPU would have found no code either, so the status is the program's own.
    assert (done.stdout, done.returncode) == ("209", 0)


def test_a_misspelt_source_is_an_error():
    script = "import cubinkit.runtime as runtime; runtime.load(b'')"
    done = cubin_run("env", "CUBINKIT_SOURCE=pxt", sys.executable, "-c", script)
    assert "CUBINKIT_SOURCE must be auto, sass or ptx, not 'pxt'" in done.stderr

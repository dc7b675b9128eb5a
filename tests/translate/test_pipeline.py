"""One pipeline serves every back end, and each chooses what is inlined and expanded for it."""

import re
import sys

import numpy as np
import pytest
from click.testing import CliRunner

from cubinkit import fatbin
from cubinkit.cli.inspect import main as inspect_main
from cubinkit.cli.translate import main as translate_main
from cubinkit.ir import Unsupported
from cubinkit.ir.inline import inline_calls
from cubinkit.ir.text import parse_program
from cubinkit.ir.verify import verify
from cubinkit.translate import DeviceModule, pipeline
from cubinkit.translate.contract import Question, Topic, Variant
from cubinkit.translate.service import server

from support import engines
from support.toolkit import FIXTURES, REPOSITORY, nvcc, succeed

SAXPY = REPOSITORY / "examples/saxpy.cubin"
SOURCE = r"""
#include <cooperative_groups.h>
#include <cuda/atomic>
#include <cuda_pipeline.h>
extern "C" __device__ __noinline__ int inner(int* p) { __syncthreads(); return atomicAdd(p, 1); }
extern "C" __device__ __noinline__ int outer(int* p) { return inner(p) + inner(p + 1); }
extern "C" __global__ void calls(int* p) { __shared__ int s[2]; *p = outer(p) + outer(s); }
extern "C" __global__ void compound(int4* p, int* q) {
  __shared__ int4 tile[32];
  __shared__ long barrier;
  unsigned row = __cvta_generic_to_shared(&tile[threadIdx.x]), word, done;
  unsigned place = __cvta_generic_to_shared(&barrier);
  __pipeline_memcpy_async(&tile[threadIdx.x], p + threadIdx.x, 16);
  __pipeline_commit(), __pipeline_wait_prior(0);
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(place));
  asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0;"
               "selp.u32 %0, 1, 0, p; }" : "=r"(done) : "r"(place));
  asm volatile("ldmatrix.sync.aligned.m8n8.x1.shared.b16 {%0}, [%1];" : "=r"(word) : "r"(row));
  *q = word + done;
}
extern "C" __global__ void orders(int* p, int* q) {
  int seen = cuda::atomic_ref<int, cuda::thread_scope_device>(*p).load(cuda::memory_order_acquire);
  atomicAdd_block(q, seen);
  __threadfence_system();
  q[1] = 1;
}
"""


@pytest.fixture(scope="module")
def binary(tmp_path_factory):
    return nvcc(SOURCE, tmp_path_factory.mktemp("pipeline") / "k.fatbin", "-fatbin", "-arch=sm_90")


def with_toy(*args):
    script = "import toy_backend; from cubinkit.cli.translate import main; main()"
    command = sys.executable, "-c", script, *args, "--arch=sm_90", "-o", "-"
    return succeed(*command, env={"PYTHONPATH": str(FIXTURES)})


@pytest.mark.parametrize("source", ["sass", "ptx"])
def test_a_back_end_may_keep_calls_and_compound_operations(source, binary):
    listing = with_toy(binary, "--target=toy", "--source", source)
    functions = dict(line.split(": ") for line in listing.splitlines())
    (outer,), (inner,) = ([v for k, v in functions.items() if n in k] for n in ("outer", "inner"))
    assert functions["calls"].count("call") == outer.count("call") == 2
    assert "barrier" in inner and "atomic" in inner
    compound = {"copy_async", "copy_await", "mbarrier_arrive", "mbarrier_test", "load_matrices"}
    assert compound <= set(functions["compound"].split())
    for_cpu = with_toy(binary, "--emit=ir", "--source", source)
    assert {"mbarrier_arrive", "mbarrier_test", "call"}.isdisjoint(for_cpu.split())


@pytest.mark.parametrize(
    ("source", "acquires"),
    [("ptx", "order=acquire scope=device"), ("sass", "order=relaxed scope=device")],
)
def test_orders_and_scopes_are_those_of_the_source(source, acquires, binary):
    text = with_toy(binary, "--emit=ir", "--kernel=orders", "--source", source)
    assert re.search(f"load .*{acquires}", text)
    assert re.search("atomic .*order=relaxed scope=block", text)
    assert "fence order=seq_cst scope=system" in text
    assert re.search("store .*order=weak", text)


def refuse(program, backend):
    raise Unsupported("the pipeline was here")


@pytest.mark.parametrize(
    ("main", "args"),
    [
        (translate_main, ["--target=aarch64", "-o", "-"]),
        (translate_main, ["--target=ptx", "-o", "-"]),
        (inspect_main, ["coverage", "--compile"]),
        (inspect_main, ["disasm", "--show=native"]),
    ],
)
def test_commands_go_through_the_pipeline(main, args, monkeypatch):
    monkeypatch.setattr(pipeline, "optimize", refuse)
    assert "the pipeline was here" in CliRunner().invoke(main, [*args, str(SAXPY)]).output


def test_running_goes_through_the_pipeline(monkeypatch):
    monkeypatch.setattr(pipeline, "optimize", refuse)
    question = Question(Topic.KERNEL, "sm_80", "auto", "cpu", "_Z5saxpyifPKfPf", Variant((1, 1, 1)))
    reply, _ = server.answer(SAXPY.read_bytes(), question)
    assert reply.problem.reason == "the pipeline was here"


def doubling(depth):
    """Each function calls the next twice, and the last adds one."""
    text = """function name=k
    ^e
      %n:i32 = call 0:i32 callee=f0
      %p:i64 = param offset=0
      store %p, 1:i1, %n space=global order=weak scope=thread
      exit"""
    for level in range(depth):
        twice = (f"%{y}:i32 = call %{x} callee=f{level + 1}" for x, y in ("ab", "bc"))
        text += "\n".join([f"\nfunction name=f{level} size=3\n^e(%a:i32)", *twice, "return %c"])
    text += f"\nfunction name=f{depth} size=2\n^e(%a:i32)\n%b:i32 = add %a, 1:i32\nreturn %b"
    return parse_program(text)


@pytest.mark.parametrize("kept", [(), ("f1",), ("f0", "f3"), ("f0", "f1", "f2", "f3")])
def test_inlining_any_choice_of_functions_keeps_the_meaning(kept):
    inline_calls(program := doubling(3), lambda callee, calls: callee.name in kept)
    verify(program)
    assert sorted(each.name for each in program.functions[1:]) == [*kept]
    engines.interpreted(program, (1, 1, 1), (1, 1, 1), out := np.zeros(1, np.uint32))
    assert out[0] == 2**3


def test_too_much_inlining_is_refused_before_it_starts():
    with pytest.raises(Unsupported, match="over 500000 instructions"):
        inline_calls(doubling(60), lambda callee, calls: False)
    inline_calls(program := doubling(60), lambda callee, calls: True)
    assert len(program.functions) == 62


def test_a_pointer_s_space_is_found_through_calls(tmp_path):
    source = SOURCE.partition('extern "C" __global__ void compound')[0]
    (container,) = fatbin.read(nvcc(source, tmp_path / "k.ptx", "-ptx", "-arch=sm_80"))
    engines.optimize(program := DeviceModule(container.images, fatbin.Arch(80)).main.lift("calls"))
    spaces = [op.attrs["space"] for op in program.ops() if op.name == "atomic"]
    assert len(spaces) == 4 and spaces.count("shared") == 2

"""What `programs/blackwell/` and the conformance suite leave out: forms of other GPUs, forms that
ptxas does not emit, waiting for tensor memory, and faults."""

import sys

import numpy as np
import pytest

from cubinkit import fatbin, runtime

from support.toolkit import cubin_translate, nvidia, run

either_source = pytest.mark.parametrize("source", ["sass", "ptx"])
KERNEL = """.version 9.0
.target sm_{sm}
.address_size 64
.visible .entry k(.param .b64 data) {{
  .reg .b32 %t, %cells, %s, %r<8>; .reg .b64 %own, %matrix; .reg .pred %p;
  .shared .align 1024 .b8 room[4096];
  mov.u32 %t, %tid.x; mov.u32 %s, room; ld.param.b64 %own, [data]; mad.wide.u32 %own, %t, 32, %own;
  ld.global.v4.b32 {{%r0, %r1, %r2, %r3}}, [%own];
  ld.global.v4.b32 {{%r4, %r5, %r6, %r7}}, [%own+16];
  bfe.u32 %cells, %s, 4, 14; cvt.u64.u32 %matrix, %cells; or.b64 %matrix, %matrix, 8 << 16;
  {code};
  st.global.v4.b32 [%own], {{%r0, %r1, %r2, %r3}};
  st.global.v4.b32 [%own+16], {{%r4, %r5, %r6, %r7}};
}}"""
ALLOCATE = "tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [room+4088], {}"
TAKE = f"{ALLOCATE.format(32)}; bar.warp.sync -1; ld.shared.b32 %cells, [room+4088]"
FREE = "tcgen05.dealloc.cta_group::1.sync.aligned.b32 %cells, {}"
FOUR = "{%r0, %r1, %r2, %r3}"
STORE = f"tcgen05.st.sync.aligned.32x32b.x4.b32 [%cells], {FOUR}; tcgen05.wait::st.sync.aligned"


def image(code, sm, source, folder):
    (text := folder / "k.ptx").write_text(KERNEL.format(code=code, sm=sm))
    if source == "sass":
        nvidia("ptxas", f"-arch=sm_{sm}", text, "-o", folder / "k.cubin")
    return (folder / "k.cubin" if source == "sass" else text).read_bytes()


def launched(binary, data):
    """Each thread has a row of eight words."""
    runtime.load(binary)["k"][1, len(data)](result := data.copy())
    return result


def whole_numbers(dtype, *shape):
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(dtype)


@either_source
@pytest.mark.parametrize(
    ("form", "dtype", "model"),
    [
        ("min.u32", "u4", lambda x: x.min(1)),
        ("max.s32", "i4", lambda x: x.max(1)),
        ("max.f32", "f4", lambda x: np.nanmax(x, 1)),
        ("min.abs.NaN.f32", "f4", lambda x: np.abs(x).min(1)),
    ],
)
def test_a_load_that_reduces(form, dtype, model, source, tmp_path):
    data = whole_numbers("i4", 32, 8).astype(dtype)
    data[3, 1] = np.nan if dtype == "f4" else 9
    code = f"{TAKE}; {STORE}; tcgen05.ld.red.sync.aligned.32x32b.x4.{form} {FOUR}, %r4, [%cells]; "
    code += f"tcgen05.wait::ld.sync.aligned; {FREE.format(32)}"
    found = launched(image(code, "103a", source, tmp_path), data)
    np.testing.assert_array_equal(found[:, :5], np.c_[data[:, :4], model(data[:, :4])])


@either_source
def test_an_allocation_waits_until_another_warp_frees(source, tmp_path):
    """The second warp takes all, and frees it only after the first has begun to ask."""
    code = f"""setp.lt.u32 %p, %t, 32; @%p bra FIRST;
      {ALLOCATE.format(512)}; bar.sync 0; ld.shared.b32 %cells, [room+4088];
      st.volatile.shared.b32 [room], 7; {FREE.format(512)}; ret;
      FIRST: st.volatile.shared.b32 [room], 0; bar.sync 0; {TAKE};
      ld.volatile.shared.b32 %r0, [room]; {FREE.format(32)}"""
    assert (
        launched(image(code, "100a", source, tmp_path), np.zeros((64, 8), "i4"))[:32, 0] == 7
    ).all()


@either_source
def test_a_product_with_a_depth_of_96(source, tmp_path):
    """B's rows start 96 bytes into a swizzled line, and go on at an absolute address."""
    descriptor = 1 << 31 | 2 << 29 | 1 << 27 | 1 << 23 | 1 << 17 | 1 << 10 | 1 << 7
    stores = {8: FOUR, 12: "{%r1, %r2, %r3, %r0}", 16: "{%r2, %r3, %r0, %r1}"}
    stores |= {20 + 4 * at: "{" + ", ".join([f"%r{4 + at}"] * 4) + "}" for at in range(4)}
    code = f"""mad.lo.u32 %s, %t, 16, %s; st.shared.v4.b32 [%s], {FOUR}; fence.proxy.async;
      setp.lt.u32 %p, %t, 32; @%p {ALLOCATE.format(64)};
      @%p mbarrier.init.shared.b64 [room+4080], 1;
      bar.sync 0; ld.shared.b32 %cells, [room+4088];
      shr.u32 %s, %t, 5; mad.lo.u32 %s, %s, 1 << 21, %cells;"""
    for column, words in stores.items():
        code += f"tcgen05.st.sync.aligned.32x32b.x4.b32 [%s+{column}], {words};"
    code += f"""tcgen05.wait::st.sync.aligned; bar.sync 0; and.b64 %matrix, %matrix, 0x3fff;
      mad.lo.u64 %matrix, %matrix, 0x10001, {2 << 61 | 1 << 52 | 1 << 46 | 64 << 32 | 64 << 16 | 6};
      setp.eq.u32 %p, %t, 0;
      @%p tcgen05.mma.cta_group::1.kind::mxf4nvf4.block_scale.block16 [%cells], [%cells+8], %matrix,
        {descriptor}, [%cells+20], [%cells+28], 0;
      @%p tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [room+4080];
      WAIT: mbarrier.try_wait.parity.shared.b64 %p, [room+4080], 0; @!%p bra WAIT;
      tcgen05.ld.sync.aligned.32x32b.x4.b32 {FOUR}, [%s]; tcgen05.wait::ld.sync.aligned; bar.sync 0;
      setp.lt.u32 %p, %t, 32; @%p {FREE.format(64)}"""
    chance = np.random.default_rng(96)
    scales = np.tile(chance.integers(126, 129, (32, 16)), (4, 1))
    data = np.c_[chance.integers(0, 256, (128, 16)), scales].astype("u1")

    def values(pairs, codes):
        numbers = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6]) * [[1], [-1]]
        nibbles = np.stack([pairs % 16, pairs // 16], -1).reshape(len(pairs), 96)
        return numbers.flat[nibbles] * 2.0 ** (codes.repeat(16, 1) - 127)

    a = np.hstack([np.roll(data[:, :16], -4 * turn, 1) for turn in range(3)])
    b = np.array([data[[8 * j + (6 ^ j), 8 * j + (7 ^ j), 64 + 9 * j], :16].flat for j in range(4)])
    found = launched(image(code, "103a", source, tmp_path), data)[:, :16].view("f4")
    assert (found == values(a, scales[:, 2:8]) @ values(b, scales[:4, 8:14]).T).all()


@either_source
def test_a_warp_that_commits_does_not_outrun_those_that_wait(source, tmp_path):
    """Only the time that products take keeps them in step, as in CUTLASS's tutorials."""
    commit = "tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [room]"
    code = ".reg .pred %done; setp.eq.u32 %p, %t, 0; "
    code += "@%p mbarrier.init.shared.b64 [room], 1; bar.sync 0"
    for phase in range(4):
        code += f"""; @%p {commit};
          W{phase}: mbarrier.try_wait.parity.shared.b64 %done, [room], {phase % 2};
          @!%done bra W{phase}; add.u32 %r0, %r0, 1"""
    found = launched(image(code, "100a", source, tmp_path), np.zeros((128, 8), "i4"))
    assert (found[:, 0] == 4).all()


def run_alone(binary, folder):
    """A fault ends its context, so this has a process of its own."""
    (path := folder / "image").write_bytes(binary)
    script = "import sys, numpy; from cubinkit import runtime; "
    script += "runtime.load(sys.argv[1])['k'][1, 32](numpy.zeros((32, 8), 'i4'))"
    return run(sys.executable, "-c", script, path)


PRODUCT = "tcgen05.mma.cta_group::{}.kind::f16 [%cells], %matrix, %matrix, {}, 0"


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (f"add.u32 %cells, %cells, 510; {STORE}", "an access beyond tensor memory"),
        (PRODUCT.format(1, 0x3020010), "a product with an invalid instruction descriptor"),
        (PRODUCT.format(2, 0x10040010), "in a block with no peer"),
    ],
)
def test_misuse_is_a_fault(code, message, tmp_path):
    done = run_alone(image(f"{TAKE}; {code}", "100a", "ptx", tmp_path), tmp_path)
    assert done.returncode and message in done.stderr, done.stderr


def test_tensor_memory_is_not_exported_as_ptx(tmp_path):
    image(f"{TAKE}; {FREE.format(32)}", "100a", "sass", tmp_path)
    done = cubin_translate(tmp_path / "k.cubin", "--target", "ptx", "-o", tmp_path / "out.ptx")
    assert done.returncode == 1 and "has no PTX form" in done.stderr, done.stderr


def with_bits(binary, opcode, bits):
    """The image with some more bits set in its one instruction that has the opcode."""
    code = fatbin.Cubin(binary).kernels["k"].code
    words = (int.from_bytes(code[at : at + 16], "little") for at in range(0, len(code), 16))
    (word,) = (each for each in words if each & 0xFFF == opcode)
    return binary.replace(word.to_bytes(16, "little"), (word | bits).to_bytes(16, "little"))


def test_a_false_uniform_predicate_drops_the_addend(tmp_path):
    """ptxas does not emit this. cuBLASLt's kernels start their partial sums with it."""
    hmma, negated = 0x23C, 1 << 90
    code = f"mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {FOUR}, {{%r4, %r5}}, {{%r6}}, {FOUR}"
    a, b, data = whole_numbers("f2", 16, 8), whole_numbers("f2", 8, 8), np.ones((32, 8), "f4")
    data[:, 4:7] = np.c_[a[:8].reshape(32, 2), a[8:].reshape(32, 2), b.reshape(32, 2)].view("f4")
    want, plain = np.hstack((a @ b.T).reshape(2, 32, 2)), image(code, "89", "sass", tmp_path)
    assert (launched(plain, data)[:, :4] == want + 1).all()
    assert (launched(with_bits(plain, hmma, negated), data)[:, :4] == want).all()


@either_source
@pytest.mark.parametrize("selector", [0, 1])
def test_a_warpgroups_sparse_product(selector, source, tmp_path):
    """A is in registers. B has a word from each thread, as four blocks of 8 by 8."""
    code = f"""mad.lo.u32 %s, %t, 4, %s; st.shared.b32 [%s], %r5; fence.proxy.async; bar.sync 0;
      .reg .b32 %d<4>; wgmma.fence.sync.aligned;
      wgmma.mma_async.sp.sync.aligned.m64n8k32.f32.f16.f16 {{%d0, %d1, %d2, %d3}}, {FOUR}, %matrix,
        %r4, {selector}, 0, 1, 1, 0;
      wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;
      mov.b32 %r0, %d0; mov.b32 %r1, %d1; mov.b32 %r2, %d2; mov.b32 %r3, %d3"""
    stored, b = whole_numbers("f2", 64, 8, 2), whole_numbers("f2", 8, 32)
    places = np.sort(
        np.random.default_rng(0).permuted(np.tile(range(4), (64, 8, 1)), axis=2)[..., :2]
    )
    np.put_along_axis(a := np.zeros((64, 8, 4)), places, stored, axis=2)
    data = np.zeros((4, 8, 4, 8), "u4")  # by warp, quad, lane of the quad and word
    data[..., :4] = (
        stored.view("u4").reshape(4, 2, 8, 2, 4).transpose(0, 2, 4, 3, 1).reshape(4, 8, 4, 4)
    )
    nibbles = (places @ [1, 4]).reshape(4, 2, 8, 2, 4).transpose(0, 2, 3, 1, 4).reshape(4, 8, 2, 8)
    data[:, :, 2 * selector : 2 * selector + 2, 4] = nibbles @ 16 ** np.arange(8)
    data[..., 5] = b.view("u4").reshape(8, 4, 4).transpose(1, 0, 2)
    found = launched(image(code, "90a", source, tmp_path), data.reshape(128, 8))[:, :4].view("f4")
    by_row = found.reshape(4, 8, 4, 2, 2).transpose(0, 3, 1, 2, 4).reshape(64, 8)
    assert (by_row == a.reshape(64, 32) @ b.T).all()


def test_events_that_are_reserved_for_tools_do_nothing(tmp_path):
    binary = image("pmevent 14; add.u32 %r0, %r0, 1", "100", "sass", tmp_path)
    assert launched(binary, np.zeros((32, 8), "i4"))[:, 0].all()

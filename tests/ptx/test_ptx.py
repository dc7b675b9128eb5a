"""PTX as people and compilers write it. Whatever is meant to be valid goes through ptxas too."""

import re
from ctypes import byref, c_void_p

import llvmlite.binding as llvm
import numpy as np
import pytest

from cubinkit import ptx, runtime
from cubinkit.ptx.check import check

from support import driver
from support.driver import HEAD
from support.toolkit import CUDA, SAMPLE, nvcc, run


def kernel(body, before=""):
    """`%out` points to a thread's 64 bytes, and `%id` is its number."""
    return f"""{HEAD}{before}
.visible .entry k(.param .u64 .ptr .global .align 4 out) {{
  .reg .b64 %out, %rd<8>; .reg .b32 %id, %r<8>; .reg .pred %p<4>;
  ld.param.u64 %out, [out]; mov.u32 %id, %tid.x; mad.wide.u32 %out, %id, 64, %out;
  {body}
}}"""


def assemble(text, folder):
    (folder / "k.ptx").write_text(text)
    return run(CUDA / "bin/ptxas", "-arch=sm_90", folder / "k.ptx", "-o", folder / "k.cubin")


def results(text, folder, threads=1):
    """Each thread's words, which must be the same from what ptxas makes of the text."""
    assert (done := assemble(text, folder)).returncode == 0, done.stderr
    found = np.zeros((2, threads, 16), np.int32)
    for rows, name in zip(found, ("k.ptx", "k.cubin"), strict=True):
        runtime.load(folder / name)["k"][1, threads, 256](rows)
    assert found[0].tolist() == found[1].tolist()
    return found[0]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"// old Mac\r" + text.replace(b"\n", b"\r"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: text + b"\0",
        lambda text: '// ça /* { \n/* " } ; \n*/'.encode() + text.replace(b", ", b",/* ; */"),
        lambda text: b"// \xe7a\n" + text.replace(b"\n", b" ").replace(b".u32", b" .u32"),
    ],
)
def test_text_as_it_is_saved(change):
    text, out = change(kernel("st.u32 [%out], 7; ret;").encode()), np.zeros((2, 16), np.int32)
    runtime.load(text)["k"][1, 1](out[0])
    driver.launch(driver.load(text), "k", 1, out[1])
    assert out[:, 0].tolist() == [7, 7]


def test_numbers_and_constant_expressions(tmp_path):
    expressions = {"0x1F": 31, "017": 15, "0b101": 5, "10U": 10, "-7 / 2": -3, "1 + 2 * 3 << 1": 14}
    expressions |= {"~5 & 0xF": 10, "(3 > 2) ? WARP_SZ : 1": 32, "-1 < 0U": 0, "-8 >> 1": -4}
    expressions |= {"(.u64)-8 >> 61": 7, "!0 + (4 == 4) + 17 % 5": 4}
    body = "".join(
        f"mov.u32 %r0, {e}; st.u32 [%out+{i}*4], %r0;" for i, e in enumerate(expressions)
    )
    body += "mov.f32 %r0, -1.5e0; mov.f32 %r1, 0d4000000000000000; st.v2.b32 [%out+56], {%r0, %r1};"
    (row,) = results(kernel(body), tmp_path)
    assert row[:12].tolist() == list(expressions.values())
    assert row[14:].view(np.float32).tolist() == [-1.5, 2]


def test_first_values(tmp_path):
    pointer = ", ".join(f"{0xFF << 8 * at:#x}(generic(table)+8)" for at in range(8))
    before = f"""
      .global .s16 grid[][3] = {{{{1, -2}}, {{4, 5, 6}}}};
      .const .align 4 .u32 table[4] = {{10, 20, 30}};
      .global .v2 .f32 pair = {{0.5, 0f40400000}};
      .global .u64 pointers[] = {{generic(table)+4, generic(grid)}};
      .global .align 8 .u8 packed[16] = {{1, 2, 3, 4, 5, 6, 7, 8, {pointer}}};"""
    body = """
      ld.global.s16 %r0, [grid+2]; ld.global.s16 %r1, [grid+8]; ld.const.u32 %r2, [table+12];
      ld.global.b32 %r3, [pair+4]; st.v4.b32 [%out], {%r0, %r1, %r2, %r3};
      ld.global.u64 %rd0, [pointers]; ld.u32 %r0, [%rd0]; ld.global.u64 %rd0, [packed+8];
      ld.u32 %r1, [%rd0]; st.v2.b32 [%out+16], {%r0, %r1};"""
    row = results(kernel(body, before), tmp_path)[0]
    assert row[:6].tolist() == [-2, 6, 0, 0x40400000, 20, 30]


def test_scopes_vectors_and_jump_tables(tmp_path):
    body = """
      .reg .v2 .u32 v; mov.u32 %r0, 5; mov.v2.u32 v, {%id, 100};
      { .reg .b32 %r0; mov.u32 %r0, 0; AGAIN: add.u32 %r0, %r0, 1; add.u32 v.y, v.y, %r0;
        setp.lt.u32 %p0, %r0, %id; @%p0 bra AGAIN; }
      { bra AGAIN; mov.u32 %r0, 0; AGAIN: add.u32 %r0, %r0, v.x; bra OUTSIDE; }
      trap;
      OUTSIDE: TABLE: .branchtargets A, B, A; brx.idx %id, TABLE;
      A: neg.s32 %r0, %r0;
      B: st.v2.u32 [%out], v; st.u32 [%out+8], %r0;"""
    assert results(kernel(body), tmp_path, 3)[:, :3].tolist() == [
        [0, 101, -5],
        [1, 101, 6],
        [2, 103, -7],
    ]


def test_calls(tmp_path):
    before = """
      .func (.param .b32 r) odd(.param .b32 n);
      .func (.reg .b32 r) even(.reg .b32 n) {
        .reg .pred p; .reg .b32 t; .local .b32 mine; mov.u32 r, 1; setp.eq.u32 p, n, 0; @p ret;
        st.local.u32 [mine], n; sub.u32 t, n, 1;
        { .param .b32 a; .param .b32 b; st.param.b32 [a], t; call (b), odd, (a);
          ld.param.b32 r, [b]; }
        ld.local.u32 t, [mine]; mad.lo.u32 r, r, 10, t; }
      .func (.param .b32 r) odd(.param .b32 n) {
        .reg .b32 t, u; ld.param.b32 t, [n]; call (u), even, (t); add.u32 u, u, t;
        st.param.b32 [r], u; ret; }
      .func (.param .align 2 .b8 r[6]) pick(.param .align 4 .b8 bytes[8], .reg .b32 index) {
        .reg .b64 p, q; .reg .b16 h; mov.u64 p, bytes; cvt.u64.u32 q, index; add.u64 p, p, q;
        ld.local.u8 h, [p]; st.param.b8 [r+5], h; st.param.b8 [r+4], 1; }"""
    body = """
      call (%r0), even, (%id); st.u32 [%out], %r0;
      { .param .align 4 .b8 a[8]; .param .align 2 .b8 b[6]; st.param.b32 [a], 0x44332211;
        call (b), pick, (a, %id); ld.param.u16 %r0, [b+4]; st.u32 [%out+4], %r0; }"""
    expected = [1]
    for n in (1, 2, 3):
        expected.append(10 * (expected[-1] + n - 1) + n)
    rows = results(kernel(body, before), tmp_path, 4)
    assert rows[:, 0].tolist() == expected
    assert rows[:, 1].tolist() == [0x1101, 0x2201, 0x3301, 0x4401]


def test_lanes_that_wait_for_each_other(tmp_path):
    """No compiler has marked these loops. In the first, a flag decides whether to go round."""
    body = """
      .shared .align 4 .b32 state[3]; st.shared.u32 [state], 0; st.shared.u32 [state+4], 0;
      st.shared.u32 [state+8], 63; bar.sync 0;
      TRY: mov.u32 %r1, 0; atom.shared.cas.b32 %r0, [state], 0, 1; setp.ne.u32 %p0, %r0, 0;
      @%p0 bra BUSY; ld.volatile.shared.u32 %r2, [state+4]; add.u32 %r2, %r2, %id;
      st.volatile.shared.u32 [state+4], %r2; atom.shared.exch.b32 %r0, [state], 0; mov.u32 %r1, 1;
      BUSY: setp.eq.u32 %p0, %r1, 0; @%p0 bra TRY;
      sub.u32 %r1, %id, 1;
      TURN: atom.shared.cas.b32 %r0, [state+8], %id, %r1; setp.ne.u32 %p0, %r0, %id; @%p0 bra TURN;
      barrier.sync 0; ld.shared.u32 %r0, [state+4]; st.u32 [%out], %r0;"""
    out = np.zeros((64, 16), np.int32)
    runtime.load(kernel(body).encode())["k"][1, 64](out)
    assert out[:, 0].tolist() == [sum(range(64))] * 64


def test_what_llvm_emits(tmp_path):
    """clang and Triton use this back end."""
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple("nvptx64-nvidia-cuda").create_target_machine("sm_80", "+ptx80")
    module = llvm.parse_assembly("""
      target triple = "nvptx64-nvidia-cuda"
      @tile = external addrspace(3) global [0 x i32], align 16
      @powers = addrspace(4) constant [3 x i16] [i16 1, i16 10, i16 100]
      define {i32, half} @split(i128 %x) noinline {
        %high = lshr i128 %x, 64
        %word = trunc i128 %high to i32
        %half = uitofp i32 %word to half
        %first = insertvalue {i32, half} undef, i32 %word, 0
        %both = insertvalue {i32, half} %first, half %half, 1
        ret {i32, half} %both
      }
      define ptx_kernel void @k(ptr %out) {
        %id = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
        %slot = getelementptr i32, ptr addrspace(3) @tile, i32 %id
        %index = urem i32 %id, 3
        %at = getelementptr i16, ptr addrspace(4) @powers, i32 %index
        %power = load i16, ptr addrspace(4) %at
        %wide = zext i16 %power to i128
        %shifted = shl i128 %wide, 65
        %pair = call {i32, half} @split(i128 %shifted)
        %half = extractvalue {i32, half} %pair, 1
        %whole = fptosi half %half to i32
        store volatile i32 %whole, ptr addrspace(3) %slot
        %mine = load volatile i32, ptr addrspace(3) %slot
        %next = call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 %mine, i32 1, i32 31)
        %place = getelementptr [16 x i32], ptr %out, i32 %id
        store i32 %next, ptr %place
        ret void
      }""")
    found = results(target.emit_assembly(module), tmp_path, 32)[:, 0]
    assert found.tolist() == [2 * 10 ** ((lane ^ 1) % 3) for lane in range(32)]


@pytest.mark.parametrize("flag", ["-G", "-lineinfo"])
def test_debug_directives(flag, tmp_path):
    data = np.arange(5, dtype=np.int32)
    text = nvcc(SAMPLE, tmp_path / "a {b};.ptx", "-ptx", "-arch=sm_80", flag)
    assert ".loc" in text.read_text()
    runtime.load(text)["rotate"][1, 5, 20](data)
    assert data.tolist() == [1, 2, 3, 4, 0]


@pytest.mark.parametrize(
    ("body", "culprit", "cause"),
    [
        ("add.u32 %r0, %r1, %r9;", "%r9", "%r9 is not declared"),
        ("add.u32 %r0, %r1 %r2;", "%r2", "expected ',' or ';', but found '%r2'"),
        ("ret; frobnicate.u32 %r0;", "frob", "frobnicate is not an instruction"),
        ("ret; add.u32 %r0, %r1;", "add", "add.u32 cannot have 2 operands"),
        ("bra NOWHERE;", "NOWHERE", "the label NOWHERE is not defined"),
        ("@%r1 ret;", "%r1", "%r1 is not a predicate"),
        (".reg .b33 x;", ".b33", "expected a type or a name, but found .b33"),
        ("mov.u32 %r0, 09;", "09", "'09' is not a number"),
        ("ld.u32 %r0, [%out;", ";", "expected ',' or ']'"),
        ("ret; /* the end", "/*", "this comment is never closed"),
    ],
)
def test_an_error_has_its_place_in_the_log(body, culprit, cause, tmp_path):
    text = kernel(body)
    assert assemble(text, tmp_path).returncode
    place = f"line 8, column {3 + body.index(culprit)}: {cause}"
    image = text.replace("\n", "\r\n").encode()
    for name in ("cuModuleLoadDataEx", "cuLibraryLoadData"):
        log = driver.Log()
        options = [2, log.keys, log.values] if "Ex" in name else [log.keys, log.values, 2, 0, 0, 0]
        assert driver.call(name, byref(c_void_p()), image, *options) == 218
        assert place in log.text
    with pytest.raises(runtime.CudaError, match=re.escape(place)):
        runtime.load(image)["k"][1, 1](None)


def test_a_short_log_is_not_overrun():
    log = driver.Log(8)
    assert driver.call(
        "cuModuleLoadDataEx", byref(c_void_p()), b".version", 2, log.keys, log.values
    )
    assert log.text == "error: "


def test_a_valid_instruction_that_is_not_lifted_stops_only_its_kernel():
    text = kernel("st.u32 [%out], 7;", ".entry bad() { .reg .b64 x;\n mov.u64 x, %gridid; }")
    library, out = runtime.load(text.encode()), np.zeros(16, np.int32)
    with pytest.raises(runtime.KernelRefused, match="sm_80 PTX at line 5, `mov") as caught:
        library["bad"][1, 1]()
    assert (caught.value.address, caught.value.instruction) == (5, "mov.u64 x, %gridid")
    library["k"][1, 1](out)
    assert out[0] == 7


def test_a_trap_names_its_line():
    with pytest.raises(runtime.CudaError, match="trap at PTX line 8"):
        runtime.load(kernel("trap;").encode())["k"][1, 1](None)


@pytest.mark.parametrize(
    "text",
    [
        kernel("mov.u32 %r0, " + "(" * 5000 + ";"),
        kernel(".reg .b32 x<2000000000>;"),
        HEAD + ".global .b8 x[1 << 50];",
        HEAD + ".global .b8 x[][1 << 40] = {{1}, {2}};",
    ],
)
def test_input_past_a_limit(text):
    with pytest.raises(ptx.PtxError, match=r"limit|may have"):
        check(ptx.PtxModule(text.encode()))

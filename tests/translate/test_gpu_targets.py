"""The targets for other makers' GPUs. Their code runs on Intel's OpenCL runtime for CPUs."""

import io
import random
import re
import struct
import sys

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

from cubinkit.ir import F64, Block, Builder, Const, Op, Value, floats
from cubinkit.translate.passes.doubles import lower_directed_doubles

from support.opencl import OnOpenCl, export, manifest_of, open_on_opencl, opencl_environment
from support.toolkit import (
    FIXTURES,
    REPOSITORY,
    TESTS,
    as_json,
    build_cubin,
    cubin_run,
    cubin_translate,
    run,
)
from sweeps import gpu_targets, retargeted


@pytest.fixture(scope="module")
def lockstep(tmp_path_factory):
    output = tmp_path_factory.mktemp("lockstep") / "lockstep.cubin"
    return build_cubin(FIXTURES / "lockstep.cu", output, "-lineinfo")


@pytest.fixture(scope="module")
def portable(tmp_path_factory):
    return build_cubin(FIXTURES / "portable.cu", tmp_path_factory.mktemp("portable") / "p.cubin")


@pytest.mark.parametrize(
    ("way", "kernels"), [("opencl32", "[eilnot]*"), ("opencl64", "u*"), ("spirv32", "[bfs]*")]
)
def test_collective_operations_in_divergent_code(way, kernels, lockstep):
    """The sweep runs every kernel in every way."""
    gpu_targets.check_lockstep(open_on_opencl(way, lockstep, "--kernel", kernels))


def test_variables_parameters_and_spaces(portable):
    import test_targets

    it = open_on_opencl("opencl32", portable)
    for name in ("variables", "parameters", "block_shapes", "spaces", "convergence", "order"):
        getattr(test_targets, f"check_{name}")(it)


def test_printf_and_assert(tmp_path):
    binary = build_cubin(FIXTURES / "messages.cu", tmp_path / "messages.cubin")
    done = cubin_translate(binary, "--target", "opencl", "--skip-refused", "-o", tmp_path / "m.cl")
    assert re.search("kernel allocates: .*`CALL.*no malloc", done.stderr)
    gpu_targets.check_messages(OnOpenCl(tmp_path / "m.cl"))


def test_loops_that_wait_and_those_that_only_look_so(tmp_path):
    it = open_on_opencl("opencl32", build_cubin(FIXTURES / "progress.cu", tmp_path / "p.cubin"))
    for name, kernel in it.kernels.items():
        assert ("waits for other threads" in kernel["emulated"]) == name.startswith("waits")
    gpu_targets.check_lockstep(it)


def test_spirv_narrows_and_widens(tmp_path):
    (source := tmp_path / "widths.ptx").write_text(
        """.version 8.0
        .target sm_80
        .address_size 64
        .entry widths(.param .u64 out, .param .u64 x) {
          .reg .u64 p, a; .reg .u32 b; .reg .u16 c;
          ld.param.u64 p, [out]; ld.param.u64 a, [x]; mul.lo.u64 a, a, a;
          cvt.u32.u16 b, a; st.u32 [p], b;
          add.u32 b, b, 1; cvt.u16.u8 c, b; st.u16 [p + 4], c;
        }"""
    )
    it = open_on_opencl("spirv32", source)
    it.launch("widths", [1], [1], out := np.zeros(2, "u4"), np.uint64(0x12345))
    assert out.tolist() == [0x12345**2 & 0xFFFF, 0x12345**2 + 1 & 0xFF]


def test_a_private_array_keeps_its_zeros_in_spirv(tmp_path):
    generators, binary = retargeted.build_random([80], tmp_path)
    retargeted.check_random(generators * 5, open_on_opencl("spirv32", binary))


def test_one_process_writes_spirv_many_times(lockstep):
    sweep = "-m", "sweeps.library_kernels", lockstep, "--arch", 80, "--stage", "spirv"
    assert "100.00%  done" in run(sys.executable, *sweep, cwd=TESTS).stdout


def test_benchmark_kernels(tmp_path):
    binary = retargeted.build_benchmarks(tmp_path)
    translated = open_on_opencl("opencl32", binary, "--kernel", "waves")
    retargeted.check_benchmarks(binary, translated, {"waves": 1024})


def test_conformance_cases_have_the_bits_of_the_cpu(tmp_path):
    cases = r"^(fma\.rm\.f64|add\.rz\.f32|cvt\.rzi\.s32\.f32|fma\.rn\.f16x2|ex2\.approx\.f32) "
    cases += r"|mma.*m16n8k4.*f32\.tf32|mma\.sp.*k32\.row\.col\.s32\.s8\.s8"
    command = "--arch", 80, sys.executable, "-m", "conformance", "--level", 3, "--match", cases
    assert cubin_run(*command, "--record", tmp_path / "cpu", cwd=TESTS).returncode == 0
    done = cubin_run(*command, "--golden", tmp_path / "cpu", "--target", "opencl32", cwd=TESTS)
    assert done.stdout == "sm_80 -O3: 7 cases, 0 failures\n", done.stderr


def test_the_example(tmp_path):
    output = tmp_path / "saxpy.cl"
    cubin_translate(REPOSITORY / "examples/saxpy.cubin", "--target", "opencl", "-o", output)
    done = run(sys.executable, REPOSITORY / "examples/opencl.py", output, env=opencl_environment())
    assert done.stdout == "[1. 3. 5. 7.]\n", done.stderr


def _double(chance):
    exponent = chance.choice([0, 0, 1, 2046, 2047, 1023, 1023, 970, 512, chance.randrange(2048)])
    fraction = chance.choice([0, 1, 2**52 - 1, 2**51, *[chance.getrandbits(52)] * 3])
    return chance.getrandbits(1) << 63 | exponent << 52 | fraction


@pytest.mark.parametrize("mode", ["zero", "down", "up"])
def test_directed_doubles_in_integers(mode):
    """On constants the builder works it all out. The reference computes with fractions."""
    chance, nearest = random.Random(mode), floats.function("fmul", {}, F64, F64)
    exact = floats.function("ffma", {"round": mode}, F64, F64)
    for _ in range(250):
        x, y, z = (_double(chance) for _ in range(3))
        z = chance.choice([z, (nearest(x, y) ^ 1 << 63) + chance.randrange(3)]) % 2**64
        op = Op("ffma", [Const(F64, each) for each in (x, y, z)], {"round": mode}, 0, [Value(F64)])
        (found,) = lower_directed_doubles(Builder(Block()), op)
        both = found.bits, exact(x, y, z)
        assert both[0] == both[1] or all(np.isnan(floats.to_float(F64, it)) for it in both), (
            x,
            y,
            z,
        )


def test_source_is_structured_and_says_where_it_comes_from(lockstep):
    text = export(lockstep, "opencl32", "--kernel", "float_sum").read_text()
    assert "kernel void k_float_sum(ulong arg0, ulong arg1) {" in text
    assert "for (;;) {" in text and "goto" not in text
    assert re.search(r"// \S*lockstep\.cu:\d+\n", text)
    assert re.search(r"GLOBAL_ARRAY\(u32, .*// (0x\w+ )+`LDG\.E", text)


@pytest.mark.parametrize(
    ("source", "reason"), [("accelerated", "`CS2R.*no clock"), ("programs/mipmaps", "no textures")]
)
def test_what_cannot_be_exact_is_refused(source, reason, built, tmp_path):
    binary = built(FIXTURES / f"{source}.cu")
    done = cubin_translate(
        binary, "--target", "opencl", "--source", "sass", "-o", tmp_path / "p.cl"
    )
    assert done.returncode == 1 and not list(tmp_path.iterdir())
    assert re.search(f"cannot translate kernel .*{reason}", done.stderr)


def test_an_unknown_operation_is_refused(portable, monkeypatch):
    from cubinkit import fatbin
    from cubinkit.ir import KIND, Kind
    from cubinkit.translate import DeviceModule, Settings, make_target, translate

    for kind, name in ((Kind.EFFECT, "opencl"), (Kind.PURE, "opencl"), (Kind.PURE, "amdgpu")):
        monkeypatch.setitem(KIND, "novel", kind)
        module = DeviceModule(fatbin.scan(portable.read_bytes())[0].images, fatbin.Arch(80))
        target = make_target(name, Settings())

        def with_novelty(job, kernel=target.kernel):
            next(op for op in job.program.ops() if op.name == "mul").name = "novel"
            return kernel(job)

        target.kernel = with_novelty
        (failure,) = translate(module, "coordinates", target).failures
        assert failure.error.reason == "the GPU targets have no operation novel"


def test_text_from_the_binary_stays_text(lockstep, tmp_path):
    (odd := tmp_path / "odd.cubin").write_bytes(
        lockstep.read_bytes().replace(b"float_sum", b"a\n#err??/")
    )
    output = export(odd, "opencl32", "--kernel", "a*")
    assert "\n#err" not in output.read_text() and "??/" not in output.read_text()
    OnOpenCl(output).launch("a\n#err??/", [1], [2], np.float32([1, 2]), out := np.zeros(1, "f4"))
    assert out == 3


def test_one_block_shape(lockstep):
    it = open_on_opencl("opencl32", lockstep, "--kernel", "in_step", "--block", "16,8")
    it.launch("in_step", [1], [16, 8], out := np.zeros(1, np.int32))
    assert out == sum(range(64)) and it.kernels["in_step"]["block"] == [16, 8, 1]


@pytest.mark.parametrize(("chip", "number", "size"), [("gfx906", 0x2F, 64), ("gfx1100", 0x41, 32)])
def test_amd_code_objects(chip, number, size, lockstep, tmp_path):
    """The numbers and the descriptor's fields are those of LLVM's guide to its AMDGPU back end."""
    output = tmp_path / "k.hsaco"
    options = "--target", "amdgpu", "--cpu", chip, "--kernel", "two_*", "--jobs", 1
    assert cubin_translate(lockstep, *options, "-o", output).returncode == 0
    elf, manifest = ELFFile(io.BytesIO(data := output.read_bytes())), manifest_of(output)
    assert (elf["e_type"], elf["e_machine"], elf["e_flags"] & 0xFF) == (
        "ET_DYN",
        "EM_AMDGPU",
        number,
    )
    assert manifest["sub_group_sizes"] == [size] and len(manifest["kernels"]) == 2
    (note,) = next(elf.iter_segments("PT_NOTE")).iter_notes()
    hashes, dynamic = elf.get_section_by_name(".hash"), next(elf.iter_segments("PT_DYNAMIC"))
    assert dynamic.num_symbols() == 5
    for entry in (each["entry"] for each in manifest["kernels"]):
        code, descriptor = (hashes.get_symbol(entry + end)["st_value"] for end in ("", ".kd"))
        (distance,) = struct.unpack_from("<q", data, next(elf.address_offsets(descriptor)) + 16)
        assert descriptor + distance == code and code % 256 == descriptor % 64 == 0
        assert f"{entry}.kd".encode() in note["n_descdata"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target opencl --cpu gfx906", "no choice of chip"),
        ("--target amdgpu --cpu gfx1", "one of gfx90a, gfx906"),
        ("--target spirv --block 32 --block 64", "one block shape at most"),
        ("--target amdgpu --features +xnack", "no choice of features"),
    ],
)
def test_bad_settings(options, message, tmp_path):
    done = cubin_translate(
        REPOSITORY / "examples/saxpy.cubin", *options.split(), "-o", tmp_path / "k"
    )
    assert done.returncode == 2 and message in done.stderr


def test_the_migration_report(lockstep, tmp_path):
    messages = build_cubin(FIXTURES / "messages.cu", tmp_path / "messages.cubin")
    found = as_json("coverage", messages, lockstep, "--target", "opencl", "--jobs", 1)
    kernels = {each["name"]: each for each in found["kernels"]}
    ways = [kernels[name]["runs"] for name in ("offset_index", "float_sum", "allocates")]
    assert ways == ["native", "emulated", "refused"]
    (use,) = kernels["float_sum"]["emulated"]
    assert (use["feature"], use["instructions"]) == ("atomics by compare-and-swap", 1)
    assert 1 / 16 < use["share"] < 1 / 3
    moved = found["migration"]
    assert moved["refused"] == 1 and moved["native"] + moved["emulated"] == len(kernels) - 1
    weights = [each["weight"] for each in moved["features"]]
    assert weights == sorted(weights, reverse=True)
    row = next(each for each in moved["features"] if each["feature"] == use["feature"])
    assert (row["kernels"], row["frees"]) == (1, 1)
    assert row["weight"] == pytest.approx(use["share"] / (len(kernels) - 1))

"""What `cubin-translate` writes gives the original's results: under qemu, and through ptxas."""

import re
import sys

import numpy as np
import pytest

from cubinkit import fatbin

from support.toolkit import (
    CURAND,
    FIXTURES,
    REPOSITORY,
    TESTS,
    build_cubin,
    carried,
    cubin_run,
    cubin_translate,
    succeed,
)
from support.ways import LaunchError, Loaded, Toolchain, emulator, open_as
from sweeps import retargeted

WEAK = ("aarch64", "riscv64")
WAYS = (*WEAK, "ptx", "sm_120")


@pytest.fixture(scope="module")
def portable(tmp_path_factory):
    return build_cubin(FIXTURES / "portable.cu", tmp_path_factory.mktemp("portable") / "p.cubin")


def check_variables(it):
    out, counter, t = np.zeros(64, np.int32), np.int32([100]), np.arange(64)
    it.launch("variables", [1], [64], out, scale=np.int32([3]), counter=counter)
    table = np.array([1, 2, 3, 5, 8, 13, 21, 34])
    assert out.tolist() == (3 * table[t % 8] + 5 + t % 3 + 30 + 20 * 3).tolist()
    assert counter == 100 + t.sum()


def check_parameters(it):
    out, digits = np.zeros(12, np.int32), np.array([([3, 1, 4, 1, 5, -9],)], [("", "6i2")])[0]
    it.launch("parameters", [1], [12], np.int8(-7), np.int8(3), digits, np.float64(1000.5), out)
    assert out.tolist() == [979 + each for each in (3, 1, 4, 1, 5, -9)] * 2


def check_block_shapes(it):
    for block in [
        (1, 1, 1),
        (33, 1, 1),
        (64, 3, 2),
        (7, 3, 5),
        (16, 16, 1),
        (1024, 1, 1),
        (1, 2, 64),
    ]:
        out = np.zeros((2, threads := np.prod(block), 5), np.int32)
        it.launch("coordinates", [2], block, out)
        t = np.arange(threads)
        columns = (
            *np.unravel_index(t, block, "F"),
            np.minimum(threads - t // 32 * 32, 32),
            0 * t + threads,
        )
        assert out.tolist() == [np.transpose(columns).tolist()] * 2, block


def check_spaces(it):
    it.launch("spaces", [1], [64], out := np.zeros(64, np.int32), shared=256)
    each = (
        [t + 20000, 2 * (63 - t) + 10000, 3 * (63 - t) + 10000, 4 * t][t % 4] for t in range(64)
    )
    assert out.tolist() == [value + 1000 for value in each]


def check_convergence(it):
    given, out = np.arange(32, dtype=np.int32) * 7 % 23, np.zeros(32, np.int32)
    it.launch("rejoin", [1], [32], given, out)
    sums = [0, *given.cumsum()]
    assert set(out) == {sum(min(sums[n], next(s for s in sums if s > 100)) for n in given)}
    it.launch("locked", [3], [40], state := np.zeros(2, np.int32))
    assert state.tolist() == [0, 120]


def check_order(it):
    data, flag = np.zeros(2, np.int32), np.zeros(1, np.int32)
    for name in ("publish", "consume"):
        it.launch(name, [1], [1], data, flag)
    assert data.tolist() == [1, 1]
    it.launch("tear", [2], [1], words := np.zeros(4, np.int32), torn := np.zeros(1, np.int32))
    assert (words.tolist(), torn) == ([20000] * 4, 0)


def check_launch_errors(it):
    def error(*args, **options):
        with pytest.raises(LaunchError) as caught:
            it.launch(*args, **options)
        return caught.value.args

    null = np.uint64(0)
    assert error("absent", [1], [1]) == (-1, "no object has a kernel absent")
    assert error("stores", [1], [65], null) == (1, "kernel stores: the block has too many threads")
    assert error("stores", [0], [1], null) == (1, "kernel stores: no grid has that shape")
    assert "shared memory" in error("stores", [1], [1], null, shared=1 << 20)[1]
    assert error("stores", [1], [1], null) == (
        700,
        "kernel stores: illegal address 0x0 in block (0, 0, 0)",
    )
    assert error("together", [1000], [32], null, cooperative=True)[0] == 720
    it.launch("together", [4], [32], out := np.zeros(8, np.int32), cooperative=True)
    assert out.tolist() == [1, 2, 3, 4, 4, 3, 2, 1]


@pytest.mark.parametrize("way", WAYS)
def test_what_a_target_rebuilds(way, portable, shared_folder, capfd):
    it = open_as(way, portable, shared_folder, *["--block", "16,16"] * (way == "aarch64"))
    checks = [
        check_variables,
        check_parameters,
        check_block_shapes,
        check_spaces,
        check_convergence,
        check_order,
    ]
    for check in checks + [check_launch_errors] * (way in WEAK):
        check(it)
    it.launch("speaks", [1], [1], np.int32(10))
    assert capfd.readouterr().out == "fibonacci 55\n"


def test_benchmark_kernels(tmp_path, shared_folder):
    binary = retargeted.build_benchmarks(tmp_path)
    for way in (*WEAK, "sm_90"):
        translated = open_as(way, binary, shared_folder, "--kernel", "s[agp]*[ymv]")
        retargeted.check_benchmarks(binary, translated, {"saxpy": 4096, "sgemm": 48, "spmv": 1024})


def test_random_kernels_keep_their_lanes_in_ptx(tmp_path):
    generators, binary = retargeted.build_random(range(8), tmp_path)
    retargeted.check_random(generators, Loaded(carried(binary)))


@pytest.mark.parametrize("cpu", WEAK)
def test_conformance_under_qemu(cpu, shared_folder):
    options = "--target", cpu, "--cores", shared_folder, "--level", 3, "--sample", 25
    done = cubin_run("--arch", 80, sys.executable, "-m", "conformance", *options, cwd=TESTS)
    assert (done.returncode, done.stdout) == (0, "sm_80 -O3: 25 cases, 0 failures\n"), done.stderr


@pytest.mark.parametrize("options", [("--level", 3), ("--level", 0, "--ptx")])
def test_conformance_after_the_round_trip(options):
    command = sys.executable, "-m", "conformance", "--carry", 80, "--sample", 40, *options
    done = cubin_run("--arch", 90, *command, cwd=TESTS)
    assert done.returncode == 0 and "40 cases, 0 failures" in done.stdout, done.stdout + done.stderr


def test_ptxas_takes_library_kernels():
    command = "-m", "sweeps.library_kernels", CURAND, "--arch", 80, "--sample", 4, "--stage", "ptx"
    assert "4  100.00%  done" in succeed(sys.executable, *command, cwd=TESTS)


def test_ptx_has_the_same_kernels_parameters_and_variables(portable):
    old, new = (fatbin.Cubin(each.read_bytes()) for each in (portable, carried(portable, 90)))

    def outside(cubin):
        kernels = {name: k.parameters for name, k in cubin.kernels.items()}
        own = (each for each in cubin.variables if re.fullmatch("[a-z_]+", each.name))
        return kernels, {
            (v.name, v.size, "constant3" in v.section.name) for v in own if v.name[0] != "_"
        }

    assert outside(new) == outside(old)
    assert outside(new)[1] >= {("table", 32, True), ("packed", 9, False)}
    assert new.kernels["stores"].max_threads == 64


@pytest.mark.parametrize(
    ("cpu", "fence", "vector"),
    [("aarch64", "dmb\tish", r"v\d+\.4s"), ("riscv64", "fence\trw, ?rw", "vset")],
)
def test_weak_chips_get_fences_and_vectors(cpu, fence, vector, portable):
    """qemu on x86 cannot show a missing fence, so this reads the code."""

    def assembly(kernel):
        done = cubin_translate(
            portable, "--kernel", kernel, "--target", cpu, "--emit", "asm", "-o", "-"
        )
        return re.search(r"whole_warps\"?:.*?Lfunc_end", done.stdout, re.DOTALL)[0]

    assert re.search(fence, assembly("consume"))
    plain = assembly("variables")
    assert re.search(vector, plain) and not re.search(fence, plain)


def test_an_object_does_not_link_with_another_core(portable, shared_folder, tmp_path):
    cubin_translate(portable, "--kernel=stores", "--target=aarch64", "-o", tmp_path / "a.o")
    data = (tmp_path / "a.o").read_bytes()
    (tmp_path / "b.o").write_bytes(re.sub(rb"(?<=cubinkit_core_)\w", b"x", data))
    toolchain = Toolchain("aarch64", shared_folder)
    with pytest.raises(AssertionError, match="undefined reference to `cubinkit_core_x"):
        toolchain.link(tmp_path / "other", tmp_path / "b.o")
    with pytest.raises(LaunchError, match="several objects have a kernel stores"):
        toolchain.link(tmp_path / "twice", *[tmp_path / "a.o"] * 2).launch("stores", [1], [1])


def test_the_example(shared_folder, tmp_path):
    core, examples = Toolchain("riscv64", shared_folder).core, REPOSITORY / "examples"
    cubin_translate(examples / "saxpy.cubin", "--target=riscv64", "-o", tmp_path / "saxpy.o")
    parts = examples / "standalone.c", tmp_path / "saxpy.o", core / "libcubinkit.a"
    succeed(
        "riscv64-linux-gnu-gcc",
        f"-I{core}",
        *parts,
        "-lstdc++",
        "-lm",
        "-pthread",
        "-o",
        tmp_path / "run",
    )
    assert succeed(*emulator("riscv64"), tmp_path / "run") == "12 24 36\n"

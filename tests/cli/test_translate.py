"""`cubin-translate` as a command: its files, its refusals and the cache."""

import json
import os

import pytest
from click.testing import CliRunner
from elftools.elf.elffile import ELFFile

from cubinkit import fatbin
from cubinkit.cli.translate import main
from cubinkit.ir.text import parse_program
from cubinkit.runtime import program_environment

from support.toolkit import (
    FIXTURES,
    TESTS,
    build_cubin,
    cubin_inspect,
    cubin_translate,
    nvidia,
    run,
)

SOURCE = """
__device__ int state = 7;
extern "C" __global__ void plain(int* p) { p[threadIdx.x] += state; }
__global__ void samples(cudaTextureObject_t t, float* p) { *p = tex2D<float>(t, p[0], p[1]); }
"""


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    return build_cubin(SOURCE, tmp_path_factory.mktemp("mixed") / "mixed.cubin")


def test_a_refused_kernel_is_named_and_no_file_is_left(mixed, tmp_path):
    (output := tmp_path / "out.ptx").write_text("before")
    done = cubin_translate(mixed, "--target", "ptx", "-o", output)
    assert done.returncode == 1
    assert (
        "kernel samples(unsigned long long, float*) (_Z7samplesyPf): sm_80 SASS at" in done.stderr
    )
    assert "`TEX" in done.stderr and "texture has no PTX form" in done.stderr
    assert (os.listdir(tmp_path), output.read_text()) == (["out.ptx"], "before")
    done = cubin_translate(mixed, "--target", "ptx", "-o", output, "--skip-refused")
    assert done.returncode == 0 and "samples" in done.stderr
    assert fatbin.kernel_names(fatbin.read(output)[0].images[0]) == ["plain"]


def test_ptx_is_not_made_from_ptx(tmp_path):
    head = ".version 8.0\n.target sm_80\n.address_size 64\n"
    (text := tmp_path / "in.ptx").write_text(head + ".visible .entry k() { ret; }")
    done = cubin_translate(text, "--target", "ptx", "-o", "-")
    assert (done.returncode, done.stdout) == (1, "") and "the module has no SASS" in done.stderr


def test_coverage_for_a_target(mixed):
    def verdicts(target):
        found = json.loads(cubin_inspect("coverage", mixed, "--target", target, "--json").stdout)
        assert found["target"] == target
        return {each["name"]: each["verdict"] for each in found["kernels"]}

    assert verdicts("ptx") == {"plain": "sass", "_Z7samplesyPf": "rejected"}
    assert set(verdicts("riscv64").values()) == {"sass"}
    done = cubin_inspect("coverage", mixed, "--target", "z80")
    assert done.returncode == 2 and "there is no target z80" in done.stderr


def test_the_other_forms(mixed, tmp_path):
    def written(*options):
        done = cubin_translate(mixed, "--kernel", "plain", *options, "-o", "-")
        assert done.returncode == 0, done.stderr
        return done.stdout

    assert parse_program(written("--emit", "ir")).kernel.name == "plain"
    text = written("--target", "aarch64", "--emit", "llvm", "--block", "8,4")
    assert 'triple = "aarch64' in text and "plain.8x4x1" in text
    assert "zmm" in written("--target", "x86_64", "--emit", "asm", "--cpu", "x86-64-v4")
    assert "ymm" not in written("--target", "x86_64", "--emit", "asm", "--features", "-avx")


def test_modules_with_one_name_need_a_folder(mixed, tmp_path):
    nvidia("fatbinary", f"--create={tmp_path / 'one'}", f"--image3=kind=elf,sm=80,file={mixed}")
    (twice := tmp_path / "twice").write_bytes((tmp_path / "one").read_bytes() * 2)
    (folder := tmp_path / "folder").mkdir()
    for target in ("ptx", "aarch64"):
        done = cubin_translate(twice, "--kernel=plain", "--target", target, "-o", folder / "both")
        assert done.returncode == 2 and "two modules define" in done.stderr
    assert (
        cubin_translate(twice, "--kernel=plain", "--target=aarch64", "-o", folder).returncode == 0
    )
    assert sorted(os.listdir(folder)) == ["module0.o", "module1.o"]
    with (folder / "module1.o").open("rb") as file:
        assert (ELFFile(file)["e_type"], ELFFile(file)["e_machine"]) == ("ET_REL", "EM_AARCH64")


def test_a_name_cannot_become_code(mixed, tmp_path):
    (odd := tmp_path / "odd.cubin").write_bytes(mixed.read_bytes().replace(b"plain", b'p"\n\x1b('))
    done = cubin_translate(odd, "--kernel=p*", "--target=ptx", "-o", tmp_path / "odd.ptx")
    assert done.returncode == 1 and 'PTX cannot have the name p"\\n\\x1b(' in done.stderr
    assert cubin_translate(odd, "--kernel=p*", "-o", tmp_path / "odd.o").returncode == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--target ptx", "Say where to write"),
        ("--cpu znver3", "Say where to write"),
        ("--target ptx --emit asm -o out", "the target ptx cannot write asm"),
        ("--target ptx --source ptx -o out", "takes only SASS"),
        ("--target ptx --cpu x -o out", "no choice of CPU"),
        ("--target ptx --core core", "needs no core"),
        ("--target aarch64 --cpu pentium -o out", "'pentium' is not a recognized processor"),
        ("--target riscv64 --features +wings -o out", "'+wings' is not a recognized feature"),
        ("--target riscv64 --features zvfh -o out", "features are a list"),
        ("--block 64,64", "is not the shape of a block"),
        ("--kernel absent -o out", "no kernel for sm_80 that matches absent"),
        ("-o missing/out", "not in a writable folder"),
        ("-o INPUT", "it is one of the inputs"),
    ],
)
def test_bad_usage(options, cause, mixed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *args: None)
    done = CliRunner().invoke(main, [str(mixed), *options.replace("INPUT", str(mixed)).split()])
    assert (done.exit_code, os.listdir()) == (2, []) and cause in done.stderr


def test_unreadable_input(mixed, tmp_path):
    (cut := tmp_path / "cut").write_bytes(mixed.read_bytes()[:1500])
    for path in (cut, tmp_path / "absent", TESTS / "conftest.py"):
        done = cubin_translate(path, "-o", tmp_path / "out")
        assert done.returncode == 2 and path.name in done.stderr and "Traceback" not in done.stderr
    assert os.listdir(tmp_path) == ["cut"]


def test_after_filling_the_cache_a_program_needs_no_translator(built, tmp_path, monkeypatch):
    monkeypatch.setenv("CUBINKIT_CACHE_DIR", str(tmp_path))
    program = str(built(FIXTURES / "programs/bfs.cu"))
    alone = program_environment(program) | {"CUBINKIT_PYTHON": "/missing"}
    assert "cannot start the translator" in run(program, env=alone).stderr
    assert cubin_translate(program, "--block", 64).stdout == "The cache has 1 kernel for sm_80.\n"
    assert run(program, env=alone).stdout == "ok\n"

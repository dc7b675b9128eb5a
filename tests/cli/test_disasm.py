"""`cubin-inspect disasm`."""

import re

import pytest

from cubinkit import fatbin
from cubinkit.fatbin.elf.lines import source_lines

from support.toolkit import (
    CURAND,
    FIXTURES,
    REPOSITORY,
    SAMPLE,
    SCRIPTS,
    cubin_inspect,
    nvcc,
    nvidia,
    old_cubin,
    run,
)

SAXPY = REPOSITORY / "examples/saxpy.cubin"


def cubin(folder, name, *flags):
    source = FIXTURES / f"programs/{name}.cu"
    return nvcc(source, folder / "k.cubin", "-cubin", "--extended-lambda", *flags)


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("calls", "-arch=sm_80 -rdc=true"),
        ("votes", "-arch=sm_86"),
        ("math_library", "-arch=sm_90a"),
        ("conversions", "-arch=sm_100"),
        ("atomics", "-arch=sm_120 -G"),
    ],
)
def test_the_text_is_cuobjdump_s(name, flags, tmp_path):
    path = cubin(tmp_path, name, *flags.split())
    theirs = re.sub(r"\t\.headerflags.*\n", "", nvidia("cuobjdump", "-sass", path))
    ours = cubin_inspect("disasm", path, "--encodings").stdout
    assert re.split(r" +/\* 0x|\n", ours) == re.split(r" +/\* 0x|\n", theirs)
    plain = re.sub(r"\s*/\* 0x\w+ \*/", "", theirs)
    assert cubin_inspect("disasm", path).stdout.splitlines() == plain.splitlines()


@pytest.mark.parametrize("flags", ["-arch=sm_80 -lineinfo", "-arch=sm_120 -G"])
def test_source_lines_are_nvdisasm_s(flags, tmp_path):
    def lines(text):
        found, current = [], None
        for place, address in re.findall(r"//## (File .*?, line \d+)|/\*(\w{4})\*/", text):
            current = place or current
            found += [(address, current)] if address else []
        return found

    path = nvcc(SAMPLE, tmp_path / "k.cubin", "-cubin", *flags.split())
    ours = lines(cubin_inspect("disasm", path, "--lines").stdout)
    assert ours == lines(nvidia("nvdisasm", "-c", "-g", path)) and ours[0][1]


def test_inlined_calls_are_nvdisasm_s(tmp_path):
    path = nvcc(FIXTURES / "programs/atomics.cu", tmp_path / "k.cubin", "-cubin", "-lineinfo")
    cubin, expected = fatbin.Cubin(path.read_bytes()), {}
    for text in nvidia("nvdisasm", "-c", "-gi", path).split("\t.section\t.text.")[1:]:
        for notes, address in re.findall(r"((?:\t//## .*\n)+)(?:\S+:\n)* +/\*(\w{4})\*/", text):
            chain = re.findall(r'//## File "(.*?)", line (\d+)', notes)
            expected[text.partition(",")[0], int(address, 16)] = [(p, int(n)) for p, n in chain]
    assert max(map(len, expected.values())) > 2
    sections, found = (
        {each.name: each.section.number for each in cubin.code_sections},
        source_lines(cubin),
    )
    for (name, address), chain in expected.items():
        line = found[sections[name]][address]
        for place in chain:
            assert line[:2] == place
            line = line.inlined_at
        assert line is None


def test_scheduling():
    text = cubin_inspect("disasm", SAXPY, "--scheduling").stdout
    barrier = re.search(r"LDG.*// stall=\d+ .*write=(\d)", text)[1]
    assert re.search(rf"FFMA.*wait=[\d,]*{barrier}", text)


def test_the_graph_has_nvdisasm_s_shape(tmp_path):
    path = nvcc(
        'extern "C" __global__ void k(volatile int *p, int n) {\n'
        "#pragma unroll 1\n"
        "for (int i = 0; i < n; i++) if (p[i]) while (p[n]) p[i]++; }",
        tmp_path / "k.cubin",
        *("-cubin", "-arch=sm_90"),
    )
    ours, theirs = cubin_inspect("disasm", path, "--dot").stdout, nvidia("nvdisasm", "-bbcfg", path)
    assert ours.startswith('digraph "k sm_90" {') and ours.endswith("}\n")
    loops_and_forks = [text.count(" -> ") - text.count("[label") for text in (ours, theirs)]
    assert loops_and_forks[0] == loops_and_forks[1] > 1
    assert set(re.findall(r"-> (\w+)", ours)) <= set(re.findall(r"(\w+) \[label", ours))


def test_stages_side_by_side():
    done = cubin_inspect("disasm", SAXPY, "--show", "sass,ir,native", "--block", "64")
    rows = re.split(r"^(?=/\*)", done.stdout, flags=re.M)
    (row,) = (row for row in rows if "FFMA" in row)
    assert done.returncode == 0 and "= ffma" in row and "fma" in row.split("|", 2)[2]
    for bad in (["--show", "llvm"], ["--block", "0"], ["--dot", "--encodings"]):
        assert cubin_inspect("disasm", SAXPY, *bad).returncode == 2


def test_older_code_points_to_the_ptx(tmp_path):
    folder = tmp_path / "odd name"
    folder.mkdir()
    old, ptx = old_cubin(SAMPLE, folder / "k.cubin", 60), folder / "k.ptx"
    images = (f"--image3=kind=elf,sm=60,file={old}", f"--image3=kind=ptx,sm=60,file={ptx}")
    done = cubin_inspect("disasm", old)
    assert done.returncode == 1 and "sm_60 uses the 64-bit encoding" in done.stderr
    nvidia("fatbinary", f"--create={tmp_path / 'k.fatbin'}", *images)
    assert "it has PTX for sm_60" in cubin_inspect("disasm", tmp_path / "k.fatbin").stderr


def test_disasm_filters(sample):
    text = cubin_inspect("disasm", sample, "--arch", "sm_80", "--kernel", "*scale<float>*").stdout
    assert re.findall(r"Function : (\S+)", text) == ["_Z5scaleIfEvPT_S0_i"]
    for option in (["--kernel", "nothing"], ["--arch", "sm_90"]):
        assert cubin_inspect("disasm", sample, *option).returncode == 1
    assert cubin_inspect("disasm", sample, "--arch", "ampere").returncode == 2


def test_a_closed_pipe_is_quiet():
    assert run("sh", "-c", f"'{SCRIPTS}/cubin-inspect' disasm '{CURAND}' | head -1").stderr == ""


def test_ptx_beside_its_ir(tmp_path):
    text = nvcc(SAMPLE, tmp_path / "k.ptx", "-ptx", "-arch=sm_80")
    number = next(n for n, line in enumerate(text.read_text().split("\n"), 1) if "rem.u32" in line)
    done = cubin_inspect("disasm", text, "--show", "ptx,ir")
    assert re.search(rf"/\* *{number}\*/ rem.u32 .*\| .* = urem ", done.stdout), done.stderr

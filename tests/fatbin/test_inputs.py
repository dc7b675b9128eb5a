"""Every kind of input, whole and damaged, through the Python API."""

import itertools
import os
import struct
import sys
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cubinkit import fatbin
from cubinkit.fatbin import Arch, archives

from support.specimens import PTX, zipped
from support.toolkit import CUDA, CURAND, FIXTURES, nvcc, succeed
from sweeps import against_cuobjdump
from sweeps.fuzz import read_everything

THREE = ["sm_80 cubin", "sm_90a cubin", "sm_90a ptx"]


def held(binary):
    return sorted(f"{image.arch} {image.kind}" for image in binary.images)


def only(data, folder):
    (folder / "input").write_bytes(data)
    (binary,) = fatbin.binaries(folder / "input")
    return binary


@pytest.mark.parametrize(
    ("name", "member", "images", "section"),
    [
        ("cubin", "", ["sm_90a cubin"], None),
        ("ptx", "", ["sm_80 ptx"], None),
        ("lto", "", ["sm_80 lto"], None),
        ("embedded", "", ["sm_90a cubin"] * 2, None),
        ("windows", "", THREE, ".nv_fatb"),
        ("archive", "!an object with a long name.o", THREE, ".nv_fatbin"),
        ("wheel", "!pkg/inner.zip!k", THREE, None),
    ],
)
def test_each_kind_by_content(name, member, images, section, specimens):
    (binary,) = fatbin.binaries(specimens / name)
    assert (binary.name, held(binary), binary.problems) == (
        f"{specimens / name}{member}",
        images,
        [],
    )
    assert binary.section_at(binary.images[0].offset) == section


def test_embedded_cubins_come_out_whole(specimens):
    (binary,) = fatbin.binaries(specimens / "embedded")
    assert [image.data() for image in binary.images] == [(specimens / "cubin").read_bytes()] * 2


def test_a_folder_reads_each_file_once(specimens, tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep/b.so.1").write_bytes((specimens / "fatbin").read_bytes())
    (tmp_path / "a.so").symlink_to("deep/b.so.1")
    (tmp_path / "deep/loop").symlink_to(tmp_path)
    (tmp_path / "notes").write_text("text")
    os.mkfifo(tmp_path / "pipe")
    assert [binary.name for binary in fatbin.binaries(tmp_path)] == [str(tmp_path / "deep/b.so.1")]


@pytest.mark.parametrize(
    "path", [CURAND, CUDA / "lib/libcudadevrt.a", "fatbin", "-G", "-dc"], ids=str
)
def test_bytes_and_resources_equal_cuobjdump_s(path, specimens, tmp_path):
    if str(path).startswith("-"):
        path = nvcc(
            FIXTURES / "programs/calls.cu", tmp_path / "calls.o", "-c", "--extended-lambda", path
        )
    images, kernels, different = against_cuobjdump.compare(specimens / path)
    assert images and kernels and different == []


@pytest.mark.parametrize(
    "text", [PTX.encode(), b"\xef\xbb\xbf" + PTX.replace("\n", "\r\n").encode() + b"\0"]
)
def test_kernels_of_ptx(text, tmp_path):
    (image,) = only(text, tmp_path).images
    kernels = {kernel.name: kernel.parameters for kernel in fatbin.kernels_of(image)}
    assert kernels == {"first": [(0, 1), (8, 12), (24, 8)], "second": []}
    assert fatbin.build_of(image).ptx_version == "8.0"


def test_ptx_and_its_cubin_agree_on_parameters(specimens):
    images = fatbin.read(specimens / "fatbin")[0].images
    layouts = [{k.name: k.parameters for k in fatbin.kernels_of(image)} for image in images]
    assert layouts[0] == layouts[1] == layouts[2]


def test_build_details(specimens):
    new = fatbin.build_of(fatbin.read(specimens / "cubin")[0].images[0])
    assert (new.elf_abi, new.toolkit, new.virtual_arch, new.relocatable) == (
        8,
        "13.0",
        Arch(90),
        False,
    )
    assert [
        (tool.name, "V13.0.88" in tool.version, "-arch sm_90a" in tool.arguments)
        for tool in new.tools
    ] == [("ptxas", True, True)]
    assert (9, 1) in [(record.code, record.value) for record in new.compatibility]
    old = fatbin.build_of(fatbin.read(FIXTURES / "sample_abi7.cubin")[0].images[0])
    assert (old.elf_abi, old.toolkit, old.virtual_arch) == (7, "12.6", Arch(80))


def test_unknown_entries_are_listed(specimens, tmp_path):
    data = bytearray((specimens / "fatbin").read_bytes())
    data[16] = 0x77
    binary = only(data, tmp_path)
    assert [image.kind for image in binary.images].count("unknown") == 1 and not binary.problems


@pytest.mark.parametrize(
    ("at", "value", "left"),
    [(8, 1 << 50, 6), (16, 0, 5), (24, 1 << 50, 5), (24, 64, 6)],
    ids=["container size", "entry header", "entry too large", "entry too small"],
)
def test_damage_hides_no_neighbour(at, value, left, specimens, tmp_path):
    data = bytearray((specimens / "fatbin").read_bytes() * 2)
    struct.pack_into("<Q", data, at, value)
    binary = only(data, tmp_path)
    assert (len(binary.images), len(binary.problems)) == (left, 1)


def test_a_damaged_member_hides_no_neighbour(specimens, tmp_path):
    data = bytearray(zipped(dict.fromkeys("ab", (specimens / "fatbin").read_bytes())))
    data[100:110] = bytes(10)
    (tmp_path / "z").write_bytes(data)
    first, second = fatbin.binaries(tmp_path / "z")
    assert "cannot be unzipped" in first.problems[0].cause and held(second) == THREE


def test_limits(specimens, tmp_path):
    data = (specimens / "cubin").read_bytes()
    for _ in range(archives.MAX_NESTING):
        data = zipped({"a": data})
    assert only(data, tmp_path).images
    assert (
        "nested deeper than the limit of 4" in only(zipped({"a": data}), tmp_path).problems[0].cause
    )
    bomb = bytearray(zipped(dict.fromkeys("abcde", b"x"), zipfile.ZIP_STORED))
    for at in (i for i in range(len(bomb)) if bomb[i : i + 4] == b"PK\1\2"):
        struct.pack_into("<I", bomb, at + 24, 0xF0000000)
    assert "the limit is 17179869184" in only(bomb, tmp_path).problems[0].cause


def test_a_name_that_would_demangle_to_terabytes():
    script = """
from cubinkit.fatbin import demangle
name = "_Z1f1AIiiE" + "".join(f"S_IS{d}_S{d}_E" for d in "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ")
print(demangle(name[:110]).count("int"), demangle(name) == name, demangle("_Z1fi"))
"""
    assert succeed(sys.executable, "-c", script, timeout=60) == f"{2**12 - 2} True f(int)\n"


@pytest.mark.parametrize(
    ("text", "sm"),
    [
        ("H100", 90),
        ("NVIDIA A100-SXM4-80GB", 80),
        ("rtx 4070 Ti", 89),
        ("Tesla T4", 75),
        ("12.1", 121),
        ("GB10", 121),
    ],
)
def test_gpu_names(text, sm):
    assert Arch.parse(text) == Arch(sm)


@pytest.mark.parametrize(
    "name",
    ["cubin", "fatbin", "lz4", "zstd", "lto", "ptx", "embedded", "windows", "archive", "wheel"],
)
def test_any_damage_is_reported_not_raised(name, specimens, tmp_path):
    original, runs = (specimens / name).read_bytes(), itertools.count()
    # Headers lie near the start and tables near the end.
    places = st.integers(0, len(original) - 1) | st.integers(-200, 200)
    patches = st.binary(min_size=1, max_size=4) | st.sampled_from([bytes(8), b"\xff" * 8])

    @settings(max_examples=300)
    @given(st.lists(st.tuples(places, patches), max_size=8), st.none() | places)
    def damage(changes, length):
        data = bytearray(original)
        for at, patch in changes:
            data[at % len(original) : at % len(original) + len(patch)] = patch
        (tmp_path / "input").write_bytes(data[:length])
        assert read_everything(tmp_path / "input")
        next(runs)

    damage()
    assert next(runs) >= 300

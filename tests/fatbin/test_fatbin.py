import re
import struct

import pytest

from cubinkit import fatbin
from cubinkit.fatbin import Arch, Cubin, FormatError, Image

from support.toolkit import CURAND, FIXTURES, nvidia

OLD_ABI = FIXTURES / "sample_abi7.cubin"


@pytest.mark.parametrize("codec", [None, "lz4", "zstd"])
def test_images_equal_those_that_cuobjdump_extracts(codec, specimens, tmp_path, monkeypatch):
    (module,) = fatbin.read(path := specimens / (codec or "fatbin"))
    found = {(image.kind, str(image.arch)): image for image in module.images}
    assert set(found) == {("cubin", "sm_80"), ("cubin", "sm_90a"), ("ptx", "sm_90a")}
    assert {image.compression for image in module.images} == {codec}
    monkeypatch.chdir(tmp_path)
    nvidia("cuobjdump", "-xelf", "all", path)
    for arch in ("sm_80", "sm_90a"):
        (extracted,) = tmp_path.glob(f"*.{arch}.cubin")
        assert found["cubin", arch].data() == extracted.read_bytes()
        assert str(found["cubin", arch].cubin().arch) == arch
    assert b".entry mixed" in found["ptx", "sm_90a"].data()


@pytest.mark.parametrize("abi", [7, 8])
def test_cubin_of_either_abi(abi, sample):
    path = OLD_ABI if abi == 7 else sample
    cubin = Cubin(path.read_bytes())
    assert (cubin.elf.abi, cubin.arch) == (abi, Arch(80))
    mixed = cubin.kernels["mixed"]
    assert mixed.parameters == [(0, 1), (8, 16), (24, 2), (32, 8)]
    assert (mixed.parameter_base, mixed.max_threads) == (0x160, 96)
    usage = re.findall(
        r"Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+)",
        nvidia("cuobjdump", "-res-usage", path),
    )
    ours = {
        (k.name, str(k.registers), str(k.stack_size), str(k.shared_size))
        for k in cubin.kernels.values()
    }
    assert ours == set(usage) and len(ours) == 4

    variables = {variable.name: variable for variable in cubin.variables}
    weights, pointer = variables["weights"], variables["counter_address"]
    assert weights.section == mixed.bank(3)
    assert struct.unpack_from("<3f", cubin.elf.content(weights.section), weights.offset) == (
        1,
        2,
        4,
    )
    relocated = [(each.offset, each.symbol.name) for each in cubin.elf.relocations(pointer.section)]
    assert relocated == [(pointer.offset, "counter")]


def test_finds_the_containers_that_curand_keeps_in_its_data():
    assert (
        sum(image.kind == "cubin" for module in fatbin.read(CURAND) for image in module.images)
        == 1624
    )


@pytest.mark.parametrize("prefix", [b"", b"\xef\xbb\xbf", b"// note\r\n/* more\r\n*/ "])
def test_ptx_text(prefix):
    (module,) = fatbin.scan(prefix + b".version 8.0\r\n.target sm_90a\r\n")
    assert [(image.kind, image.arch) for image in module.images] == [("ptx", Arch(90, "a"))]


@pytest.mark.parametrize(
    ("held", "device", "expected"),
    [
        ("cubin:75 cubin:80 cubin:86 ptx:80", "80", 1),
        ("ptx:86 cubin:80 cubin:86 cubin:89", "87", 2),
        ("cubin:80 ptx:75 ptx:80 ptx:80", "90", 3),
        ("cubin:80 cubin:80", "80", 0),
        ("cubin:90a ptx:90a", "100", None),
        ("ptx:100f cubin:100f", "103", 1),
        ("ptx:100f lto:80", "120", None),
    ],
)
def test_which_image_a_device_takes(held, device, expected):
    images = [
        Image(kind, Arch.parse(arch), 0, 0, b"") for kind, arch in re.findall(r"(\w+):(\w+)", held)
    ]
    assert fatbin.choose(images, Arch.parse(device)) is (
        None if expected is None else images[expected]
    )


def test_a_cut_file_names_the_cause(specimens):
    (module,) = fatbin.scan((specimens / "fatbin").read_bytes()[:-1])
    assert len(module.images) == 2 and "a fatbin entry needs" in module.problems[0].cause
    with pytest.raises(FormatError, match="the section table needs"):
        list(Cubin(OLD_ABI.read_bytes()[:2000]).kernels)


def test_a_huge_claimed_size_is_refused():
    with pytest.raises(FormatError, match="the limit is"):
        Image("cubin", Arch(80), 0, 1 << 40, b"", "zstd").data()

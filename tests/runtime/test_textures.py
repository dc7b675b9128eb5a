"""Textures and surfaces. `sweeps/textures.py` has the model, and many more forms."""

import hashlib
import random
import sys
from array import array

import pytest

from hardware.arrays import COMPRESSED
from support.toolkit import CUDA, FIXTURES, OLD_PTXAS, TESTS, cubin_run, nvidia, succeed

SOME = "a2d grad offset scattered|3d grad offset scattered|^cube grad$|a1d level offset$|3d level$"
OTHERS = "gathering|views|seamless|stores|reductions|halves 3d"


@pytest.mark.parametrize(
    ("ways", "match", "tier"),
    [
        (["ptx"], f"{SOME}|{OTHERS}", "never"),
        (["80", "120"], f"{SOME}|{OTHERS}", "never"),
        (["80:-g", "90"], "^3d grad offset scattered|stores", "always"),
    ],
)
def test_instructions_match_a_model(ways, match, tier):
    sweep = sys.executable, "-m", "sweeps.textures", *ways, "--match", match
    done = cubin_run("--optimize", tier, *sweep, cwd=TESTS)
    assert done.returncode == 0 and not done.stdout.startswith("0 "), done.stdout + done.stderr


DECOMPRESS = """
import sys
from hardware.arrays import decompressed
from hardware.device import Device
device = Device()
for line in sys.stdin:
    name, blocks = line.split(":")
    print(decompressed(device, name, bytes.fromhex(blocks)).tobytes().hex())
"""
# Of what imagecodecs (with Sergii Kudlai's bcdec) makes of the same random blocks, as floats.
DIGESTS = {"bc6": "f2442d4fea1847c4", "bc6 signed": "06ea9120469cd277", "bc7": "79f6522ee92c70b4"}
STEPS = sum(index % 8 << 3 * index for index in range(16)).to_bytes(6, "little")
RED = bytes.fromhex("0000 00f8 e4e4e4e4")  # from black to red, in all four steps
# A block, a channel, and its first eight texels by the Khronos specification.
SMALL = {
    "bc2": (bytes.fromhex("1032547698badcfe") + RED, 3, [n / 15 for n in range(8)]),
    "bc3": (bytes(8) + RED, 0, [0, 1, 1 / 3, 2 / 3] * 2),
    "bc4": (bytes([255, 0]) + STEPS, 0, [1, 0, *(n / 7 for n in range(6, 0, -1))]),
    "bc4 signed": (bytes([128, 127]) + STEPS, 0, [-1, 1, -0.6, -0.2, 0.2, 0.6, -1, 1]),
    "bc5": (bytes(8) + bytes([0, 255]) + STEPS, 1, [0, 1, 0.2, 0.4, 0.6, 0.8, 0, 1]),
}


def test_compressed_blocks():
    blocks = {
        name: random.Random(name).randbytes(4 * COMPRESSED[name][1] * 4096) for name in DIGESTS
    }
    blocks |= {name: each[0] for name, each in SMALL.items()}
    lines = "".join(f"{name}:{each.hex()}\n" for name, each in blocks.items())
    done = cubin_run(sys.executable, "-c", DECOMPRESS, input=lines, cwd=TESTS)
    texels = dict(zip(blocks, map(bytes.fromhex, done.stdout.split()), strict=True))
    assert {name: hashlib.sha256(texels[name]).hexdigest()[:16] for name in DIGESTS} == DIGESTS
    for name, (_, channel, expected) in SMALL.items():
        assert [*array("f", texels[name])[channel:32:4]] == pytest.approx(expected), name


REFUSED = """
from hardware.arrays import *
from hardware.device import Device, DriverError
device = Device()
def attempt(code, row, levels=2, **settings):
    try:
        with Array(device, "f", 1, (2, 2), [bytes(16), bytes(4)][:levels]) as it:
            it.read(code, [row], **settings)
    except DriverError as error:
        print(str(error).split()[-1], end=" ")
    device.reset()
attempt(tex("2d") + ", %a0", [0.5, 0.5], 1)
attempt(tex("2d"), [0.5, 0.5])
attempt(tex("2d"), [0.5, 0.5], 1, flags=SRGB)
attempt(tex("2d", "grad"), [0.5, 0.5, 4.0, 0.0, 0.0, 1.0], flags=NORMALIZED, anisotropy=4)
attempt(tex("2d", "level", types="v4.f32.s32"), [1, 0, 1], flags=NORMALIZED)
attempt(tex("2d"), [0.5, 0.5], 1, view=(0, 2, 2, 0, 0, 1, 0, 0))
attempt(tex("2d"), [0.5, 0.5], 1, view=(0x19, 8, 8, 0, 0, 0, 0, 0))
attempt(tex("2d"), [0.5, 0.5], 1, flags=SEAMLESS)
"""


def test_what_is_not_known_is_refused_and_what_is_invalid_is_rejected():
    done = cubin_run(sys.executable, "-c", REFUSED, cwd=TESTS)
    assert done.stdout == "209 801 801 801 801 1 1 1 ", done.stderr
    for reason in ("depth comparison", "normalized coordinates", "sRGB", "anisotropic", "outside"):
        assert reason in done.stderr


def test_references_of_cuda_11(tmp_path):
    source, images = FIXTURES / "hosts/references.ptx", []
    for kind, sm in (("ptx", 70), ("elf", 70), ("elf", 86), ("elf", 90), ("elf", 120)):
        file = source if kind == "ptx" else tmp_path / f"{sm}.cubin"
        if kind == "elf":
            succeed(OLD_PTXAS, f"-arch=sm_{sm}", source, "-o", file)
        images.append(tmp_path / f"{kind}{sm}.fatbin")
        nvidia("fatbinary", f"--create={images[-1]}", f"--image3=kind={kind},sm={sm},file={file}")
    (runtime,) = CUDA.parent.glob("*/lib/libcudart.so.11.0")
    done = cubin_run(sys.executable, FIXTURES / "hosts/references.py", runtime, *images)
    assert done.stdout == "ok\n700\n", done.stderr
    assert "null or unbound" in done.stderr

"""Textures and surfaces. `sweeps/textures.py` has the model, and many more forms."""

import sys

import pytest

from support.toolkit import CUDA, FIXTURES, OLD_PTXAS, TESTS, cubin_run, nvidia, succeed

SOME = "a2d grad offset scattered|3d grad offset scattered|^cube grad$|a1d level offset$|3d level$"
OTHERS = "gathering|views|seamless|stores|reductions|halves 3d"


@pytest.mark.parametrize(
    ("ways", "match", "tier"),
    [
        (["ptx"], f"{SOME}|{OTHERS}", "never"),
        (["80", "120"], f"{SOME}|{OTHERS}", "never"),
        (["90"], "^3d grad offset scattered|stores", "always"),
    ],
)
def test_instructions_match_a_model(ways, match, tier):
    sweep = sys.executable, "-m", "sweeps.textures", *ways, "--match", match
    done = cubin_run("--optimize", tier, *sweep, cwd=TESTS)
    assert done.returncode == 0 and not done.stdout.startswith("0 "), done.stdout + done.stderr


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

"""Which code each kernel runs from, and what is said when there is none."""

import json

import numpy as np
import pytest

from cubinkit import fatbin, runtime

from support.toolkit import (
    FIXTURES,
    SAMPLE,
    build_cubin,
    cubin_inspect,
    cubin_run,
    fatbin_of,
    nvcc,
    old_cubin,
)

# The next wait reports it too, unless a GPU would have found no code either.
REFUSED, NO_CODE = "209 209 0", "209 0 0"


def build(folder, *codes, sound_from=999):
    """`odd` has an instruction that we refuse in machine code, below that architecture."""
    flags = [f"-gencode=arch=compute_{code.split('_')[1]},code={code}" for code in codes]
    return nvcc(FIXTURES / "choices.cu", folder / "program", f"-DSOUND_FROM={sound_from}", *flags)


def output(odd_on, recent):
    ran = ["0 0 101", f"odd on {odd_on}: 0 0 121", "0 0 122", recent, "122"]
    return ran if odd_on else ["0 0 101", REFUSED, "0 0 102", recent, "102"]


@pytest.mark.parametrize(
    ("codes", "options", "expected", "taken"),
    [
        (["sm_80", "compute_80"], [], output(800, "0 0 -5"), ["sm_80 sass", *["sm_80 ptx"] * 2]),
        (
            ["sm_80", "sm_90", "compute_90"],
            [],
            output(900, "0 0 -5"),
            ["sm_80 sass", "sm_90 sass", "sm_90 ptx"],
        ),
        (["sm_80"], [], output(None, REFUSED), ["sm_80 sass", *["sm_80 rejected"] * 2]),
        # The empty kernel for sm_75 must not stand in.
        (["sm_75", "sm_80"], [], output(None, REFUSED), ["sm_80 sass", *["sm_80 rejected"] * 2]),
        (["sm_75", "compute_80"], [], output(800, "0 0 -5"), ["sm_80 ptx"] * 3),
        (["sm_90", "compute_80"], ["--arch", "sm_80"], output(800, "0 0 -5"), ["sm_80 ptx"] * 3),
        (
            ["sm_90"],
            ["--arch", "sm_80"],
            output(900, NO_CODE),
            [*["sm_90 sass"] * 2, "sm_90 rejected"],
        ),
        (["sm_80", "compute_80"], ["--source", "ptx"], output(800, "0 0 -5"), ["sm_80 ptx"] * 3),
        (
            ["sm_80", "compute_80"],
            ["--source", "sass"],
            output(None, REFUSED),
            ["sm_80 sass", *["sm_80 rejected"] * 2],
        ),
        (["sm_80"], ["--source", "ptx"], [*[REFUSED] * 4, "100"], ["sm_80 rejected"] * 3),
    ],
)
def test_kernels_share_their_variables_whichever_way_they_came(
    codes, options, expected, taken, tmp_path
):
    program = build(tmp_path, *codes, sound_from=900)
    done = cubin_run("--verbose", *options, program)
    assert done.stdout.splitlines() == expected, done.stderr
    assert done.returncode == (REFUSED in expected)
    report = json.loads(cubin_inspect("coverage", program, "--json", *options).stdout)
    found = {k["name"]: f"{k['arch']} {k['verdict']}" for k in report["kernels"]}
    assert found == dict(zip(("plain", "odd", "recent"), taken, strict=True))
    for name, way in found.items():
        said = f"{name} runs from {way[:5]} {way[6:].upper()}: "
        assert (f"cannot translate kernel {name}: " if "rej" in way else said) in done.stderr


def test_what_is_said(tmp_path):
    program = build(tmp_path, "sm_80", "compute_80")
    assert cubin_run(program).stderr == ""
    for _cache_state in ("cold", "warm"):
        said = cubin_run("-v", program).stderr.splitlines()
        assert (
            said[0] == "cubinkit: kernel plain runs from sm_80 SASS: an sm_80 GPU would take that"
        )
        assert "odd runs from sm_80 PTX: it cannot run from sm_80 SASS at 0x" in said[1]
    assert "To run it, leave out --source sass" in cubin_run("--source", "sass", program).stderr


def with_unknown_word(cubin):
    data = bytearray(cubin.read_bytes())
    start = fatbin.Cubin(bytes(data)).kernels["mixed"].section.offset + 0x20
    data[start : start + 2] = b"\xff\x7f"
    cubin.write_bytes(data)
    return cubin


@pytest.mark.parametrize("sm", [80, 60])
def test_unknown_and_old_machine_code(sm, tmp_path):
    cubin, text = tmp_path / "k.cubin", tmp_path / "k.ptx"
    if sm == 60:
        old_cubin(SAMPLE, cubin, sm)
    else:
        with_unknown_word(build_cubin(SAMPLE, cubin))
        nvcc(SAMPLE, text, "-ptx", "-arch=sm_80")
    out, arguments = np.zeros(40), (np.int8(1), bytes(16), np.int16(100))
    with pytest.raises(runtime.KernelRefused) as caught:
        runtime.load(cubin)["mixed"][1, 40](*arguments, out)
    error = caught.value
    assert (error.code, error.kernel, error.address) == (209, "mixed", 0x20 if sm == 80 else None)
    assert (
        "unknown opcode 0xfff" if sm == 80 else "sm_60 uses the 64-bit encoding"
    ) in error.reason
    assert "build it with PTX" in error.advice and not out.any()
    runtime.load(fatbin_of(tmp_path / "both", sm, cubin, text))["mixed"][1, 40](*arguments, out)
    assert out.tolist() == [1 + 100 + 2 + 7] * 40


def test_a_kernel_with_other_parameters_does_not_stand_in(tmp_path):
    cubin = with_unknown_word(build_cubin(SAMPLE, tmp_path / "k.cubin"))
    text = nvcc(SAMPLE.read_text().replace("short s", "int s"), tmp_path / "k.ptx", "-ptx")
    with pytest.raises(
        runtime.KernelRefused, match="its parameters are not those in the sm_80 SASS"
    ):
        library = runtime.load(fatbin_of(tmp_path / "both", 80, cubin, text))
        library["mixed"][1, 1](np.int8(1), bytes(16), np.int16(100), None)

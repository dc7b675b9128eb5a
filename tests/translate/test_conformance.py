"""A seeded sample of the conformance suite."""

import json
import sys

import pytest

from support.toolkit import TESTS, cubin_run


def conformance(sm, *options):
    """For some architectures a second block follows the first tier's, as native code."""
    swaps = sm in (80, 100)
    command = (sys.executable, "-m", "conformance", "--blocks", 1 + swaps, *options)
    settings = {"CUBINKIT_SWAP_TIERS": str(int(swaps))}
    return cubin_run("--arch", f"sm_{sm}", "--threads=1", *command, cwd=TESTS, env=settings)


@pytest.mark.parametrize("sm", [70, 75, 80, 86, 89, 90, 100, 120])
def test_the_tiers_and_the_reference_interpreter_agree_with_the_model(sm):
    done = conformance(sm, "--sample", 50, "--interpret")
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("50 cases, 0 failures") == 2


def test_a_record_is_compared_bit_for_bit(tmp_path):
    options, path = ("--level", 3, "--match", r"^ex2.approx.f32"), tmp_path / "record"
    assert conformance(80, *options, "--record", path).returncode == 0
    assert conformance(80, *options, "--golden", path).returncode == 0
    entry = json.loads(path.read_text())
    entry["results"][0][200] ^= 1
    path.write_text(json.dumps(entry))
    assert "thread 200 differs" in conformance(80, *options, "--golden", path).stdout


@pytest.mark.parametrize("sm", [75, 100, 120])
def test_ptx_agrees_with_the_model(sm):
    done = conformance(sm, "--ptx", "--sample", 120, "--interpret")
    assert (done.returncode, done.stdout) == (0, f"sm_{sm} PTX: 120 cases, 0 failures\n"), (
        done.stderr
    )


def test_estimates_and_fused_sums_have_the_same_bits_from_ptx_as_from_sass(tmp_path):
    options = ("--match", r"approx|div\.full|mul\.f32 %w")
    assert conformance(80, *options, "--level", 3, "--record", tmp_path / "sass").returncode == 0
    done = conformance(80, *options, "--ptx", "--golden", tmp_path / "sass")
    assert done.returncode == 0, done.stdout

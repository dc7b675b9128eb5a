"""The probes that record what a GPU gives."""

import sys

import numpy as np

from support.toolkit import TESTS, cubin_run


def probe(*args):
    return cubin_run("--arch", "sm_90", sys.executable, "-m", "hardware", *args, cwd=TESTS)


def test_a_record_is_compared_bit_for_bit(tmp_path):
    path = tmp_path / "record.npz"
    assert probe("record", "--match", "weights 1d|ex2.approx.f16", path).returncode == 0
    recorded = dict(np.load(path))
    steps = np.arange(257, dtype=np.float32) / 256
    assert (recorded["texture weights 1d"].view("f4") == np.c_[1 - steps, steps]).all()
    assert probe("compare", path).returncode == 0
    recorded["texture weights 1d"][:, 0] ^= 1
    recorded["texture weights 1d digest"][0] ^= 1
    np.savez(path, **recorded)
    done = probe("compare", path)
    assert done.returncode == 1 and "weights 1d: 50.000% of the words differ" in done.stdout

import pytest

from support import engines
from sweeps import random_kernels


@pytest.mark.parametrize("sm", random_kernels.ARCHITECTURES)
def test_each_tier_agrees_with_python(sm, tmp_path):
    random_kernels.check(range(10 * sm, 10 * sm + 5), tmp_path, [engines.native], sm)


def test_interpreter_and_one_lane_code_agree_with_python(tmp_path):
    random_kernels.check(range(80, 90), tmp_path, [engines.interpreted, engines.one_lane])


def test_a_launch_that_changes_tiers_agrees_with_python(tmp_path):
    random_kernels.check(range(120, 130), tmp_path, [engines.first_tier], swaps=True)


def test_ptx_agrees_with_python(tmp_path):
    random_kernels.check(range(100, 110), tmp_path, [engines.native, engines.interpreted], "ptx")

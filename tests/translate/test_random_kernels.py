import pytest

from support import engines
from sweeps import random_kernels, random_products


@pytest.mark.parametrize("sm", random_kernels.ARCHITECTURES)
def test_each_tier_agrees_with_python(sm, tmp_path):
    random_kernels.check(
        range(10 * sm, 10 * sm + 5), tmp_path, [engines.native, engines.specialised], sm
    )


def test_interpreter_and_one_lane_code_agree_with_python(tmp_path):
    random_kernels.check(range(80, 90), tmp_path, [engines.interpreted, engines.one_lane])


def test_a_launch_that_changes_tiers_agrees_with_python(tmp_path):
    random_kernels.check(range(120, 130), tmp_path, [engines.first_tier], swaps=True)


def test_ptx_agrees_with_python(tmp_path):
    random_kernels.check(range(100, 110), tmp_path, [engines.native, engines.interpreted], "ptx")


def test_register_tiles_agree_with_numpy(tmp_path):
    tiled = random_products.check_tiles(range(6), tmp_path)
    assert tiled >= 3, "too few of them run one thread at a time for this to show much"


@pytest.mark.parametrize("sm", [80, 90])
def test_tensor_core_kernels_agree_with_the_reference_interpreter(sm, tmp_path):
    random_products.check_tensors(range(sm, sm + 3), tmp_path, sm)

import engines
import pytest
import random_kernels


@pytest.mark.parametrize("first", range(0, 80, 20))
def test_native_code_agrees_with_python(first, tmp_path):
    random_kernels.check(range(first, first + 20), tmp_path, [engines.native])


def test_interpreter_and_one_lane_code_agree_with_python(tmp_path):
    random_kernels.check(range(80, 100), tmp_path, [engines.interpreted, engines.one_lane])

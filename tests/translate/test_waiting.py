import pytest

from sweeps.waiting import ARCHITECTURES, BATCH, failures

BUILDS = [*map(str, ARCHITECTURES), "80G", "ptx"]


@pytest.mark.parametrize("build", BUILDS)
def test_waiting_threads_all_get_their_turn(build):
    first = 1000 + BATCH * BUILDS.index(build)
    assert failures(range(first, first + BATCH), build) == []


def test_a_yield_in_a_loop_of_its_own_serves_the_loop_around_it():
    """For sm_70, ptxas repeats a yield until the same lanes come out of it as went in."""
    assert failures([14, 32, 78], "70") == []

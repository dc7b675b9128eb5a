import pytest

from sweeps.waiting import ARCHITECTURES, BATCH, failures

BUILDS = [*map(str, ARCHITECTURES), "80G", "ptx"]


@pytest.mark.parametrize("build", BUILDS)
def test_waiting_threads_all_get_their_turn(build):
    first = 1000 + BATCH * BUILDS.index(build)
    assert failures(range(first, first + BATCH), build) == []

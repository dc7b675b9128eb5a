import fcntl
import os

import pytest
from hypothesis import settings

from support.specimens import write_specimens
from support.toolkit import SAMPLE, build_cubin, build_program

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """A folder that all the parallel workers of this run see."""
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session", autouse=True)
def private_cache(shared_folder):
    for name in [name for name in os.environ if name.startswith("CUBINKIT_")]:
        del os.environ[name]
    os.environ["CUBINKIT_CACHE_DIR"] = str(shared_folder / "cache")
    os.environ["CUBINKIT_VERIFY_IR"] = "1"


@pytest.fixture(scope="session")
def built(shared_folder):
    """Builds a program from a .cu file, once in a run."""

    def build(source):
        program = shared_folder / source.stem
        with program.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return program if program.exists() else build_program(source, program)

    return build


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    return build_cubin(SAMPLE, tmp_path_factory.mktemp("sample") / "sample.cubin")


@pytest.fixture(scope="session")
def specimens(tmp_path_factory):
    return write_specimens(tmp_path_factory.mktemp("specimens"))

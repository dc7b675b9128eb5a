"""cubinkit is a guest in the program's process: its end, limits, descriptors and signals."""

import pytest

from support.toolkit import FIXTURES, build_program, cubin_run, succeed
from sweeps import exits

GUEST = FIXTURES / "hosts/guest.cu"


def cold(folder):
    return {"CUBINKIT_CACHE_DIR": str(folder / "cache")}


def test_a_program_ends_with_its_own_status(built):
    assert list(exits.wrong_endings(built(exits.SOURCE), 130)) == []


@pytest.mark.parametrize(
    "action",
    [
        "takes_every_descriptor",
        "closes_its_output",
        "blocks_signals",
        "has_a_small_stack",
        "frees_memory",
        "forks",
        "blocks_launches",
    ],
)
def test_a_program_that(action, built, tmp_path):
    done = cubin_run(built(GUEST), action, env=cold(tmp_path), timeout=120)
    assert (done.returncode, done.stdout) == (0, "ok\n"), done.stderr


def test_a_negative_precision_counts_as_none(built):
    assert cubin_run(built(GUEST), "prints").stdout == "[1.500000|7  ]\nok\n"


def test_under_a_limit_on_the_address_space(built, tmp_path):
    command = "sh", "-c", 'ulimit -v 4000000 && exec "$0"', built(FIXTURES / "programs/waiting.cu")
    done = cubin_run("--threads", 8, *command, env=cold(tmp_path))
    assert (done.returncode, done.stdout) == (0, "ok\n"), done.stderr


def test_with_a_preloaded_sanitizer(built, tmp_path):
    library = succeed("c++", "-print-file-name=libasan.so").strip()
    preloading = "env", "ASAN_OPTIONS=detect_leaks=0", f"LD_PRELOAD={library}"
    done = cubin_run(*preloading, built(GUEST), "forks", env=cold(tmp_path))
    assert (done.returncode, done.stdout) == (0, "ok\n"), done.stderr


def test_a_finding_fails_the_run_though_it_cannot_be_written(tmp_path):
    source = """__global__ void k(int* p) { p[10] = 1; }
    int main() { int* p; cudaMalloc(&p, 40), k<<<1, 1>>>(p), cudaFree(p); }"""
    script = 'trap "" XFSZ; ulimit -f 0; "$0"; true'
    done = cubin_run("--check=memory", "sh", "-c", script, build_program(source, tmp_path / "k"))
    assert done.returncode == 1 and "at least 1 finding" in done.stderr

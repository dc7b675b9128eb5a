"""The virtual memory calls, for memory that lies on the host."""

from support.toolkit import FIXTURES, cubin_run


def test_host_memory_is_mapped(built):
    done = cubin_run("--memory", "4M", built(FIXTURES / "clients/host_mappings.cu"))
    assert (done.returncode, done.stdout) == (0, "ok\n"), done.stderr

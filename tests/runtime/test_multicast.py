"""Multicast objects, and `multimem` against a model on the host."""

from support.toolkit import FIXTURES, cubin_run, cubin_translate, nvcc

BOTH_CODES = "-gencode=arch=compute_100a,code=[sm_100a,compute_100a]"


def test_the_program_checks_itself_and_is_not_exported(tmp_path):
    program = nvcc(FIXTURES / "hosts/multicast.cu", tmp_path / "multicast", BOTH_CODES)
    for source, when in (("sass", "never"), ("ptx", "never"), ("sass", "always")):
        options = "--devices=3", f"--source={source}", f"--optimize={when}"
        done = cubin_run(*options, program, *["sample"] * (when == "always"))
        assert (done.returncode, done.stdout) == (0, "ok\n"), done.stderr
        assert "count_and_wait" in done.stderr and "from no multicast memory" in done.stderr
    for target in ("host", "opencl"):
        options = "--target", target, "--kernel", "count_and_wait*", "-o", tmp_path / "out"
        done = cubin_translate(program, *options)
        assert done.returncode == 1 and "multicast" in done.stderr, done.stderr

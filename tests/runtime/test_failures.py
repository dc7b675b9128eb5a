"""What cannot be translated is refused, and a kernel's fault is an error code, not a crash."""

import re
import signal

import numpy as np
import pytest

from cubinkit import fatbin, runtime, sass
from cubinkit.ir import Unsupported

from support.engines import to_ir
from support.toolkit import (
    FIXTURES,
    REPOSITORY,
    SAMPLE,
    build_cubin,
    build_program,
    cubin_run,
    nvidia,
    old_cubin,
)
from sweeps.builds import KINDS
from sweeps.fuzz_code import SOURCES, TARGETS, is_accepted

SOURCE = FIXTURES / "failures.cu"


@pytest.fixture
def program(built):
    return built(SOURCE)


def test_a_refusal_names_the_place_and_other_kernels_still_run(program):
    (address,) = re.findall(r"/\*(\w{4})\*/\s+PMTRIG", nvidia("cuobjdump", "-sass", program))
    for _cache_state in ("cold", "warm"):
        done = cubin_run("--allow-refusals", program, "unsupported")
        assert done.stdout == "cudaErrorNoKernelImageForDevice cudaSuccess 2\n"
        assert done.returncode == 0 and re.match(
            r"cubinkit: cannot translate kernel unsupported\(int\*\) \(_Z11unsupportedPi\): "
            rf"sm_80 SASS at 0x{address}, `PMTRIG 0x\w+`: PMTRIG is not supported. "
            r"To run it, build it with PTX .*\n",
            done.stderr,
        )


def test_each_kind_of_wait_reports_a_refusal_once(built):
    done = cubin_run(built(FIXTURES / "hosts/refusals.cu"))
    assert (done.returncode, done.stdout) == (1, "ok\n"), done.stderr
    assert "was refused 8 times" in done.stderr and "--allow-refusals" in done.stderr


def test_a_program_that_fails_after_a_refusal_keeps_its_status(built):
    done = cubin_run(built(FIXTURES / "hosts/refusals.cu"), 5)
    assert (done.returncode, done.stdout) == (5, "209\n")


@pytest.mark.parametrize("build", ["80:optimised", "120:optimised", "90:optimised-ptx", "80:debug"])
def test_what_a_gpu_faults_on(build, tmp_path):
    sm, kind = build.split(":")
    code = "ptx" if "ptx" in kind else "sass"
    program = build_program(
        FIXTURES / "hosts/faults.cu", tmp_path / "f", *KINDS[kind], sm=sm, code=code
    )
    for command in ([program], ["--devices", 2, program, "peers"]):
        done = cubin_run(*command)
        assert (done.returncode, done.stdout) == (0, "ok\n"), done.stderr


def test_python_raises_the_refusal(tmp_path):
    source = 'extern "C" __global__ void k(int* p) { asm("mov.u32 %0, %%pm0;" : "=r"(*p)); }'
    out = np.ones(1, np.int32)
    with pytest.raises(runtime.KernelRefused) as caught:
        runtime.load(build_cubin(source, tmp_path / "k.cubin"))["k"][1, 1](out)
    listing = nvidia("cuobjdump", "-sass", tmp_path / "k.cubin")
    address, text = re.search(r"/\*(\w{4})\*/\s+(CS2R.*?) ;", listing).groups()
    error = caught.value
    assert (error.kernel, error.address, error.instruction, error.code) == (
        "k",
        int(address, 16),
        text,
        209,
    )
    assert "special register" in error.reason and out[0] == 1


@pytest.mark.parametrize(
    ("kernel", "error", "message"),
    [
        ("wild", "cudaErrorIllegalAddress", "illegal address"),
        ("trap", "cudaErrorLaunchFailure", "trap at 0x"),
        ("asserts", "cudaErrorAssert", "Assertion `*out == 5` failed"),
        ("recurses", "cudaErrorHardwareStackError", "stack overflow"),
        ("deadlocks", "cudaErrorLaunchFailure", "deadlock"),
    ],
)
def test_a_fault_is_a_sticky_error(kernel, error, message, program):
    done = cubin_run(program, kernel)
    assert (done.returncode, done.stdout) == (0, f"cudaSuccess {error} -1\n")
    assert message in done.stderr and re.search(
        rf"kernel {kernel}\(int\*\) \(_Z\d+{kernel}Pi\) stopped: .* in block \(0, 0, 0\)",
        done.stderr,
    )


def test_a_crash_of_the_host_program_stays_a_crash(program):
    assert cubin_run(program, "host_crash").returncode == -signal.SIGSEGV


def test_an_unimplemented_call_says_so(program):
    done = cubin_run(program, "external")
    assert done.stdout.endswith("cudaErrorNotSupported\n")
    assert done.stderr == "cubinkit: cuImportExternalMemory is not supported\n"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (1 << 100, r"unknown form of FFMA \(bits 100\)"),
        (1 << 76, "FFMA with .FMZ is not supported"),
    ],
)
def test_what_is_not_decoded_or_not_lifted_is_refused(change, reason):
    data = bytearray((REPOSITORY / "examples/saxpy.cubin").read_bytes())
    (kernel,) = fatbin.Cubin(bytes(data)).kernels.values()
    address = next(at for at, each in sass.instructions(kernel) if each.mnemonic == "FFMA")
    place = slice(kernel.section.offset + address, kernel.section.offset + address + 16)
    data[place] = (int.from_bytes(data[place], "little") ^ change).to_bytes(16, "little")
    with pytest.raises(Unsupported, match=reason) as caught:
        to_ir(fatbin.Cubin(bytes(data)).kernels[kernel.name])
    assert caught.value.address == address


def test_older_machine_code_is_refused(tmp_path):
    library = runtime.load(old_cubin(SAMPLE, tmp_path / "old.cubin", 60))
    with pytest.raises(runtime.KernelRefused, match="sm_60 uses the 64-bit encoding"):
        library["rotate"][1, 1](None)


@pytest.mark.parametrize("target", TARGETS)
def test_damaged_code_is_translated_or_refused(target):
    assert 100 < sum(is_accepted(target, seed, SOURCES[:1]) for seed in range(1500)) < 1400

"""`nvidia-smi`, as scripts call it. The forms of its output are those of NVIDIA's manual."""

import re
import shutil

import pytest

from support.toolkit import REPOSITORY, SCRIPTS, cubin_run, run

MACHINE = "--devices", 3, "--memory", "2G", "--arch", "sm_89"


def smi(*args):
    done = cubin_run(*MACHINE, "nvidia-smi", *args)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_only_the_program_has_it():
    assert not shutil.which("nvidia-smi", path=SCRIPTS)
    done = run(REPOSITORY / "runtime/bin/nvidia-smi")
    assert done.returncode and "only under cubin-run" in done.stderr


def test_the_table():
    table = smi()
    assert re.search(r"Driver Version: 580\.\d+\.\d+ +CUDA Version: 13\.0 ", table)
    assert re.findall(r"(\d+)MiB / +(\d+)MiB", table) == [("0", "2048")] * 3
    assert len({len(line) for line in table.splitlines()[1:] if line}) == 1


def test_a_device_is_chosen_by_index_uuid_or_place():
    listed = re.findall(r"^GPU (\d): .+ \(UUID: (GPU-[-0-9a-f]{36})\)$", smi("-L"), re.MULTILINE)
    assert [index for index, _ in listed] == ["0", "1", "2"]
    place = smi("-i", 1, "--query-gpu=gpu_bus_id", "--format=csv,noheader").strip()
    names = f"--id={listed[2][1]},{place},0"
    assert smi(names, "--query-gpu=index", "--format=csv,noheader") == "2\n1\n0\n"


@pytest.mark.parametrize(
    ("style", "want"),
    [
        ("csv", "count, compute_cap, memory.free [MiB], power.draw [W]\n3, 8.9, 2048 MiB, [N/A]\n"),
        ("csv,noheader,nounits", "3, 8.9, 2048, [N/A]\n"),
    ],
)
def test_a_query(style, want):
    fields = "count,compute_cap,memory.free,power.draw"
    assert smi("-i", 0, f"--query-gpu={fields}", f"--format={style}") == want


def test_a_section_of_the_details():
    details = smi("-q", "-d", "Memory")
    assert re.findall(r"Free +: (.*)", details) == ["2048 MiB"] * 3 and "Clocks" not in details


def test_a_loop_ends_with_its_reader():
    line = "nvidia-smi --query-gpu=index --format=csv -lms 1 | head -3"
    assert cubin_run("sh", "-c", line).stdout == "index\n0\n0\n"


@pytest.mark.parametrize(
    ("args", "status", "cause"),
    [
        (["-i", "3"], 6, "No devices were found"),
        (["--query-gpu=colour"], 2, '"colour" is not a valid field'),
        (["--query-gpu=name", "--format=xml"], 2, "--format takes csv"),
        (["-pm", "1"], 2, "-pm"),
    ],
)
def test_bad_arguments(args, status, cause):
    done = cubin_run(*MACHINE, "nvidia-smi", *args)
    assert (done.returncode, done.stdout) == (status, "") and cause in done.stderr

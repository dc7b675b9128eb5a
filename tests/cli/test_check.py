"""`cubin-inspect check`. Driver versions are those of NVIDIA's release notes."""

import json
import re
import sys

import pytest

from support.specimens import zipped
from support.toolkit import (
    CURAND,
    SAMPLE,
    SCRIPTS,
    as_json,
    cubin_inspect,
    cubin_run,
    fatbin_of,
    nvcc,
    old_cubin,
    succeed,
)

KERNEL = "template <int> __global__ void k(int* p) { *p = 1; }\n"
KERNELS = KERNEL + "".join(f"template __global__ void k<{n}>(int*);\n" for n in range(8))
PTX = """.version {}
.target sm_75
.address_size 64
.visible .entry put_one(.param .u64 p) {{ ret; }}
"""
METADATA = """Metadata-Version: 2.1
Name: demo
Version: 1.0
Requires-Dist: numpy
Requires-Dist: nvidia-cublas==13.1.0.3; platform_system == "Linux"
Requires-Dist: nvidia_cudnn_cu13>=9
Requires-Dist: nvidia-nccl-cu13; extra == "many"
"""


def gencode(*codes):
    flags = (f"-gencode=arch=compute_{each.partition('_')[2]},code={each}" for each in codes)
    return ["-cudart=none", "-Xcompiler=-fPIC", *flags]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("check")


@pytest.fixture(scope="module")
def library(folder):
    flags = gencode("sm_75", "sm_80", "sm_90", "compute_90")
    return nvcc(KERNELS, folder / "libdemo.so", "-shared", *flags)


@pytest.fixture(scope="module")
def ampere(folder):
    return nvcc(KERNELS, folder / "ampere.o", "-c", *gencode("sm_80"))


@pytest.fixture(scope="module")
def wheel(folder, library):
    files = {"demo/libdemo.so": library.read_bytes(), "demo-1.0.dist-info/METADATA": METADATA}
    (path := folder / "demo-1.0-py3-none-linux_x86_64.whl").write_bytes(zipped(files))
    return path


def verdict(*args, status):
    done = cubin_inspect("check", *args)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout.splitlines()


def test_an_old_gpu_is_told_what_it_takes(wheel):
    first, unseen = verdict(wheel, "--arch", "NVIDIA GeForce GTX 1080", status=1)
    assert first == (
        f"FAIL: {wheel.name} needs sm_75 or later; yours is sm_61 (GTX 1080), "
        "so use a build with code for sm_61, made by CUDA 12.9 or older."
    )
    assert unseen.startswith("Not checked: nvidia-cublas and nvidia-cudnn-cu13;")
    report = as_json("check", wheel, "--arch", "GTX 1080", status=1)
    assert (report["verdict"], report["cause"], report["gpu"]) == (first, "gpu", "GTX 1080")
    assert report["not_checked"] == ["nvidia-cublas", "nvidia-cudnn-cu13"]


def test_a_new_gpu_is_told_what_it_takes(ampere):
    (line,) = verdict(ampere, "--arch", "RTX 5090", status=1)
    assert "only for sm_80 to sm_89; yours is sm_120" in line and "CUDA 12.8 or later" in line


def test_the_counts_add_up(library, tmp_path):
    (twice := tmp_path / "twice.so").write_bytes(library.read_bytes() * 2)
    text = "\n".join(verdict(twice, "--arch", "P100", "--details", status=1))
    total, more = (int(re.search(p, text)[1]) for p in (r"(\d+) kernels in", r"and (\d+) more"))
    assert total == text.count("void k<") + more == 8
    assert "\n".join(verdict(twice, "--arch", "P100", "--all", status=1)).count("void k<") == 8


def test_the_host_s_architecture_counts(wheel, library, tmp_path):
    first = verdict(wheel, "--arch", "DGX Spark", status=1)[0]
    assert "is built for x86-64 Linux; your DGX Spark comes with AArch64" in first
    report = as_json("check", wheel, "--arch", "GH200", status=1)
    assert (report["cause"], report["host"]) == ("host", "aarch64")
    assert report["platforms"] == [{"machine": "x86_64", "system": "Linux"}]
    verdict(wheel, "--arch", "sm_121", "--host", "x86_64", status=0)
    data = library.read_bytes()
    (arm := tmp_path / "arm.so").write_bytes(data[:18] + (183).to_bytes(2, "little") + data[20:])
    assert "with AArch64 Linux" in verdict(arm, "--arch", "DGX Spark", status=0)[0]
    assert "yours is x86-64" in verdict(arm, "--arch", "H100", "--host", "x86_64", status=1)[0]
    (tmp_path / "other.so").write_bytes(data)
    verdict(tmp_path, "--arch", "DGX Spark", status=0)


def test_a_wheel_s_tag_counts_for_device_code_in_files_of_its_own(tmp_path):
    files = {"k.ptx": PTX.format("8.0"), "k-1.0.dist-info/METADATA": b"Name: \xff"}
    for tag, status in [("manylinux_2_28_x86_64", 1), ("linux_aarch64", 0), ("any", 0)]:
        (path := tmp_path / f"k-1.0-py3-none-{tag}.whl").write_bytes(zipped(files))
        verdict(path, "--arch", "Jetson Orin Nano", status=status)


def test_the_driver_for_a_toolkit(library, tmp_path):
    assert "driver 580 or later (CUDA 13.0)" in verdict(library, "--arch", "A100", status=0)[0]
    for driver in ("580.65.06", "595", "13.0"):
        verdict(library, "--arch", "A100", "--driver", driver, status=0)
    (line,) = verdict(library, "--arch", "A100", "--driver", "535.104.05", status=1)
    assert "as it was built with CUDA 13.0; yours is 535 (CUDA 12.2), so update" in line
    # CUDA 12.9's machine code runs on any driver for CUDA 12.
    older = old_cubin(KERNELS, tmp_path / "older.cubin", 80)
    report = as_json("check", older, "--arch", "A100", "--driver", "525.60.13")
    assert (report["least_driver"]["branch"], report["driver"]["cuda"]) == (525, "12.0")
    assert cubin_inspect("check", older, "--driver", "new").returncode == 2


@pytest.mark.parametrize(
    ("version", "gpu", "branch"),
    [("6.3", "T4", 410), ("7.8", "T4", 520), ("8.4", "T4", 550), ("8.7", "T4", 570),
     ("9.1", "T4", 590), ("7.0", "RTX 5090", 570)],
)  # fmt: skip
def test_the_driver_for_ptx(version, gpu, branch, tmp_path):
    (path := tmp_path / "k.ptx").write_text(PTX.format(version))
    report = as_json("check", path, "--arch", gpu, "--driver", branch)
    assert (report["least_driver"]["branch"], report["jit_modules"]) == (branch, 1)
    assert (
        as_json("check", path, "--arch", gpu, "--driver", branch - 1, status=1)["cause"] == "driver"
    )


def test_ptx_beside_machine_code_counts_only_where_it_is_compiled(tmp_path):
    cubin = old_cubin(KERNELS, tmp_path / "k.cubin", 80)
    both = fatbin_of(tmp_path / "both", 80, cubin, cubin.with_suffix(".ptx"), "--compress=false")
    needs = [as_json("check", both, "--arch", gpu)["least_driver"] for gpu in ("A100", "H100")]
    assert [(each["branch"], each["cuda"]) for each in needs] == [(525, "12.0"), (575, "12.9")]


def test_without_a_gpu_it_gives_the_range(library, ampere):
    hidden = {"CUDA_VISIBLE_DEVICES": ""}
    assert "libdemo.so runs on sm_75 or later" in cubin_inspect("check", library, env=hidden).stdout
    report = as_json("check", library, ampere, env=hidden)
    assert (report["runs_on"], report["runs_on_later"]) == (["sm_80", "sm_86", "sm_89"], False)
    assert [each["runs_on_later"] for each in report["packages"]] == [True, False]


@pytest.mark.parametrize(("arch", "status"), [("sm_86", 0), ("sm_90", 1)])
def test_it_takes_the_machine_s_own_gpu(arch, status, ampere):
    done = cubin_run("--arch", arch, SCRIPTS / "cubin-inspect", "check", ampere, "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["arch"]) == (status, arch) and report["driver"]["cuda"]


def test_a_library_names_those_that_it_is_linked_against(ampere, tmp_path):
    succeed("c++", "-shared", ampere, "-Wl,--no-as-needed", CURAND, "-o", tmp_path / "a.so")
    assert as_json("check", tmp_path / "a.so", "--arch", "A100")["not_checked"] == [CURAND.name]


def install(environment, name, files):
    (site,) = environment.glob("lib/*/site-packages")
    for path, content in files.items():
        (site / path).write_bytes(content)
    (info := site / f"{name}-1.0.dist-info").mkdir()
    (info / "METADATA").write_text(METADATA.replace("demo", name))
    (info / "RECORD").write_text("".join(f"{path},,\n" for path in files))


@pytest.fixture
def environment(tmp_path):
    succeed(sys.executable, "-m", "venv", "--without-pip", tmp_path / "an env")
    return tmp_path / "an env"


def test_an_environment_has_a_line_for_each_package(environment, library, ampere):
    assert "no package in" in cubin_inspect("check", "--env", environment).stderr
    install(environment, "wide", {"wide.so": library.read_bytes()})
    install(environment, "narrow", {"narrow.so": ampere.read_bytes()})
    install(environment, "plain", {"plain.py": PTX.format("9.9").encode()})
    first, _, *rows = verdict("--env", environment / "bin/python", "--arch", "H100", status=1)
    assert first.startswith("FAIL: narrow has code only for sm_80 to sm_89; yours is sm_90")
    assert [row.split()[:3] for row in rows] == [["narrow", "1.0", "FAIL"], ["wide", "1.0", "OK"]]
    report = as_json("check", "--arch", "A100", "--env", env={"VIRTUAL_ENV": str(environment)})
    assert [(p["name"], p["ok"]) for p in report["packages"]] == [("narrow", True), ("wide", True)]
    for wrong in (
        ["--env", "/bin/true"],
        ["--env", "/missing"],
        [],
        [library, "--env", environment],
    ):
        assert cubin_inspect("check", *wrong).returncode == 2


def test_conda_s_packages_are_checked(environment, ampere):
    (environment / "lib/libold.so").write_bytes(ampere.read_bytes())
    (environment / "conda-meta").mkdir()
    record = {"name": "libold", "version": "2", "files": ["lib/libold.so", "lib/gone"]}
    (environment / "conda-meta/libold-2.json").write_text(json.dumps(record))
    assert "FAIL: libold" in verdict("--env", environment, "--arch", "H100", status=1)[0]


def test_a_large_library_may_have_modules_for_other_gpus(environment, tmp_path):
    modules = [
        nvcc(KERNELS, tmp_path / sm, "-fatbin", *gencode(sm)).read_bytes()
        for sm in ("sm_80", "sm_90")
    ]
    (small := tmp_path / "small").write_bytes(modules[0] + modules[1])
    (large := tmp_path / "large").write_bytes(modules[0] + 8 * modules[1])
    assert "in 1 module of small" in verdict(small, "--arch", "H100", status=1)[0]
    (line,) = verdict(large, "--arch", "H100", status=1)
    assert line.startswith("PARTLY") and "apart from 1 module for other GPUs" in line
    install(environment, "large", {"large.so": large.read_bytes()})
    assert as_json("check", "--env", environment, "--arch", "H100")["specialised_modules"] == 1
    verdict("--env", environment, "--arch", "H100", "--strict", status=1)


@pytest.mark.parametrize(
    ("gpu", "status", "taken", "text"),
    [
        ("RTX 3090", 0, "sm_80", "4 kernels in 1 module run from sm_80 cubin"),
        ("H100", 0, "sm_90a", "runs on sm_90 (H100)"),
        ("sm_75", 1, None, "is for a newer GPU"),
        ("sm_121", 1, None, "sm_80 cubin: runs only on compute capability 8.x; sm_90a"),
    ],
)
def test_each_module_s_fate(gpu, status, taken, text, specimens):
    report = as_json("check", specimens / "wheel", "--arch", gpu, status=status)
    (module,) = report["modules"]
    assert (report["ok"], (module["image"] or {}).get("arch"), len(module["kernels"])) == (
        not status,
        taken,
        4,
    )
    assert text in cubin_inspect("check", specimens / "wheel", "--arch", gpu, "--details").stdout


def test_jit_and_kernels_of_other_architectures(tmp_path):
    flags = ["-fatbin", "--compress-mode=none"]
    old = nvcc(
        SAMPLE, tmp_path / "old", *flags, "-gencode", "arch=compute_80,code=sm_80"
    ).read_bytes()
    new = nvcc(
        "__global__ void only_new() {}",
        tmp_path / "new",
        *flags,
        "-gencode",
        "arch=compute_90,code=compute_90",
    ).read_bytes()
    (both := tmp_path / "both").write_bytes(
        old[:8] + (len(old) + len(new) - 32).to_bytes(8, "little") + old[16:] + new[16:]
    )
    assert as_json("check", both, "--arch", "A100")["modules"][0]["missing"] == ["_Z8only_newv"]
    assert as_json("check", both, "--arch", "B200")["totals"] == {
        "native": 0,
        "jit": 1,
        "fails": 0,
        "missing": 4,
    }
    strict = cubin_inspect("check", both, "--arch", "B200", "--strict", "--details")
    assert strict.returncode == 1 and "need PTX JIT from sm_90 ptx\n    only_new()" in strict.stdout


def test_a_library_picks_among_its_own_modules():
    totals = as_json("check", CURAND, "--arch", "sm_80")["totals"]
    assert (totals["native"], totals["jit"], totals["fails"]) == (249, 0, 0)
    assert as_json("check", CURAND, "--arch", "V100", status=1)["totals"]["native"] == 0

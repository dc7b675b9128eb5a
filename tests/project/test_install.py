"""Installed away from the checkout, as users get it, cubinkit runs test programs."""

import shutil
import sys
import zipfile

import pytest

from support.toolkit import FIXTURES, REPOSITORY, succeed

pytestmark = pytest.mark.install
PROGRAMS = [FIXTURES / f"programs/{name}.cu" for name in ("runtime_api", "printing", "textures")]


@pytest.fixture
def clone(tmp_path):
    """A repository that holds the working tree, committed or not."""
    listed = succeed(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=REPOSITORY
    )
    for name in filter(lambda name: (REPOSITORY / name).is_file(), listed.split("\0")):
        (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(REPOSITORY / name, tmp_path / "clone" / name)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Snapshot"]):
        succeed("git", *command, cwd=tmp_path / "clone")
    return tmp_path / "clone"


def built_wheel(clone, folder):
    """From a source distribution, so that one is checked too."""
    succeed(sys.executable, clone / "tools/build_wheel.py", folder, timeout=900)
    (wheel,) = folder.glob("*-py3-none-manylinux_2_*.whl")
    with zipfile.ZipFile(wheel) as archive:
        core = archive.extract("cubinkit/runtime/lib/libcuda.so.1", folder / "unpacked")
    assert "libstdc++" not in succeed("ldd", core)
    return wheel


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_installed_copy(way, clone, tmp_path, built, monkeypatch):
    # With the set-up's flags, a compiler cache has every object already.
    monkeypatch.setenv("CUBINKIT_WERROR", "1")
    source = built_wheel(clone, tmp_path / "dist") if way == "wheel" else f"git+{clone.as_uri()}"
    succeed(sys.executable, "-m", "venv", scripts := tmp_path / "new env")
    scripts /= "bin"
    away = {"cwd": tmp_path, "env": {"PATH": str(scripts)}}  # so there is no compiler
    succeed(scripts / "pip", "install", source, timeout=900, **(away if way == "wheel" else {}))
    shutil.rmtree(clone)
    for program in map(built, PROGRAMS):
        assert succeed(scripts / "cubin-run", "--source", "sass", program, **away) == "ok\n"
    assert succeed(scripts / "cubin-run", "nvidia-smi", "-L", **away).startswith("GPU 0: ")
    look = "import ctypes, os; ctypes.CDLL('/none/libcupti.so.13'); os.stat('/dev/nvidia0')"
    succeed(scripts / "cubin-run", "python", "-c", look, **away)
    assert "sm_80" in succeed(scripts / "cubin-inspect", program, **away)
    succeed(scripts / "cubin-translate", program, "-o", "kernels.o", "--core", "core", **away)
    assert (tmp_path / "core/Makefile").exists() and (
        tmp_path / "core/devices/cpu/grid.cpp"
    ).exists()

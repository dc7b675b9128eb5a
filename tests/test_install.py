"""Installed away from the checkout, as users get it, cubinkit runs test programs."""

import shutil
import sys

import pytest
from toolkit import REPOSITORY, TESTS, succeed

pytestmark = pytest.mark.install
PROGRAMS = [TESTS / f"programs/{name}.cu" for name in ("runtime_api", "printing", "textures")]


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


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_installed_copy(way, clone, tmp_path, built):
    source = f"git+{clone.as_uri()}"
    if way == "wheel":
        succeed(sys.executable, "-m", "build", "--outdir", tmp_path, clone)
        (source,) = tmp_path.glob("*.whl")
    succeed(sys.executable, "-m", "venv", scripts := tmp_path / "new env")
    scripts /= "bin"
    succeed(scripts / "pip", "install", source)
    shutil.rmtree(clone)
    away = {"cwd": tmp_path, "env": {"PATH": "/usr/bin:/bin"}}
    for program in map(built, PROGRAMS):
        assert succeed(scripts / "cubin-run", "--source", "sass", program, **away) == "ok\n"
    assert "sm_80" in succeed(scripts / "cubin-inspect", program, **away)
    succeed(scripts / "cubin-translate", program, "-o", "kernels.o", "--core", "core", **away)
    assert (tmp_path / "core/Makefile").exists() and (tmp_path / "core/engine/grid.cpp").exists()

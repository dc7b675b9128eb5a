import os
import threading

import pytest

from cubinkit.runtime import program_environment
from cubinkit.translate.service import cache

from support.toolkit import FIXTURES, cubin_run, run


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CUBINKIT_CACHE_DIR", str(tmp_path / "odd cache é"))
    return tmp_path / "odd cache é"


@pytest.fixture
def launch(built):
    program = str(built(FIXTURES / "programs/bfs.cu"))
    return lambda **changes: run(program, env=program_environment(program) | changes)


def entries(folder):
    return {path: path.read_bytes() for path in folder.glob("*/*")}


def test_a_warm_run_needs_no_translator(folder, launch):
    assert "cannot start the translator" in launch(CUBINKIT_PYTHON="/missing").stderr
    assert launch().stdout == "ok\n"
    assert launch(CUBINKIT_PYTHON="/missing").stdout == "ok\n"
    assert folder.stat().st_mode & 0o777 == 0o700


def test_a_damaged_entry_is_made_again(folder, launch):
    launch()
    good = entries(folder)
    assert len(good) == 2
    for damage in (
        lambda data: data[:-1],
        lambda data: b"",
        lambda data: data[:60] + bytes(len(data) - 60),
    ):
        for path, data in good.items():
            path.write_bytes(damage(data))
        assert launch().stdout == "ok\n"
        assert entries(folder) == good


def test_whoever_wants_an_entry_that_is_being_made_waits_for_it(tmp_path):
    path, seen = tmp_path / cache.digest(b""), []

    def second():
        with cache.making(path):
            seen.append(cache.load(path))

    with cache.making(path):
        (waiting := threading.Thread(target=second)).start()
        waiting.join(0.1)
        cache.store(path, b"code")
    waiting.join()
    assert seen == [b"code"] and [*tmp_path.iterdir()] == [path]


def test_a_folder_that_others_can_write_is_not_used(folder, launch, capsys):
    folder.mkdir()
    folder.chmod(0o777)
    assert launch().stdout == "ok\n"
    assert "running without the cache: other users can write" in capsys.readouterr().err
    assert not os.listdir(folder)


def test_a_failed_write_warns_once(folder, launch):
    done = launch(CUBINKIT_CACHE_PATH=str(folder / "gone"))
    assert (done.stdout, done.stderr.count("running without the cache")) == ("ok\n", 1)


def test_a_translator_that_dies_gives_an_error(folder, launch):
    done = launch(CUBINKIT_PYTHON="/bin/false")
    assert done.returncode == 1 and "the translator process ended" in done.stderr


def test_another_cpu_or_version_gets_another_folder(folder, monkeypatch):
    folders = [cache.prepare_folder(), cache.prepare_folder()]
    monkeypatch.setattr(cache, "_cpu", lambda: ["flags: sse2"])
    folders.append(cache.prepare_folder())
    monkeypatch.setattr(cache, "_PACKAGES", ("ir",))
    folders.append(cache.prepare_folder())
    assert folders[0] == folders[1] and len(set(folders)) == 3


def test_an_entry_under_another_name_is_made_again(folder, launch):
    launch()
    good = entries(folder)
    for path, data in zip(good, reversed(good.values()), strict=True):
        path.write_bytes(data)
    assert launch().stdout == "ok\n" and entries(folder) == good
    assert {path.stat().st_mode & 0o777 for path in good} == {0o600}


def test_the_longest_unused_entries_go_first(folder, monkeypatch):
    monkeypatch.setenv("CUBINKIT_CACHE_SIZE", "10K")
    writer, place = cache.Writer(), cache.prepare_folder()
    paths = [place / f"{number:040x}" for number in range(40)]
    for number, path in enumerate(paths):
        writer.store(path, bytes(1000))
        os.utime(path, (number or 100, number))
        assert sum(each.stat().st_size for each in place.iterdir()) <= 10 * 1024
    assert set(entries(folder)) == {paths[0], *paths[-8:]}
    writer.store(place / ("f" * 40), bytes(11 * 1024))
    assert len(entries(folder)) == 9


def test_show_and_clear_touch_only_entries(folder, launch):
    launch()
    (other := next(folder.iterdir()) / "notes.txt").write_text("mine")
    assert f"{folder}: 2 entries" in cubin_run("--cache", "show").stdout
    assert "removed 2 entries" in cubin_run("--cache", "clear").stdout
    assert list(entries(folder)) == [other] and launch().stdout == "ok\n"


def test_a_bad_limit_is_refused():
    done = cubin_run("true", env={"CUBINKIT_CACHE_SIZE": "lots"})
    assert done.returncode == 2 and "CUBINKIT_CACHE_SIZE: 'lots' is not a size" in done.stderr


def test_a_full_disk_leaves_no_part_of_an_entry(folder, built):
    program = built(FIXTURES / "programs/bfs.cu")
    done = cubin_run("sh", "-c", 'ulimit -f 1; exec "$0"', program)
    assert (done.stdout, done.stderr.count("running without the cache")) == ("ok\n", 1)
    assert not any(path.suffix for path in entries(folder))

"""The reports of `cubin-inspect`."""

import contextlib
import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.specimens import zipped
from support.toolkit import CURAND, as_json, cubin_inspect, nvidia

REPORTS = ["summary", "list", "kernels", "info", "size", "check --arch H100"]


def test_summary_fits_a_screen(sample):
    text = cubin_inspect(sample).stdout
    assert re.search(r"sm_80 +1 ", text) and "void scale<float>(float*, float, int)" in text
    lines = cubin_inspect(CURAND).stdout.splitlines()
    assert len(lines) <= 24 and max(map(len, lines[1:])) <= 100


def test_list(specimens):
    images = as_json("list", specimens / "lz4", "--arch", "sm_90")["images"]
    assert sorted((i["kind"], i["arch"], i["compression"]) for i in images) == [
        ("cubin", "sm_90a", "lz4"),
        ("ptx", "sm_90a", "lz4"),
    ]
    assert all(0 < image["stored_size"] < image["size"] for image in images)
    assert re.search(r"lto +sm_80 +obfuscated", cubin_inspect("list", specimens / "lto").stdout)


def test_kernels(sample):
    (mixed,) = as_json("kernels", sample, "--kernel", "mixed")["kernels"]
    listing = nvidia("cuobjdump", "-sass", "-fun", "mixed", sample)
    assert mixed["instructions"] == len(re.findall(r"/\*\w{4}\*/", listing))
    assert (mixed["shared_size"], [p["size"] for p in mixed["parameters"]]) == (160, [1, 16, 2, 8])
    text = cubin_inspect("kernels", sample, "--kernel", "scale").stdout
    assert sorted(re.findall(r"(\S+) +void scale<(\w+)>", text)) == [
        ("8,4,4", "float"),
        ("8,8,4", "long"),
    ]


def test_info(specimens):
    text = cubin_inspect("info", specimens / "fatbin").stdout
    for fact in (
        "virtual architecture: compute_80",
        "V13.0.88",
        "ELF ABI: 8",
        "PTX version: 9.0",
        "9=1",
    ):
        assert fact in text


def test_size_finds_duplicates(sample, tmp_path):
    (twice := tmp_path / "twice").write_bytes(zipped(dict.fromkeys("ab", sample.read_bytes())))
    report, size = as_json("size", twice), sample.stat().st_size
    (row,) = report["architectures"]
    assert (row["images"], row["size"], row["duplicates"], row["duplicate_stored_size"]) == (
        2,
        2 * size,
        1,
        size,
    )
    code = 16 * len(re.findall(r"/\*\w{4}\*/", nvidia("cuobjdump", "-sass", sample)))
    assert (
        sum(k["size"] for k in report["kernels"])
        == 2 * sum(k["duplicate_size"] for k in report["kernels"])
        == 2 * code
    )
    assert "4 kernels" in cubin_inspect("size", twice).stdout


def test_extract_stays_in_its_folder_and_keeps_what_is_there(sample, tmp_path):
    (wheel := tmp_path / "w").write_bytes(
        zipped(dict.fromkeys(["../../up", "/root\x1b", "a/.."], sample.read_bytes()))
    )
    paths = [image["path"] for image in as_json("extract", wheel, "-o", tmp_path / "out")["images"]]
    assert sorted(tmp_path.rglob("*")) == sorted(
        [wheel, tmp_path / "out", *(tmp_path / p for p in paths)]
    )
    assert [(tmp_path / path).read_bytes() for path in paths] == [sample.read_bytes()] * 3
    os.remove(paths[0])
    os.symlink(tmp_path / "outside", paths[0])
    again = cubin_inspect("extract", wheel, "-o", tmp_path / "out")
    assert again.returncode == 2 and "it exists; use --force" in again.stderr
    assert cubin_inspect("extract", wheel, "-o", tmp_path / "out", "--force").returncode == 0
    assert not (tmp_path / "outside").exists()


@pytest.mark.parametrize("report", [*REPORTS, "disasm"])
def test_names_from_a_binary_stay_text(report, sample, tmp_path):
    path = tmp_path / os.fsdecode(b"[red] odd\x1b\xff.cubin")
    path.write_bytes(sample.read_bytes().replace(b"rotate", b"\x1b[2J\xff\n"))
    done = cubin_inspect(*report.split(), path)
    assert "\x1b" not in done.stdout and "\\x1b" in done.stdout and done.stderr == ""


@pytest.mark.parametrize("report", REPORTS)
def test_damage_is_reported_beside_the_rest(report, specimens, tmp_path):
    (cut := tmp_path / "cut").write_bytes((specimens / "cubin").read_bytes()[:3000])
    document = as_json(*report.split(), cut, specimens / "cubin", status=2)
    assert [(p["file"], p["offset"]) for p in document["problems"]] == [(str(cut), 0)]
    assert "sm_90a" in json.dumps(document)
    assert (
        "cubin-inspect "
        in cubin_inspect(report.split()[0], "--help").stdout.split("Options")[0].split("\n", 1)[1]
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "it is empty"),
        (b"!<thin>\n", "thin archive"),
        (b"hello", "it is not a cubin"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
        (lambda: Path(sys.executable).read_bytes(), "CPU-only"),
        (lambda: CURAND.read_bytes()[:5000], "cut short"),
        (zipped({"a": "text"}), "nothing in this archive"),
        (zipped({"a": "text"})[:-30], "zip file is cut short"),
        (b"\x50\xed\x55\xba\x01\x00\x10\x00", "a fatbin claims"),
    ],
    ids=range(10),
)
def test_unreadable_input_gives_one_line(content, cause, tmp_path):
    if content is not None:
        (tmp_path / "input").write_bytes(content() if callable(content) else content)
    done = cubin_inspect(tmp_path / "input")
    assert (done.returncode, done.stdout) == (2, "")
    assert re.fullmatch(rf"{tmp_path}/input: at 0x0: .*{cause}.*\n", done.stderr)


def test_a_terminal_gets_a_progress_bar():
    ours, theirs = pty.openpty()
    # Without the delay, the bar does not depend on how fast the machine is.
    script = (
        "from cubinkit.cli.inspect import main, report; report._PROGRESS_AFTER_SECONDS = -1; main()"
    )
    command, shown = [sys.executable, "-c", script, "size", "--json", CURAND], b""
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=theirs, env=os.environ | {"TERM": "xterm"}
    ):
        os.close(theirs)
        with contextlib.suppress(OSError):
            while piece := os.read(ours, 4096):
                shown += piece
    assert b"/1933" in shown

"""The probes that record what a GPU gives."""

import json
import sys
import zipfile
from array import array

from hardware.device import words_of
from hardware.storage import packed, unpacked
from support.toolkit import TESTS, cubin_run, run

SOME = r"weights 1d|special rcp reduced|level given linear|instruction add\.sat\.s32"


def probe(*args, arch="sm_90"):
    """With -S, Python has only its own library."""
    return cubin_run("--arch", arch, sys.executable, "-S", "-m", "hardware", *args, cwd=TESTS)


def test_a_record_is_whole_and_is_compared_bit_for_bit(tmp_path):
    path, changed = tmp_path / "record.zip", tmp_path / "changed.zip"
    done = probe("record", "--match", SOME, "--every", 4096, path)
    assert done.returncode == 0 and done.stdout.startswith("4 probes"), done.stderr
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    probes = json.loads(entries["manifest.json"])["probes"]

    def words(name):
        return unpacked(entries[probes[name]["entry"]])

    weights = array("f", words("texture weights 1d").tobytes())
    assert [*weights] == [each for n in range(257) for each in (1 - n / 256, n / 256, 0, 0)]
    reciprocals = array("f", words("special rcp reduced").tobytes())
    assert len(reciprocals) == 2048
    assert all(abs(each * (1 + n / 2048) - 1) < 2**-22 for n, each in enumerate(reciprocals))

    other = words("special rcp reduced")
    other[5] += 2
    entries[probes["special rcp reduced"]["entry"]] = packed(other)
    with zipfile.ZipFile(changed, "w") as archive:
        for name, data in entries.items():
            archive.writestr(name, data)
    done = probe("compare", changed)
    assert done.returncode == 1
    assert done.stdout.splitlines() == [
        "special rcp reduced: 1 of 2048 words differ, by up to 2",
        "3 of 4 probes give the recorded bits",
    ]
    assert "recorded on sm_90" in probe("compare", path, arch="sm_80").stderr
    assert "File exists" in probe("record", path).stderr


def test_recorded_dot_products_are_compared(tmp_path):
    """In the published layout: 2 * 3 + 1 is 7, and 1 * 1 + 1 is not."""
    (folder := tmp_path / "A100/fp16").mkdir(parents=True)
    for name, numbers, form in [
        ("a_A100_fp16", (2, 1), "08x"),
        ("b_A100_fp16", (3, 1), "08x"),
        ("c_A100_fp32", (1, 1), "032b"),
        ("d_A100_fp32", (7, 7), "032b"),
    ]:
        lines = (f"{word:{form}}\n" for word in words_of(map(float, numbers)))
        (folder / f"{name}.txt").write_text("".join(lines))
    done = run(sys.executable, "-m", "sweeps.recordings", tmp_path, cwd=TESTS)
    assert done.stdout == "A100/fp16/d_A100_fp32.txt: 1 of 2 differ\n1 sets, 1 failures\n"

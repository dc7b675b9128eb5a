"""The probes that record what a GPU gives."""

import json
import sys
import zipfile
from array import array

from hardware.storage import packed, unpacked
from support.toolkit import TESTS, cubin_run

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

"""One small input of each kind. Run this file with a folder to write them there."""

import io
import struct
import sys
import zipfile
from pathlib import Path

import zstandard

from support.toolkit import SAMPLE, SASS_ONLY, nvcc, succeed

THREE_IMAGES = (*SASS_ONLY, "-gencode", "arch=compute_90a,code=[sm_90a,compute_90a]")
PTX = """\
// .entry commented_out() {
.version 8.0
.target sm_80, debug
.address_size 64
.file 1 "/* .entry in_a_string() {"
.extern .entry declared(.param .u32 a);
.visible .entry first(.param .u8 a, .param .align 8 .b8 b[12], .param .u64 .ptr .align 1 c)
.maxntid 32, 1, 1
{ ret; }
.entry second { ret; }
"""


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", method) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return stream.getvalue()


def windows_library(fatbin):
    """The least of a PE file that has a section table, with one section."""
    head = b"MZ".ljust(0x3C, b"\0") + struct.pack(
        "<I4sHH12xHH", 0x40, b"PE\0\0", 0x8664, 1, 0, 0x2000
    )
    return (
        head + struct.pack("<8s4I16x", b".nv_fatb", len(fatbin), 0x1000, len(fatbin), 512)
    ).ljust(512, b"\0") + fatbin


def write_specimens(folder):
    def build(name, *flags):
        return nvcc(SAMPLE, folder / name, *flags).read_bytes()

    cubin = build("cubin", "-cubin", "-arch=sm_90a")
    fatbin = build("fatbin", "-fatbin", *THREE_IMAGES, "--compress-mode=none")
    for name, mode in (("lz4", "speed"), ("zstd", "size")):
        build(
            name, "-fatbin", *THREE_IMAGES, f"--compress-mode={mode}", "-Xfatbin", "-compress-all"
        )
    build("lto", "-fatbin", "-dc", "-gencode", "arch=compute_80,code=lto_80")
    build("an object with a long name.o", "-c", *THREE_IMAGES)
    succeed("ar", "rc", "archive", "an object with a long name.o", cwd=folder)
    for name, data in {
        "ptx": PTX.encode(),
        "embedded": b"abc" + zstandard.compress(cubin) + b"12345" + cubin + b"end",
        "windows": windows_library(fatbin),
        "wheel": zipped(
            {"pkg/notes.txt": "text", "pkg/inner.zip": zipped({"k": fatbin}, zipfile.ZIP_STORED)}
        ),
    }.items():
        (folder / name).write_bytes(data)
    return folder


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True)
    write_specimens(Path(sys.argv[1]))

"""What is in a binary: the summary, `list`, `kernels`, `info` and `extract`."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import click

from ... import fatbin
from ...fatbin import Arch, Binary, BuildDetails, Image
from ..common import InputError, printable
from .report import ARCH, KERNEL, Report, amount, command, counted, identify, shortened, table

_SHOWN_FILES, _SHOWN_KERNELS, _SEARCHED_IMAGES = 5, 5, 50


def _summary_table(rows: list[dict[str, Any]]) -> list[str]:
    kinds = sorted({kind for row in rows for kind in row["images"]})
    headings = ",".join(["Architecture", *(f">{kind}" for kind in kinds), ">Stored", ">Unpacked"])
    sizes = ("stored_size", "size")
    return table(
        headings,
        ([r["arch"], *map(r["images"].get, kinds), *(amount(r[k]) for k in sizes)] for r in rows),
    )


@command("summary")
def summary(report: Report) -> None:
    """The images by architecture, and a few kernels. This is the default command.

    \b
      cubin-inspect libfoo.so
    """
    files: list[dict[str, Any]] = []
    totals: dict[Arch, dict[str, Any]] = {}
    names: dict[str, None] = {}
    for binary in report.binaries():
        images = binary.images
        files.append(
            {
                "file": binary.name,
                "size": binary.size,
                "modules": len(binary.containers),
                "images": len(images),
            }
        )
        for image in images:
            row = totals.setdefault(image.arch, {"images": Counter(), "stored_size": 0, "size": 0})
            row["images"][image.kind] += 1
            row["stored_size"] += image.stored_size
            row["size"] += image.size
        for image in images[:_SEARCHED_IMAGES]:
            if len(names) <= _SHOWN_KERNELS:
                names |= dict.fromkeys(binary.attempt(fatbin.kernel_names, image) or ())
    rows = [{"arch": str(arch), **row} for arch, row in sorted(totals.items())]
    report.document |= {"files": files, "architectures": rows}
    for each in sorted(files, key=lambda each: -each["size"])[:_SHOWN_FILES]:
        holds = f"{counted(each['modules'], 'module')}, {counted(each['images'], 'image')}"
        report.say(f"{each['file']}: {amount(each['size'])}, {holds}")
    if files[_SHOWN_FILES:]:
        report.say(f"and {counted(len(files) - _SHOWN_FILES, 'smaller file')}")
    report.say(*_summary_table(rows))
    if names:
        shown = (shortened(f"  {fatbin.demangle(name)}") for name in list(names)[:_SHOWN_KERNELS])
        report.say("Kernels" if len(names) <= _SHOWN_KERNELS else "First kernels", *shown)


def _listed(report: Report, binary: Binary) -> Iterator[dict[str, Any]]:
    modules = {image: n for n, each in enumerate(binary.containers) for image in each.images}
    for image in report.images_with_kernel(binary):
        yield identify(binary, image) | {
            "module": modules[image],
            "section": binary.section_at(image.offset),
            "compression": image.compression,
            "obfuscated": image.obfuscated,
            "stored_size": image.stored_size,
            "size": image.size,
        }


@command("list")
@ARCH
@KERNEL
def list_images(report: Report) -> None:
    """Each image: its kind, architecture, compression, sizes and place.

    \b
      cubin-inspect list libfoo.so --arch sm_90
      cubin-inspect list foo.whl --json
    """
    report.document["images"] = []
    for binary in report.binaries():
        images = list(_listed(report, binary))
        report.document["images"] += images if report.as_json else []
        rows = (
            (
                *(i[key] for key in ("module", "kind", "arch")),
                "obfuscated" if i["obfuscated"] else i["compression"],
                *(i["stored_size"], i["size"], hex(i["offset"]), i["section"]),
            )
            for i in images
        )
        if images and not report.as_json:
            headings = ">Module,Kind,Arch,Compression,>Stored,>Unpacked,>Offset,Section"
            report.say(binary.name, *table(headings, rows))


@command("kernels")
@ARCH
@KERNEL
def kernels(report: Report) -> None:
    """Each kernel in each image: its registers, memory in bytes, parameters and size.

    \b
      cubin-inspect kernels a.out
      cubin-inspect kernels libfoo.so --arch sm_80 --kernel '*gemm*' --json
    """
    report.document["kernels"] = []
    for binary in report.binaries():
        rows: list[tuple[object, ...]] = []
        for image in report.images(binary):
            for k in binary.attempt(fatbin.kernels_of, image) or ():
                if not report.selects(k.name):
                    continue
                if report.as_json:
                    named = {
                        "demangled": k.demangled,
                        "parameters": [p._asdict() for p in k.parameters],
                    }
                    report.document["kernels"].append(identify(binary, image) | vars(k) | named)
                    continue
                local = None if k.stack_size is None else k.stack_size + (k.local_size or 0)
                constant = sum(k.constant_sizes.values()) if k.constant_sizes else None
                figures = k.registers, k.shared_size, local, constant, k.instructions
                sizes = shortened(",".join(str(p.size) for p in k.parameters), 24) or None
                rows.append((image.arch, image.kind, *figures, sizes, k.demangled))
        if rows:
            headings = "Arch,Kind,>Regs,>Shared,>Local,>Constant,>Instructions,Parameters,Name"
            report.say(binary.name, *table(headings, rows))


def _build_lines(image: Image, build: BuildDetails) -> Iterator[str]:
    yield f"  {image.arch} {image.kind} at {image.offset:#x}" + ", obfuscated" * image.obfuscated
    records = (f"{a.code}={a.data.hex() or a.value}" for a in build.compatibility)
    facts = [
        ("virtual architecture", build.virtual_arch and f"compute_{str(build.virtual_arch)[3:]}"),
        ("toolkit", build.toolkit),
        *((t.name, f"{t.version}; {t.branch}; {t.arguments}") for t in build.tools),
        (
            "ELF ABI",
            build.elf_abi and f"{build.elf_abi}{', relocatable' * bool(build.relocatable)}",
        ),
        (".nv.compat", " ".join(records)),
        ("PTX version", build.ptx_version),
    ]
    yield from (f"    {label}: {value}" for label, value in facts if value)


@command("info")
@ARCH
@KERNEL
def info(report: Report) -> None:
    """How each image was built: tools, versions, arguments, ELF ABI and `.nv.compat`.

    \b
      cubin-inspect info kernel.cubin
    """
    report.document["images"] = []
    for binary in report.binaries():
        lines: list[str] = []
        for image in report.images_with_kernel(binary):
            if build := binary.attempt(fatbin.build_of, image):
                lines += _build_lines(image, build)
                plain = {
                    "virtual_arch": build.virtual_arch and str(build.virtual_arch),
                    "compatibility": [
                        a._asdict() | {"data": a.data.hex()} for a in build.compatibility
                    ],
                }
                report.document["images"].append(identify(binary, image) | asdict(build) | plain)
        if lines:
            report.say(binary.name, *lines)


@command("extract")
@click.option("-o", "--output", required=True, metavar="DIR", help="The folder to write in.")
@click.option("--force", is_flag=True, help="Replace files that exist.")
@ARCH
@KERNEL
def extract(report: Report, output: str, force: bool) -> None:
    """Write each image, unpacked, to a file of its own, and print its path.

    \b
      cubin-inspect extract libfoo.so -o images --arch sm_80
    """
    extractor = fatbin.Extractor(output, overwrite=force)
    report.document["images"] = []
    for binary in report.binaries():
        for image in report.images_with_kernel(binary):
            try:
                path = extractor.write(binary, image)
            except OSError as error:
                replaceable = isinstance(error, FileExistsError) and error.filename != output
                cause = "it exists; use --force to replace it" if replaceable else error.strerror
                raise InputError(
                    printable(f"cannot write {error.filename or output}: {cause}")
                ) from None
            if path:
                report.document["images"].append(identify(binary, image) | {"path": str(path)})
                report.say(str(path))


COMMANDS = [summary, list_images, kernels, info, extract]

"""Compares our images and resource figures with cuobjdump's. Run it with the files to compare."""

import hashlib
import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

from cubinkit import fatbin

from support.toolkit import CUDA, run

USAGE = re.compile(r"Function (\S+):\s+(REG:.*?) TEXTURE")


def _usage(k):
    constants = (f"CONSTANT[{bank}]:{size}" for bank, size in k.constant_sizes.items())
    figures = f"REG:{k.registers} STACK:{k.stack_size} SHARED:{k.shared_size} LOCAL:{k.local_size}"
    return k.name, frozenset([*figures.split(), *constants])


def _essence(kind, data):
    """cuobjdump ends PTX with a line break of its own."""
    return kind, hashlib.sha256(data.rstrip() if kind == "ptx" else data).digest()


def compare(path, cuobjdump=CUDA / "bin/cuobjdump"):
    """How many images and kernels cuobjdump sees, and those of them that we do not match."""
    images, kernels = Counter(), Counter()
    for binary in fatbin.binaries(path):
        assert not binary.problems, binary.problems
        for image in (image for image in binary.images if image.readable):
            images[_essence(image.kind, image.data())] += 1
            if image.kind == "cubin":
                kernels.update(map(_usage, fatbin.kernels_of(image)))
    functions = {name for name, _ in kernels}
    with tempfile.TemporaryDirectory() as folder:
        for option in ("-xelf", "-xptx"):
            run(cuobjdump, "-all", option, "all", Path(path).absolute(), cwd=folder, timeout=3000)
        theirs = Counter(_essence(f.suffix[1:], f.read_bytes()) for f in Path(folder).iterdir())
    usage = USAGE.findall(run(cuobjdump, "-all", "-res-usage", path, timeout=3000).stdout)
    # It lists device functions too, and prints UNKNOWN for a stack that has no bound.
    usage = Counter(
        (name, frozenset(text.replace("UNKNOWN", "None").split()))
        for name, text in usage
        if name in functions
    )
    return theirs.total(), usage.total(), [*(theirs - images), *(usage - kernels)]


if __name__ == "__main__":
    failed = False
    for name in sys.argv[1:]:
        images, kernels, different = compare(name)
        print(
            f"{name}: {images} images, {kernels} kernels, {len(different)} differ",
            *different[:3],
            flush=True,
        )
        failed |= bool(different)
    sys.exit(failed)

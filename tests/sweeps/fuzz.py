"""Everything that reads untrusted bytes, as one function. Run this file to fuzz it with atheris."""

import contextlib
import sys
import tempfile
from pathlib import Path

if __name__ == "__main__":
    import atheris

    instrumented = atheris.instrument_imports(include=["cubinkit"])
else:
    instrumented = contextlib.nullcontext()

with instrumented:
    from cubinkit import fatbin
    from cubinkit.fatbin.elf.lines import source_lines
    from cubinkit.ir import Unsupported
    from cubinkit.translate.modules.choice import DeviceModule


def _describe(image):
    source_lines(image.cubin())
    with contextlib.suppress(Unsupported):
        DeviceModule([image], image.arch).describe()


def read_everything(path):
    """Returns the binaries. Whatever the file holds, this must not raise."""
    found, sizes = list(fatbin.binaries(path)), fatbin.Sizes()
    assert found
    for binary in found:
        assert binary.images or binary.problems
        fatbin.check(binary, fatbin.Arch(90))
        for image in binary.images:
            assert image.offset + image.stored_size <= binary.size
            sizes.add(binary, image)
            binary.attempt(fatbin.build_of, image)
            for kernel in binary.attempt(fatbin.kernels_of, image) or ():
                assert isinstance(kernel.demangled, str)
            if image.kind == "cubin":
                binary.attempt(_describe, image)
    return found


if __name__ == "__main__":
    with tempfile.NamedTemporaryFile() as file:

        def one_input(data):
            Path(file.name).write_bytes(data)
            read_everything(file.name)

        atheris.Setup(sys.argv, one_input)
        atheris.Fuzz()

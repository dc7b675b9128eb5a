"""A device for the probes of `hardware`, which is given what ptxas makes of them."""

import tempfile
from pathlib import Path

from hardware.device import Device
from support.toolkit import CUDA, OLD_PTXAS, succeed


class Assembled(Device):
    """A way is "ptx", or an architecture and any options for ptxas, such as "90a" or "80:-g"."""

    def __init__(self, way):
        super().__init__()
        self.way, *self.options = way.split(":")

    def image(self, text):
        if self.way == "ptx":
            return super().image(text)
        ptxas, version = (OLD_PTXAS, "8.8") if self.way == "70" else (CUDA / "bin/ptxas", "9.0")
        head = f".version {version}\n.target sm_{self.way}\n.address_size 64\n"
        with tempfile.TemporaryDirectory() as folder:
            source, cubin = Path(folder, "k.ptx"), Path(folder, "k.cubin")
            source.write_text(head + text)
            succeed(ptxas, f"-arch=sm_{self.way}", *self.options, source, "-o", cubin)
            return cubin.read_bytes()

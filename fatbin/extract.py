"""Writing images to files."""

import os
import re
from pathlib import Path

from .container import Image
from .inputs import Binary

_MAX_STEM = 100


class Extractor:
    """Writes images directly in one folder, as `name.number.arch.kind`, numbering them itself."""

    def __init__(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        self._folder = Path(folder)
        self._overwrite = overwrite
        self._count = 0

    def write(self, binary: Binary, image: Image) -> Path | None:
        """The new file; None if the image is damaged. Raises `FileExistsError` unless overwriting.

        An obfuscated image is written as it is stored.
        """
        self._count += 1
        data = image.stored if image.obfuscated else binary.attempt(Image.data, image)
        if data is None:
            return None
        stem = re.sub(r"[^\w.+-]|^[.-]", "_", re.split(r"[/\\!]", binary.name)[-1], flags=re.ASCII)
        name = f"{stem[:_MAX_STEM]}.{self._count}.{image.arch}.{image.kind}"
        path = self._folder / (name + ".obfuscated" * image.obfuscated)
        self._folder.mkdir(parents=True, exist_ok=True)
        if self._overwrite:
            path.unlink(missing_ok=True)
        # Exclusive creation never follows a link out of the folder.
        with path.open("xb") as file:
            try:
                file.write(data)
                file.flush()
            except OSError:
                path.unlink()
                raise
        return path

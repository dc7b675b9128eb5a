"""Python's packages: what a wheel depends on, and what an environment has installed."""

import json
import os
import re
import subprocess
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

from .errors import FormatError

# Those with kernels, or that bring in packages with kernels.
_CUDA_PACKAGE = re.compile(
    r"nvidia-(cu(blas|dnn|dss|fft|rand|solver|sparse)|nccl|npp|nvjpeg|nvshmem|nvcomp)|"
    r"cuda-toolkit|cutensor|tensorrt|(cupy|jax)-cuda|lib(cu|raft)|torch$"
)
_REQUIREMENT = re.compile(r"\s*([\w.-]+)\s*(\[[^]]*\])?")
# A program does not load these onto a GPU as they are.
_NOT_LOADED = (".py", ".pyc", ".pyi", ".h", ".hpp", ".cuh", ".inl", ".c", ".cpp", ".cu", ".a", ".o")
_ASK = "import json, sys; print(json.dumps([sys.prefix, *filter(None, sys.path)]))"
_PATIENCE_SECONDS = 60


class Package(NamedTuple):
    """An `editable` one keeps its files in a folder of its author's, and does not list them."""

    name: str
    version: str
    files: list[str]
    editable: bool = False


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def cuda_requirements(wheel: str) -> list[str]:
    """What pip would install with the wheel, without extras, that has kernels."""
    texts: list[str] = []
    with suppress(ValueError, BadZipFile, zlib.error):  # pip would not install such a wheel
        texts += (
            text for each in metadata.distributions(path=[wheel]) for text in each.requires or ()
        )
    matches = (_REQUIREMENT.match(text) for text in texts if "extra" not in _marker(text))
    names = (canonical(each[1]) + (each[2] or "") for each in matches if each)
    return [*dict.fromkeys(filter(_CUDA_PACKAGE.match, names))]


def _marker(requirement: str) -> str:
    return requirement.partition(";")[2]


def _loaded(paths: Iterable[str]) -> list[str]:
    return [path for path in paths if not path.endswith(_NOT_LOADED) and os.path.isfile(path)]


def _from_pip(paths: list[str]) -> Iterator[Package]:
    seen: set[str] = set()
    for each in metadata.distributions(path=paths):
        facts = each.metadata
        if not facts["Name"] or canonical(facts["Name"]) in seen:
            continue
        seen.add(canonical(facts["Name"]))
        root = str(each.locate_file(""))
        files = _loaded(os.path.join(root, name) for name in each.files or ())
        origin = json.loads(each.read_text("direct_url.json") or "{}")
        editable = bool(origin.get("dir_info", {}).get("editable"))
        yield Package(facts["Name"], facts["Version"], files, editable)


def _from_conda(prefix: str) -> Iterator[Package]:
    for path in sorted(Path(prefix, "conda-meta").glob("*.json")):
        record = json.loads(path.read_bytes())
        files = _loaded(os.path.join(prefix, name) for name in record.get("files", ()))
        yield Package(record["name"], record["version"], files)


def installed(python: str) -> list[Package]:
    """`python` is an interpreter, or an environment's folder. Each file is in one package."""
    python = os.path.join(python, "bin/python") if os.path.isdir(python) else python
    try:
        done = subprocess.run(
            [python, "-c", _ASK], capture_output=True, check=True, timeout=_PATIENCE_SECONDS
        )
        prefix, *paths = json.loads(done.stdout.splitlines()[-1])
    except OSError as error:
        raise FormatError(f"cannot run {python}: {error.strerror}") from None
    except (subprocess.SubprocessError, ValueError, IndexError):
        raise FormatError(f"{python} does not answer as Python would") from None
    try:
        packages = [*_from_pip(paths), *_from_conda(prefix)]
    except (OSError, ValueError, KeyError) as error:
        raise FormatError(f"cannot list the packages of {python}: {error}") from None
    seen: set[str] = set()
    for package in packages:
        package.files[:] = sorted({*map(os.path.realpath, package.files)} - seen)
        seen.update(package.files)
    return sorted(packages, key=lambda each: each.name.lower())

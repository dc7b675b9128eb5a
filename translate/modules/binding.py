"""A module's data as the core gets it, and how another image's kernels come to share it."""

from ...ir import Unsupported
from ...ir.idioms.places import import_address
from ..contract import DataImport, DataPointer, DataSection, ModuleData, Place
from .builds import Build

# Compilers number their literals anew in each image. Nothing writes them, so each has its own.
_LITERALS = ("$", "__unnamed", "__const_$", "_$_")


def describe_data(build: Build) -> ModuleData:
    """All of it."""
    binding = Binding(build, build)
    for section in build.sections:
        binding.place(section, None)
    return binding.data()


class Binding:
    """Where the data of `build` is, in a module whose variables are those of `main`.

    What `main` lacks goes in sections of its own, which `data` describes.
    """

    def __init__(self, build: Build, main: Build) -> None:
        self._build, self._main = build, main
        self._prefix = "" if build is main else f"{build.image.offset} "
        self._sections: dict[str, DataSection] = {}
        self._pointers: list[DataPointer] = []
        self._imports: list[DataImport] = []

    def _shared(self, section: str) -> dict[int, Place | None]:
        """For each variable in a section, by its offset: where `main` has it, if it does."""
        found: dict[int, Place | None] = {}
        for name, ours in self._build.variables.items():
            theirs = None if name.startswith(_LITERALS) else self._main.variables.get(name)
            if ours.place[0] == section and theirs and theirs.size != ours.size:
                raise Unsupported(f"its variable {name} has another size than in the {self._main}")
            if ours.place[0] == section:
                found[ours.place[1]] = theirs and theirs.place
        return found

    def place(self, section: str, offset: int | None) -> Place:
        """Without an offset, the start of a section that code reads at offsets of its own."""
        shared = self._shared(section) if self._prefix else {}
        if offset in shared:
            if found := shared[offset or 0]:
                return found
        elif any(shared.values()):
            starts = {each and (each[0], each[1] - at) for at, each in shared.items()}
            if len(starts) > 1:
                raise Unsupported(f"its variables lie otherwise than in the {self._main}")
            name, start = starts.pop() or ("", 0)
            return Place(name, start + (offset or 0))
        self._add(section)
        return Place(self._prefix + section, offset or 0)

    def _add(self, section: str) -> None:
        if (name := self._prefix + section) in self._sections:
            return
        data = self._build.data(section)
        self._sections[name] = DataSection(name, data.size, data.content)
        for offset, function in data.imports:
            self._imports.append(DataImport(Place(name, offset), import_address(function)))
        for offset, target, addend in data.pointers:
            into, start = self.place(*target) if self._prefix else target
            self._pointers.append(DataPointer(Place(name, offset), Place(into, start + addend)))

    def symbol(self, name: str) -> Place:
        section, offset = self._build.locate(name)
        return self.place(section, offset) if self._prefix else Place(section, offset or 0)

    def data(self) -> ModuleData:
        return ModuleData(list(self._sections.values()), self._pointers, self._imports)

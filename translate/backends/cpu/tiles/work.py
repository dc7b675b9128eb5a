"""What a `tile` operation has each thread do."""

from enum import Enum, auto
from typing import NamedTuple

WORD = 4


class Area(Enum):
    SHARED = auto()  # `base` is the argument that has the offset
    RECORD = auto()  # the thread's own words, which last from one operation to the next
    ARGUMENT = auto()
    RESULT = auto()
    CONSTANT = auto()  # `base` is its bits


class Place(NamedTuple):
    area: Area
    base: int = 0
    offset: int = 0

    def is_followed_by(self, other: "Place") -> bool:
        return self.area in (Area.SHARED, Area.RECORD) and other == self.moved(WORD)

    def moved(self, distance: int) -> "Place":
        return self._replace(offset=self.offset + distance)


class Step(NamedTuple):
    """Each of a row's sums gets the product of its own factor and the common one."""

    row: Place
    common: Place
    factors: tuple[Place, ...]


class Work(NamedTuple):
    """The steps come first, and then the moves. Each of those is a target and a source."""

    record_size: int
    steps: tuple[Step, ...]
    moves: tuple[tuple[Place, Place], ...]

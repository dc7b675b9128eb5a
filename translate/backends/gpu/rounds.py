"""The record through which a launcher runs a grid in rounds. `docs/gpus.md` has the rules."""

from enum import Enum, IntEnum, auto


class Start(Enum):
    """Where a work-group gets its block's number from."""

    BY_ITSELF = auto()
    BY_TICKET = auto()  # in the order that they start
    IN_ROUNDS = auto()


class Round(IntEnum):
    """Offsets. The first word counts the turns that have been drawn."""

    GRID = 4
    MULTIPROCESSORS = 16
    WORKSPACE = 24
    TURNS = 32


class Turn(IntEnum):
    BLOCK = 0
    MULTIPROCESSOR = 12
    FIRST_WARP_SLOT = 16
    SUSPENDED = 20
    FRAME = 24
    SIZE = 32


# The operations whose results only a round has.
OF_ROUND = {"multiprocessors": Round.MULTIPROCESSORS, "grid_workspace": Round.WORKSPACE}
OF_TURN = {"multiprocessor": Turn.MULTIPROCESSOR, "first_warp_slot": Turn.FIRST_WARP_SLOT}

"""The passes of `cubin-run --check`. Each puts a call of the core before what it watches.

They run on optimised IR, and change nothing that a kernel computes.
"""

from collections.abc import Hashable
from functools import reduce

from ...ir import I32, I64, KIND, TRUE, Builder, Const, Function, Kind, Op, Program, Value
from ...ir.cfg import Flow
from ...ir.ops import DELAYED, MEMORY_ACCESSES, PARTLY, is_strong
from ..contract import Check
from .expand import expand_delayed_copy
from .simplify import rewrite
from .spins import find_polls

_BARRIERS = ("barrier", "barrier_count", "arrive")
_COUNTS = ("count_arrival", "count_transaction")
# The compound operations that the race check must see.
WATCHED = frozenset(("copy_async", "copy_commit", "copy_waited"))
_COPY_STEPS = {"copy_commit": "commit", "copy_waited": "wait"}
# These copy into shared memory, or may read their operands there.
_SERVICES = ("bulk_copy", "tile_copy", "tensor_copy", "tensor_product", "host_call")
_EXPRESSION_DEPTH = 6


def _expression(value: Value, depth: int = _EXPRESSION_DEPTH) -> Hashable:
    """Equal for values that different blocks compute in the same way."""
    op = value.op
    if not op or not depth or KIND[op.name] not in (Kind.PURE, Kind.LAUNCH):
        return value
    return op.name, *op.attrs.values(), *(_expression(arg, depth - 1) for arg in op.args)


def _first_guesses(function: Function) -> set[Op]:
    """The loads that only say what a compare-and-swap is to expect."""
    sources = Flow(function).sources()
    work, seen = [op.args[2] for op in function.ops() if op.name == "compare_swap"], set[Value]()
    while work:
        if (value := work.pop()) not in seen:
            seen.add(value)
            moved = value.made_by("bitcast", "pack", "select", "trunc", "zext", "high")
            work += moved.args[moved.name == "select" :] if moved else sources.get(value, ())
    return {op for value in seen if (op := value.made_by("load"))}


def _may_announce(op: Op) -> bool:
    """Whether the host or another kernel may learn from it that earlier writes are done."""
    if op.name == "fence":
        return op.attrs["scope"] in ("device", "system")
    is_write = op.name in MEMORY_ACCESSES and op.name != "load"
    if not is_write or op.attrs["space"] not in ("global", "generic") or not is_strong(op):
        return False
    return op.attrs.get("scope") == "system" or op.attrs["order"] != "relaxed"


class _Watcher:
    def __init__(self, program: Program, function: Function, sites: list[int]) -> None:
        self.sites = sites
        self.used = {value for op in function.ops() for value in op.operands()}
        self.polls = find_polls(function, program.spins_marked)
        self.polled = {_expression(op.args[0]) for op in self.polls}
        self.guesses = _first_guesses(function)
        self.orders = any(
            op.name == "fence" or op.attrs.get("operation") in _COUNTS for op in program.ops()
        )

    def site(self, op: Op) -> int:
        self.sites.append(op.address)
        return len(self.sites) - 1

    def extent(self, op: Op) -> tuple[int, int]:
        """The bytes that the source asks for, and those of the instruction."""
        values = op.args[2:] if op.name == "store" else op.results
        count, size = len(values), values[0].type.size
        if op.attrs.get(PARTLY):
            return 1, count * size
        # ptxas widens loads from memory whose layout it knows.
        while op.name == "load" and op.attrs["space"] != "global" and count > 1:
            if values[count - 1] in self.used:
                break
            count -= 1
        return count * size, len(values) * size

    def check(self, b: Builder, op: Op) -> None:
        if op.name in MEMORY_ACCESSES and op.attrs["space"] != "param":
            (size, whole), space = self.extent(op), op.attrs["space"]
            access = {"load": "read", "store": "write"}.get(op.name, "strong_write")
            details = {"space": space, "access": access, "size": size, "alignment": whole & -whole}
            b.append("check_access", op.args[:2], site=self.site(op), **details)

    def role(self, op: Op) -> str:
        if op.name == "store":
            return "strong_write" if is_strong(op) else "write"
        # The first turn of a loop may have been put before it.
        polls = op in self.polls or (self.polled and _expression(op.args[0]) in self.polled)
        if op.name != "load":
            orders = op.attrs.get("operation") in _COUNTS or op.results[0] in self.used
            return "signal" if polls or (self.orders and orders) else "strong_write"
        if polls or (self.orders and is_strong(op)):
            return "poll"
        return "strong_read" if is_strong(op) or op in self.guesses else "read"

    def note_copy(self, b: Builder, op: Op) -> list[Value] | None:
        def tell(step: str, count: int = 0, *place: Value) -> None:
            args = [*place] or [Const(I32, 0), TRUE]
            b.append("note_copy", args, site=self.site(op), step=step, count=count)

        if op.name == "store" and op.attrs.pop(DELAYED, None):
            tell("issue", self.extent(op)[0], *op.args[:2])
        elif op.name in _SERVICES or op.attrs.get("b_layout", "").startswith("shared"):
            tell("service")
        elif op.name in _COPY_STEPS:
            tell(_COPY_STEPS[op.name], op.attrs.get("pending", 0))
            return []
        return None

    def note(self, b: Builder, op: Op) -> None:
        if op.name in ("warp_sync", "exchange") and op.args[0] != Const(I32, -1):
            b.append("note_mask", op.args[:1], site=self.site(op))
        if op.name in _BARRIERS:
            b.append("note_barrier", op.args[:2], site=self.site(op))
        if _may_announce(op):
            details = {"space": "global", "access": "signal", "size": 0}
            b.append("note_access", [Const(I64, 0), TRUE, TRUE], site=self.site(op), **details)
        if op.name not in MEMORY_ACCESSES or op.attrs["space"] in ("local", "param", "const"):
            return
        (address, guard, *stored), role, space = op.args, self.role(op), op.attrs["space"]
        # A global store shows that its thread is past a barrier, and what its stream has written.
        if space == "global" and op.name == "load" and role != "poll":
            return
        changes: Value = TRUE
        if role == "write" and space != "global":
            before = b.load(space, address, [each.type for each in stored], guard)
            tests = map(lambda old, new: b.compare("ne", old, new), before, stored)
            changes = reduce(lambda x, y: b("or", x, y), tests, Const(TRUE.type, 0))
        details = {"space": space, "access": role, "size": self.extent(op)[0]}
        b.append("note_access", [address, guard, changes], site=self.site(op), **details)


def add_checks(program: Program, checks: Check) -> list[int]:
    """Returns the address of each site. A check numbers its sites in the order of the flow."""
    sites: list[int] = []
    for function in program.functions:
        if Check.RACE in checks:
            rewrite(function, expand_delayed_copy)
        watcher = _Watcher(program, function, sites)
        if Check.MEMORY in checks:
            rewrite(function, watcher.check)
        if Check.RACE in checks:
            rewrite(function, watcher.note)
            rewrite(function, watcher.note_copy)
    return sites

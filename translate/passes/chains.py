"""Gathering the steps of each sum, where a block interleaves more sums than a CPU has registers.

A register-tiled matrix product adds one term to each of its sums, and then the next. On a CPU each
step would load and store its sum. In a run of steps, the sum stays in a register.
"""

from collections import Counter
from itertools import accumulate

from ...ir import Block, Function, Op, Value

_FEWEST_OPEN, _LONGEST_RUN = 24, 8


def _chains(block: Block, uses: Counter[Value]) -> list[list[Op]]:
    """Multiply-adds of which each result is needed only as the next one's addend."""
    by_result: dict[Value, list[Op]] = {}
    for op in (each for each in block.ops if each.name == "ffma"):
        chain = by_result.pop(op.args[2], []) if uses[op.args[2]] == 1 else []
        chain.append(op)
        by_result[op.results[0]] = chain
    return [chain for chain in by_result.values() if len(chain) > 1]


def _most_open(block: Block, chains: list[list[Op]]) -> int:
    changes = {chain[end]: change for chain in chains for end, change in ((0, 1), (-1, -1))}
    return max(accumulate(changes.get(op, 0) for op in block.ops))


def gather_chains(function: Function) -> None:
    uses = Counter(arg for op in function.ops() for arg in op.args)
    uses.update(arg for block in function.blocks for edge in block.edges for arg in edge.args)
    for block in function.blocks:
        chains = _chains(block, uses)
        if _most_open(block, chains) < _FEWEST_OPEN:
            continue
        placed: dict[Op, list[Op]] = {}
        for chain in chains:
            for start in range(0, len(chain), _LONGEST_RUN):
                run = chain[start : start + _LONGEST_RUN]
                placed |= {op: [] for op in run} | {run[-1]: run}
        block.ops = [each for op in block.ops for each in placed.get(op, [op])]

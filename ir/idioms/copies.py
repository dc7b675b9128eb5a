"""What a thread asks of the cluster."""

from ..builder import Builder
from ..nodes import I32, Const, Value
from .places import cluster_size, in_cluster

ANSWER_SIZE = 16  # of cluster launch control


def broadcast_answer(b: Builder, answer: Value, barrier: Value) -> None:
    """Copy an answer at a cluster offset to every block, and count it at each one's barrier."""
    place, blocks = in_cluster(b, answer), b("sub", b("shl", 1, cluster_size(b)), 1)
    args = [place, place, in_cluster(b, barrier), blocks, Const(I32, ANSWER_SIZE)]
    b.append("bulk_copy", args, operation="copy", size=1)

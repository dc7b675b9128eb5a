"""The cases of the conformance suite, as the driver's own compiler builds them."""

from array import array
from functools import partial

from .device import Unavailable
from conformance import CASES
from conformance.case import THREADS, inputs


def results(name, device):
    case = CASES[name]
    if device.sm not in case.sms:
        raise Unavailable(f"sm_{device.sm} lacks it")
    rows = array("Q", (value for column in inputs(name) for value in column))
    start = len(rows)
    rows.extend([0] * THREADS * len(case.results))
    device.launch(case.kernel("probe"), 1, THREADS, [rows, array("B", bytes(64 * THREADS))])
    return array("I", rows[start:].tobytes())


PROBES = {f"instruction {name}": partial(results, name) for name in CASES}

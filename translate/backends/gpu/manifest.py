"""How to build and launch what was written, as JSON. `docs/gpus.md` describes every field."""

import json
from typing import Any, NamedTuple

from ....fatbin import demangle
from ....ir import F64, I64
from ....ir.ops import MEMORY_ACCESSES, TEXTURE_OPERATIONS, is_strong
from ...contract import ModuleData
from ...modules.binding import describe_data
from ...modules.builds import Build
from ..base import Job
from .expressions import TYPES
from .lowering import Kernel
from .meetings import FAULTS

Entry = dict[str, Any]


class Listing(NamedTuple):
    """What one piece adds to the manifest."""

    module: int
    sections: list[Entry]
    variables: list[Entry]
    kernels: list[Entry]


def _sections(data: ModuleData) -> list[Entry]:
    def entry(name: str, size: int, content: bytes) -> Entry:
        value = bytearray(content[:size])
        for (section, offset), address in data.imports:
            if section == name:
                value += bytes(max(offset - len(value), 0))
                value[offset : offset + I64.size] = address.to_bytes(I64.size, "little")
        pointers = [
            {"offset": place.offset, "section": target.section, "addend": I64.signed(target.offset)}
            for place, target in data.pointers
            if place.section == name
        ]
        return {
            "name": name,
            "size": size,
            "content": value.rstrip(b"\0").hex(),
            "pointers": pointers,
        }

    return [entry(*each) for each in data.sections]


def list_variables(main: Build, module: int) -> Listing:
    variables = [
        {
            "name": name,
            "section": each.place.section,
            "offset": each.place.offset,
            "size": each.size,
        }
        for name, each in main.variables.items()
    ]
    return Listing(module, _sections(describe_data(main)), variables, [])


def _needs(kernel: Kernel) -> list[str]:
    ops = kernel.ops()
    wide = any(
        (op.results or op.args[2:])[0].type is I64 and is_strong(op)
        for op in ops
        if op.name in MEMORY_ACCESSES
    )
    doubles = any(value.type is F64 for op in ops for value in (*op.args, *op.results))
    doubles |= any(op.name in TEXTURE_OPERATIONS for op in ops)
    return [
        *["cl_khr_fp64"] * doubles,
        *["cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"] * wide,
        *["cl_khr_subgroup_ballot", "cl_khr_subgroup_shuffle"] * kernel.in_warps,
    ]


def list_kernel(job: Job, kernel: Kernel, extensions: bool) -> Listing:
    info = job.info
    entry = {
        "name": info.name,
        "demangled": demangle(info.name),
        "module": job.module,
        "entry": kernel.entry,
        "from": str(job.build),
        "parameter_sizes": [each.size for each in info.parameters],
        "parameter_offsets": [each.offset for each in info.parameters],
        "arguments": [
            {
                "name": each.name,
                **each.about,
                **({"type": TYPES[each.value.type]} if each.value else {}),
            }
            for each in kernel.arguments
        ],
        "work_group": "row" if kernel.flat else "block",
        "in_warps": kernel.in_warps,
        "block": kernel.block,
        "max_threads": kernel.max_threads,
        "extensions": _needs(kernel) if extensions else [],
        "emulated": {name: len(places) for name, places in kernel.usage.emulated.items()},
    }
    return Listing(job.module, _sections(kernel.data), [], [entry])


def write_manifest(head: Entry, listings: list[Listing]) -> bytes:
    modules: dict[int, Entry] = {}
    for each in listings:
        module = modules.setdefault(
            each.module, {"module": each.module, "sections": [], "variables": []}
        )
        module["sections"] += [it for it in each.sections if it not in module["sections"]]
        module["variables"] += each.variables
    kernels = [kernel for each in listings for kernel in each.kernels]
    whole = {
        "schema": 1,
        **head,
        "faults": FAULTS,
        "modules": [*modules.values()],
        "kernels": kernels,
    }
    return json.dumps(whole, indent=1).encode() + b"\n"

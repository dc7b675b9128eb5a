"""Writes the table of docs/driver-calls.md, from the built driver and its list of refusals."""

import re
import subprocess
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
PAGE = REPOSITORY / "docs/driver-calls.md"
DRIVER = REPOSITORY / "runtime/lib/libcuda.so.1"
MARK = "<!-- tools/call_table.py writes the rest. -->\n"
# A call is in the first family that matches it.
FAMILIES = {
    "Graphics and external objects": "Graphics|GL|VDPAU|External|NvSci|GPUDirect",
    "Graphs and capture": "Graph|Capture|UserObject",
    "Green contexts and resources": "Green|Resource(?!Desc|View)|Affinity",
    "Textures and arrays": "Tex|Surf|Array|TensorMap",
    "Pools": "Pool|AllocAsync|FreeAsync",
    "Copies and fills": "Memcpy|Memset",
    "Memory": "^(Mem|Pointer|Ipc|Multicast)",
    "Streams and events": "^(Stream|Event)|HostFunc",
    "Modules and linking": "^(Module|Library|Link)",
    "Kernels and launches": "^(Func|Kernel|Launch|Occupancy|Param)",
    "Devices and contexts": "^(Device|Ctx|Init|Driver)",
    "Others": "",
}


def table() -> str:
    symbols = subprocess.check_output(["nm", "-D", DRIVER], text=True)
    exported = set(re.findall(r" [Ti] cu([A-Z]\w+)", symbols))
    source = (REPOSITORY / "runtime/native/driver/unsupported.cpp").read_text()
    working = exported - set(re.findall(r"\b(?:NO|OLD|TWIN)\(cu(\w+)\)", source))
    rows = {family: ([], []) for family in FAMILIES}
    for name in sorted({each.partition("_")[0] for each in exported}):
        family = next(key for key, pattern in FAMILIES.items() if re.search(pattern, name))
        rows[family][not any(each.partition("_")[0] == name for each in working)].append(name)
    lines = [f"| {k} | {', '.join(yes)} | {', '.join(no)} |\n" for k, (yes, no) in rows.items()]
    works, fails = (sum(len(row[column]) for row in rows.values()) for column in (0, 1))
    return f"\n| | Implemented ({works}) | Not supported ({fails}) |\n|---|---|---|\n" + "".join(
        lines
    )


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text().partition(MARK)[0] + MARK + table())

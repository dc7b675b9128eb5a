"""`nvidia-smi`, which shows what our NVML says.

Scripts call it often, so `bin/nvidia-smi` runs this file alone, with only the standard library.
"""

import argparse
import ctypes
import os
import signal
import sys
import time
from collections.abc import Iterator
from datetime import datetime
from typing import Any, NoReturn

# The exit statuses of NVIDIA's manual.
_INVALID, _NOT_FOUND = 2, 6

# Fields that a virtual device has no value for, with their units.
_LACKING = {
    "%": "fan.speed utilization.gpu utilization.memory utilization.encoder utilization.decoder "
    "utilization.jpeg utilization.ofa",
    "W": "power.draw power.draw.average power.draw.instant power.limit enforced.power.limit "
    "power.default_limit power.min_limit power.max_limit",
    "MHz": "clocks.current.video",
    "": "serial vbios_version temperature.gpu temperature.gpu.tlimit temperature.memory "
    "power.management mig.mode.current mig.mode.pending ecc.mode.current ecc.mode.pending "
    "ecc.errors.corrected.volatile.total ecc.errors.corrected.aggregate.total "
    "ecc.errors.uncorrected.volatile.total ecc.errors.uncorrected.aggregate.total "
    "pcie.link.gen.hostmax driver_model.current driver_model.pending gom.current gom.pending "
    "inforom.img inforom.oem inforom.ecc inforom.pwr",
}
_UNITS = {name: unit for unit, names in _LACKING.items() for name in names.split()}
_ALIASES = {
    "gpu_name": "name",
    "gpu_uuid": "uuid",
    "gpu_serial": "serial",
    "gpu_bus_id": "pci.bus_id",
    "clocks.gr": "clocks.current.graphics",
    "clocks.sm": "clocks.current.sm",
    "clocks.mem": "clocks.current.memory",
    "clocks.video": "clocks.current.video",
    "clocks.max.gr": "clocks.max.graphics",
    "clocks.max.mem": "clocks.max.memory",
    "clocks.applications.gr": "clocks.applications.graphics",
    "clocks.applications.mem": "clocks.applications.memory",
    "clocks_throttle_reasons.active": "clocks_event_reasons.active",
}
_PROCESS_FIELDS = {
    **dict.fromkeys(["timestamp", "pid", "name", "process_name"], ""),
    **dict.fromkeys(["gpu_name", "gpu_bus_id", "gpu_serial", "gpu_uuid"], ""),
    **dict.fromkeys(["used_memory", "used_gpu_memory"], "MiB"),
}
# What `-q` shows: each section's name for `-d`, its title, and its rows.
_SECTIONS: list[tuple[str, str, dict[str, str]]] = [
    ("", "", {"Product Name": "name", "GPU UUID": "uuid", "Minor Number": "index"}),
    ("", "PCI", {"Bus": "pci.bus", "Domain": "pci.domain", "Bus Id": "pci.bus_id"}),
    ("PERFORMANCE", "", {"Performance State": "pstate"}),
    (
        "MEMORY",
        "FB Memory Usage",
        {each.title(): f"memory.{each}" for each in ("total", "reserved", "used", "free")},
    ),
    ("COMPUTE", "", {"Compute Mode": "compute_mode"}),
    ("UTILIZATION", "Utilization", {"GPU": "utilization.gpu", "Memory": "utilization.memory"}),
    ("TEMPERATURE", "Temperature", {"GPU Current Temp": "temperature.gpu"}),
    ("POWER", "GPU Power Readings", {"Current Power Limit": "power.limit"}),
    ("CLOCK", "Clocks", {"SM": "clocks.current.sm", "Memory": "clocks.current.memory"}),
    ("CLOCK", "Max Clocks", {"SM": "clocks.max.sm", "Memory": "clocks.max.memory"}),
]

# A value for each field, and its unit. Those that a device lacks are left out.
Device = dict[str, tuple[Any, str]]


def _fail(message: str, status: int = _INVALID) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)


class Nvml:
    def __init__(self) -> None:
        folder = os.path.join(os.path.dirname(os.path.abspath(__file__)), "lib")
        self.library = ctypes.CDLL(os.path.join(folder, "libnvidia-ml.so.1"))
        self.call("Init_v2")
        self.driver = self.text("SystemGetDriverVersion")
        version = self.number("SystemGetCudaDriverVersion_v2")
        self.cuda = f"{version // 1000}.{version % 1000 // 10}"
        self.count = self.number("DeviceGetCount_v2")

    def call(self, name: str, *args: Any) -> None:
        if status := self.library[f"nvml{name}"](*args):
            _fail(f"nvml{name} has failed with status {status}", 255)

    def number(self, name: str, *args: Any) -> int:
        self.call(name, *args, ctypes.byref(result := ctypes.c_uint64()))
        return result.value

    def text(self, name: str, *args: Any) -> str:
        self.call(name, *args, result := ctypes.create_string_buffer(96), len(result))
        return result.value.decode()

    def index_at(self, place: str) -> int | None:
        handle = ctypes.c_void_p()
        if self.library.nvmlDeviceGetHandleByPciBusId_v2(os.fsencode(place), ctypes.byref(handle)):
            return None
        return self.number("DeviceGetIndex", handle)

    def device(self, index: int) -> Device:
        handle = ctypes.c_void_p(self.number("DeviceGetHandleByIndex_v2", index))

        def ask(name: str, *args: int) -> int:
            return self.number(f"DeviceGet{name}", handle, *args)

        self.call("DeviceGetMemoryInfo", handle, memory := (ctypes.c_uint64 * 3)())
        self.call("DeviceGetPciInfo_v3", handle, pci := (ctypes.c_uint * 17)())
        major, minor = ctypes.c_int(), ctypes.c_int()
        self.call("DeviceGetCudaComputeCapability", handle, *map(ctypes.byref, (major, minor)))
        domain, bus, slot, product, subsystem = pci[4:9]
        switch = "Disabled", "Enabled"
        plain = {
            "timestamp": f"{datetime.now():%Y/%m/%d %H:%M:%S.%f}"[:-3],
            "driver_version": self.driver,
            "count": self.count,
            "index": index,
            "name": self.text("DeviceGetName", handle),
            "uuid": self.text("DeviceGetUUID", handle),
            "compute_cap": f"{major.value}.{minor.value}",
            "pci.bus_id": f"{domain:08X}:{bus:02X}:{slot:02X}.0",
            "pci.domain": f"0x{domain:04X}",
            "pci.bus": f"0x{bus:02X}",
            "pci.device": f"0x{slot:02X}",
            "pci.device_id": f"0x{product:08X}",
            "pci.sub_device_id": f"0x{subsystem:08X}",
            "pcie.link.gen.current": ask("CurrPcieLinkGeneration"),
            "pcie.link.gen.gpucurrent": ask("CurrPcieLinkGeneration"),
            "pcie.link.gen.max": ask("MaxPcieLinkGeneration"),
            "pcie.link.gen.gpumax": ask("GpuMaxPcieLinkGeneration"),
            "pcie.link.width.current": ask("CurrPcieLinkWidth"),
            "pcie.link.width.max": ask("MaxPcieLinkWidth"),
            "pstate": f"P{ask('PerformanceState')}",
            "compute_mode": "Default",
            "persistence_mode": switch[ask("PersistenceMode")],
            "accounting.mode": switch[ask("AccountingMode")],
            "display_mode": switch[ask("DisplayMode")],
            "display_active": switch[ask("DisplayActive")],
            "clocks_event_reasons.active": f"0x{ask('CurrentClocksEventReasons'):016X}",
        }
        found: Device = {name: (value, "") for name, value in plain.items()}
        for name, size in zip(("total", "free", "used", "reserved"), (*memory, 0), strict=True):
            found[f"memory.{name}"] = size >> 20, "MiB"
        for kind, call in (
            ("current", "ClockInfo"),
            ("max", "MaxClockInfo"),
            ("applications", "ApplicationsClock"),
        ):
            for clock, name in enumerate(("graphics", "sm", "memory")):
                found[f"clocks.{kind}.{name}"] = ask(call, clock), "MHz"
        return found


def _shown(device: Device, field: str, units: bool = True, lacking: str = "N/A") -> str:
    value, unit = device.get(field, (lacking, ""))
    return f"{value} {unit}" if unit and units else str(value)


def _chosen(nvml: Nvml, names: str | None) -> list[Device]:
    devices = [nvml.device(index) for index in range(nvml.count)]
    if names is None:
        return devices
    known = {_shown(each, field): each for each in devices for field in ("index", "uuid")}
    found = [known.get(name) or known.get(str(nvml.index_at(name))) for name in names.split(",")]
    return [each or _fail("No devices were found", _NOT_FOUND) for each in found]


def _csv(
    devices: list[Device], fields: list[str], units: dict[str, str], style: set[str]
) -> Iterator[str]:
    for field in fields:
        if field not in units:
            _fail(f'Field "{ascii(field)[1:-1]}" is not a valid field to query.')
    if "noheader" not in style:
        yield ", ".join(f"{name} [{units[name]}]" if units[name] else name for name in fields)
    for device in devices:
        yield ", ".join(_shown(device, name, "nounits" not in style, "[N/A]") for name in fields)


def _table(nvml: Nvml, devices: list[Device]) -> Iterator[str]:
    def rule(line: str, edge: str = "+") -> str:
        return edge + "+".join(line * width for width in (41, 24, 22)) + edge

    def row(left: str, middle: str, right: str) -> str:
        return f"| {left:<39} | {middle:>22} | {right:>20} |"

    border = f"+{'-' * 89}+"
    versions = f"NVIDIA-SMI {nvml.driver:<22} Driver Version: {nvml.driver:<14} "
    yield from (time.ctime(), border, f"| {versions + f'CUDA Version: {nvml.cuda}':<87} |")
    yield rule("-")
    yield row(f"GPU  {'Name':<21}Persistence-M", f"{'Bus-Id':<16}Disp.A", "Volatile Uncorr. ECC")
    yield row(f"Fan  Temp   Perf{'Pwr:Usage/Cap':>23}", "Memory-Usage", "GPU-Util  Compute M.")
    yield from (row("", "", "MIG M."), rule("=", "|"))
    for device in devices:
        it = {name: value for name, (value, _) in device.items()}
        yield row(f"{it['index']:>3}  {it['name']:<31}Off", f"{it['pci.bus_id']} Off", "N/A")
        memory = f"{it['memory.used']}MiB / {it['memory.total']:>6}MiB"
        mode = f"N/A {it['compute_mode']:>12}"
        yield row(f"N/A   N/A    {it['pstate']}{'N/A  /  N/A':>24}", memory, mode)
        yield from (row("", "", "N/A"), rule("-"))
    yield from ("", border, f"| {'Processes:':<87} |", f"|{'=' * 89}|")
    yield from (f"|  {'No running processes found':<86} |", border)


def _details(nvml: Nvml, devices: list[Device], display: str | None) -> Iterator[str]:
    def row(depth: int, name: str, value: object) -> str:
        return f"{'    ' * depth + name:<42}: {value}"

    wanted = set(display.upper().split(",")) if display else set()
    if unknown := wanted - {name for name, _, _ in _SECTIONS if name}:
        _fail(f"-d {min(unknown)!a} is not supported by cubinkit's nvidia-smi.")
    yield from ("", "==============NVSMI LOG==============", "", row(0, "Timestamp", time.ctime()))
    yield from (row(0, "Driver Version", nvml.driver), row(0, "CUDA Version", nvml.cuda))
    yield from ("", row(0, "Attached GPUs", nvml.count))
    for device in devices:
        yield f"GPU {_shown(device, 'pci.bus_id')}"
        for name, title, rows in _SECTIONS:
            if not wanted or name in wanted:
                yield from [f"    {title}"] if title else []
                yield from (row(1 + bool(title), a, _shown(device, b)) for a, b in rows.items())
        yield ""


def _lines(nvml: Nvml, options: argparse.Namespace) -> Iterator[str]:
    devices = _chosen(nvml, options.id)
    units = _UNITS | {name: unit for name, (_, unit) in devices[0].items()}
    if options.version:
        yield f"NVIDIA-SMI version  : {nvml.driver}"
        yield f"DRIVER version      : {nvml.driver}"
        yield f"CUDA Version        : {nvml.cuda}"
    elif options.help_query_gpu:
        yield from (f'"{name}"' for name in sorted([*units, *_ALIASES]))
    elif options.list_gpus:
        for it in devices:
            yield f"GPU {_shown(it, 'index')}: {_shown(it, 'name')} (UUID: {_shown(it, 'uuid')})"
    elif options.query_gpu is not None:
        fields = [_ALIASES.get(name, name) for name in options.query_gpu]
        yield from _csv(devices, fields, units, set(options.format))
    elif options.query_compute_apps is not None:
        # Each process has the devices to itself, and this one does not use them.
        yield from _csv([], options.query_compute_apps, _PROCESS_FIELDS, set(options.format))
    elif options.query:
        yield from _details(nvml, devices, options.display)
    else:
        yield from _table(nvml, devices)


def _options() -> argparse.Namespace:
    def words(text: str) -> list[str]:
        return [each.strip() for each in text.split(",")]

    parser = argparse.ArgumentParser(
        "nvidia-smi", description="Show the GPUs that cubin-run presents.", allow_abbrev=False
    )
    view = parser.add_mutually_exclusive_group().add_argument
    view("-L", "--list-gpus", action="store_true", help="a line for each GPU")
    view("-q", "--query", action="store_true", help="the details of each GPU")
    view("--query-gpu", type=words, metavar="FIELD,...", help="these fields of each GPU")
    view("--query-compute-apps", type=words, metavar="FIELD,...", help="those of each process")
    view("--help-query-gpu", action="store_true", help="the fields that there are")
    view("--version", action="store_true")
    option = parser.add_argument
    option("--format", type=words, default=["csv"], metavar="csv[,noheader][,nounits]")
    option("-i", "--id", help="only the GPUs with these indices, UUIDs or PCI bus ids")
    option("-d", "--display", metavar="SECTION,...", help="only these sections of -q")
    option("-l", "--loop", type=int, nargs="?", const=5, metavar="SECONDS", help="repeat")
    option("-lms", "--loop-ms", type=int, metavar="MILLISECONDS", help="repeat")
    options = parser.parse_args()
    if set(options.format) - {"noheader", "nounits"} != {"csv"}:
        parser.error("--format takes csv, and then noheader or nounits")
    if any(each is not None and each <= 0 for each in (options.loop, options.loop_ms)):
        parser.error("the time between repeats must be positive")
    return options


def main() -> None:
    for number in (signal.SIGPIPE, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    options, nvml = _options(), Nvml()
    while True:
        print("".join(f"{line}\n" for line in _lines(nvml, options)), end="", flush=True)
        if not (options.loop or options.loop_ms):
            return
        time.sleep(options.loop or options.loop_ms / 1000)
        options.format.append("noheader")


if __name__ == "__main__":
    main()

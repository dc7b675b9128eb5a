"""Runs what `cubin-translate --target opencl` or `spirv` wrote, from its manifest alone.

cubin-translate examples/saxpy.cubin --target opencl -o saxpy.cl
python examples/opencl.py saxpy.cl
"""

import ctypes
import io
import itertools
import json
import math
import re
import struct
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl import cltypes

_SHARING = cl.svm_mem_flags.READ_WRITE | cl.svm_mem_flags.SVM_FINE_GRAIN_BUFFER
_CONVERSION = re.compile(rb"%([-+ #0-9.*]*)([hlzjt]*)(.?)", re.DOTALL)
_TURN = np.dtype([("block", "3u4"), ("multiprocessor", "u4"), ("first_warp_slot", "u4"),
                  ("suspended", "u4"), ("frame", "u8")])  # fmt: skip


def formatted(record: io.BytesIO) -> bytes:
    """One call of printf. The C library formats each of its arguments."""

    def text() -> bytes:
        return b"".join(iter(lambda: record.read(1) or b"\0", b"\0"))

    def value(type: Any) -> Any:
        return type.from_buffer_copy(record.read(ctypes.sizeof(type)))

    def convert(found: re.Match[bytes]) -> bytes:
        flags, length, kind = found.groups()
        args = [value(ctypes.c_int) for _ in range(flags.count(b"*"))]
        if not kind or kind not in b"diouxXcaAeEfFgGps":
            return kind if kind in b"%" else found[0]
        if kind in b"diouxX":
            args.append(value(ctypes.c_int if length[:1] in b"h" else ctypes.c_int64))
        else:
            type = {b"c": ctypes.c_int, b"p": ctypes.c_void_p}.get(kind, ctypes.c_double)
            args.append(text() if kind == b"s" else value(type))
            length = b""
        pattern, snprintf = b"%" + flags + length + kind, ctypes.CDLL(None).snprintf
        result = ctypes.create_string_buffer(snprintf(None, 0, pattern, *args) + 1)
        snprintf(result, len(result), pattern, *args)
        return result.raw[:-1]

    return _CONVERSION.sub(convert, text())


def print_records(buffer: bytes) -> None:
    _, used, lost = struct.unpack_from("<3I", buffer)
    records = io.BytesIO(buffer[16 : 16 + used])
    while size := int.from_bytes(records.read(4), "little"):
        print(formatted(io.BytesIO(records.read(size - 4))).decode(errors="replace"), end="")
    if lost:
        print(f"the print buffer had no room for {lost} calls of printf", file=sys.stderr)


def assertion(record: bytes) -> str:
    *addresses, line = struct.unpack_from("<3QI", record)
    texts = (ctypes.string_at(each) if each else b"?" for each in addresses)
    message, file, function = (each.decode(errors="replace") for each in texts)
    return f"{file}:{line}: {function}: Assertion `{message}` failed."


class Rounds:
    """For a kernel whose blocks may wait. All that fit on NVIDIA's GPU at once get their turns."""

    def __init__(
        self, allocate: Callable[[int], np.ndarray], grid: Any, threads: int, frame_size: int,
        multiprocessors: int,
    ) -> None:  # fmt: skip
        warps, self._grid = -(-threads // 32), grid
        places = np.arange(min(math.prod(grid), min(64 // warps, 32) * multiprocessors))
        self._frames, self._workspace = allocate(len(places) * frame_size), allocate(8)
        self._workspace[0] = 8
        self.record = allocate(32 + len(places) * _TURN.itemsize)
        head = *grid, multiprocessors, self._workspace.ctypes.data
        struct.pack_into("<4x4I4xQ", self.record, 0, *head)
        self._turns = turns = self.record[32:].view(_TURN)
        turns["multiprocessor"] = places % multiprocessors
        turns["first_warp_slot"] = places // multiprocessors * warps
        turns["frame"] = self._frames.ctypes.data + places * frame_size

    def __iter__(self) -> Iterator[list[int]]:
        """Makes the record ready for each round, and gives that round's grid of work-groups."""
        turns, blocks = self._turns, itertools.product(*map(range, reversed(self._grid)))
        while True:
            turns[:] = turns[np.argsort(turns["suspended"] == 0, kind="stable")]
            count = np.count_nonzero(turns["suspended"])
            for block in itertools.islice(blocks, len(turns) - count):
                turns["block"][count] = block[::-1]
                count += 1
            if not count:
                return
            self.record[:4] = 0
            yield [count, 1, 1]


class Exported:
    """Pointers are passed as integers, so the device must share all of the host's memory."""

    print_buffer_size = 1 << 20
    multiprocessors = 8  # as a kernel sees them

    def __init__(self, path: Path, sub_group_size: int | None = None) -> None:
        self.manifest = manifest = json.loads(Path(f"{path}.json").read_text())
        self.context = cl.create_some_context(interactive=False)
        self.queue, device = cl.CommandQueue(self.context), self.context.devices[0]
        if not device.svm_capabilities & cl.device_svm_capabilities.FINE_GRAIN_SYSTEM:
            raise RuntimeError(f"{device.name} does not share the host's memory")
        if not device.single_fp_config & cl.device_fp_config.DENORM:
            raise RuntimeError(f"{device.name} has no subnormal singles")
        size = sub_group_size or manifest["sub_group_sizes"][0]
        code = path.read_text() if manifest["target"] == "opencl" else path.read_bytes()
        options = [*manifest["build_options"], f"-DSUB_GROUP_SIZE={size}"]
        self.program = cl.Program(self.context, code).build(options, cache_dir=False)
        self._locks = self._copy(b"", 4096)
        self.sections = {each["module"]: self._load(each) for each in manifest["modules"]}

    def _copy(self, data: bytes, size: int) -> np.ndarray:
        memory = cl.svm_empty(self.context, _SHARING, max(size, 1), np.uint8, alignment=128)
        memory[:size] = np.frombuffer(data.ljust(size, b"\0"), np.uint8)
        return memory[:size]

    def _load(self, module: dict[str, Any]) -> dict[str, np.ndarray]:
        sections = module["sections"]
        found = {
            it["name"]: self._copy(bytes.fromhex(it["content"]), it["size"]) for it in sections
        }
        for section in sections:
            for pointer in section["pointers"]:
                address = found[pointer["section"]].ctypes.data + pointer["addend"]
                found[section["name"]][pointer["offset"] :][:8].view(np.uint64)[0] = address
        return found

    def variable(self, name: str) -> np.ndarray:
        """Its bytes, where the kernels see them."""
        module, it = next(
            (module["module"], each)
            for module in self.manifest["modules"]
            for each in module["variables"]
            if each["name"] == name
        )
        return self.sections[module][it["section"]][it["offset"] :][: it["size"]]

    def launch(self, name: str, grid: Any, block: Any, *args: Any, shared: int = 0) -> None:
        """Arguments are numpy's scalars, or arrays, which are changed in place."""
        run, finish = self.prepare(name, grid, block, *args, shared=shared)
        run()
        finish()

    def prepare(
        self, name: str, grid: Any, block: Any, *args: Any, shared: int = 0
    ) -> tuple[Callable[[], None], Callable[[], None]]:
        """Gives what runs the kernel, and what then fetches its results."""
        about = next(each for each in self.manifest["kernels"] if each["name"] == name)
        grid, block = ([*each, 1, 1][:3] for each in (grid, block))
        if about["block"] not in (None, block) or math.prod(block) > about["max_threads"]:
            raise ValueError(f"{name} cannot have a block of {block}")
        arrays = {
            id(a): self._copy(a.tobytes(), a.nbytes) for a in args if isinstance(a, np.ndarray)
        }
        values = [np.uint64(arrays[id(a)].ctypes.data) if id(a) in arrays else a for a in args]
        if [each.nbytes for each in values] != about["parameter_sizes"]:
            raise ValueError(f"{name} has parameters of the sizes {about['parameter_sizes']}")
        kinds = {each["kind"]: each for each in about["arguments"]}
        room = self.print_buffer_size if "print_buffer" in kinds else 0
        buffers = {
            "status": self._copy(b"", 4),
            "ticket": self._copy(b"", 4),
            "locks": self._locks,
            "assertion": self._copy(b"", 32),
            "print_buffer": self._copy(struct.pack("<I", room), 16 + room),
        }
        local = kinds.get("shared", {"size": 0, "unit": 1})
        local_size = local["size"] + shared + -shared % local["unit"]
        threads, grids = math.prod(block), [grid]
        if "round" in kinds:
            frame_size = threads * kinds["round"]["thread_size"] + local_size
            grids = Rounds(
                partial(self._copy, b""), grid, threads, frame_size, self.multiprocessors
            )
            buffers["round"] = grids.record

        def argument(it: dict[str, Any]) -> Any:
            match it["kind"]:
                case "parameter":
                    type = np.dtype(getattr(cltypes, it["type"]))
                    return np.frombuffer(values[it["parameter"]].tobytes(), type, 1, it["offset"])[
                        0
                    ]
                case "parameters":
                    copy = buffers["parameters"] = self._copy(b"", it["size"])
                    for start, value in zip(about["parameter_offsets"], values, strict=True):
                        copy[start:][: value.nbytes] = np.frombuffer(value.tobytes(), np.uint8)
                    return np.uint64(copy.ctypes.data)
                case "section":
                    return np.uint64(self.sections[about["module"]][it["section"]].ctypes.data)
                case "shared":
                    return cl.LocalMemory(local_size)
                case "block_dim":
                    return np.uint32(block[it["axis"]])
                case "dynamic_shared_size":
                    return np.uint32(shared)
                case kind:
                    return np.uint64(buffers[kind].ctypes.data)

        group = [threads, 1, 1] if about["work_group"] == "row" else block
        kernel = cl.Kernel(self.program, about["entry"])
        for index, each in enumerate(about["arguments"]):
            kernel.set_arg(index, argument(each))

        def run() -> None:
            buffers["ticket"][:] = 0
            for counts in grids:
                whole = [count * size for count, size in zip(counts, group, strict=True)]
                cl.enqueue_nd_range_kernel(self.queue, kernel, whole, group).wait()
                if buffers["status"].any():
                    break

        def finish() -> None:
            print_records(buffers["print_buffer"].tobytes())
            if status := buffers["status"].view(np.uint32)[0]:
                fault = self.manifest["faults"][status - 1]
                reason = assertion(buffers["assertion"].tobytes()) if fault == "assert" else fault
                raise RuntimeError(f"{name} failed: {reason}")
            for each in (each for each in args if id(each) in arrays):
                each[...] = arrays[id(each)].view(each.dtype).reshape(each.shape)

        return run, finish


if __name__ == "__main__":
    exported = Exported(Path(sys.argv[1]))
    x, y = np.arange(1000, dtype=np.float32), np.ones(1000, np.float32)
    exported.launch(
        exported.manifest["kernels"][0]["name"], [4], [256], np.int32(1000), np.float32(2), x, y
    )
    print(y[:4])

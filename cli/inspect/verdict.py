"""From what software needs and what a machine has, to one sentence."""

import os
from itertools import groupby
from typing import NamedTuple

from ...fatbin import ARCHITECTURES, FUTURE, DriverNeed, Needs, drivers, gpus
from .machine import Machine
from .report import counted

_PROCESSORS = {"x86_64": "x86-64", "aarch64": "AArch64"}


class Verdict(NamedTuple):
    """`cause` is None, "host", "gpu", "driver", "modules" or "strict". `text` follows a name."""

    cause: str | None
    text: str
    advice: str | None = None

    @property
    def word(self) -> str:
        return {None: "OK", "modules": "PARTLY"}.get(self.cause, "FAIL")


def joined(items: list[str], word: str = "and") -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if items[1:] else "".join(items)


def possible(needs: Needs) -> list[int]:
    """The architectures that a machine with the right processor can have."""
    without_arm = needs.lacks_host("aarch64")
    return [sm for sm in ARCHITECTURES if not (without_arm and sm in gpus.WITH_ARM)]


def ranges(needs: Needs, among: set[int]) -> list[list[int]]:
    runs = groupby(possible(needs), among.__contains__)
    return [list(run) for is_in, run in runs if is_in]


def _range_text(run: list[int]) -> str:
    if run[-1] == FUTURE:
        return f"sm_{run[0]} or later" if run[1:] else "GPUs newer than any that is known"
    return f"sm_{run[0]} to sm_{run[-1]}" if run[1:] else f"sm_{run[0]}"


def _range(runs: list[list[int]]) -> str:
    return joined([*map(_range_text, runs)])


def _processor(machine: str | None) -> str:
    return _PROCESSORS.get(machine or "", machine or "")


def _platforms(needs: Needs) -> str:
    return joined([f"{_processor(e.machine)} {e.system}" for e in sorted(needs.platforms)], "or")


def _gpu(gpu: gpus.Gpu) -> str:
    return gpu.name if gpu.name == f"sm_{gpu.sm}" else f"sm_{gpu.sm} ({gpu.name})"


def driver_need(needs: Needs, machine: Machine) -> DriverNeed | None:
    """The GPU has a least driver too."""
    first = drivers.first_toolkit(machine.gpu.sm) if machine.gpu else None
    if machine.gpu and first and (not needs.driver or needs.driver.cuda < first):
        return DriverNeed(first, f"no older one knows sm_{machine.gpu.sm}")
    return needs.driver


def _driver(need: DriverNeed) -> str:
    if need.branch:
        return f"driver {need.branch} or later (CUDA {need.cuda})"
    return f"a driver for CUDA {need.cuda} or later"


def _for_host(needs: Needs, machine: Machine) -> Verdict:
    owner = f"your {machine.gpu.name}" if machine.gpu and machine.gpu.host else "yours"
    verb = "is" if owner == "yours" else "comes with"
    text = f"is built for {_platforms(needs)}; {owner} {verb} {_processor(machine.host)}"
    return Verdict("host", text, f"use a build for {machine.host}")


def _lack(needs: Needs, gpu: gpus.Gpu) -> str:
    whole, part = ranges(needs, needs.runs_on), ranges(needs, needs.has_code_for)
    if gpu.sm in needs.has_code_for or not part:
        files = [os.path.basename(name.rpartition("!")[2]) for name in needs.failing]
        place = files[0] + (f" and {counted(len(files) - 1, 'other file')}" if files[1:] else "")
        modules = counted(sum(needs.failing.values()), "module")
        everything = f"; all of it runs on {_range(whole)}" if whole else ""
        return f"has no code for {_gpu(gpu)} in {modules} of {place}{everything}"
    if gpu.sm > part[0][0] or not (part[1:] or part[0][1:]):
        return f"has code only for {_range(part)}; yours is {_gpu(gpu)}"
    rest = f" (sm_{whole[0][0]} for all of it)" if whole and whole[0][0] != part[0][0] else ""
    return f"needs sm_{part[0][0]} or later{rest}; yours is {_gpu(gpu)}"


def _for_gpu(needs: Needs, gpu: gpus.Gpu) -> Verdict:
    last, first = drivers.last_toolkit(gpu.sm), drivers.first_toolkit(gpu.sm)
    advice = f"use a build with code for sm_{gpu.sm}"
    if last:
        advice += f", made by CUDA {last} or older"
    elif first and gpu.sm > max(needs.has_code_for, default=0):
        advice += f", made by CUDA {first} or later"
    return Verdict("gpu", _lack(needs, gpu), advice)


def _for_no_gpu(needs: Needs) -> Verdict:
    part = ranges(needs, needs.has_code_for)
    text = f"has code for {_range(part)}, but no" if part else "has no"
    return Verdict("gpu", f"{text} GPU runs all of its modules", "name yours with --arch")


def _for_driver(need: DriverNeed, machine: Machine, needs: Needs) -> Verdict:
    assert machine.driver
    cuda, branch = machine.driver
    yours = f"is {branch} (CUDA {cuda})" if branch else f"is for CUDA {cuda}"
    text = f"needs {_driver(need)}, as {need.cause}; yours {yours}"
    other = f" or use a build made by CUDA {cuda}" if need is needs.driver else ""
    return Verdict("driver", text, f"update the driver{other}")


def _for_all(needs: Needs, machine: Machine, need: DriverNeed | None) -> str:
    if machine.gpu:
        text = f"runs on {_gpu(machine.gpu)}"
    else:
        text = f"runs on {_range(ranges(needs, needs.runs_on))}"
    conditions = [_platforms(needs)] * bool(needs.platforms) + ([_driver(need)] if need else [])
    text += f", with {joined(conditions)}" if conditions else ""
    jit = f", once the driver has compiled the PTX of {counted(needs.jit, 'module')}"
    return text + jit * bool(needs.jit)


def judge(needs: Needs, machine: Machine, trusting: bool) -> Verdict:
    """The causes are tried in the order in which a program would meet them."""
    need = driver_need(needs, machine)
    if needs.lacks_host(machine.host):
        return _for_host(needs, machine)
    if machine.gpu and needs.failing:
        return _for_gpu(needs, machine.gpu)
    if not machine.gpu and not ranges(needs, needs.runs_on):
        return _for_no_gpu(needs)
    if need and machine.driver and machine.driver.cuda < need.cuda:
        if machine.driver.may_serve_more:
            raise ValueError(
                f"CUDA {need.cuda} is needed, and driver {machine.driver.branch} is newer than "
                "any that is known; give --driver the CUDA version that nvidia-smi shows"
            )
        return _for_driver(need, machine, needs)
    if not needs.specialised:
        return Verdict(None, _for_all(needs, machine, need))
    rest = f"apart from {counted(needs.specialised, 'module')} for other GPUs"
    if trusting:
        return Verdict(None, f"{_for_all(needs, machine, need)}, {rest}")
    advice = "look with --details for kernels that you need"
    text = f"{_for_all(needs, machine, need)}, {rest}, which a library mostly avoids by itself"
    return Verdict("modules", text, advice)


def strictly(needs: Needs, missing: int, gpu: gpus.Gpu) -> Verdict | None:
    faults = [f"needs the driver to compile the PTX of {counted(needs.jit, 'module')}"] * bool(
        needs.jit
    )
    faults += [f"has {counted(missing, 'kernel')} only for other GPUs"] * bool(missing)
    advice = f"use a build with machine code for sm_{gpu.sm}, or leave out --strict"
    return Verdict("strict", f"{joined(faults)} on {_gpu(gpu)}", advice) if faults else None

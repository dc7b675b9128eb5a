"""Builds the native core. Everything else is in pyproject.toml."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from glob import glob
from pathlib import Path
from typing import Any

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext


def library(name: str, sources: set[str], *link_flags: str, **macros: str) -> Extension:
    """By default it gets no SONAME: with one, loading it by path would shadow NVIDIA's."""
    return Extension(
        f"cubinkit.runtime.lib.{name}",
        sources=sorted(sources),
        depends=sorted(glob("runtime/native/**/*.h", recursive=True)),
        language="c++",
        define_macros=[*macros.items()],
        extra_compile_args=[
            *("-std=c++20", "-O2", "-g0", "-fvisibility=hidden", "-pthread", "-Wall", "-Wextra"),
            # As on x86-64, so that every host gives the same results.
            *("-ffp-contract=off", "-fsigned-char"),
            # So that the interpreter's loops over lanes become vector code.
            *("-ftree-vectorize", "-fno-math-errno", "-fno-trapping-math"),
            # Verbose mode finds a failing entry point's name on the stack.
            *("-fno-optimize-sibling-calls", "-fno-reorder-blocks-and-partition"),
            *(["-Werror"] if os.environ.get("CUBINKIT_WERROR") else []),
        ],
        extra_link_args=[
            *("-pthread", "-Wl,-Bsymbolic", "-Wl,-z,nodelete", "-Wl,--no-undefined"),
            *link_flags,
        ],
        libraries=["dl"],
    )


def sources(*patterns: str) -> set[str]:
    return {it for each in patterns for it in glob(f"runtime/native/{each}.cpp", recursive=True)}


def cupti(major: int) -> Extension:
    """Its clients ask for symbols whose version is the SONAME."""
    flags = f"-Wl,-soname,libcupti.so.{major}", "-Wl,--default-symver"
    return library(f"libcupti_so_{major}", sources("cupti/*"), *flags, CUPTI_MAJOR=str(major))


def hook(name: str, source: str) -> Extension:
    """Every process under `cubin-run` loads it, so it must not bring a C++ library along."""
    made = library(f"libcubinkit-{name}_so", sources(f"hooks/{source}"))
    made.language = "c"
    made.extra_compile_args += ["-fno-exceptions"]
    return made


# `standalone` is installed as source, for `cubin-translate --core`.
CORE = sources("**/*") - sources("nvml/*", "cupti/*", "hooks/*", "devices/cpu/standalone/*")
# A name is that of the file, with underscores for its dots.
LIBRARIES = [
    library("libcuda_so_1", CORE),
    library("libnvidia-ml_so_1", sources("nvml/*", "addresses", "base", "machine")),
    *map(cupti, (12, 13)),
    hook("preload", "device_files"),
    hook("audit", "audit"),
]
# A wheel holds no links. So `libcuda.so` needs `libcuda.so.1`, and has each function's name for the
# linker's sake. As an ELF filter it would be simpler, but glibc then cannot unwind the library.
FORWARDER = """
static void* find_{0}(void) {{ return dlsym(RTLD_NEXT, "{0}"); }}
void {0}(void) __attribute__((ifunc("find_{0}")));
"""
ALIASES = [
    Extension(each.name.removesuffix("_1"), sources=[], language="c++") for each in LIBRARIES[:2]
]


class BuildCore(build_ext):
    """The core is a plain shared library, not a Python extension."""

    def get_ext_filename(self, fullname: str) -> str:
        return os.path.join(*fullname.split(".")).replace("_", ".")

    def build_extension(self, ext: Extension) -> None:
        if ext in ALIASES:
            self.describe_alias(ext, Path(self.get_ext_fullpath(ext.name) + ".1"))
        super().build_extension(ext)

    def describe_alias(self, ext: Extension, real: Path) -> None:
        symbols = subprocess.check_output(["nm", "-D", "--defined-only", real], text=True)
        names = re.findall(r" [Ti] ((?:cu|nvml)[A-Z]\w+)", symbols)
        source = Path(self.build_temp, f"{real.name}.c")
        source.parent.mkdir(parents=True, exist_ok=True)
        source.write_text("#include <dlfcn.h>\n" + "".join(map(FORWARDER.format, names)))
        # The alias has the library's name, so it must ask for that by path. This stands in for it.
        by_path = str(source.with_suffix(".stand-in"))
        flags = ["-lc", f"-Wl,-soname,$ORIGIN/{real.name}"]
        self.compiler.link_shared_object([], by_path, extra_postargs=flags)
        ext.sources, ext.libraries = [str(source)], ["dl"]
        ext.extra_compile_args = ["-D_GNU_SOURCE", "-O0", "-g0"]  # dlsym must see its caller
        # Without some run path to put before `$ORIGIN`, a user's linker warns that it is not found.
        ext.extra_link_args = [f"-Wl,-soname,{real.name},-rpath,/,--no-as-needed", by_path]
        ext.extra_link_args += ["-Wl,--as-needed"]

    def build_extensions(self) -> None:
        subprocess.run([sys.executable, "tools/contract_header.py", "--check"], check=True)
        compile_serially = self.compiler.compile

        def compile_in_parallel(sources: list[str], **options: Any) -> list[str]:
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                return [*pool.map(lambda source: compile_serially([source], **options)[0], sources)]

        self.compiler.compile = compile_in_parallel
        super().build_extensions()


class AnyPythonWheel(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    ext_modules=LIBRARIES + ALIASES,
    cmdclass={"build_ext": BuildCore, "bdist_wheel": AnyPythonWheel},
)

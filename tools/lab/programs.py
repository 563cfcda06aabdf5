# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Building the C programs that run in a guest."""

import functools
import os
import re
from collections.abc import Sequence
from pathlib import Path

from . import apt, cache, host, rootfs, toolchain
from .arch import NATIVE, Arch

FOLDER = cache.CHECKOUT / "tools/testing/programs"
_SAMPLES = cache.CHECKOUT / "samples/mthca"
_WARNINGS = ("-Wall", "-Wextra", "-Wno-unused-parameter", "-Werror")
_FLAGS = ("-O2", "-g", *_WARNINGS, "-D_GNU_SOURCE", "-pthread")
_LIBRARIES = ("-libverbs", "-lrdmacm", "-libumad", "-lm")


@functools.cache
def names() -> set[str]:
    """Each NAME.c is a program, and so is each folder NAME/ and sample."""
    return ({path.stem for path in (*FOLDER.glob("*.c"), *_SAMPLES.glob("*.c"))}
            | {path.parent.name for path in FOLDER.glob("*/*.c")})


def named_in(command: str) -> set[str]:
    return names() & set(re.findall(r"(?<![\w/.-])[\w-]+(?![\w/.=-])", command))


def _files(name: str) -> list[Path]:
    """Return a program's files, with the headers that they include."""
    found = [*FOLDER.glob(f"{name}.c"), *sorted(FOLDER.glob(f"{name}/*.c"))]
    for file in found:
        for header in re.findall(r'^#include "(.*)"', file.read_text(), re.M):
            for base in (file.parent, FOLDER):
                path = Path(os.path.normpath(base / header))
                if path.exists() and path not in found:
                    found.append(path)
    return found


def search_path(arch: Arch = NATIVE) -> Path:
    """Return the folder in which a guest finds the programs built so far."""
    return cache.workspace(f"bin-{arch.name}")


def run_compiler(arch: Arch, name: str, arguments: host.Argv) -> None:
    system = [] if arch.native else [f"--sysroot={rootfs.foreign(arch)}/tree"]
    toolchain.step(f"building the guest program {name}",
                   [arch.tool("gcc"), *system, *arguments],
                   packages=arch.compilers)


def _recipe(name: str) -> tuple[list[Path], Sequence[str], Sequence[str]]:
    """Return a program's files, flags and libraries.

    A sample gets only the options that its opening comment gives to cc.
    """
    sample = _SAMPLES / f"{name}.c"
    if not sample.exists():
        return _files(name), _FLAGS, _LIBRARIES
    command, = re.findall(r"^ \*\tcc .*", sample.read_text(), re.M)
    return [sample], _WARNINGS, re.findall(r" (-[^o]\S*)", command)


@functools.cache
def build(name: str, arch: Arch = NATIVE) -> Path:
    files, flags, libraries = _recipe(name)

    def compile_into(path: Path) -> None:
        run_compiler(arch, name, [
            *flags, "-I", FOLDER, "-o", path / name,
            *(file for file in files if file.suffix == ".c"), *libraries])

    inputs = [apt.SUITE, arch.name, name, flags, libraries, *files]
    binary = cache.entry("program", inputs, compile_into) / name
    link = search_path(arch) / name
    with cache.locked("program-links"):
        if link.resolve() != binary:
            link.unlink(missing_ok=True)
            link.symlink_to(binary)
    return binary

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Initial RAM file systems: busybox, a script from boot/, and some modules."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from . import cache, programs, rootfs, toolchain
from .arch import Arch
from .kernel import Kernel

_BOOT = Path(__file__).parent / "boot"
_ROOT_MODULES = ("virtio_pci", "virtio_ccw", "virtio_console", "virtio_blk",
                 "crc32c_generic", "ext4", "9pnet_virtio", "9p")


def _module_files(kernel: Kernel, names: Sequence[str]) -> list[Path]:
    """Return the files of those modules not built in, in loading order."""
    loadable = {path.stem for path in kernel.modules.glob("kernel/**/*.ko")}
    wanted = [name for name in names if name in loadable]
    if not wanted:
        return []
    plan = toolchain.output([
        "modprobe", "-C", "/dev/null", "--show-depends", "-a",
        "-d", kernel.modules.parents[2], "-S", kernel.release, *wanted])
    files = re.findall(r"^insmod (.*\.ko)", plan, re.M)
    # An emulated CPU lacks the instructions that arch/ modules insist on.
    return [Path(file) for file in dict.fromkeys(files)
            if "/kernel/arch/" not in file]


def _pack(path: Path, arch: Arch, init: Path, modules: Sequence[Path],
          sources: Sequence[Path] = ()) -> None:
    tree = path / "tree"
    for folder in ("bin", "modules"):
        (tree / folder).mkdir(parents=True)
    system = toolchain.root() if arch.native else rootfs.foreign(arch) / "tree"
    shutil.copy(system / "bin/busybox", tree / "bin")
    shutil.copy(init, tree / "init")
    for order, file in enumerate(modules):
        shutil.copy(file, tree / f"modules/{order:02}-{file.name}")
    for source in sources:
        programs.run_compiler(arch, source.stem, [
            "-O2", "-Wall", "-Werror", "-s", "-o", tree / source.stem, source])
    toolchain.output(["sh", "-c", "find . | cpio -o -H newc -R 0:0 >../image"],
                     cwd=tree)
    shutil.rmtree(tree)


def image(kernel: Kernel) -> Path:
    """Return the one that finds the guest's root and starts the agent."""
    init, agent = _BOOT / "init", _BOOT / "agent.c"

    def build(path: Path) -> None:
        _pack(path, kernel.arch, init, _module_files(kernel, _ROOT_MODULES),
              [agent])

    inputs = [str(kernel.modules), _ROOT_MODULES, init, agent]
    return cache.entry("initramfs", inputs, build) / "image"


def for_kunit(kernel: Kernel, suites: Sequence[Path]) -> Path:
    """Return one that runs the suites in modules, and needs no root."""
    init = _BOOT / "kunit"

    def build(path: Path) -> None:
        _pack(path, kernel.arch, init,
              [*_module_files(kernel, ["ib_uverbs"]), *suites])

    return cache.entry("initramfs", [str(kernel.modules), init, *suites],
                       build) / "image"

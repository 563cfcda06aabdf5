# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The initramfs, which brings the agent and enough modules to find a root."""

import re
import shutil
from pathlib import Path

from . import apt, cache, host
from .kernel import Kernel

_BOOT = Path(__file__).parent / "boot"
_MODULES = ("virtio_pci", "virtio_console", "virtio_blk", "crc32c_generic",
            "ext4", "9pnet_virtio", "9p")


def _module_files(kernel: Kernel) -> list[str]:
    """Return the files of those _MODULES not built in, in loading order."""
    loadable = {path.stem for path in kernel.modules.glob("kernel/**/*.ko")}
    wanted = [name for name in _MODULES if name in loadable]
    if not wanted:
        return []
    plan = host.output(["modprobe", "-C", "/dev/null", "--show-depends", "-a",
                        "-d", kernel.modules.parents[2], "-S", kernel.release,
                        *wanted])
    files = re.findall(r"^insmod (.*\.ko)", plan, re.M)
    # An emulated CPU lacks the instructions that arch/ modules insist on.
    return [file for file in dict.fromkeys(files)
            if "/kernel/arch/" not in file]


def image(kernel: Kernel) -> Path:
    def build(path: Path) -> None:
        host.install("build-essential", "cpio", "kmod")
        busybox = cache.entry("busybox", [apt.SUITE],
                              lambda path: apt.unpack(path, "busybox-static"))
        tree = path / "tree"
        for folder in ("bin", "modules"):
            (tree / folder).mkdir(parents=True)
        shutil.copy(busybox / "bin/busybox", tree / "bin")
        shutil.copy(_BOOT / "init", tree)
        for order, file in enumerate(_module_files(kernel)):
            shutil.copy(file, tree / f"modules/{order:02}-{Path(file).name}")
        host.output(["gcc", "-O2", "-Wall", "-Werror", "-s", "-o",
                     tree / "agent", _BOOT / "agent.c"])
        host.output(["sh", "-c", "find . | cpio -o -H newc -R 0:0 >../image"],
                    cwd=tree)
        shutil.rmtree(tree)

    inputs = [str(kernel.modules), _MODULES, _BOOT / "init", _BOOT / "agent.c"]
    return cache.entry("initramfs", inputs, build) / "image"

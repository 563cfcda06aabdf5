# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The copies of ib_mthca: loaded, installed, and in the initramfs."""

from __future__ import annotations

import os
import re
import shlex
from pathlib import Path

from .facts import Initramfs, Module
from .pci import DRIVER
from .system import Unseen, has_tool, read, run

# As Debian, Fedora and SUSE name them
_IMAGES = ("/boot/initrd.img-{}", "/boot/initramfs-{}.img", "/boot/initrd-{}")


def loaded() -> Module | None:
    folder = Path("/sys/module", DRIVER)
    if not folder.exists():
        return None
    return Module(read(folder / "version"), read(folder / "srcversion"))


def installed() -> Module:
    """The one that modprobe would load.  This is for an Inquiry."""
    fields = dict(re.findall(r"^(\w+): +(.*)", run("modinfo", DRIVER), re.M))
    return Module(fields.get("version"), fields.get("srcversion"),
                  fields.get("filename"))


def initramfs(kernel: str) -> Initramfs | None:
    paths = (pattern.format(kernel) for pattern in _IMAGES)
    return next(map(Initramfs, filter(os.path.exists, paths)), None)


def copies_in(image: Initramfs) -> list[str]:
    """This is for an Inquiry."""
    if not os.access(image.path, os.R_OK):
        raise Unseen("it needs root")
    lister = next(filter(has_tool, ("lsinitramfs", "lsinitrd")), None)
    if not lister:
        raise Unseen("neither lsinitramfs nor lsinitrd is installed")
    return sorted(set(re.findall(rf"lib/modules/[^/\s]+/(\S*/{DRIVER}\.ko\S*)",
                                 run(lister, image.path))))


def rebuild_command(image: Initramfs, kernel: str) -> str:
    if "/initrd.img-" in image.path and has_tool("update-initramfs"):
        return shlex.join(["update-initramfs", "-u", "-k", kernel])
    # dracut collects drivers by their folders, and DKMS has one of its own.
    return shlex.join(["dracut", "--force", "--add-drivers", DRIVER, image.path,
                       kernel])

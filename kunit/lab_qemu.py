# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A --qemu_config that has the kernel's kunit.py use the lab's QEMU."""

import importlib
import os
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "tools"))
_qemu = importlib.import_module("lab.qemu")

# kunit.py looks for QEMU by name.
os.environ["PATH"] = f"{_qemu.binary().parent}:{os.environ['PATH']}"

QEMU_ARCH = importlib.import_module("qemu_config").QemuArchParams(
    linux_arch="x86_64",
    kconfig="CONFIG_SERIAL_8250=y\nCONFIG_SERIAL_8250_CONSOLE=y",
    qemu_arch="x86_64",
    kernel_path="arch/x86/boot/bzImage",
    kernel_command_line="console=ttyS0",
    extra_qemu_params=[
        "-machine", "q35,sata=off,smbus=off", "-bios", "qboot.rom",
        *(word for path in _qemu.firmware() for word in ("-L", str(path)))])

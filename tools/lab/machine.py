# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Turning a Host into a QEMU command line."""

import re
from collections.abc import Mapping
from pathlib import Path

from . import initramfs, kernel, qemu, rootfs
from .arch import ALL, NATIVE
from .spec import Card, Host

MOUNT_SHARE = "mount -t 9p -o X-mount.mkdir,trans=virtio,msize=512000"
_TAVOR_MODE = ("tavor", "arbel-compat")
_KERNEL_ARGS = (
    "loglevel=5", "printk.devkmsg=on", "log_buf_len=4M",
    "oops=panic", "panic=-1", "nokaslr", "no_timer_check", "tsc=reliable",
    "cryptomgr.notests", "no_console_suspend", "sysrq_always_enabled",
    # The host may be busy.
    "watchdog_thresh=30", "rcupdate.rcu_cpu_stall_timeout=60",
    # QEMU translates a program afresh for each address that it is loaded at.
    "norandmaps", "apparmor=0", "audit=0",
    "initcall_blacklist=jent_mod_init,init_encrypted,crypto_kdf108_init",
)


def option(head: str, properties: Mapping[str, object]) -> str:
    """Spell a value for -device and its like."""
    def spell(value: object) -> str:
        if isinstance(value, bool):
            return "on" if value else "off"
        return str(value).replace(",", ",,")

    return ",".join([head, *(f"{name}={spell(value)}"
                             for name, value in properties.items())])


def pci_address(index: int, arch: str = NATIVE.name) -> str:
    """Each card is alone on a bus, or on s390x in a domain."""
    if arch == "s390x":
        return f"{index + 1:04x}:00:00.0"
    return f"0000:{index + 1:02x}:00.0"


def _slot(card: Card, index: int, arch: str) -> tuple[str, dict[str, object]]:
    """Return the device that a card hangs from, and the card's place there."""
    if arch == "s390x":
        # QEMU does not pass that machine's stores on to a BAR that is RAM.
        hidden = {"hidden-ddr": True} if card.kind in _TAVOR_MODE else {}
        return option("zpci", {"uid": index + 1, "fid": index + 1,
                               "target": f"hca{index}"}), dict(hidden)
    bridge: dict[str, object] = {"id": f"br{index}",
                                 "addr": f"{0x10 + index:x}"}
    if arch == "ppc64el":
        # That machine takes no other kind, so a Tavor goes without its own.
        parent = option("pci-bridge", bridge | {"chassis_nr": index + 1,
                                                "shpc": False})
    elif card.kind == "tavor":
        parent = option("infinihost-bridge", bridge)
    else:
        # A faster port would never say that its link is back after a reset.
        parent = option("pcie-root-port", bridge | {"chassis": 0x10 + index,
                                                    "x-speed": "2_5"})
    return parent, {"bus": f"br{index}", "addr": 0}


def card_arguments(card: Card, index: int, guid: int,
                   arch: str = NATIVE.name) -> list[str]:
    parent, place = _slot(card, index, arch)
    device = {"id": f"hca{index}", **place, "card": card.kind,
              "guid": f"{guid:#x}", **card.props,
              **{f"port{n}": cable for n, cable in card.cables.items()}}
    return ["-device", parent, "-device", option("infinihost", device)]


def _processor(host: Host) -> list[str]:
    if host.kvm:
        return ["-accel", "kvm", "-cpu", "host"]
    cpu = ["-cpu", ALL[host.arch].cpu]
    if host.icount:
        return ["-accel", "tcg", "-icount", "shift=0", *cpu]
    return ["-accel", "tcg,thread=multi", *cpu]


def _kernel_arguments(host: Host) -> str:
    arguments = [f"console={ALL[host.arch].console}", *_KERNEL_ARGS]
    # Instruction counts are to be those of a kernel as Debian ships it.
    if not host.icount:
        arguments.append("mitigations=off")
    if host.iommu:
        arguments += ["intel_iommu=on", "iommu.strict=1"]
    return " ".join([*arguments, *host.kernel_args])


def _root(host: Host) -> Path:
    if host.arch != NATIVE.name:
        return rootfs.foreign(ALL[host.arch], host.packages) / "root.img"
    return rootfs.image(host.packages, host.root_hooks)


def identity(host: Host) -> list[object]:
    """Return all that decides the state of a guest that boots without cards."""
    linux = kernel.get(host.kernel)
    # The guest has calibrated its clock against the host's processor.
    processor = re.findall(r"^model name.*", Path("/proc/cpuinfo").read_text(),
                           re.M)[:1]
    # Debian's packages move on, so a part that is built anew may differ.
    parts = [(str(part), part.stat().st_mtime) for part in (
        qemu.source() / "VERSION", linux.image, initramfs.image(linux),
        _root(host))]
    return [Path(__file__), processor, parts, host.cpus, host.memory_mib,
            host.can_sleep, _processor(host), _kernel_arguments(host)]


def bare(host: Host, initrd: Path, console: Path) -> list[str]:
    """Return the command line of a machine with no device but its console."""
    linux = kernel.get(host.kernel, host.arch)
    # On waking, QEMU would load an ELF kernel afresh over the running one.
    image = linux.image if host.can_sleep else kernel.uncompressed(linux)
    argv = [
        str(qemu.binary(linux.arch)), "-nodefaults", "-no-user-config",
        "-no-reboot", "-display", "none", "-machine", linux.arch.machine,
        *_processor(host), "-smp", str(host.cpus), "-m", str(host.memory_mib),
        "-kernel", str(image), "-initrd", str(initrd),
        "-append", _kernel_arguments(host),
        "-chardev", option("file,id=console,append=on", {"path": console}),
        "-serial", "chardev:console", "-d", "guest_errors",
    ]
    for path in qemu.firmware():
        argv += ["-L", str(path)]
    return argv


def command(host: Host, folder: Path, shares: Mapping[str, tuple[Path, bool]],
            channels: Mapping[str, int]) -> list[str]:
    """Return the command line, less cards and cables, building its parts.

    shares maps a 9p tag to a folder and whether it is writable.  channels
    gives connected sockets for "qmp", "agent" and "terminal".
    """
    linux = kernel.get(host.kernel, host.arch)
    argv = bare(host, initramfs.image(linux), folder / "console.log")
    if host.iommu:
        argv += ["-device", "intel-iommu,intremap=off"]
    for name, descriptor in channels.items():
        argv += ["-chardev", f"socket,id={name},fd={descriptor}"]
    argv += [
        "-mon", "qmp,mode=control",
        "-device", f"virtio-serial-{linux.arch.virtio},max_ports=2",
        "-device", "virtconsole,chardev=terminal,nr=0",
        "-device", "virtserialport,chardev=agent,nr=1",
        "-drive", option("if=none,id=root,format=raw,snapshot=on",
                         {"file": _root(host)}),
        "-device", f"virtio-blk-{linux.arch.virtio},drive=root",
    ]
    for tag, (path, writable) in shares.items():
        argv += [
            "-fsdev", option("local,security_model=none,multidevs=remap",
                             {"id": tag, "path": path,
                              "readonly": not writable}),
            "-device",
            f"virtio-9p-{linux.arch.virtio},fsdev={tag},mount_tag={tag}"]
    return argv

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What is wrong with the host's software, whichever card it serves."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator

from . import module, verbs
from .facts import Host
from .finding import Finding
from .pci import DRIVER
from .render import size

_RELOAD = f"modprobe -r {DRIVER} && modprobe {DRIVER}"
_RELOAD_COSTS = ("Reloading takes the cards' interfaces and disks away, so "
                 "unmount those and stop opensm and other programs first")
_PACKAGE_ENTRY = "ib-mthca-provider.driver"
# Below the first, little can be registered.  With the second, the provider can
# grow one CQ to its largest size.
_MEMLOCK_TINY, _MEMLOCK_LOW = 1 << 20, 64 << 20


def _install_commands(host: Host) -> tuple[str, list[str]]:
    """Say how this kernel gets the module that it lacks."""
    if os.path.isdir("/var/lib/dkms/ib-mthca"):
        return ("Install this kernel's headers, and have DKMS build the module",
                [shlex.join(["dkms", "autoinstall", "-k", host.kernel])])
    return "Install it, from the folder of its source", ["make install"]


def _module(host: Host) -> Iterator[Finding]:
    loaded, installed = host.loaded, host.installed
    if loaded and not loaded.version:
        if installed and not installed.version:
            how, commands = _install_commands(host)
            yield Finding(
                "stock-module", "The stock module is loaded, and this driver "
                f"is not installed for Linux {host.kernel}.",
                f"{how}. {_RELOAD_COSTS}.", [*commands, _RELOAD])
        else:
            yield Finding(
                "stock-module", "The stock module is loaded, not this driver.",
                f"{_RELOAD_COSTS}.", [_RELOAD])
    elif loaded and installed and not installed.version:
        how, commands = _install_commands(host)
        yield Finding(
            "other-build", "This driver is loaded but not installed, so the "
            "next boot brings the stock module back.", f"{how}.", commands)
    elif loaded and installed and (loaded.version, loaded.srcversion) != (
            installed.version, installed.srcversion):
        image = host.initramfs
        yield Finding(
            "other-build", "The loaded module is not the build that is "
            f"installed, which has the version {installed.version}.",
            f"{_RELOAD_COSTS}.",
            [module.rebuild_command(image, host.kernel), _RELOAD]
            if image and image.modules else [_RELOAD])


def _initramfs(host: Host) -> Iterator[Finding]:
    image, installed = host.initramfs, host.installed
    if not (image and image.modules and installed and installed.version):
        return
    # A kernel that was built with this driver has it in the stock one's place.
    if f"/{host.kernel}/kernel/" in (installed.path or ""):
        return
    if all(path.startswith("kernel/") for path in image.modules):
        yield Finding(
            "stock-initramfs", f"{image.path} holds the stock module, which "
            "the next boot will load.", "Rebuild it.",
            [module.rebuild_command(image, host.kernel)])


def _provider(host: Host) -> Iterator[Finding]:
    given = {os.path.basename(card.provider)
             for card in host.cards if card.provider}
    if host.provider_entry and host.loaded and host.loaded.version:
        if all(name.startswith(verbs.OURS) for name in given):
            return
        packaged = os.path.basename(host.provider_entry) == _PACKAGE_ENTRY
        yield Finding(
            "provider-mismatch", "Programs do not get this driver's provider, "
            f"which {host.provider_entry} names. It is missing, or was built "
            "for another rdma-core than that of "
            f"{os.path.basename(host.libibverbs or 'this host')}.",
            "Build it again, in the folder of the driver's source.",
            ["make clean deb && apt install ./ib-mthca-provider_*.deb"
             if packaged else "make provider && make install-tools"])
    elif "none" in given:
        yield Finding(
            "no-provider", "libibverbs has no provider for the cards, so "
            "verbs programs do not find them.", "Install rdma-core's "
            "providers; Debian's package is ibverbs-providers.")


def _memlock(host: Host) -> Iterator[Finding]:
    if host.memlock is None or host.memlock >= _MEMLOCK_LOW:
        return
    root = host.user == "root"
    tiny = host.memlock < _MEMLOCK_TINY and not root
    cqs = f"their CQs grow by at most {size(host.memlock // 8)}"
    line = shlex.quote(f"{host.user} - memlock unlimited")
    yield Finding(
        "memlock-tiny" if tiny else "memlock-low",
        f"The memlock limit of {host.user} is {size(host.memlock)}. "
        + (f"Root's programs may register more, but {cqs}." if root else
           f"That is all the memory that programs can register, and {cqs}."),
        "Raise it, and log in again. A systemd service needs "
        "LimitMEMLOCK=infinity instead.",
        [f"echo {line} >>/etc/security/limits.d/rdma.conf"])


def find(host: Host) -> Iterator[Finding]:
    if not host.cards:
        yield Finding(
            "no-card", "There is no InfiniHost card on the PCI bus.",
            "If one is fitted, look for it again; failing that, reseat it.",
            ["echo 1 >/sys/bus/pci/rescan"])
        return
    for check in (_module, _initramfs, _provider, _memlock):
        yield from check(host)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The guests' root file system: a Debian disk image with the RDMA tools."""

import os
from collections.abc import Sequence
from pathlib import Path

from . import apt, cache, host

_PACKAGES = (
    "rdma-core", "ibverbs-providers", "ibverbs-utils", "rdmacm-utils",
    "opensm", "infiniband-diags", "perftest", "python3", "python3-pyverbs",
    "srptools", "fio", "nvme-cli", "nfs-kernel-server", "nfs-common",
    "e2fsprogs", "iproute2", "iputils-ping", "ethtool", "socat", "kmod",
    "pciutils", "procps", "kexec-tools", "tshark", "strace", "make", "less",
    "netbase", "mount",
)

# Runs as root, and leaves nothing behind that only root could remove.
_SCRIPT = """
suite=$1 packages=$2 owner=$3
shift 3
trap 'rm -rf --one-file-system tree' EXIT
mmdebstrap --variant=apt --include="$packages" "$@" \
    --aptopt='Acquire::Retries "3"' --dpkgopt=force-unsafe-io \
    --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' "$suite" tree sources.list
mke2fs -q -t ext4 -O ^has_journal,^metadata_csum -d tree root.img 3G
chown "$owner" root.img
"""


def image(extra_packages: Sequence[str] = (),
          hooks: Sequence[str] = ()) -> Path:
    """Return the disk image.  Guests write to a throw-away copy of it.

    hooks are mmdebstrap's, and run once the packages are installed.
    """
    packages = ",".join(sorted({*_PACKAGES, *extra_packages}))

    def build(path: Path) -> None:
        host.install("mmdebstrap", "e2fsprogs")
        (path / "sources.list").write_text("\n".join(apt.source_lines()))
        host.step("building the guest's root", host.as_root(
            ["sh", "-ec", _SCRIPT, "sh", apt.SUITE, packages,
             f"{os.getuid()}:{os.getgid()}",
             *(f"--customize-hook={hook}" for hook in hooks)],
            "run mmdebstrap"), cwd=path)

    return cache.entry("root", [packages, _SCRIPT, *hooks], build,
                       mib=2000) / "root.img"

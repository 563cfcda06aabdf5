# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The Debian 13 in which everything is built, whatever the host runs."""

import functools
import platform
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import apt, bootstrap, cache, host
from .errors import LabError

_PACKAGES = (
    # Linux; Debian's 6.1 asks for its own compiler
    "build-essential", "gcc-12", "bc", "bison", "flex", "libelf-dev",
    "libdw-dev", "libssl-dev", "kmod", "cpio", "xz-utils", "zstd",
    "busybox-static",
    # QEMU
    "meson", "ninja-build", "pkgconf", "python3-venv", "python3-pycotap",
    "libglib2.0-dev", "zlib1g-dev", "libfdt-dev",
    # The guests' programs, and the provider
    "libibverbs-dev", "librdmacm-dev", "libibumad-dev", "cmake",
    # The linters, the manual and the package
    "sparse", "shellcheck", "flake8", "mypy", "python3-pytest",
    "python3-sphinx", "debhelper", "dh-dkms",
    # Whatever else install.rst has its reader run
    "clang", "lld", "llvm", "dkms", "dracut-core", "initramfs-tools",
    "ibverbs-utils", "mokutil", "sudo",
)
_NO_NAMESPACE = """the lab builds under bubblewrap, which needs a mount \
namespace, and this host refuses one:
{error}
Ubuntu grants it after "sysctl kernel.apparmor_restrict_unprivileged_userns=0".
A container needs CAP_SYS_ADMIN, and a chroot must be a mount point."""


@functools.cache
def _require_host() -> None:
    if platform.machine() != "x86_64":
        raise LabError("the lab needs an x86-64 host, and this one is "
                       f"{platform.machine()}")
    host.install("bubblewrap", "mmdebstrap", "debian-archive-keyring")
    try:
        host.output(["bwrap", "--bind", "/", "/", "--proc", "/proc", "true"])
    except LabError as error:
        raise LabError(_NO_NAMESPACE.format(error=error)) from None


def root(extra_packages: Sequence[str] = ()) -> Path:
    packages = (*_PACKAGES, *extra_packages)

    def build(path: Path) -> None:
        bootstrap.install("making the build environment", path, packages,
                          "mv tree root")

    _require_host()
    return cache.entry("toolchain", [apt.SUITE, packages], build,
                       mib=2000) / "root"


def command(argv: host.Argv, cwd: Path | None = None,
            packages: Sequence[str] = ()) -> host.Argv:
    """Return argv as a command that runs inside, as the calling user.

    Of the host it sees the cache, the checkout and the temporary folder.
    """
    shared = (tempfile.gettempdir(), cache.CHECKOUT, cache.root())
    return ["bwrap", "--bind", root(packages), "/",
            "--dev", "/dev", "--proc", "/proc",
            *(word for path in shared for word in ("--bind", path, path)),
            "--die-with-parent", "--chdir", cwd or "/", *argv]


def output(argv: host.Argv, cwd: Path | None = None,
           packages: Sequence[str] = ()) -> str:
    return host.output(command(argv, cwd, packages))


def step(title: str, argv: host.Argv, cwd: Path | None = None,
         packages: Sequence[str] = ()) -> str:
    return host.step(title, command(argv, cwd, packages))

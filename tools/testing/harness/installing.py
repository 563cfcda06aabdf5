# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A machine to install on without booting one, and the manual's commands."""

import re
import shutil
import textwrap
from pathlib import Path

from lab import cache, host, kernel, releases, toolchain

MANUAL = cache.CHECKOUT / "Documentation/infiniband/mthca/install.rst"
# As Debian's /etc/profile and /etc/sudoers set them
USER_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/games:/usr/games"
ROOT_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_FILES = ("Makefile", "README.md", "dkms.conf", "dracut.conf", "debian/**/*",
          "scripts/deb", "scripts/provider-source", "Documentation/man/*",
          "tools/mthca_status/**/*.py")
_WRITABLE = ("/usr/lib/modules", "/usr/src", "/usr/local", "/var/lib/dkms",
             "/var/tmp", "/etc/dracut.conf.d")


def sources() -> dict[str, bytes]:
    """Return the checkout's files that installing needs, but for C code."""
    return {str(path.relative_to(cache.CHECKOUT)): path.read_bytes()
            for pattern in _FILES
            for path in sorted(cache.CHECKOUT.glob(pattern)) if path.is_file()}


def blocks() -> list[str]:
    return [textwrap.dedent(block) for block in
            re.findall(r"::\n\n((?:  .*\n)+)", MANUAL.read_text())]


def block(words: str) -> str:
    """Return the manual's one block of commands that has these words."""
    found, = (text for text in blocks() if words in text)
    return found


def hardened_headers() -> Path:
    """Return the KDIR of a kernel that clang builds with random layouts."""
    return releases.headers(kernel.source(), ["make", "LLVM=1"],
                            ["64BIT=y", "RANDSTRUCT_FULL=y", "KUNIT=m"])


class Machine:
    """A Debian with the stock InfiniBand modules; its changes go in a folder.

    Commands run in the checkout, which starts with what sources() gives.
    """

    def __init__(self, folder: Path) -> None:
        linux = kernel.get("debian")
        self.release = linux.release
        self.root = folder / "root"
        self.modules = self.root / "usr/lib/modules" / self.release
        self.checkout = folder / "checkout"
        cache.mirror(sources(), self.checkout)
        for name in _WRITABLE:
            Path(f"{self.root}{name}").mkdir(parents=True)
        for name in ("core", "hw/mthca", "ulp/srp"):
            part = f"kernel/drivers/infiniband/{name}"
            shutil.copytree(linux.modules / part, self.modules / part)
        for name in ("order", "builtin", "builtin.modinfo"):
            shutil.copy(linux.modules / f"modules.{name}", self.modules)
        (self.modules / "build").symlink_to(linux.kdir)
        self.run(f"depmod {self.release}")

    def run(self, script: str, root: bool = True) -> str:
        """Return all that a script prints, as root or as another user."""
        user = "0" if root else "1000"
        options = ["--unshare-user", "--uid", user, "--gid", user, "--setenv",
                   "PATH", ROOT_PATH if root else USER_PATH]
        for name in _WRITABLE:
            options += ["--bind", f"{self.root}{name}", name]
        return host.output(toolchain.command(
            [*options, "--remount-ro", "/", "sh", "-ec",
             f"exec 2>&1\n{script}"], self.checkout)).strip()

    def copies(self) -> list[str]:
        """Return where the kernel's folder has an ib_mthca."""
        return sorted(str(path.relative_to(self.modules))
                      for path in self.modules.glob("[!b]*/**/ib_mthca.ko*"))

    def initramfs(self, options: str = "") -> dict[str, str]:
        """Run dracut; return each module that its modprobe would load."""
        said = self.run(
            f"dracut --force --kver {self.release} --kernel-only --no-hostonly "
            f"--no-compress --nostrip -m kernel-modules {options} "
            "/var/tmp/image")
        assert "FAILED" not in said, said
        index = self.run("cpio -i --to-stdout '*/modules.dep' </var/tmp/image")
        return {Path(path).name.partition(".")[0]: path
                for path in re.findall(r"^(\S+):", index, re.M)}

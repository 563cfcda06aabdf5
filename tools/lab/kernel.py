# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The guests' kernels: Debian's own, and a debug build of the same source."""

import functools
import lzma
import re
import shutil
import struct
from dataclasses import dataclass
from pathlib import Path

from . import apt, cache, host
from .errors import LabError

_DEBIAN_FLAVOURS = {"debian": "6.12-amd64", "debian-6.1": "amd64"}
NAMES = (*_DEBIAN_FLAVOURS, "debug")
_SOURCE = "linux-source-6.12"
_FRAGMENT = cache.CHECKOUT / "kunit/kernel.config"
BUILD_TOOLS = ("build-essential", "bc", "bison", "flex", "libelf-dev", "kmod")

# Debian's modules that a guest may want.  An emulated CPU takes longer over a
# module's compression, signature and BTF than over loading it, so those go;
# the stock driver alone stays as Debian built it.
_MODULES = re.compile(
    r"kernel/(arch/x86/crypto|block|crypto|lib|net/(9p|rds|sunrpc|ipv6|tls)"
    r"|fs/(9p|configfs|ext4|jbd2|lockd|netfs|fscache|nfs\w*|overlayfs|mbcache)"
    r"|drivers/(block|char/virtio_console|net/(veth|dummy)|nvme|pci|target"
    r"|scsi/(scsi_\w+|sd_mod|sg|libiscsi)|virtio"
    r"|infiniband/(core|ulp|hw/mthca)))[/.]")


@dataclass(frozen=True)
class Kernel:
    name: str
    release: str
    image: Path
    kdir: Path      # what external modules are built against
    modules: Path   # the kernel's /lib/modules/RELEASE


def source() -> Path:
    """Return the Linux source tree."""
    def build(path: Path) -> None:
        host.install("xz-utils")
        apt.unpack(path, _SOURCE)
        host.step("unpacking the Linux source",
                  ["tar", "-xf", f"usr/src/{_SOURCE}.tar.xz"], cwd=path)
        shutil.rmtree(path / "usr")

    return cache.entry("linux-source", [_SOURCE], build, mib=2000) / _SOURCE


def _unpack_debian(path: Path, flavour: str) -> None:
    host.install("kmod", "binutils")
    image = apt.dependencies(f"linux-image-{flavour}", "linux-image-")[0]
    release = image.removeprefix("linux-image-")
    headers = f"linux-headers-{release}"
    apt.unpack(path, image, headers,
               *apt.dependencies(headers, "linux-(?:headers|kbuild)-"))

    makefile = path / "usr/src" / headers / "Makefile"
    makefile.write_text(
        makefile.read_text().replace("/usr/src/", f"{path}/usr/src/"))
    if not (path / "lib").exists():
        (path / "lib").symlink_to("usr/lib")
    modules = path / "lib/modules" / release
    for module in list(modules.glob("kernel/**/*.ko*")):
        if not _MODULES.match(str(module.relative_to(modules))):
            module.unlink()
        elif module.suffix == ".xz":
            module.with_suffix("").write_bytes(
                lzma.decompress(module.read_bytes()))
            module.unlink()
    for module in modules.glob("kernel/**/*.ko"):
        if module.stem != "ib_mthca":
            host.output(["objcopy", "--remove-section=.BTF", module])
    host.output(["depmod", "-b", path, release])


def _debian(name: str) -> Kernel:
    flavour = _DEBIAN_FLAVOURS[name]
    path = cache.entry("linux-debian", [apt.SUITE, flavour, _MODULES.pattern],
                       lambda path: _unpack_debian(path, flavour), mib=1000)
    image = next(path.glob("boot/vmlinuz-*"))
    release = image.name.removeprefix("vmlinuz-")
    return Kernel(name, release, image,
                  path / f"usr/src/linux-headers-{release}",
                  path / "lib/modules" / release)


def _settings(config: Path) -> list[str]:
    return sorted(re.findall(r"^CONFIG_.*", config.read_text(), re.M))


def _build_debug(path: Path) -> None:
    host.install(*BUILD_TOOLS)
    make = ["make", "-C", str(source()), f"O={path}", host.JOBS]
    cache.seed(path)
    host.step("configuring the debug kernel",
              [*make, f"KCONFIG_ALLCONFIG={_FRAGMENT}", "allnoconfig"])
    granted = _settings(path / ".config")
    lost = [line for line in _settings(_FRAGMENT)
            if line not in granted and not line.endswith("=n")]
    if lost:
        raise LabError(f"{_FRAGMENT} asks for options that Kconfig does not "
                       f"grant: {' '.join(lost)}")
    host.step("building the debug kernel", [*make, "bzImage", "modules"])
    host.step("installing the debug kernel's modules",
              [*make, f"INSTALL_MOD_PATH={path}/installed", "modules_install"])


def _debug() -> Kernel:
    path = cache.entry("linux-debug", [_SOURCE, _settings(_FRAGMENT)],
                       _build_debug, mib=2000)
    release = (path / "include/config/kernel.release").read_text().strip()
    return Kernel("debug", release, path / "arch/x86/boot/bzImage", path,
                  path / "installed/lib/modules" / release)


def uncompressed(kernel: Kernel) -> Path:
    """Return the ELF file inside the image, which QEMU boots sooner."""
    def build(path: Path) -> None:
        host.install("zstd")
        image = kernel.image.read_bytes()
        # The x86 boot protocol's setup_sects, payload_offset and _length.
        offset, length = struct.unpack_from("<II", image, 0x248)
        start = (image[0x1f1] + 1) * 512 + offset
        payload = image[start:start + length]
        # The size follows the stream, except that gzip has it as its own.
        is_gzip = payload.startswith(b"\x1f\x8b")
        (path / "payload").write_bytes(payload if is_gzip else payload[:-4])
        host.output(["zstd", "-d", "--rm", "payload", "-o", "vmlinux"], path)

    return cache.entry("vmlinux", [str(kernel.image)], build) / "vmlinux"


@functools.cache
def get(name: str) -> Kernel:
    """Return the kernel of that name, fetching or building it if needed."""
    if name not in NAMES:
        raise LabError(f"no kernel {name!r}; there are {', '.join(NAMES)}")
    return _debug() if name == "debug" else _debian(name)

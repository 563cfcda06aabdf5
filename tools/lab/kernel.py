# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The guests' kernels: Debian's own, and a debug build of its source."""

import functools
import lzma
import re
import shutil
import struct
from dataclasses import dataclass
from pathlib import Path

from . import apt, cache, host, toolchain
from .arch import ALL, NATIVE, Arch
from .errors import LabError
from .spec import require_choice

# Each is the kernel that linux-image-amd64 stands for in a suite.
SUITES = {"debian": apt.SUITE, "debian-6.1": "bookworm",
          "newest": apt.BACKPORTS}
NAMES = (*SUITES, "debug")
_SOURCE = "linux-source-6.12"
_FRAGMENT = cache.CHECKOUT / "kunit/kernel.config"

# The modules that tests load.  An emulated CPU takes longer over a module's
# signature and BTF than over loading it, so those go; the stock driver stays
# as Debian built it.
_STRIPPED = re.compile(
    r"kernel/(arch/x86/crypto|block|crypto|lib|net/(9p|rds|sunrpc|ipv6|tls)"
    r"|fs/(9p|configfs|ext4|jbd2|lockd|netfs|fscache|nfs\w*|overlayfs|mbcache)"
    r"|drivers/(block|char/virtio_console|net/(veth|dummy)|nvme|pci|target"
    r"|scsi/(scsi_\w+|sd_mod|sg|libiscsi)|virtio"
    r"|infiniband/(core|ulp)))[/.]")


@dataclass(frozen=True)
class Kernel:
    name: str
    release: str
    image: Path
    kdir: Path      # what external modules are built against
    modules: Path   # the kernel's /lib/modules/RELEASE
    arch: Arch = NATIVE


def source() -> Path:
    """Return the Linux source tree."""
    def build(path: Path) -> None:
        host.install("xz-utils")
        apt.unpack(path, _SOURCE)
        host.step("unpacking the Linux source",
                  ["tar", "-xf", f"usr/src/{_SOURCE}.tar.xz"], cwd=path)
        shutil.rmtree(path / "usr")

    return cache.entry("linux-source", [_SOURCE, apt.SUITE], build,
                       mib=2000) / _SOURCE


def packages(name: str) -> tuple[str, list[str]]:
    """Return the release of one of Debian's kernels, and its packages."""
    suite = SUITES[name]
    image = apt.dependencies("linux-image-amd64", "linux-image-", suite)[0]
    release = image.removeprefix("linux-image-")
    # From 6.19 on, an image comes in several packages.
    parts = apt.names("linux-(?:image|binary|modules|base|headers)-"
                      + re.escape(release), suite)
    return release, [*parts, *apt.dependencies(
        f"linux-headers-{release}", "linux-(?:headers|kbuild)-", suite)]


def _unpack_foreign(path: Path, arch: Arch) -> str:
    """Unpack the kernel with the host's build of kbuild; return its release."""
    image = apt.dependencies(f"linux-image-{arch.image or arch.name}",
                             "linux-image-", arch.suite, arch.name)[0]
    headers = image.replace("image", "headers")
    apt.unpack(path, image, headers, suite=arch.suite, arch=arch.name)
    apt.unpack(path, *apt.dependencies(headers, "linux-(?:headers|kbuild)-",
                                       arch.suite, arch.name), suite=arch.suite)
    return image.removeprefix("linux-image-")


def _unpack_debian(path: Path, name: str, arch: Arch) -> None:
    if arch.native:
        release, parts = packages(name)
        apt.unpack(path, *parts, suite=SUITES[name])
    else:
        release = _unpack_foreign(path, arch)

    makefile = path / f"usr/src/linux-headers-{release}/Makefile"
    makefile.write_text(
        makefile.read_text().replace("/usr/src/", f"{path}/usr/src/"))
    if not (path / "lib").exists():
        (path / "lib").symlink_to("usr/lib")
    modules = path / "lib/modules" / release
    # Otherwise depmod would unpack them for each new build of the driver.
    for module in list(modules.glob("kernel/**/*.ko.xz")):
        module.with_suffix("").write_bytes(lzma.decompress(module.read_bytes()))
        module.unlink()
    toolchain.output([
        "sh", "-ec", 'for module; do "$0" -R .BTF "$module"; done',
        arch.tool("objcopy"),
        *(module for module in modules.glob("kernel/**/*.ko")
          if _STRIPPED.match(str(module.relative_to(modules))))],
        packages=arch.compilers)
    toolchain.output(["depmod", "-b", path, release])


def _debian(name: str, arch: Arch) -> Kernel:
    inputs = [SUITES[name], _STRIPPED.pattern,
              *([] if arch.native else [arch.name])]
    path = cache.entry("linux-debian", inputs,
                       lambda path: _unpack_debian(path, name, arch), mib=1500)
    modules, = path.glob("lib/modules/*")
    image = next(file for file in (*modules.glob("vmlinuz"),
                                   *path.glob("boot/vmlinu[xz]-*")))
    return Kernel(name, modules.name, image,
                  path / f"usr/src/linux-headers-{modules.name}", modules, arch)


def _settings(config: Path) -> list[str]:
    return sorted(re.findall(r"^CONFIG_.*", config.read_text(), re.M))


def _compile(path: Path) -> None:
    make = ["make", "-C", str(source()), f"O={path}", host.JOBS]
    cache.seed(path)
    toolchain.step("configuring the debug kernel",
                   [*make, f"KCONFIG_ALLCONFIG={_FRAGMENT}", "allnoconfig"])
    granted = _settings(path / ".config")
    lost = [line for line in _settings(_FRAGMENT)
            if line not in granted and not line.endswith("=n")]
    if lost:
        raise LabError(f"{_FRAGMENT} asks for options that Kconfig does not "
                       f"grant: {' '.join(lost)}")
    toolchain.step("building the debug kernel", [*make, "bzImage", "modules"])
    toolchain.step("installing the debug kernel's modules", [
        *make, f"INSTALL_MOD_PATH={path}/installed", "modules_install"])


def _debug() -> Kernel:
    path = cache.entry("linux-debug", [str(source()), _settings(_FRAGMENT)],
                       _compile, mib=2000)
    release = (path / "include/config/kernel.release").read_text().strip()
    return Kernel("debug", release, path / "arch/x86/boot/bzImage", path,
                  path / "installed/lib/modules" / release)


def uncompressed(kernel: Kernel) -> Path:
    """Return the ELF file inside the image, which QEMU boots sooner."""
    def build(path: Path) -> None:
        image = kernel.image.read_bytes()
        # The x86 boot protocol's setup_sects, payload_offset and _length.
        offset, length = struct.unpack_from("<II", image, 0x248)
        start = (image[0x1f1] + 1) * 512 + offset
        payload = image[start:start + length]
        # The size follows the stream, except that gzip has it as its own.
        is_gzip = payload.startswith(b"\x1f\x8b")
        (path / "payload").write_bytes(payload if is_gzip else payload[:-4])
        toolchain.output(["zstd", "-d", "--rm", "payload", "-o", "vmlinux"],
                         path)

    # With KASAN, the ELF file's entry reads shadow memory before there is any.
    if not kernel.arch.native or kernel.name == "debug":
        return kernel.image
    return cache.entry("vmlinux", [str(kernel.image)], build) / "vmlinux"


@functools.cache
def get(name: str, arch: str = NATIVE.name) -> Kernel:
    """Return the kernel of that name, fetching or building it if needed."""
    require_choice("kernel", name, NAMES)
    return _debug() if name == "debug" else _debian(name, ALL[arch])

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Building QEMU with the InfiniHost model grafted in."""

import functools
import re
import shlex
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import apt, cache, host, toolchain
from .arch import FOREIGN, NATIVE, Arch

_DEVICES = ("VIRTIO_BLK", "VIRTIO_9P", "VIRTIO_SERIAL", "INFINIHOST")
# Linked statically, it runs on the host whatever libraries that has.
_OPTIONS = ("--enable-tcg", "--enable-kvm", "--enable-virtfs", "--enable-attr",
            "--static", "--disable-debug-info", "--disable-werror",
            "--disable-install-blobs", "--disable-qom-cast-debug",
            "--disable-download", "--disable-docs", "--disable-pie",
            "--enable-trace-backends=nop")
_MODEL = cache.CHECKOUT / "tools/infinihost"
_COMPILER = _MODEL / "cc"
_NO_MODEL = {"Kconfig": b"config INFINIHOST\n    bool\n", "meson.build": b""}


def source() -> Path:
    """Return QEMU's source tree, in which the model is hw/infinihost."""
    def build(path: Path) -> None:
        tree = path / "qemu"
        with tempfile.TemporaryDirectory(dir=path) as downloads:
            toolchain.output(["dpkg-source", "--no-copy", "-x",
                              apt.download_source(Path(downloads), "qemu"),
                              tree])
        (path / "pristine").mkdir()
        for name, line in (("meson.build", "subdir('infinihost')"),
                           ("Kconfig", "source infinihost/Kconfig")):
            with (tree / "hw" / name).open("a") as file:
                print(line, file=file)

    return cache.entry("qemu-source", [apt.SUITE], build, mib=500) / "qemu"


def _apply(patches: Sequence[Path]) -> None:
    """Patch the tree afresh, touching only the files that come out changed."""
    pristine = source().with_name("pristine")
    for patch in patches:
        for name in re.findall(r"^\+\+\+ b/(\S+)", patch.read_text(), re.M):
            if not (pristine / name).exists():
                cache.update(pristine / name, (source() / name).read_bytes())
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(pristine, scratch, dirs_exist_ok=True)
        for patch in patches:
            toolchain.output(["patch", "-p1", "--no-backup-if-mismatch",
                              "-i", patch], cwd=Path(scratch))
        for file in filter(Path.is_file, Path(scratch).rglob("*")):
            cache.update(source() / file.relative_to(scratch),
                         file.read_bytes())


def firmware() -> list[Path]:
    """Return the folders that hold the BIOS and the option ROMs."""
    packages = ("seabios", "qemu-system-data")
    path = cache.entry("qemu-firmware", [apt.SUITE, packages],
                       lambda path: apt.unpack(path, *packages))
    return [path / "usr/share/seabios", path / "usr/share/qemu"]


def _options(family: Sequence[Arch]) -> tuple[str, ...]:
    targets = ",".join(f"{arch.qemu}-softmmu" for arch in family)
    return (f"--target-list={targets}", "--without-default-features",
            "--without-default-devices",
            *(f"--with-devices-{arch.qemu}=lab" for arch in family), *_OPTIONS,
            "--disable-fdt" if NATIVE in family else "--enable-fdt=system")


def _precompile(tree: Path) -> None:
    """Every file starts with osdep.h, and most are shorter than it is."""
    folder = tree / "qemu/osdep.h.gch"
    folder.mkdir(parents=True)
    toolchain.output(["ninja", "config-poison.h"], cwd=tree)
    command = toolchain.output(["ninja", "-t", "commands", "-s",
                                "libqemuutil.a.p/util_cutils.c.o"], cwd=tree)
    for level in ("O0", "O2"):
        toolchain.output([*shlex.split(command.partition(" -MD ")[0]),
                          f"-{level}", "-o", folder / level,
                          source() / "include/qemu/osdep.h"], cwd=tree)


@functools.cache
def binary(arch: Arch = NATIVE) -> Path:
    """Return a QEMU that holds this checkout's model.

    All checkouts take turns in one build tree, so a change to the model
    costs only its own files and the link.  The other processors share a second.
    """
    model = _NO_MODEL | cache.sources(_MODEL)
    patches = sorted(_MODEL.glob("*.patch"))
    family = [arch] if arch.native else FOREIGN
    options, name = _options(family), f"qemu-system-{arch.qemu}"

    def configure(path: Path) -> None:
        compiler = shutil.copy(_COMPILER, path / "lab-cc")
        toolchain.step("configuring QEMU", [source() / "configure", *options,
                                            f"--cc={compiler}"], cwd=path)
        _precompile(path)

    def build(path: Path) -> None:
        with cache.locked("qemu-tree"):
            _apply(patches)
            cache.mirror(model, source() / "hw/infinihost")
            for each in family:
                cache.update(
                    source() / f"configs/devices/{each.qemu}-softmmu/lab.mak",
                    "".join(f"CONFIG_{device}=y\n" for device
                            in (*each.devices, *_DEVICES)).encode())
            tree = cache.entry("qemu-build", [options, _COMPILER,
                                              str(source())], configure, 500)
            toolchain.step("building QEMU", ["ninja", host.JOBS, name],
                           cwd=tree)
            shutil.copy(tree / name, path)

    inputs = [options, _COMPILER, arch.devices, _DEVICES, model, *patches]
    return cache.entry("qemu", inputs, build) / name

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Building this checkout's libibverbs provider for the guests, in the cache."""

import functools
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from . import apt, cache, host, rootfs, toolchain
from .arch import NATIVE, Arch
from .errors import LabError

FOLDER = "providers/mthca"
_SHARED = ("include", "drivers/infiniband/hw/mthca/hw",
           "drivers/infiniband/hw/mthca/queue")
_SHARED_FILES = ("drivers/infiniband/hw/mthca/excess.h",
                 "drivers/infiniband/hw/mthca/res/buf.h")


def sources() -> dict[str, bytes]:
    """Read all that the provider is built from."""
    files = {f"{top}/{name}": content for top in (FOLDER, *_SHARED)
             for name, content in cache.sources(cache.CHECKOUT / top).items()
             if not name.startswith("build/")}
    return files | {name: (cache.CHECKOUT / name).read_bytes()
                    for name in _SHARED_FILES}


def rdma_core() -> Path:
    """Return a folder with the guests' rdma-core as source and configured."""
    def build(path: Path) -> None:
        with tempfile.TemporaryDirectory(dir=path) as downloads:
            toolchain.output(["dpkg-source", "--no-check", "-x",
                              apt.download_source(Path(downloads), "rdma-core"),
                              path / "source"])
        toolchain.step("configuring rdma-core", [
            "make", host.JOBS, "-C", cache.CHECKOUT / FOLDER, "configure",
            f"RDMA_CORE={path}/source", f"CONFIGURED={path}/configured"])

    return cache.entry("rdma-core", [apt.SUITE], build)


def make(variant: str, files: Mapping[str, bytes], arguments: Sequence[str],
         products: str = "libinfinihost-*.so", folder: str = FOLDER,
         packages: Sequence[str] = ()) -> Path:
    """Run make in a tree of files.  Return a folder with products and output.

    All checkouts take turns in one incremental tree for each variant.
    """
    core = rdma_core()
    tree = cache.root() / "provider-trees" / cache.digest(variant, arguments)

    def build(path: Path) -> None:
        with cache.locked(f"provider-{tree.name}"):
            cache.mirror(dict(files), tree)
            try:
                text = toolchain.step(f"building the provider ({variant})", [
                    "make", "-s", host.JOBS, "-C", tree / folder,
                    f"O={tree}/out", f"RDMA_CORE={core}/source",
                    f"CONFIGURED={core}/configured", *arguments],
                    packages=packages)
            except LabError as error:
                raise LabError(str(error).replace(f"{tree}/", "")) from None
            (path / "output").write_text(text.replace(f"{tree}/", ""))
            for product in (tree / "out").glob(products):
                shutil.copy(product, path)

    return cache.entry("provider", [tree.name, dict(files)], build)


def _for_foreign(arch: Arch) -> list[str]:
    """Those guests may have Debian 12, and so rdma-core 44.

    Its private headers have the same layouts as Debian 13's, so only the
    public header and the library need to be the guest's own.
    """
    system = rootfs.foreign(arch) / "tree"
    library = (system / f"usr/lib/{arch.triplet}/libibverbs.so.1").resolve()
    public = cache.root() / "provider-trees" / system.parent.name
    cache.update(public / "infiniband/verbs.h",
                 (system / "usr/include/infiniband/verbs.h").read_bytes())
    return [f"CC={arch.tool('gcc')} --sysroot={system}",
            f"CPPFLAGS=-isystem {public}", f"LIBIBVERBS={library}",
            f"RELEASE={library.name.split('.', 4)[-1]}"]


@functools.cache
def library(arch: Arch = NATIVE) -> Path:
    arguments = ["CFLAGS=-O2 -g -Werror",
                 *([] if arch.native else _for_foreign(arch))]
    built, = make(arch.name, sources(), arguments,
                  packages=arch.compilers).glob("*.so")
    return built

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Building this checkout's kernel modules, in the cache."""

import functools
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import cache, host, initramfs, provider, qemu, rootfs, toolchain
from .errors import LabError
from .kernel import Kernel
from .kernel import get as get_kernel

DRIVER = "drivers/infiniband/hw/mthca"
KUNIT = "kunit"
TEST_MODULES = "tools/testing/modules"


def sources(*folders: str) -> dict[str, bytes]:
    """Read folders of the checkout, and include/, for kbuild()."""
    return {f"{top}/{name}": content for top in ("include", *folders)
            for name, content in cache.sources(cache.CHECKOUT / top).items()}


def kbuild(kernel: Kernel, folder: str, files: dict[str, bytes],
           arguments: Sequence[str] = (), variant: str = "build") -> Path:
    """Run kbuild in folder, in a tree that holds files.

    Return a folder with the modules, any gcov notes, and what the build
    printed as "output".  All checkouts take turns in one incremental tree per
    variant, so builds with other flags or doctored files name their own.
    """
    if f"{folder}/Makefile" not in files and f"{folder}/Kbuild" not in files:
        raise LabError(f"{folder} has no Makefile")
    tree = cache.root() / "kbuild" / "-".join(
        [variant, Path(folder).name, cache.digest(str(kernel.kdir))])

    if not kernel.arch.native:
        arguments = [*arguments, f"CROSS_COMPILE={kernel.arch.tool('')}",
                     f"CC={kernel.arch.tool('gcc')}"]

    def build(path: Path) -> None:
        with cache.locked(tree.name):
            cache.mirror(files, tree)
            try:
                text = toolchain.step(
                    f"building {folder} ({variant}) for the {kernel.name} "
                    "kernel",
                    ["make", host.JOBS, "-C", kernel.kdir, f"M={tree / folder}",
                     "CONFIG_DEBUG_INFO=", "CONFIG_DEBUG_INFO_BTF_MODULES=",
                     *arguments], packages=kernel.arch.compilers)
            except LabError as error:
                raise LabError(str(error).replace(f"{tree}/", "")) from None
            text = text.replace(f"{tree}/", "")
            for warning in re.findall(r"^.*warning:.*$", text, re.M | re.I):
                print(warning, file=sys.stderr)
            (path / "output").write_text(text)
            for line in (tree / folder / "modules.order").read_text().split():
                module = Path(tree, folder, line).with_suffix(".ko")
                toolchain.output([kernel.arch.tool("objcopy"), "--strip-debug",
                                  module, path / module.name],
                                 packages=kernel.arch.compilers)
            for notes in (tree / folder).rglob("*.gcno"):
                shutil.copy(notes, path)  # no two layers share a name

    return cache.entry("modules", [tree.name, files, tuple(arguments)], build)


@functools.cache
def driver_sources() -> dict[str, bytes]:
    """What driver() builds, even if the checkout changes meanwhile."""
    return sources(DRIVER)


@functools.cache
def driver(kernel: Kernel) -> Path:
    arguments = ["GCOV_PROFILE=y"] if kernel.name == "debug" else []
    return kbuild(kernel, DRIVER, driver_sources(), arguments) / "ib_mthca.ko"


def tree_with(kernel: Kernel, module: Path) -> Path:
    """Return a /lib/modules/RELEASE in which module overrides its namesake."""
    below = Path("lib/modules", kernel.release)

    def build(path: Path) -> None:
        (path / below / "updates").mkdir(parents=True)
        (path / below / "kernel").symlink_to(kernel.modules / "kernel")
        for index in kernel.modules.glob("modules.*"):
            shutil.copy(index, path / below)
        shutil.copy(module, path / below / "updates")
        toolchain.output(["depmod", "-b", path, kernel.release])

    return cache.entry("module-tree", [str(kernel.modules), module],
                       build) / below


@functools.cache
def module_tree(kernel: Kernel, name: str) -> Path:
    """Return a /lib/modules/RELEASE in which modprobe finds that driver."""
    return (kernel.modules if name == "stock"
            else tree_with(kernel, driver(kernel)))


def _owner(relative: str) -> str | None:
    """Name the test module that a file is part of; None if it is shared."""
    return relative.removesuffix(".c") if relative.endswith(".c") else None


def test_module_names() -> list[str]:
    owners = map(_owner, cache.sources(cache.CHECKOUT / TEST_MODULES))
    return sorted(set(filter(None, owners)))


@functools.cache
def test_module(kernel: Kernel, name: str) -> Path:
    """Build one test module, whatever state the others are in."""
    if name not in test_module_names():
        raise LabError(f"{TEST_MODULES} has no {name}.c")
    files = {path: content for path, content in sources(TEST_MODULES).items()
             if not path.startswith(TEST_MODULES)
             or _owner(path.removeprefix(f"{TEST_MODULES}/")) in (name, None)}
    return kbuild(kernel, TEST_MODULES, files, variant=name) / f"{name}.ko"


def kunit_module(kernel: Kernel) -> Path:
    """Build the driver with the suites in it, laid out as in a kernel tree."""
    option = "CONFIG_INFINIBAND_MTHCA_KUNIT_TEST"
    files = {re.sub(f"^{KUNIT}/", f"{DRIVER}/tests/", name): content
             for name, content in sources(DRIVER, KUNIT).items()}
    return kbuild(kernel, DRIVER, files, [f"{option}=y", f"KCFLAGS=-D{option}"],
                  "kunit") / "ib_mthca.ko"


def prepare(*kernels: str) -> None:
    """Build what any guest needs, overlapping downloads with compiling."""
    def for_kernel(name: str) -> None:
        initramfs.image(get_kernel(name))
        module_tree(get_kernel(name), "ours")

    steps: list[Callable[[], object]] = [qemu.binary, qemu.firmware,
                                         rootfs.image, provider.library]
    steps += [functools.partial(for_kernel, name) for name in kernels]
    with ThreadPoolExecutor(len(steps)) as pool:
        for job in [pool.submit(step) for step in steps]:
            job.result()

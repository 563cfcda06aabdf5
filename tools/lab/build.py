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
from .kernel import source as linux_source

DRIVER = "drivers/infiniband/hw/mthca"
KUNIT = "kunit"
TEST_MODULES = "tools/testing/modules"
# Of the compiler, sparse, kernel-doc, objtool or modpost
_WARNING = re.compile(r"^(?:\S.*: warning:|WARNING:)", re.M)


def sources(*folders: str) -> dict[str, bytes]:
    """Read folders of the checkout, and include/, for kbuild()."""
    return {f"{top}/{name}": content for top in ("include", *folders)
            for name, content in cache.sources(cache.CHECKOUT / top).items()}


def _make(title: str, kernel: Kernel, folder: Path,
          arguments: Sequence[str]) -> str:
    """Run kbuild, so that it prints every warning that the sources earn.

    Objects count as built only once a run has ended without a warning.
    """
    quiet = folder / ".quiet"
    since = quiet.stat().st_mtime_ns if quiet.exists() else 0
    for file in list(folder.rglob("*.o")):
        if file.stat().st_mtime_ns > since:
            file.unlink()
    log = host.log_of(title)
    log.write_text("")
    try:
        return toolchain.step(
            title, ["make", host.JOBS, "-C", kernel.kdir, f"M={folder}",
                    "CONFIG_DEBUG_INFO=", "CONFIG_DEBUG_INFO_BTF_MODULES=",
                    *arguments], packages=kernel.arch.compilers)
    finally:
        if not _WARNING.search(log.read_text(errors="replace")):
            quiet.touch()


def kbuild(kernel: Kernel, folder: str, files: dict[str, bytes],
           arguments: Sequence[str] = (), variant: str = "build",
           suites: dict[str, bytes] | None = None) -> Path:
    """Run kbuild in folder, in a tree that holds files.

    Return a folder with the modules, any gcov notes, and what the build
    printed as "output".  All checkouts take turns in one incremental tree per
    variant, so a doctored file costs only its own compilation, and builds with
    other flags name their own.  suites go into folder/tests, and stay there.
    """
    if f"{folder}/Makefile" not in files and f"{folder}/Kbuild" not in files:
        raise LabError(f"{folder} has no Makefile")
    flags = []
    if not kernel.arch.native:
        flags = [f"CROSS_COMPILE={kernel.arch.tool('')}",
                 f"CC={kernel.arch.tool('gcc')}"]
    elif (kernel.name, folder) == ("debian", DRIVER):
        flags = ["W=1"]  # so that the linter can use the same objects
    tree = cache.root() / "kbuild" / "-".join(
        [variant, Path(folder).name, cache.digest(str(kernel.kdir), *flags)])

    def build(path: Path) -> None:
        with cache.locked(tree.name):
            cache.mirror(files, tree)
            if suites:
                cache.mirror(suites, tree / folder / "tests")
            try:
                text = _make(f"building {'the suites' if suites else folder} "
                             f"({variant}) for the {kernel.name} kernel",
                             kernel, tree / folder, [*flags, *arguments])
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

    return cache.entry("modules", [tree.name, files, tuple(arguments), suites],
                       build)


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


def kunit_modules(kernel: Kernel) -> list[Path]:
    """Build the driver with the suites in it; return what to load, in order."""
    suites = cache.sources(cache.CHECKOUT / KUNIT)
    option = "CONFIG_INFINIBAND_MTHCA_KUNIT_TEST=y"
    if kernel.name == "debug":
        return [kbuild(kernel, DRIVER, driver_sources(), [option], "kunit",
                       suites) / "ib_mthca.ko"]
    folder = kbuild(kernel, DRIVER, driver_sources(),
                    [option, f"KUNIT_SOURCE={linux_source()}/lib/kunit"],
                    suites=suites)
    return [folder / f"{name}.ko"
            for name in ("kunit", "ib_mthca", "run_suites")]


def prepare(*kernels: str, also: Sequence[Callable[[], object]] = ()) -> None:
    """Build what any guest needs, overlapping downloads with compiling."""
    def for_kernel(name: str) -> None:
        initramfs.image(get_kernel(name))
        module_tree(get_kernel(name), "ours")

    steps: list[Callable[[], object]] = [qemu.binary, qemu.firmware,
                                         rootfs.image, provider.library, *also]
    steps += [functools.partial(for_kernel, name) for name in kernels]
    with ThreadPoolExecutor(len(steps)) as pool:
        for job in [pool.submit(step) for step in steps]:
            job.result()

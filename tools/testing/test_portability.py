# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Other kernels, other processors, and a place in the kernel's own tree."""

import os
import re
import shutil
import subprocess

import pytest

from lab import build, cache, host, kernel, qemu

OPTIONS = """MODULES=y SMP=y PCI=y PCI_MSI=y NET=y INET=y DEBUG_FS=y FTRACE=y
    ENABLE_DEFAULT_TRACERS=y INFINIBAND=m INFINIBAND_USER_ACCESS=m"""
# Kbuild's name, the compiler's prefix, further options, and what readelf shows
ARCHITECTURES = {
    "i386": ("i386", "", "", "Intel 80386"),
    "arm64": ("arm64", "aarch64-linux-gnu-", "", "AArch64"),
    "ppc64": ("powerpc", "powerpc64-linux-gnu-",
              "PPC64=y PPC_PSERIES=y CPU_BIG_ENDIAN=y PPC_64K_PAGES=y",
              "big endian(?s:.*)PowerPC64"),
}
TESTS = f"{build.DRIVER}/tests"


def test_an_unsupported_kernel_gets_one_error(tmp_path):
    cache.mirror(build.sources(build.DRIVER), tmp_path)
    done = subprocess.run(
        ["make", "-k", "-C", tmp_path, "-f", cache.CHECKOUT / "Makefile",
         f"KDIR={kernel.get('debian').kdir}", "PATCHLEVEL=13", "SUBLEVEL=2"],
        env=host.environment(), capture_output=True, text=True)
    assert done.returncode and "CC [M]" not in done.stdout
    assert done.stderr.count("builds for Linux 6.1 and 6.12, and these headers "
                             "are of 6.13.2") == 1, done.stderr


@pytest.mark.soak
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_it_compiles_without_a_warning(name, tmp_path):
    arch, prefix, options, machine = ARCHITECTURES[name]
    wanted = [f"CONFIG_{word}" for word in f"{OPTIONS} {options}".split()]
    if prefix:
        host.install(f"gcc-{prefix[:-1]}")
    make = ["make", host.JOBS, f"ARCH={arch}", f"CROSS_COMPILE={prefix}"]

    def prepare(path):
        host.install(*kernel.BUILD_TOOLS)
        (path / "wanted").write_text("\n".join(wanted) + "\n")
        for goal in ("allnoconfig", "modules_prepare"):
            host.step(f"making {goal} for {name}", [
                *make, "-C", kernel.source(), f"O={path}",
                f"KCONFIG_ALLCONFIG={path}/wanted", goal])

    headers = cache.entry("linux-cross", [name, wanted], prepare)
    assert not set(wanted) - set((headers / ".config").read_text().split())

    cache.mirror(build.sources(build.DRIVER), tmp_path)
    text = host.step(f"compiling for {name}", [
        *make, "-k", "-C", headers, f"M={tmp_path / build.DRIVER}", "W=1",
        "ib_mthca.o"])
    assert "warning" not in text.lower(), text

    module = tmp_path / build.DRIVER / "ib_mthca.o"
    assert re.search(machine, host.output(["readelf", "-h", module]))
    # The kernel has no libgcc, which 64-bit division would need on i386.
    needed = host.output(["readelf", "-sW", module])
    assert not re.findall(r"UND (__u?(?:div|mod)\w*)", needed)


@pytest.mark.parametrize("makefile, complaint", [
    (None, "is no Linux source tree"),
    ("VERSION = 6\nPATCHLEVEL = 6\n", "is Linux 6.6, not 6.12")])
def test_graft_spares_other_trees(tmp_path, makefile, complaint):
    stock = tmp_path / build.DRIVER / "mthca_main.c"
    cache.update(stock, b"stock")
    if makefile:
        (tmp_path / "Makefile").write_text(makefile)
        (tmp_path / "drivers/infiniband/Kconfig").touch()
    done = subprocess.run([cache.CHECKOUT / "scripts/graft", tmp_path],
                          capture_output=True, text=True)
    assert done.returncode and complaint in done.stderr
    assert stock.exists()


def grafted_tree():
    """Return a tree that is kept, so that later runs compile little."""
    def link(path):
        shutil.copytree(kernel.source(), path / "linux", symlinks=True,
                        copy_function=os.link)

    host.install(*kernel.BUILD_TOOLS)
    tree = cache.entry("linux-grafted", [str(kernel.source())], link,
                       mib=1000) / "linux"
    for _ in range(2):
        host.output([cache.CHECKOUT / "scripts/graft", tree])
    return tree


@pytest.mark.soak
def test_grafted_into_linux():
    qemu.binary()
    tree = grafted_tree()
    output = tree / ".kunit"
    index = (tree / "Documentation/infiniband/index.rst").read_text()
    assert index.count("mthca/index") == 1
    assert not list((tree / build.DRIVER).glob("mthca_*"))

    (output / ".config").unlink(missing_ok=True)
    text = host.step("running kunit.py", [
        "tools/testing/kunit/kunit.py", "run", "--arch=x86_64", "--timeout=900",
        f"--kunitconfig={TESTS}", "--kconfig_add=CONFIG_MODULES=y",
        f"--qemu_config={cache.CHECKOUT}/kunit/lab_qemu.py"], cwd=tree)
    assert "warning" not in text, text
    assert " mthca_probe\n" in (output / "System.map").read_text()
    cases = sum(table.count("),\n") for path in (tree / TESTS).glob("*.c")
                for table in re.findall(r"(?s)struct kunit_case .*?\n};",
                                        path.read_text()))
    log = (output / "test.log").read_text()
    print(cases, "cases;", host.tail(text, 2))
    assert len(re.findall(r"^    ok \d+ ", log, re.M)) == cases > 0
    assert "SKIP" not in log

    host.output(["scripts/config", "--file", output / ".config",
                 "--module", "INFINIBAND_MTHCA",
                 "--module", "INFINIBAND_MTHCA_KUNIT_TEST"], cwd=tree)
    text = host.step("building the grafted driver as a module",
                     ["make", host.JOBS, "O=.kunit", "olddefconfig", "vmlinux",
                      "modules"], cwd=tree)
    assert "warning" not in text.lower(), text
    assert " mthca_probe\n" not in (output / "System.map").read_text()
    assert (output / "modules.order").read_text().count("mthca") >= 2

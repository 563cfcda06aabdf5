# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Other kernels, other processors, and a place in the kernel's own tree."""

import os
import re
import shutil
import subprocess

import pytest

from harness import installing
from lab import LabError, build, cache, host, kernel, qemu, releases, toolchain

# Kbuild's name, the compiler's prefix, further options, and what readelf shows
ARCHITECTURES = {
    "i386": ("i386", "", "", "Intel 80386"),
    "arm64": ("arm64", "aarch64-linux-gnu-", "", "AArch64"),
    "ppc64": ("powerpc", "powerpc64-linux-gnu-",
              "PPC64=y PPC_PSERIES=y CPU_BIG_ENDIAN=y PPC_64K_PAGES=y",
              "big endian(?s:.*)PowerPC64"),
}
CROSS_COMPILERS = [f"gcc-{prefix[:-1]}"
                   for _, prefix, _, _ in ARCHITECTURES.values() if prefix]
TESTS = f"{build.DRIVER}/tests"


def test_an_older_kernel_gets_one_error(tmp_path):
    cache.mirror(build.sources(build.DRIVER), tmp_path)
    done = subprocess.run(
        toolchain.command([
            "make", "-k", "-C", tmp_path, "-f", cache.CHECKOUT / "Makefile",
            f"KDIR={kernel.get('debian').kdir}", "VERSION=5", "PATCHLEVEL=15",
            "SUBLEVEL=2"]),
        env=host.environment(), capture_output=True, text=True)
    assert done.returncode and "CC [M]" not in done.stdout
    assert len(re.findall(r"ib_mthca .*6\.1\b.*5\.15", done.stderr)) == 1, done


def compile_cleanly(folder, tree, make, options, packages=()):
    """Compile the driver with W=1; return the object."""
    headers = releases.headers(tree, make, options, packages)
    cache.mirror(build.sources(build.DRIVER), folder)
    text = host.step("compiling the driver", toolchain.command(
        [*make, host.JOBS, "-k", "-C", headers, f"M={folder / build.DRIVER}",
         "W=1", "ib_mthca.o"], packages=packages))
    assert "warning" not in text.lower(), text
    return folder / build.DRIVER / "ib_mthca.o"


@pytest.mark.soak
def test_it_compiles_for_each_release_before_the_newest(tmp_path,
                                                        record_property):
    """Which there are is Debian's to say, so they are no parameters."""
    *older, _ = releases.available()
    assert older
    for release in older:
        print("Linux", release)
        module = compile_cleanly(
            tmp_path / release, releases.source(release, drivers=False),
            ["make"], ["64BIT=y"])
        assert " mthca_probe\n" in toolchain.output(["nm", module])
    record_property("cases", len(older))


@pytest.mark.soak
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_it_compiles_for_another_processor(name, tmp_path):
    arch, prefix, options, machine = ARCHITECTURES[name]
    module = compile_cleanly(
        tmp_path, kernel.source(),
        ["make", f"ARCH={arch}", f"CROSS_COMPILE={prefix}"], options.split(),
        CROSS_COMPILERS if prefix else ())
    assert re.search(machine, toolchain.output(["readelf", "-h", module]))
    # The kernel has no libgcc, which 64-bit division would need on i386.
    needed = toolchain.output(["readelf", "-sW", module])
    assert not re.findall(r"UND (__u?(?:div|mod)\w*)", needed)


def compile_hardened(*arguments):
    """Compile what has changed with clang, for a kernel of random layouts."""
    headers = installing.hardened_headers()
    tree = cache.root() / "kbuild" / f"hardened-{headers.name}"
    files = {re.sub(f"^{build.KUNIT}/", f"{TESTS}/", name): content for
             name, content in build.sources(build.DRIVER, build.KUNIT).items()}
    with cache.locked(tree.name):
        cache.mirror(files, tree)
        toolchain.step("compiling the driver with clang", [
            "make", "LLVM=1", host.JOBS, "-k", "-C", headers,
            f"M={tree / build.DRIVER}", "W=1", "KCFLAGS=-Werror",
            "KDOC_WERROR=1", *arguments])
    return tree / build.DRIVER


def test_its_tables_compile_for_a_hardened_kernel():
    """These are the files that fill a struct outside of any function."""
    table = re.compile(rb"^(}|(static )?(const )?struct ).* = {", re.M)
    objects = [name.removesuffix(".c") + ".o" for name, content
               in cache.sources(cache.CHECKOUT / build.DRIVER).items()
               if name.endswith(".c") and table.search(content)]
    assert "stages.o" in objects
    assert (compile_hardened(*objects) / "stages.o").exists()


@pytest.mark.soak
def test_all_of_it_compiles_for_a_hardened_kernel():
    folder = compile_hardened("CONFIG_INFINIBAND_MTHCA_KUNIT_TEST=y",
                              "ib_mthca.o")
    symbols = toolchain.output(["nm", folder / "ib_mthca.o"])
    assert " mthca_probe\n" in symbols and "kunit" in symbols


def test_a_hardened_kernel_refuses_functions_by_position(tmp_path):
    (tmp_path / "Kbuild").write_text("obj-m := table.o\n")
    (tmp_path / "table.c").write_text(
        "void f(void); struct { void (*a)(void), (*b)(void); } t = { f, f };\n")
    with pytest.raises(LabError, match="randomized struct can only be init"):
        toolchain.output(["make", "LLVM=1", "-C", installing.hardened_headers(),
                          f"M={tmp_path}", "table.o"])


def test_clang_compiles_the_samples():
    samples = list((cache.CHECKOUT / "samples/mthca").glob("*.c"))
    assert samples
    toolchain.output(["clang", "-fsyntax-only", "-Wall", "-Wextra", "-Werror",
                      *samples])


@pytest.mark.parametrize("makefile, complaint", [
    (None, "is no Linux source tree"),
    ("VERSION = 6\nPATCHLEVEL = 6\n", "is Linux 6.6, and a graft needs 6.12")])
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


def grafted_tree(name):
    """Return a tree that is kept, so that later runs compile little."""
    source = (kernel.source() if name == "6.12"
              else releases.source(list(releases.available())[-1]))

    def link(path):
        shutil.copytree(source, path / "linux", symlinks=True,
                        copy_function=os.link)

    tree = cache.entry("linux-grafted", [str(source)], link, mib=1000) / "linux"
    for _ in range(2):
        host.output([cache.CHECKOUT / "scripts/graft", tree])
    return tree


@pytest.mark.soak
@pytest.mark.parametrize("name", ["6.12", "newest"])
def test_grafted_into_linux(name):
    qemu.binary()
    qemu.firmware()
    tree = grafted_tree(name)
    output = tree / ".kunit"
    index = (tree / "Documentation/infiniband/index.rst").read_text()
    assert index.count("mthca/index") == 1
    assert not list((tree / build.DRIVER).glob("mthca_*"))

    (output / ".config").unlink(missing_ok=True)
    text = toolchain.step("running kunit.py", [
        "env", f"MTHCA_LAB_CACHE={cache.root()}",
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

    toolchain.output(["scripts/config", "--file", output / ".config",
                      "--module", "INFINIBAND_MTHCA"], cwd=tree)
    text = toolchain.step("building the grafted driver as a module", [
        "make", host.JOBS, "O=.kunit", "olddefconfig", "vmlinux", "modules"],
        cwd=tree)
    assert "warning" not in text.lower(), text
    assert " mthca_probe\n" not in (output / "System.map").read_text()
    assert "ib_mthca" in (output / "modules.order").read_text()

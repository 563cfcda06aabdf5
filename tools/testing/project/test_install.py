# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""`make install`, DKMS and the package's files, and what dracut takes."""

import re
import shlex
import shutil
import subprocess

import pytest

from harness import installing
from harness.installing import Machine
from lab import LabError, build, cache, host, kernel, pair, toolchain

STOCK = f"kernel/{build.DRIVER}/ib_mthca.ko"
OURS = f"updates/{build.DRIVER}/ib_mthca.ko"
BY_DKMS = "updates/dkms/ib_mthca.ko"
# What rdma-core has dracut do on Fedora and SUSE
BY_FOLDER = "--drivers =drivers/infiniband"
MAIN = f"{build.DRIVER}/main.c"


def built_checkout(kdir):
    """Return a copy of the sources in which `make KDIR=...` has been run."""
    files = build.sources(build.DRIVER) | installing.sources()

    def make(path):
        cache.mirror(files, path)
        toolchain.step("running make", ["make", host.JOBS, f"KDIR={kdir}"],
                       cwd=path)
        for intermediate in path.rglob("*.o"):
            intermediate.unlink()

    return cache.entry("made", [str(kdir), files], make)


@pytest.mark.soak
def test_modprobe_chooses_what_is_installed(boot):
    linux = kernel.get("debian")
    checkout = built_checkout(linux.kdir)
    ours = checkout / build.DRIVER / "ib_mthca.ko"
    lab = boot(pair("sinai", driver="stock"), up="boot")
    guest = lab.guests[0]
    modules = f"/lib/modules/{linux.release}"
    stock = shlex.quote(str(linux.modules))
    guest.run(f"rm {modules} && mkdir -p {modules}/kernel/drivers && cp -r "
              f"{stock}/kernel/drivers/infiniband {modules}/kernel/drivers && "
              f"cp {stock}/modules.* {modules} && depmod")

    def make(target):
        # The guest has no compiler, so take the module as built.
        guest.run(f"make -C {shlex.quote(str(checkout))} -o modules {target}")

    def loaded_driver_is_ours():
        guest.run("modprobe ib_mthca")
        assert lab.hcas[0].name == "mthca0"
        taint = guest.read("/sys/module/ib_mthca/taint")
        guest.run("rmmod ib_mthca")
        return "O" in taint

    make("install")
    guest.run(f"cmp $(modinfo -n ib_mthca) {shlex.quote(str(ours))}")
    assert loaded_driver_is_ours()
    make("uninstall")
    assert not loaded_driver_is_ours()


def test_missing_headers_are_named(tmp_path):
    done = subprocess.run(["make", "-C", cache.CHECKOUT, f"KDIR={tmp_path}"],
                          env=host.environment(), capture_output=True,
                          text=True)
    assert done.returncode and f"No kernel headers in {tmp_path}" in done.stderr


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def make(machine, target, before=""):
    """Take the module as the lab has built it."""
    cache.update(machine.checkout / build.DRIVER / "ib_mthca.ko",
                 build.driver(kernel.get("debian")).read_bytes())
    return machine.run(f"umask 077; {before} make -o modules {target} "
                       f"KDIR=/lib/modules/{machine.release}/build")


def place(machine, *names):
    for name in names:
        cache.update(machine.modules / name,
                     build.driver(kernel.get("debian")).read_bytes())
    machine.run(f"depmod {machine.release}")


def test_dracut_takes_what_make_installs(machine):
    make(machine, "install")
    assert machine.initramfs(BY_FOLDER)["ib_mthca"] == OURS
    make(machine, "uninstall")
    assert machine.initramfs(BY_FOLDER)["ib_mthca"] == STOCK
    assert not (machine.modules / "updates").exists()


@pytest.mark.parametrize("target, left", [("install", [STOCK, OURS]),
                                          ("uninstall", [STOCK])])
def test_earlier_copies_are_removed(machine, target, left):
    for name in ("updates/ib_mthca.ko", OURS):
        for suffix in ("", ".gz", ".xz", ".zst"):
            cache.update(machine.modules / f"{name}{suffix}", b"")
    make(machine, target)
    assert machine.copies() == left


def configure_dracut(machine):
    machine.run(installing.block(" dracut.conf ").removeprefix("sudo "))


@pytest.mark.parametrize("name", [
    BY_DKMS, "extra/ib_mthca.ko", "updates/ib_mthca.ko"],
    ids=["debian-arch", "fedora", "suse"])
def test_dracut_is_told_of_the_folder_of_dkms(machine, name):
    place(machine, name)
    assert machine.initramfs(BY_FOLDER)["ib_mthca"] == STOCK
    configure_dracut(machine)
    assert machine.initramfs(BY_FOLDER)["ib_mthca"] == name


def test_dracut_is_asked_for_nothing_where_dkms_has_not_built(machine):
    configure_dracut(machine)
    assert "ib_mthca" not in machine.initramfs()
    (machine.modules / STOCK).unlink()
    machine.run(f"depmod {machine.release}")
    assert "ib_umad" in machine.initramfs("--add-drivers ib_umad")


def test_dracut_may_still_omit_the_module(machine):
    place(machine, BY_DKMS)
    configure_dracut(machine)
    assert machine.initramfs()["ib_mthca"] == BY_DKMS
    assert "ib_mthca" not in machine.initramfs("--omit-drivers ib_mthca")
    line, name = re.search(r"``(omit_drivers.*?)`` in ``(.*?)``",
                           installing.MANUAL.read_text()).groups()
    machine.run(f"echo {shlex.quote(line)} >{name}")
    assert "ib_mthca" not in machine.initramfs()


def version():
    return re.search(r'MODULE_VERSION\("(.*)"\)',
                     (cache.CHECKOUT / MAIN).read_text())[1]


def test_the_versions_agree():
    assert host.output(["bash", "-c", '. "$0"; echo $PACKAGE_VERSION',
                        cache.CHECKOUT / "dkms.conf"]).strip() == version()
    assert (cache.CHECKOUT / "debian/changelog").read_text().startswith(
        f"ib-mthca ({version()}) ")
    changelog = (installing.MANUAL.parent / "changelog.rst").read_text()
    newest = re.search(r"^(\d[\d.]*)\n=+$", changelog, re.M)[1]
    assert version() in (newest, f"{newest}.0")


def shrink_the_driver(checkout):
    """Leave it its version.  test_package has DKMS build all the rest."""
    cache.update(checkout / MAIN, f"""#include <linux/module.h>
MODULE_DESCRIPTION("ib_mthca");
MODULE_LICENSE("GPL");
MODULE_VERSION("{version()}");
""".encode())
    cache.update(checkout / build.DRIVER / "Makefile",
                 b"obj-m := ib_mthca.o\nib_mthca-y := main.o\n")


def dkms_installs_and_removes(machine):
    name = f"ib-mthca/{version()}"
    said = machine.run(f"dkms autoinstall -k {machine.release}")
    assert not re.search("(?i)deprecated|error", said), said
    assert machine.run(
        f"modinfo -k {machine.release} -F version ib_mthca") == version()
    machine.run(f"dkms remove --all {name}")
    assert machine.copies() == [STOCK]


def test_dkms_takes_a_checkout_in_which_make_has_run(machine):
    shrink_the_driver(machine.checkout)
    machine.run(f"make KDIR=/lib/modules/{machine.release}/build", root=False)
    machine.run("dkms add .")
    shutil.rmtree(machine.checkout / "drivers")
    dkms_installs_and_removes(machine)


def test_make_and_dkms_use_clang_if_the_kernel_did(machine):
    """DKMS alone does not, if the headers' vmlinux has only BTF as Debian's."""
    shrink_the_driver(machine.checkout)
    headers = machine.root / "usr/src/hardened"
    shutil.copytree(installing.hardened_headers(), headers, symlinks=True)
    (headers / "vmlinux").touch()
    (machine.modules / "build").unlink()
    (machine.modules / "build").symlink_to(headers)
    # Headers without a kernel do not know its symbols.
    machine.run(f"export KBUILD_MODPOST_WARN=1; make KDIR={headers}\n"
                f"dkms add .; dkms build ib-mthca/{version()} "
                f"-k {machine.release}")
    by_dkms, = machine.root.glob("var/lib/dkms/*/[0-9]*/*/*/module/*.ko*")
    for module in (machine.checkout / build.DRIVER / "ib_mthca.ko", by_dkms):
        assert "RANDSTRUCT_" in machine.run(f"modinfo -F vermagic {module}")


def test_mthca_status_is_installed(machine):
    files = "find /usr/local -type f -printf '%m %P\\n' | sort"
    make(machine, "install")
    assert machine.run(files).splitlines() == [
        "644 share/man/man8/mthca-status.8", "755 bin/mthca-status"]
    assert machine.run("cd /; mthca-status --help", root=False).startswith(
        "usage: mthca-status")
    make(machine, "uninstall")
    assert not machine.run(files)


def test_mthca_status_keeps_its_exit_status(machine):
    (machine.checkout / "tools/mthca_status/cli.py").write_text(
        "def main():\n    return 3\n")
    machine.run("make install-tools")
    assert machine.run("mthca-status || echo $?", root=False) == "3"
    assert machine.copies() == [STOCK]


def test_the_module_needs_no_python(machine):
    said = make(machine, "install", "cp -rs /usr/bin /var/tmp; "
                "rm /var/tmp/bin/python*; PATH=/var/tmp/bin")
    assert "mthca-status was left out" in said
    assert machine.copies() == [STOCK, OURS]
    assert not machine.run("ls /usr/local")


def test_the_package_has_what_the_checkout_has(machine):
    machine.run(f"make -C {cache.CHECKOUT} deb DESTDIR=/var/tmp RDMA_CORE=/usr",
                root=False)
    package = f"/var/tmp/ib-mthca-dkms_{version()}_all.deb"
    machine.run(f"dpkg-deb -x {package} /var/tmp/files")
    assert {"iproute2", "kmod", "python3"} <= set(
        machine.run(f"dpkg-deb -f {package} Depends").split(", "))
    usr = machine.root / "var/tmp/files/usr"
    assert "usage:" in machine.run(f"{usr}/bin/mthca-status --help")
    assert (usr / "share/man/man8/mthca-status.8.gz").exists()
    source = usr / f"src/ib-mthca-{version()}"
    for name, copy in (
            ("dracut.conf", usr / "lib/dracut/dracut.conf.d/zz-ib-mthca.conf"),
            ("dkms.conf", source / "dkms.conf")):
        assert copy.read_text() == (cache.CHECKOUT / name).read_text()
    shrink_the_driver(source)
    machine.run(f"dkms add {source}")
    dkms_installs_and_removes(machine)


def check_programs(machine, commands):
    """Each must be on a user's PATH, or on root's if it follows sudo."""
    script = re.sub(r"\\\n|#.*", "", "\n".join(commands))
    # sign-file comes with the kernel's headers, and kunit.py with its source.
    script = re.sub(r"/lib/modules/.*/sign-file|\S+/kunit\.py", "true", script)
    for sudo, program in set(re.findall(
            r"(?m)(?:^|[|;&]|\$\() *(sudo )?([^\s)|;&]+)", script)):
        machine.run(f"command -v {program}", root=bool(sudo))


def test_a_user_finds_the_manuals_commands(machine):
    # In the text, a command is a quotation that starts with a program's name.
    programs = machine.run("ls /usr/bin /usr/sbin").split()
    inline = [f"{start} {rest}" for start, _, rest in (
        quote.partition(" ")
        for quote in re.findall(r"``(.*?)``", installing.MANUAL.read_text()))
        if rest and start.rpartition("/")[2] in programs]
    assert any("modinfo" in command for command in inline)
    check_programs(machine, installing.blocks() + inline)


@pytest.mark.parametrize("command", ["sudo ls $(modinfo -n ib_mthca)",
                                     "sudo true; modprobe ib_mthca"])
def test_a_command_that_only_root_finds_would_be_noticed(machine, command):
    with pytest.raises(LabError, match="command -v mod(info|probe)"):
        check_programs(machine, [command])

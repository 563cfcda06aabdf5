# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The packages and a clone, each installed in a guest that has no checkout.

An emulated CPU would compile for half an hour.  So the root's ccache is filled
while the root is made, by the same steps, which are then undone.  The manual's
commands are run by a user who has sudo, and Debian's PATH for such a user.
"""

import functools
import shlex

import pytest

from harness import installing, scenarios
from lab import Lab, apt, build, cache, host, kernel, pair, provider, toolchain

pytestmark = pytest.mark.soak
BUILD_SECONDS = 3000
CCACHE = "export HOME=/root PATH=/usr/lib/ccache:$PATH\n"
INSTALL = "dpkg -i /srv/ib-mthca-dkms_*_all.deb"
REMOVE = "dpkg -r ib-mthca-dkms ib-mthca-provider"
CLONE = "git clone -q file:///srv/project.git clone; cd clone"
# Each initramfs is kept small, and dracut collects as rdma-core has it do.
SETUP = """useradd -m -s /bin/bash user; chown -R user /srv/project.git
echo 'user ALL=NOPASSWD: ALL' >/etc/sudoers.d/user
ln -s /usr/lib/ccache/* /usr/local/bin
echo sloppiness=locale >/etc/ccache.conf  # mmdebstrap sets LANG, a guest not
printf 'MODULES=list\\nCOMPRESSLEVEL=1\\n' >/etc/initramfs-tools/conf.d/lab
echo ib_mthca >>/etc/initramfs-tools/modules
echo 'dracutmodules=kernel-modules drivers="=drivers/infiniband" \
compress=cat' \\
    >/etc/dracut.conf.d/lab.conf
"""


def goods():
    """Return a folder with the packages, and a repository to clone."""
    files = (build.sources(build.DRIVER) | provider.sources()
             | installing.sources())

    def make(path):
        host.install("git")
        toolchain.step("building the packages", [
            "make", "-C", cache.CHECKOUT, "deb", f"DESTDIR={path}/srv"])
        cache.mirror(files, path / "tree")
        host.output(["sh", "-ec", """git init -q; git add .
            git -c user.name=lab -c user.email=lab@invalid commit -qm test
            git clone -q --bare . ../srv/project.git"""], cwd=path / "tree")

    return cache.entry("goods", [files], make) / "srv"


def hooks(script):
    """Run script in the root while that is made, with the goods in /srv."""
    return [f"sync-in {goods()} /srv",
            f'chroot "$1" sh -c {shlex.quote(script)}']


def on_its_own(lab):
    """Leave the guest with the modules that its root has."""
    guest = lab.guests[0]
    guest.unmount_shares()
    guest.run("rm /lib/modules/{0}/{0}".format(guest.kernel.release))


def as_user(script):
    return f"runuser -l user -c {shlex.quote(f'set -e; {script}')}"


@pytest.fixture(scope="module")
def lab():
    release = kernel.get("debian").release
    warm_up = (
        f"set -e; {SETUP}{CCACHE}{INSTALL}; dpkg -P ib-mthca-dkms\n" + as_user(
            f"{CLONE}; make {host.JOBS} KDIR=/lib/modules/{release}/build; "
            "cd; rm -rf clone"))
    hosts = pair(
        "sinai", "tavor", driver="stock", memory_mib=2048,
        packages=[f"linux-image-{release}", f"linux-headers-{release}", "dkms",
                  "initramfs-tools", "dracut-core", "ccache", "git", "sudo",
                  "openssl"],
        root_hooks=hooks(warm_up))
    with Lab(hosts, up="boot", lifetime=4 * BUILD_SECONDS) as lab:
        on_its_own(lab)
        yield lab


def load(lab):
    """Return the version of the module that modprobe loads, if it has one."""
    guest = lab.guests[0]
    guest.run("modprobe --first-time ib_mthca")
    guest.driver = "ours"
    version = guest.out("cat /sys/module/ib_mthca/version || true")
    assert guest.out("modinfo -F version ib_mthca") == version
    return version


def carries_ipoib(lab, *others):
    """others are further scenarios to run."""
    lab.guests[0].run("mkdir -p /out/host0")
    lab.start_opensm()
    lab.start_ipoib()
    for scenario in (scenarios.ipoib_tcp, *others):
        scenario(*lab.ports)
    lab.unload()


def is_stock(lab):
    version = load(lab)
    lab.guests[0].driver = "stock"
    lab.unload()
    return not version


def from_the_manual(guest, words, folder="."):
    """Run the block of commands that has these words."""
    script = f"cd {folder}\n{installing.block(words)}"
    return guest.out(as_user(script), BUILD_SECONDS)


def dracut_takes(guest):
    """Return the folders from which ib_mthca comes into the initramfs."""
    script = installing.block("dracut --force").rstrip() + " || true"
    return {line.partition(guest.kernel.release)[2].split("/")[1] for line
            in guest.out(as_user(script), BUILD_SECONDS).splitlines()
            if "ib_mthca.ko" in line}


def shows_the_cards(lab, command):
    """Its exit status depends on the subnet, which is not the subject."""
    guest = lab.guests[0]
    assert guest.out(as_user("command -v mthca-status")) == command
    said = guest.run(as_user("mthca-status"), check=False)
    assert all(hca.name in said.stdout for hca in lab.hcas), said.output


def test_package(lab):
    guest = lab.guests[0]
    assert is_stock(lab)
    guest.run(f"{CCACHE}{INSTALL} /srv/ib-mthca-provider_*.deb", BUILD_SECONDS)
    assert load(lab) == guest.out("dpkg-query -Wf '${Version}' ib-mthca-dkms")
    assert "DKMS" in guest.out("modinfo -F signer ib_mthca")
    shows_the_cards(lab, "/usr/bin/mthca-status")
    assert "updates" in dracut_takes(guest)
    # libmthca lacks the calls that -N asks for.
    carries_ipoib(lab, functools.partial(scenarios.pingpong, "rc", "-N"))
    guest.run(REMOVE, BUILD_SECONDS)
    assert guest.out("ls /etc/libibverbs.d") == "mthca.driver"
    assert dracut_takes(guest) == {"kernel"}
    assert is_stock(lab)


def test_clone(lab):
    guest = lab.guests[0]
    guest.run(as_user(f"{CLONE}; make -j2; sudo make install"), BUILD_SECONDS)
    assert not guest.out("modinfo -F signer ib_mthca")
    from_the_manual(guest, "sign-file")
    assert "DKMS" in guest.out("modinfo -F signer ib_mthca")

    from_the_manual(guest, "/etc/modprobe.d")
    assert from_the_manual(guest, "modprobe -r") == guest.out(
        "modinfo -F version ib_mthca")
    assert guest.read("/sys/module/ib_mthca/parameters/fast_reg") == "Y"
    guest.run("rmmod ib_mthca && rm /etc/modprobe.d/ib_mthca.conf")

    assert f"updates/{build.DRIVER}/" in from_the_manual(guest, "lsinitramfs")
    assert "updates" in dracut_takes(guest)

    assert load(lab)
    shows_the_cards(lab, "/usr/local/bin/mthca-status")
    carries_ipoib(lab)
    guest.run(as_user("sudo make -C clone uninstall"), BUILD_SECONDS)
    assert is_stock(lab)


def test_dkms_from_the_clone(lab):
    """This follows test_clone, so that make has been run there."""
    guest = lab.guests[0]
    from_the_manual(guest, "dkms add", "clone")
    version = load(lab)
    assert f"ib-mthca/{version}, " in guest.out("dkms status")
    assert "updates" not in dracut_takes(guest)
    from_the_manual(guest, " dracut.conf ", "clone")
    assert "updates" in dracut_takes(guest)
    shows_the_cards(lab, "/usr/local/bin/mthca-status")
    carries_ipoib(lab)

    removal = installing.block("dkms remove").replace("VERSION", version)
    guest.run(as_user(f"cd clone\n{removal}"), BUILD_SECONDS)
    assert not guest.out("find /usr/src /usr/local /etc/dracut.conf.d "
                         "-name '*ib-mthca*' -o -name 'mthca-status*'")
    assert is_stock(lab)


def installed_beside_each_kernel():
    """Return hooks that install Debian's kernels, and then the package."""
    script = ["set -e", "export DEBIAN_FRONTEND=noninteractive"]
    for name, suite in kernel.SUITES.items():
        sources = shlex.quote("\n".join(apt.source_lines(suite)))
        release = kernel.get(name).release
        prefer = f"-t {suite}" if suite == apt.BACKPORTS else ""
        script += [f"echo {sources} >/etc/apt/sources.list", "apt-get update",
                   f"apt-get install -y {prefer} --no-install-recommends "
                   f"linux-image-{release} linux-headers-{release}"]
    return hooks("\n".join([*script, INSTALL]))


@pytest.mark.parametrize("name", kernel.SUITES)
def test_dkms_builds_for_each_kernel(boot, name):
    lab = boot(pair("sinai", "tavor", driver="stock", kernel=name,
                    packages=["dkms", "tiny-initramfs", "gcc-12"],
                    root_hooks=installed_beside_each_kernel()), up="boot")
    on_its_own(lab)
    guest = lab.guests[0]
    assert load(lab) == guest.out("dpkg-query -Wf '${Version}' ib-mthca-dkms")
    log = guest.out("cat /var/lib/dkms/ib-mthca/*/$(uname -r)/*/log/make.log")
    assert "ib_mthca.ko" in log and "warning" not in log.lower(), log
    carries_ipoib(lab)

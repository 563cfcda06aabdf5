# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Getting the provider: `make provider`, `make install` and its package."""

import contextlib
import shutil

import pytest

from harness import installing, scenarios
from lab import Lab, LabError, build, cache, host, pair, provider, toolchain

BUILD = f"{provider.FOLDER}/build"
# The lab loads the module, so make installs a dummy for a kernel that is not.
MAKE = "umask 077; make -C /out/checkout -o modules release=0.0"
ENTRIES = "ls /etc/libibverbs.d"
LIBRARY = "/usr/lib/x86_64-linux-gnu/libibverbs.so.1"


def copy_checkout(path):
    cache.mirror(provider.sources() | installing.sources(), path)
    (path / "scripts/provider-source").chmod(0o755)
    return path


@pytest.fixture
def checkout(tmp_path):
    return copy_checkout(tmp_path / "checkout")


@pytest.fixture(scope="module")
def lab():
    with Lab(pair("sinai", "tavor", provider="stock")) as lab:
        checkout = copy_checkout(lab.out / "checkout")
        (checkout / build.DRIVER / "ib_mthca.ko").touch()
        (checkout / BUILD).mkdir()
        shutil.copy(provider.library(), checkout / BUILD)
        yield lab


@pytest.fixture
def guest(lab):
    return lab.guests[0]


@contextlib.contextmanager
def changed(guest, command, undo):
    guest.run(command)
    try:
        yield
    finally:
        guest.run(undo)


@pytest.fixture
def installed(guest):
    """MAKE=true leaves out mthca-status, which is slow to pack in a guest."""
    with changed(guest, f"{MAKE} install-tools MAKE=true",
                 f"{MAKE} uninstall-tools"):
        yield


def refusal(guest, options):
    return guest.run(f"ibv_rc_pingpong {options} localhost",
                     check=False).stderr.strip()


def served_by(lab, name, warnings=0):
    """Only ours has the calls that -N asks for."""
    guest = lab.guests[0]
    scenarios.pingpong("rc", "-N" if name == "ours" else "", *lab.ports)
    if name == "libmthca":
        assert "Couldn't create QP" in refusal(guest, "-N")
    said = guest.run("ibv_devices").stderr
    assert len(said.splitlines()) == warnings, said


def test_install_and_uninstall(lab, guest):
    before = guest.out(ENTRIES)
    with changed(guest, f"{MAKE} install", f"{MAKE} uninstall"):
        served_by(lab, "ours")
    assert guest.out(ENTRIES) == before
    served_by(lab, "libmthca")


@pytest.mark.usefixtures("installed")
def test_another_release_falls_back(lab, guest):
    real = guest.out(f"readlink -f {LIBRARY}")
    newer = f"{LIBRARY}.14.99.0"
    with changed(guest, f"cp {real} {newer} && ln -sf {newer} {LIBRARY}",
                 f"ln -sf {real} {LIBRARY} && rm {newer}"):
        served_by(lab, "libmthca")


@pytest.mark.usefixtures("installed")
def test_another_private_abi_falls_back(lab, guest):
    guest.run("cd /usr/local/lib/ib-mthca && mv *.so libinfinihost-rdmav1.so")
    served_by(lab, "libmthca", warnings=1)


@pytest.mark.soak
def test_package(lab, guest, tmp_path):
    toolchain.step("building the packages", [
        "make", "-C", cache.CHECKOUT, "deb", f"DESTDIR={tmp_path}"])
    dkms, package = sorted(tmp_path.iterdir())
    assert dkms.name.startswith("ib-mthca-dkms_")
    relations = host.output(["dpkg-deb", "-f", package, "Depends", "Breaks"])
    assert "libibverbs1" in relations and "libibverbs1 (" not in relations
    shutil.copy(package, lab.out)
    before = guest.out(ENTRIES)
    with changed(guest, f"dpkg -i /out/{package.name}",
                 "dpkg -r ib-mthca-provider"):
        served_by(lab, "ours")
    assert guest.out(ENTRIES) == before
    served_by(lab, "libmthca")


@pytest.mark.usefixtures("installed")
def test_the_stock_module_falls_back(lab, guest):
    """This comes last of the guest's tests, since it leaves that module."""
    guest.run("rmmod ib_ipoib")  # while opensm can answer its leaving
    lab.unload()
    guest.load("stock")
    # With no subnet manager, it gets as far as making its queues.
    assert refusal(guest, "") == "Couldn't get local LID"
    assert "Couldn't create QP" in refusal(guest, "-N")


def install_under(checkout, root, target):
    """Return the mode and name of each file that is in root afterwards."""
    (checkout / build.DRIVER / "ib_mthca.ko").touch()
    # Whatever missed DESTDIR would meet a file system that is read-only.
    toolchain.output(["--remount-ro", "/", "sh", "-c",
                      'umask 077; make -o modules release=0.0 "$@"', "sh",
                      target, f"DESTDIR={root}"], checkout)
    return host.output(["find", root, "-type", "f", "-printf", "%m %P\\n"])


def test_destdir(checkout, tmp_path):
    root, library = tmp_path / "root", provider.library()
    cache.update(checkout / BUILD / library.name, library.read_bytes())
    files = install_under(checkout, root, "install").splitlines()
    entry = "etc/libibverbs.d/infinihost.driver"
    assert sorted(name for name in files if "infinihost" in name) == [
        f"644 {entry}", f"644 usr/local/lib/ib-mthca/{library.name}"]
    assert str(root) not in (root / entry).read_text()
    assert "infinihost" not in install_under(checkout, root, "uninstall")


def test_install_without_a_provider(checkout, tmp_path):
    root = tmp_path / "root"
    assert "ib_mthca.ko" in install_under(checkout, root, "install")
    assert host.output(["sh", "-c", "echo * usr/local/*"], root) == (
        "lib usr usr/local/bin usr/local/share\n")


@pytest.mark.parametrize("tools, arguments, advice", [
    ("", [], "this host has none; .*RDMA_CORE=DIR"),
    ("apt-get", [], "install ibverbs-providers, or .*RDMA_CORE=DIR"),
    ("apt-get dpkg dpkg-query cc python3", [],
     "install cmake pkg-config dpkg-dev"),
    ("", ["RDMA_CORE=/usr"], "/usr is not the source of rdma-core"),
])
def test_what_is_missing_is_named(checkout, tmp_path, tools, arguments, advice):
    for tool in ("make", "dirname", "readlink", "sed", *tools.split()):
        (tmp_path / tool).symlink_to(f"/usr/bin/{tool}")
    with pytest.raises(LabError, match=advice):
        toolchain.output(["env", f"PATH={tmp_path}", "make", "provider",
                          *arguments], cwd=checkout)


@pytest.mark.soak
def test_it_is_built_for_each_source(checkout, tmp_path):
    def built_for(*arguments):
        toolchain.step("running make provider",
                       ["make", host.JOBS, "provider", *arguments], checkout)
        library, = (checkout / BUILD).glob("libinfinihost-*.so")
        release = (checkout / BUILD / "release").read_text().strip()
        assert f".{release}\0".encode() in library.read_bytes()
        return release, library.name

    release, name = built_for()
    assert toolchain.output(["readlink", LIBRARY]).endswith(f".{release}\n")
    assert name == provider.library().name

    shutil.copytree(checkout / BUILD / ".source", tmp_path / "other",
                    symlinks=True)
    settings = tmp_path / "other/CMakeLists.txt"
    text = settings.read_text()
    for newer in ("98.0", "99.0"):
        settings.write_text(text.replace(f'"{release}"', f'"{newer}"'))
        assert built_for("RDMA_CORE=../other") == (newer, name)

    toolchain.output(["make", "-i", "clean"], checkout)
    assert not (checkout / BUILD).exists() and settings.exists()


@pytest.mark.soak
def test_a_source_that_cannot_be_had_is_named(checkout, tmp_path):
    query = tmp_path / "dpkg-query"
    query.write_text("#!/bin/sh\necho installed rdma-core=1.0-1\n")
    query.chmod(0o755)
    with pytest.raises(LabError, match="rdma-core=1.0-1; .*RDMA_CORE=DIR"):
        toolchain.output(["env", f"PATH={tmp_path}:/usr/bin", "make",
                          "provider"], checkout)


@pytest.mark.soak
def test_the_dkms_package_needs_no_provider(tmp_path):
    said = toolchain.step("building the DKMS package", [
        "make", "-C", cache.CHECKOUT, "deb", f"DESTDIR={tmp_path}",
        "RDMA_CORE=/usr"])
    assert "left out:\nprovider: /usr is not the source" in said
    package, = tmp_path.iterdir()
    assert package.name.startswith("ib-mthca-dkms_")

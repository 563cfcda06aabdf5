# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What the platform does to a card under traffic, which then flows again."""

import shlex

import pytest

import scenarios
from cq_lab import driver_counter, eventually, stat
from debug_guest import EITHER_KERNEL
from failing import rejoin, traffic
from lab import Lab, initramfs, kernel, pair

MEM_FREE, TAVOR_MODE = range(2)


@pytest.fixture(scope="module", params=EITHER_KERNEL)
def lab(request):
    qemu_args = [
        # A faster port would never say that its link is back after a reset.
        "-global", "pcie-root-port.x-speed=2_5",
        # On waking, QEMU would load an ELF kernel afresh over the running one.
        "-kernel", str(kernel.get(request.param["kernel"]).image)]
    hosts = pair("sinai", "arbel-compat", props={"aer": True},
                 qemu_args=qemu_args, **request.param)
    with Lab(hosts) as lab:
        yield lab


def flows_again(lab, returned):
    rejoin(lab, returned)
    scenarios.pingpong("rc", "-e -r 16", *lab.ports)


@pytest.mark.parametrize("which, error", [(MEM_FREE, "MALF_TLP"),
                                          (TAVOR_MODE, "POISON_TLP")])
def test_a_pci_error(lab, which, error):
    """The first kind is fatal to the link, and the second is not."""
    port = lab.ports[which]
    hca, guest = port.hca, port.guest
    resets = driver_counter(hca, "resets")
    with traffic(*lab.ports):
        mark = guest.mark()
        guest.qmp("human-monitor-command", **{
            "command-line": f"pcie_aer_inject_error {hca.id} {error}"})
        guest.await_log("device recovery successful", mark)
    assert "card stopped: PCI error" in guest.console(mark)
    assert driver_counter(hca, "resets") == resets + 1
    flows_again(lab, [port])


@pytest.mark.parametrize("which", [MEM_FREE, TAVOR_MODE])
def test_surprise_removal_and_reinsertion(lab, which):
    port = lab.ports[which]
    hca, guest = port.hca, port.guest
    with traffic(*lab.ports):
        mark = guest.mark()
        hca.set("pulled-out", True)
        guest.await_log("card stopped: its registers read as all ones", mark)
        # As a hot-plug slot's driver would.
        guest.write(f"{hca.sysfs}/remove", 1)
    assert "timed out" not in guest.log(mark)
    hca.set("pulled-out", False)
    guest.write("/sys/bus/pci/rescan", 1)
    guest.until(f"[ $(ls {hca.sysfs}/net | wc -l) = {2 if which else 1} ]")
    flows_again(lab, [port])


def test_suspend_and_resume(lab):
    guest = lab.guests[0]
    # Its log is in a shared folder.
    lab.stop_opensm()
    with traffic(*lab.ports):
        guest.unmount_shares()
        sleeper = guest.start("echo deep >/sys/power/mem_sleep && "
                              "echo mem >/sys/power/state")
        eventually(lambda: sleeper.status
                   or guest.qmp("query-status")["status"], "suspended")
        assert not stat(lab.hcas[MEM_FREE], "icm-pages")
        guest.qmp("system_wakeup")
        sleeper.wait()
        # The shares' driver does not notice that its devices have been reset.
        guest.run("cd /sys/bus/virtio/drivers/9pnet_virtio && for name in "
                  "virtio*; do echo $name >unbind; echo $name >bind; done")
        guest.mount_shares()
    flows_again(lab, lab.ports)


def test_kexec(lab):
    guest = lab.guests[0]
    guest.run(shlex.join(["kexec", "--load", str(guest.kernel.image),
                          f"--initrd={initramfs.image(guest.kernel)}",
                          "--reuse-cmdline"]))
    lab.stop_opensm()
    a, b = lab.ports
    a.start(f"exec ping -i 0.1 -s 3000 {b.ip}").expect("bytes from")
    closed = [stat(hca, "command-CLOSE_HCA") for hca in lab.hcas]
    guest.start("sync; exec kexec --exec")
    guest.wait_boot(2)
    assert [stat(hca, "command-CLOSE_HCA") - 1 for hca in lab.hcas] == closed

    lab.load()
    lab.start_opensm()
    lab.start_ipoib()
    scenarios.pingpong("rc", "-e -r 16", *lab.ports)

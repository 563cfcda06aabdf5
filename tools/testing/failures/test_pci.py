# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What the platform does to a card, under a mounted disk and a TCP stream."""

import contextlib

import pytest

from harness import scenarios
from harness.cq_lab import driver_counter
from harness.debug_guest import EITHER_KERNEL
from harness.failing import (answers, inject_pci_error, remount_shares,
                             suspend, traffic)
from harness.ulps import busy_host, in_flight
from lab import Lab, pair

pytestmark = pytest.mark.early

MEM_FREE, TAVOR_MODE = range(2)
soak = pytest.mark.soak


@pytest.fixture(scope="module", params=EITHER_KERNEL)
def lab(request):
    hosts = pair("sinai", "arbel-compat", props={"aer": True}, guests=2,
                 can_sleep=True, **request.param)
    with Lab(hosts, up="driver") as lab:
        lab.start_opensm("--log_file /run/opensm.log", tuned=False)
        lab.start_ipoib()
        for guest in lab.guests:
            guest.run("head -c 1M /dev/urandom >/run/data")
        yield lab


@contextlib.contextmanager
def undisturbed(lab, which, disk=True):
    """opensm and SRP have their default timers, and the driver no parameter."""
    port, peer = lab.ports[which], lab.ports[1 - which]
    resets = port.hca.get("stats")["resets"]
    with contextlib.ExitStack() as stack:
        if disk:
            stack.enter_context(busy_host.srp_mount(port, peer))
        stack.enter_context(busy_host.streaming(port, peer, [peer.ip]))
        if disk:
            stack.enter_context(busy_host.writing(port, [busy_host.SRP]))
        yield port.hca
    assert port.hca.get("stats")["resets"] > resets


@pytest.mark.parametrize("which, error, disk", [
    (MEM_FREE, "MALF_TLP", False),
    pytest.param(MEM_FREE, "MALF_TLP", True, marks=soak),
    pytest.param(TAVOR_MODE, "POISON_TLP", True, marks=soak)])
def test_a_pci_error(lab, which, error, disk):
    """The first kind is fatal to the link, and the second is not."""
    with undisturbed(lab, which, disk) as hca:
        guest, resets = hca.guest, driver_counter(hca, "resets")
        mark = guest.mark()
        in_flight.survive(hca, disk * [(hca.ports[0], busy_host.SRP)],
                          lambda: inject_pci_error(hca, error))
        guest.await_log("device recovery successful", mark)
    assert "card stopped: PCI error" in guest.console(mark)
    assert driver_counter(hca, "resets") == resets + 1


@pytest.mark.parametrize("which, disk", [
    (TAVOR_MODE, False), pytest.param(TAVOR_MODE, True, marks=soak),
    pytest.param(MEM_FREE, True, marks=soak)])
def test_a_hibernation(lab, which, disk):
    """The kernel freezes the devices, and thaws them in place of a restore."""
    with undisturbed(lab, which, disk) as hca:
        hca.guest.unmount_shares()
        hca.guest.run(
            "cd /sys/power && echo devices >pm_test && echo 1 "
            ">/sys/module/suspend/parameters/pm_test_delay && echo disk >state;"
            " status=$?; echo none >pm_test; exit $status")
        remount_shares(hca.guest)


@pytest.mark.parametrize("which, disk", [
    (MEM_FREE, False), pytest.param(MEM_FREE, True, marks=soak),
    pytest.param(TAVOR_MODE, True, marks=soak)])
def test_a_suspend(lab, which, disk):
    with undisturbed(lab, which, disk) as hca:
        suspend(hca)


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
    lab.stop_opensm()
    hca.set("pulled-out", False)
    guest.write("/sys/bus/pci/rescan", 1)
    guest.until(f"[ $(ls {hca.sysfs}/net | wc -l) = {2 if which else 1} ]")
    lab.start_opensm("--log_file /run/opensm.log")
    # A join fails until the subnet has settled, and IPoIB has a use after
    # free if a port event's flush meets a join that is failing.
    port.until("saquery -c")
    port.configure_ipoib(port.ip, False, "datagram")
    answers(*lab.ports)
    scenarios.pingpong("rc", "-e -r 16", *lab.ports)

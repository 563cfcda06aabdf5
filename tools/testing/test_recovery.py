# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A card that fails is stopped, holds up nobody, and comes back."""

import contextlib
import re

import pytest

from lab import Lab, pair
from verbs import Event, Server, State, Status, completions, connect

RESET_DISABLE = "/sys/module/ib_mthca/parameters/catas_reset_disable"
DRIVER = "/sys/bus/pci/drivers/ib_mthca"
PARITY_ERROR = 5


@pytest.fixture(scope="module", params=[
    "debian", pytest.param("debug", marks=pytest.mark.soak)])
def lab(request):
    hosts = pair("arbel", "tavor", kernel=request.param, cpus=1)
    with Lab(hosts, up="driver") as lab:
        yield lab
        if request.param == "debug":
            assert not lab.guests[0].scan_leaks()


@pytest.fixture(scope="module")
def server(lab):
    return Server(lab.guests[0])


@pytest.fixture(params=[0, 1], ids=["mem-free", "tavor"])
def hca(lab, request):
    hca = lab.hcas[request.param]
    hca.guest.write(f"{hca.debugfs}/reset_backoff", 0)
    return hca


def unbind(hca):
    hca.guest.write(f"{DRIVER}/unbind", hca.pci)


def bind(hca):
    """Return whether the probe succeeded."""
    hca.guest.write(f"{DRIVER}/bind", hca.pci, check=False)
    return not hca.guest.run(f"test -d {hca.sysfs}/infiniband",
                             check=False).status


@contextlib.contextmanager
def coming_back(hca):
    """Wait, at the end, until the card has been reset and runs again."""
    running = f"dmesg | grep -c '{hca.pci}: the card is running again'"
    before = hca.guest.out(f"{running}; true")
    yield
    hca.guest.until(f"[ $({running}) -gt {before} ]")


@contextlib.contextmanager
def staying_dead(hca):
    hca.guest.write(RESET_DISABLE, 1)
    try:
        yield
    finally:
        unbind(hca)
        hca.guest.write(RESET_DISABLE, 0)
        assert bind(hca)


def test_fatal_error_under_ipoib_and_a_process(lab, hca):
    guest, name = hca.guest, hca.name
    lab.start_opensm()
    lab.start_ipoib()
    flood = lab.ports[0].start(f"exec ping -q -i 0.02 {lab.ports[1].ip}")
    process = guest.start(f"exec stdbuf -oL ibv_asyncwatch -d {name}")
    process.expect("async event FD")
    mark = guest.mark()

    with coming_back(hca):
        hca.set("catastrophic-error", PARITY_ERROR)

    process.expect("IBV_EVENT_DEVICE_FATAL")
    assert "internal parity error" in guest.log(mark)
    assert hca.name == name
    flood.stop()
    process.stop()
    lab.stop_opensm()
    guest.run("rmmod ib_ipoib")
    lab.start_opensm()
    lab.start_ipoib()
    lab.stop_opensm()
    guest.run("rmmod ib_ipoib")


def test_dead_card_flushes_each_request_once(lab, server, hca):
    lab.start_opensm()
    lab.stop_opensm()
    with staying_dead(hca), server.session("kernel") as verbs:
        card = verbs.open(hca)
        qp, _ = connect(card.qp(), card.qp())
        hca.set("pause-sends", True)
        qp.send(3, flags=0, id=10)
        qp.recv(4, id=20)

        hca.set("catastrophic-error", PARITY_ERROR)
        assert qp.send_cq.wait(3) == completions(3, Status.FLUSH, first=10)
        qp.recv(2, id=24)
        qp.send(id=13)
        assert qp.recv_cq.wait(6) == completions(6, Status.FLUSH, first=20)
        assert qp.send_cq.wait() == completions(1, Status.FLUSH, first=13)

        verbs.wait_event(Event.DEVICE_FATAL, 0)
        assert qp.query()["state"] == State.ERR
        assert qp.send_cq.poll() == qp.recv_cq.poll() == []
        hca.set("pause-sends", False)


def test_hung_firmware_costs_one_timeout(server, hca):
    guest = hca.guest
    mark = guest.mark()
    with coming_back(hca), server.session("kernel") as verbs:
        card = verbs.open(hca)
        cq = card.cq()
        for _ in range(100):
            card.qp(send_cq=cq, recv_cq=cq).to_init()
        guest.write(f"{hca.debugfs}/cmd_timeout_ms", 5000)
        hca.set("firmware-hung", True)

    guest.write(f"{hca.debugfs}/cmd_timeout_ms", 60000)
    assert len(re.findall("timed out", guest.log(mark))) == 1


def test_unbind_does_not_wait_for_a_process(hca):
    process = hca.guest.start(f"exec stdbuf -oL ibv_asyncwatch -d {hca.name}")
    process.expect("async event FD")
    unbind(hca)
    process.expect("IBV_EVENT_DEVICE_FATAL")
    process.stop()
    assert bind(hca)


def test_resets_stop_for_a_card_that_keeps_failing(lab):
    hca = lab.hcas[0]
    guest = hca.guest
    guest.write(f"{hca.debugfs}/reset_backoff", 6)
    hca.set("catastrophic-error", PARITY_ERROR)
    guest.until(f"dmesg | grep -q '{hca.pci}: giving up after 6 resets' && "
                f"! test -e {hca.sysfs}/infiniband")
    guest.run(f"ibv_devinfo -d {lab.hcas[1].name}")
    unbind(hca)
    assert bind(hca)


def fail_in_probe(hca, rules):
    unbind(hca)
    for rule in rules:
        hca.set("command-fault", f"{rule},action=fail")
        if bind(hca):
            unbind(hca)
        hca.guest.run(f"! test -e {hca.debugfs}")
        assert not hca.get("command-fault"), f"the probe never met {rule}"
    assert bind(hca)


def test_probe_succeeds_after_failed_ones(hca):
    early = {"arbel": ["MAP_FA", "MAP_ICM_AUX", "MAP_ICM,skip=2"],
             "tavor": ["QUERY_DDR"]}
    fail_in_probe(hca, [*early[hca.kind], "SW2HW_EQ,skip=1", "INIT_IB"])


@pytest.mark.soak
def test_each_of_the_first_commands_may_fail(hca):
    fail_in_probe(hca, [f"any,skip={n}" for n in range(40)])

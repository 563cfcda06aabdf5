# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A card that fails is stopped, holds up nobody, and comes back."""

import json
import re

import pytest

from cq_lab import cqs, driver_counter, eventually, switched, written_elsewhere
from debug_guest import EITHER_KERNEL
from failing import (PARITY_ERROR, bind, coming_back, health, masters_the_bus,
                     staying_dead, unbind)
from lab import Lab, pair
from verbs import Event, State, Status, completions, connect

pytest_plugins = ["verbs_fixtures"]

WORKQUEUE, DIRECT = 1, 3


@pytest.fixture(scope="module", params=EITHER_KERNEL)
def lab(request):
    with Lab(pair("sinai", "tavor", **request.param), up="subnet") as lab:
        lab.stop_opensm()
        yield lab


def test_dead_card_flushes_each_request_once(server, hca):
    with staying_dead(hca), server.session("kernel") as verbs:
        card = verbs.open(hca)
        qp, _ = connect(card.qp(), card.qp())
        managed = card.cq(poll_context=WORKQUEUE)
        drained = card.qp(send_cq=managed, recv_cq=managed)
        connect(drained, card.qp())
        drained.recv(5, id=-1)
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
        verbs.call("drain", qp=drained.handle)
        assert managed.tally() == (0, 5)
        assert not masters_the_bus(hca)


def test_only_a_directly_polled_send_loses_its_success(lab, server, hca):
    # A card that has been reset has no LID to send to.
    lab.start_opensm()
    lab.stop_opensm()
    with staying_dead(hca), server.session("kernel") as verbs:
        # Late MADs complete too, in CQs that are there already.
        others = cqs(hca)
        card = verbs.open(hca)
        direct = card.cq(poll_context=DIRECT)
        late, prompt = connect(card.qp(send_cq=direct, recv_cq=direct),
                               card.qp())
        late.recv(2, id=-1)
        prompt.recv(3)
        late.send(3, id=-1)
        prompt.send(2)
        eventually(lambda: sum(written_elsewhere(hca, others)), 10)

        hca.set("catastrophic-error", PARITY_ERROR)
        verbs.wait_event(Event.DEVICE_FATAL, 0)
        verbs.call("drain", qp=late.handle)
        assert direct.tally() == (2, 3)
        assert prompt.send_cq.poll() == completions(2)
        assert prompt.recv_cq.poll() == completions(3, length=8)


def test_hung_firmware_costs_one_timeout(server, hca):
    guest = hca.guest
    timeouts = driver_counter(hca, "cmd_timeouts")
    with coming_back(hca) as mark, server.session("kernel") as verbs:
        card = verbs.open(hca)
        cq = card.cq()
        for _ in range(100):
            card.qp(send_cq=cq, recv_cq=cq).to_init()
        guest.write(f"{hca.debugfs}/cmd_timeout_ms", 5000)
        hca.set("firmware-hung", True)

    guest.write(f"{hca.debugfs}/cmd_timeout_ms", 60000)
    assert len(re.findall("timed out", guest.log(mark))) == 1
    assert driver_counter(hca, "cmd_timeouts") == timeouts + 1


def test_a_reset_does_not_bring_old_numbers_back(server, hca):
    """A peer's CM would take a new connection for a stale one, and refuse."""
    seen = []
    for _ in range(2):
        with coming_back(hca):
            hca.set("catastrophic-error", PARITY_ERROR)
        with server.session("kernel") as verbs:
            card = verbs.open(hca)
            seen += [card.qp().qpn, card.rkey]
    assert len(set(seen)) == 4, seen


def test_unbind_does_not_wait_for_a_process(hca):
    process = hca.guest.start(f"exec stdbuf -oL ibv_asyncwatch -d {hca.name}")
    process.expect("async event FD")
    unbind(hca)
    process.expect("IBV_EVENT_DEVICE_FATAL")
    process.stop()
    assert bind(hca)


def reporter(hca):
    found, = json.loads(health(hca, "show"))["health"][f"pci/{hca.pci}"]
    return found


def test_devlink_has_the_dump_and_can_recover(lab):
    hca = lab.hcas[0]
    guest, before = hca.guest, reporter(hca)
    health(hca, "dump clear")
    guest.run(f"devlink health set pci/{hca.pci} reporter fw_fatal "
              "auto_recover false")
    mark = guest.mark()
    hca.set("catastrophic-error", PARITY_ERROR)
    guest.await_log("auto_recover is off", mark)
    assert reporter(hca)["state"] == "error"
    dump = json.loads(health(hca, "dump show"))
    assert dump["reason"] == "catastrophic error: internal parity error"
    assert dump["error_buffer"] == [PARITY_ERROR << 24 | 1] + 15 * [0]

    health(hca, "recover")
    assert masters_the_bus(hca)
    guest.run(f"devlink health set pci/{hca.pci} reporter fw_fatal "
              "auto_recover true")
    with coming_back(hca):
        hca.set("catastrophic-error", PARITY_ERROR)
    after = reporter(hca)
    assert (after["state"], after["error"], after["recover"]) == (
        "healthy", before["error"] + 2, before["recover"] + 2)


def test_resets_back_off_and_stop_while_other_cards_carry_on(lab):
    hca, other = lab.hcas
    guest = hca.guest
    guest.write(f"{hca.debugfs}/reset_backoff", 2)
    mark = guest.mark()
    with switched(hca, {"command-fault": "QUERY_FW,action=fail,count=0"}):
        hca.set("catastrophic-error", PARITY_ERROR)
        guest.await_log("resetting the card", mark)
        guest.run(f"ibv_devinfo -d {other.name}")
        guest.await_log(f"{hca.pci}: giving up after 6 resets", mark)

    # Each wait lies between a failure and the next reset.
    times = [float(time) for time in re.findall(
        r"([\d.]+)\] .*: (?:card stopped|resetting the|cannot start)",
        guest.console(mark))]
    waits = [reset - failure for failure, reset in zip(times[::2], times[1::2])]
    assert len(waits) == 4
    assert all(wait > least - 0.1 for wait, least in zip(waits, (2, 4, 8, 16)))
    guest.run(f"! test -e {hca.sysfs}/infiniband")
    health(hca, "recover")
    assert hca.name == "mthca0"

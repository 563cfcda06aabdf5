# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A card that fails is stopped, holds up nobody, and comes back."""

import json
import re

import pytest

from harness.cq_lab import FIXED_SIZES, driver_counter, silence, switched
from harness.cq_script import Owners
from harness.debug_guest import EITHER_KERNEL
from harness.failing import (PARITY_ERROR, activate, bind, coming_back, fail,
                             fail_during, health, hold, masters_the_bus,
                             reporter, staying_dead, stop, strike, unbind)
from harness.family import on_mem_free, on_tavor
from harness.verbs import (GRH_BYTES, Event, State, Status, Type,
                           completions, connect, exchange)
from harness.waiting import eventually
from lab import Lab, pair
from lab.hca import cqs, written_elsewhere

pytestmark = pytest.mark.early
pytest_plugins = ["harness.verbs_fixtures"]

WORKQUEUE, DIRECT = 1, 3


@pytest.fixture(scope="module", params=EITHER_KERNEL)
def lab(request):
    hosts = pair("sinai", "tavor", params=FIXED_SIZES, **request.param)
    with Lab(hosts, up="subnet") as lab:
        lab.stop_opensm()
        yield lab


@pytest.fixture(autouse=True)
def active_ports(lab):
    activate(lab)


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

        fail(hca)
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


def test_what_had_completed_stays_true(lab, hca, card):
    # Late MADs complete too, in CQs that are there already.
    others = cqs(hca)
    direct = card.cq(poll_context=DIRECT)
    late, prompt = connect(card.qp(send_cq=direct, recv_cq=direct), card.qp())
    late.recv(2, id=-1)
    prompt.recv(5)
    late.send(3, id=-1)
    prompt.send(2)
    eventually(lambda: sum(written_elsewhere(hca, others)), 10)

    strike(hca)
    activate(lab)
    card.verbs.wait_event(Event.QP_FATAL, prompt.handle)
    card.verbs.call("drain", qp=late.handle)
    assert direct.tally() == (5, 0)
    assert prompt.send_cq.poll() == completions(2)
    assert prompt.recv_cq.poll() == (completions(3, length=8)
                                     + completions(2, Status.FLUSH, first=3))
    assert card.verbs.events().count((Event.QP_FATAL, prompt.handle)) == 1


def test_a_lost_cqe_holds_up_neither_the_reset_nor_the_others(lab, hca, card):
    others = cqs(hca)
    sender, receiver = connect(card.qp(), card.qp())
    receiver.recv(6)
    sender.send(flags=0)
    assert receiver.recv_cq.wait() == completions(1, length=8)
    with switched(hca, {"spare-mads": True, "lose-cqes": 1}):
        sender.send(4, flags=0)
        eventually(lambda: 5 in written_elsewhere(hca, others))
        assert not hca.get("lose-cqes") and not receiver.recv_cq.poll()

    strike(hca)
    activate(lab)
    assert receiver.recv_cq.wait(5) == (completions(1, Status.GENERAL, first=1)
                                        + completions(3, length=8, first=2)
                                        + completions(1, Status.FLUSH, first=5))


@pytest.fixture(scope="module")
def owners(lab):
    return Owners(lab)


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_failure_in_the_middle_of_a_resize(lab, owners, hca, when):
    with owners.cq(hca.kind, 15) as cq:
        cq.advance(13)
        cq.write(5)
        cq.fault(f"hold-{when}")
        job = cq.start_resize(63)
        cq.await_hold()
        cq.write(3, qp=1)
        cq.poll(2)
        strike(hca)
        assert cq.outcome(job) == 0
        cq.drain()
        activate(lab)
        cq.reconnect()
        cq.assert_whole(64)


def test_datagram_queues_go_on_as_after_a_pulled_cable(lab, hca, card):
    """They keep their receives, their groups and their SRQ's limit."""
    srq = card.srq()
    sender, member = connect(card.qp(Type.UD), card.qp(Type.UD))
    _, sharer = connect(other := card.qp(Type.UD), card.qp(Type.UD, srq=srq))
    member.join(group=1)
    for _ in range(3):
        exchange(sender, member)
    member.recv(2)
    srq.recv(2)
    srq.modify(limit=2)

    with staying_dead(hca):
        stop(hca)
        sender.send(3)
        assert sender.send_cq.wait(3) == completions(3)
        member.recv(14, id=2)
        late = card.qp(Type.UD)
        late.to_init()
    activate(lab)

    arrived = GRH_BYTES + 8
    sender.send(15)
    assert member.recv_cq.wait(15) == completions(15, length=arrived)
    late.to_rtr(member)
    late.to_rts()
    late.destination = {"ah": card.ah(group=1).handle, "dest_qpn": 0xffffff}
    late.send()
    assert member.recv_cq.wait() == completions(1, length=arrived, first=15)
    other.send(2)
    assert sorted(sharer.recv_cq.wait(2)) == completions(2, length=arrived)
    card.verbs.wait_event(Event.SRQ_LIMIT, srq.handle)


def test_a_stopped_card_reads_as_down_with_its_last_counters(lab, hca):
    """A monitor that fails on one file drops all cards of the host."""
    def read():
        return hca.guest.out(
            f"cd {hca.ports[0].sysfs} && grep . state rate lid gids/0 pkeys/0 "
            "counters/* hw_counters/* | grep -v -e resets -e cmd_").split("\n")

    with silence(lab), staying_dead(hca):
        before = read()
        stop(hca)
        assert read() == ["state:1: DOWN", *before[1:]]
        hca.guest.run(f"ibv_devinfo -d {hca.name} | grep PORT_DOWN && "
                      f"ibstat {hca.name} | grep Down")
    assert "counters/port_rcv_packets:0" not in before


@on_mem_free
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


@pytest.mark.parametrize("command", ["QUERY_FW", "INIT_HCA"])
def test_a_failure_while_the_card_starts_costs_no_timeout(hca, command):
    with coming_back(hca) as mark:
        hold(hca, command)
        fail(hca)
        fail_during(hca, command)
    assert re.findall("card stopped: (catastrophic|.*)",
                      hca.guest.log(mark)) == 2 * ["catastrophic"]


@on_tavor
def test_a_reset_does_not_bring_old_numbers_back(server, hca):
    """A peer's CM would take a new connection for an old one, and refuse."""
    seen = []
    for _ in range(2):
        strike(hca)
        with server.session("kernel") as verbs:
            card = verbs.open(hca)
            seen += [card.qp().qpn, card.rkey]
    assert len(set(seen)) == 4, seen


def test_unbind_does_not_wait_for_a_process(owners, hca):
    owners.close()
    process = hca.guest.start(f"exec stdbuf -oL ibv_asyncwatch -d {hca.name}")
    process.expect("async event FD")
    unbind(hca)
    process.expect("IBV_EVENT_DEVICE_FATAL")
    process.stop()
    assert bind(hca)


def test_devlink_has_the_dump_and_can_recover(lab):
    hca = lab.hcas[0]
    guest, before = hca.guest, reporter(hca)
    health(hca, "dump clear")
    guest.run(f"devlink health set pci/{hca.pci} reporter fw_fatal "
              "auto_recover false")
    mark = guest.mark()
    fail(hca)
    guest.await_log("auto_recover is off", mark)
    assert reporter(hca)["state"] == "error"
    dump = json.loads(health(hca, "dump show"))
    assert dump["reason"] == "catastrophic error: internal parity error"
    assert dump["error_buffer"] == [PARITY_ERROR << 24 | 1] + 15 * [0]

    health(hca, "recover")
    assert masters_the_bus(hca)
    guest.run(f"devlink health set pci/{hca.pci} reporter fw_fatal "
              "auto_recover true")
    strike(hca)
    eventually(lambda: reporter(hca)["state"], "healthy")
    after = reporter(hca)
    assert (after["error"], after["recover"]) == (before["error"] + 2,
                                                  before["recover"] + 2)


def test_a_card_that_cannot_be_reloaded_can_be_recovered(lab):
    hca = lab.hcas[1]
    with switched(hca, {"command-fault": "QUERY_FW,action=fail,count=0"}):
        assert hca.guest.run(f"devlink dev reload pci/{hca.pci}",
                             check=False).status
    assert reporter(hca)["state"] == "error"
    health(hca, "recover")
    hca.ports[0].wait_state("INIT")
    assert reporter(hca)["state"] == "healthy"


def test_resets_back_off_and_stop_while_other_cards_carry_on(lab):
    hca, other = lab.hcas
    guest = hca.guest
    guest.write(f"{hca.debugfs}/reset_backoff", 2)
    mark = guest.mark()
    with switched(hca, {"command-fault": "QUERY_FW,action=fail,count=0"}):
        fail(hca)
        guest.await_log("resetting the card", mark)
        guest.run(f"ibv_devinfo -d {other.name}")
        guest.await_log(f"{hca.pci}: giving up after 6 resets", mark)

    # Each wait lies between a failure and the next reset.
    times = [float(time) for time in re.findall(
        r"([\d.]+)\] .*: (?:card stopped|resetting the|cannot start)",
        guest.console(mark))]
    waits = [reset - failure for failure, reset in zip(times[::2], times[1::2])]
    assert len(waits) == 4
    assert all(wait > least - 0.1 for wait, least in zip(waits, (2, 4, 8, 8)))
    assert waits[-1] < 16
    assert hca.ports[0].attribute("state") == "1: DOWN"
    health(hca, "recover")
    hca.ports[0].wait_state("INIT")

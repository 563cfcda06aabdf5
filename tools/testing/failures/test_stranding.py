# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A kernel connection breaks no sooner than it would with its cable pulled."""

import time

import pytest

from harness.debug_guest import EITHER_KERNEL
from harness.failing import (activate, bind, fail, health, hold, staying_dead,
                             stop, strike, unbind)
from harness.family import on_mem_free, on_tavor
from harness.verbs import (Event, State, Status, Type, completions, connect,
                           exchange)
from harness.waiting import eventually
from lab import Card, Host, Lab

pytestmark = pytest.mark.early
pytest_plugins = ["harness.verbs_fixtures"]

HOURS = {"timeout": 30, "retry_cnt": 7}
WORKQUEUE = 1


@pytest.fixture(scope="module", params=EITHER_KERNEL)
def lab(request):
    cards = [Card(kind, "c0", "c1") for kind in ("arbel", "tavor")]
    with Lab([Host(cards, **request.param)], up="subnet") as lab:
        lab.stop_opensm()
        yield lab


@pytest.fixture(autouse=True)
def active_ports(lab):
    activate(lab)


def waiting(card, kind=Type.RC, port=1, **timers):
    """Return a connected QP with a receive posted."""
    qp, _ = connect(card.qp(kind), card.qp(kind), port, **timers)
    qp.recv()
    return qp


def is_silent(qp):
    return (qp.query()["state"] == State.RTS and not qp.recv_cq.poll()
            and not qp.send_cq.poll()
            and (Event.QP_FATAL, qp.handle) not in qp.context.verbs.events())


def assert_breaks(qp):
    assert qp.recv_cq.wait() == completions(1, Status.FLUSH)
    assert qp.query()["state"] == State.ERR
    assert qp.context.verbs.events().count((Event.QP_FATAL, qp.handle)) == 1


def test_it_is_silent_until_its_own_port_is_active(lab, hca, card):
    first, second = (waiting(card, port=port, **HOURS) for port in (1, 2))
    hca.ports[1].plug(False)
    try:
        strike(hca)
        first.send(2)
        strike(hca)
        assert is_silent(first) and is_silent(second)

        hca.guest.run(f"opensm --once --guid {hca.ports[0].guid:#x} "
                      "--log_file /run/opensm.log")
        assert_breaks(first)
        assert first.send_cq.wait(2) == completions(2, Status.FLUSH)
        assert is_silent(second)
    finally:
        hca.ports[1].plug(True)
    activate(lab)
    assert_breaks(second)

    first.modify(State.RESET)
    exchange(*connect(first, card.qp()))


@on_tavor
def test_or_until_its_retries_have_run_out(hca, card):
    """4.096 us * 2 ** 19 is 2.15 s, and there are three tries."""
    brief, patient = (waiting(card, timeout=19, retry_cnt=2),
                      waiting(card, **HOURS))
    start = time.monotonic()
    strike(hca)
    assert_breaks(brief)
    assert time.monotonic() - start > 3 * 2.147
    assert is_silent(patient)


def test_what_has_no_retries_breaks_at_once(hca, card):
    unreliable, endless = waiting(card, Type.UC), waiting(card, timeout=0)
    srq = card.srq()
    prepared, ready = card.qp(srq=srq), card.qp(srq=srq)
    for qp in (prepared, ready):
        qp.to_init()
    ready.to_rtr(endless)
    strike(hca)
    assert_breaks(unreliable)
    assert_breaks(endless)
    assert prepared.query()["state"] == ready.query()["state"] == State.ERR

    # No card says by itself that a QP in INIT has taken its last receive.
    strike(hca)
    assert [source for event, source in card.verbs.events()
            if event == Event.LAST_WQE] == [ready.handle]
    prepared.modify(State.ERR)
    card.verbs.wait_event(Event.LAST_WQE, prepared.handle)


@on_mem_free
def test_its_owner_does_not_wait_to_drain_it(hca, card):
    cq = card.cq(poll_context=WORKQUEUE)
    qp, _ = connect(card.qp(send_cq=cq, recv_cq=cq), card.qp(), **HOURS)
    qp.recv(3, id=-1)
    strike(hca)
    assert cq.tally() == (0, 0)
    card.verbs.call("drain", qp=qp.handle)
    assert cq.tally() == (0, 3)


@on_tavor
def test_it_breaks_when_the_card_is_left_stopped(hca, card):
    qp = waiting(card, **HOURS)
    strike(hca)
    assert is_silent(qp)
    with staying_dead(hca):
        stop(hca)
        assert_breaks(qp)


@on_mem_free
def test_it_breaks_when_the_card_is_given_up(hca, card):
    qp = waiting(card, **HOURS)
    hold(hca, "QUERY_FW")
    fail(hca)
    eventually(lambda: hca.get("held-commands"), ["QUERY_FW"])
    assert is_silent(qp)
    hca.guest.write(f"{hca.debugfs}/reset_backoff", 6)
    fail(hca)
    assert_breaks(qp)
    health(hca, "recover")


def rebind(hca):
    unbind(hca)
    assert bind(hca)


def reload(hca):
    hca.guest.run(f"devlink dev reload pci/{hca.pci}")


@pytest.mark.parametrize("remove", [rebind, reload])
@on_tavor
def test_it_breaks_before_its_device_is_removed(hca, card, remove):
    qp = waiting(card, **HOURS)
    strike(hca)
    assert is_silent(qp)
    remove(hca)
    assert (Event.QP_FATAL, qp.handle) in card.verbs.events()

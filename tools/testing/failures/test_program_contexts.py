# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Under libmthca, a context, its PDs and its regions outlive a reset."""

import contextlib
import errno
import re

import pytest

from harness.cq_lab import stat, switched
from harness.debug_guest import EITHER_KERNEL
from harness.failing import (activate, coming_back, fail, hold, staying_dead,
                             stop, strike)
from harness.verbs import (BUFFER_BYTES, PATTERN, Completion, Event, Layout,
                           Object, Opcode, Refused, State, Status, Type,
                           connect, exchange)
from harness.victims import LastPolls
from harness.waiting import eventually
from lab import Lab, pair
from lab.hca import cqs

pytest_plugins = ["harness.verbs_fixtures"]

# Enough for the page table to need more of the host's memory, with no IOMMU
LARGE_REGION = 256 << 20
# libmthca returns -2.
POLL_FAILED = 2


@pytest.fixture(scope="module", params=EITHER_KERNEL)
def lab(request):
    with Lab(pair("sinai", "tavor", provider="stock", **request.param),
             up="driver") as lab:
        yield lab


@pytest.fixture(autouse=True)
def active_ports(lab):
    activate(lab)


@pytest.fixture
def user(server):
    with server.session("user") as verbs:
        yield verbs


def errno_of(action):
    try:
        action()
    except Refused as refusal:
        return refusal.errno
    return 0


def region(card, length=2 * BUFFER_BYTES):
    """One that is larger than the context's buffer has memory of its own."""
    return Object(card, "mr", length=length)


def read_all(reader, owner):
    """Have one context read another's whole buffer.  Returns the status."""
    qp, _ = connect(reader.qp(), owner.qp())
    qp.send(1, Layout(length=BUFFER_BYTES), Opcode.READ,
            remote_addr=owner.addr, rkey=owner.rkey)
    return qp.send_cq.wait()[0].status


def test_old_regions_and_addresses_serve_new_queues(lab, user, hca):
    owner, reader = user.open(hca), user.open(hca)
    owner.fill()
    address = owner.ah(dlid=owner.lid())
    for _ in range(2):
        reader.clear()
        strike(hca)
        activate(lab)
        assert read_all(reader, owner) == Status.SUCCESS
        assert reader.holds(PATTERN[:BUFFER_BYTES])

    srq = owner.srq()
    a, b = connect(owner.qp(Type.UD), owner.qp(Type.UD, srq=srq))
    a.destination["ah"] = address.handle
    srq.recv(id=5)
    a.send()
    assert b.recv_cq.wait() == [Completion(5, length=b.header + 8)]


def test_old_queues_stay_dead_and_harm_nobody(lab, user, hca):
    guest, others = hca.guest, cqs(hca)
    card = user.open(hca)
    cq, srq = card.cq(), card.srq()
    a, b = connect(*(card.qp(send_cq=cq, recv_cq=cq) for _ in range(2)))
    fresh, member = (card.qp(Type.UD, cq, cq) for _ in range(2))
    membership = member.join()
    (old_cqn,), old_srqs = cqs(hca).keys() - others, hca.get("srqs")
    strike(hca)
    user.wait_event(Event.DEVICE_FATAL, 0)
    activate(lab)

    # Until the process makes a queue, its doorbells do not reach the card.
    ignored = stat(hca, "doorbells-ignored")
    a.send()
    eventually(lambda: errno_of(cq.poll), POLL_FAILED)
    user.open(hca).cq()
    for verb in (fresh.to_init, lambda: a.modify(State.SQD), member.join,
                 srq.query, lambda: srq.modify(limit=1),
                 lambda: card.qp(send_cq=cq, recv_cq=cq)):
        assert errno_of(verb) == errno.EIO
    b.send()
    assert stat(hca, "doorbells-ignored") == ignored

    stranger = connect(*(user.open(hca).qp() for _ in range(2)))
    own = connect(card.qp(), card.qp())
    for parts in ({"send_cq": cq}, {"recv_cq": cq}, {"srq": srq}):
        assert errno_of(lambda: card.qp(**parts)) == errno.EIO
    card.srq()
    assert not set(old_srqs) & set(hca.get("srqs"))
    assert old_cqn & 0xffff not in {cqn & 0xffff for cqn in cqs(hca)}
    assert len({qp.qpn & 0xffff
                for qp in (a, b, fresh, member, *stranger, *own)}) == 8

    logged = len(guest.qemu_log.read_text())
    a.send()
    assert errno_of(cq.poll) == POLL_FAILED
    assert stat(hca, "doorbells-ignored") == ignored + 1
    exchange(*stranger)
    exchange(*own)
    assert a.query()["state"] == State.ERR
    a.modify(State.ERR)
    a.modify(State.RESET)
    assert errno_of(a.to_init) == errno.EIO
    membership.destroy()

    # In Tavor mode a poll rings a doorbell, here for a CQ that is gone.
    guest.allow_breaches("stray-doorbell")
    assert re.findall("breach (.*)", guest.qemu_log.read_text()[logged:]
                      ) == (hca.kind == "tavor") * [
        f"stray-doorbell: there is no CQ {old_cqn:#x}"]


def test_an_old_context_reaches_no_other_process(lab, user, hca):
    old = user.open(hca)
    strike(hca)
    activate(lab)
    other = user.open(hca)
    other.fill()
    qp, _ = connect(old.qp(), old.qp())
    qp.send(1, opcode=Opcode.READ, remote_addr=other.addr, rkey=other.rkey)
    assert qp.send_cq.wait()[0].status == Status.REM_ACCESS
    assert old.holds(bytes(64)) and other.rkey != old.rkey


@contextlib.contextmanager
def away(hca, moment):
    """The card is left stopped, or its hand-over is stuck in a command."""
    if moment == "stopped":
        with staying_dead(hca):
            stop(hca)
            yield
        return
    with coming_back(hca):
        hold(hca, moment)
        fail(hca)
        eventually(lambda: hca.get("held-commands"), [moment])
        yield
        assert hca.get("held-commands") == [moment]
        hca.set("release-commands", True)


@pytest.mark.parametrize("hca, moment", [
    pytest.param(which, moment, id=f"{name}-{moment}",
                 marks=() if which == quick else pytest.mark.soak)
    for which, name in enumerate(("mem-free", "tavor"))
    for moment, quick in (("stopped", 0), ("INIT_HCA", 1), ("INIT_IB", 0))
], indirect=["hca"])
def test_no_call_waits_for_the_reset(lab, user, hca, moment):
    pages = stat(hca, "icm-pages")
    card = user.open(hca)
    region(card, LARGE_REGION)
    srq, qp = card.srq(), card.qp(Type.UD)
    qp.to_init()
    qp.join()
    with away(hca, moment):
        for verb in (card.cq, card.srq, lambda: region(card)):
            assert errno_of(verb) == errno.ENETDOWN
        for verb in (qp.to_init, qp.join, srq.query):
            assert errno_of(verb) == errno.EIO
        Object(card, "pd")
        user.call("limits", card=card.handle)
        assert qp.query()["state"] == State.ERR
        qp.modify(State.ERR)
        user.call("close")
        assert "PORT_DOWN" in hca.guest.out(f"ibv_devinfo -d {card.name}")
        newcomer = LastPolls(hca, fork=1, sends=1, receives=1)

    eventually(lambda: stat(hca, "icm-pages"), pages)
    activate(lab)
    newcomer.go_on()
    newcomer.await_completions(2)
    newcomer.job.stop()


def test_a_child_from_before_the_reset_gets_its_doorbells_back(lab, hca):
    child = LastPolls(hca, fork=1, sends=1, receives=1)
    strike(hca)
    activate(lab)
    child.go_on()
    child.await_completions(2)
    child.job.stop()


def test_a_reset_gives_the_card_nothing_of_a_programs(lab, user, hca):
    def commands():
        before = stat(hca, "command-SW2HW_MPT")
        strike(hca)
        return stat(hca, "command-SW2HW_MPT") - before

    alone = commands()
    card = user.open(hca)
    for _ in range(30):
        region(card)
    assert commands() == alone

    # A failure on the way leaves the rest for the next attempt.
    activate(lab)
    with switched(hca, {"command-fault": "SW2HW_MPT,action=fail,skip=20"}):
        assert errno_of(card.cq) == errno.EIO
    exchange(*connect(card.qp(), card.qp()))

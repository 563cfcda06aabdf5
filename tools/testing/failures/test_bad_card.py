# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What a card gets wrong is dropped and counted, or stops the card."""

import collections
import contextlib
import re

import pytest

from harness import kmod
from harness.cq_lab import driver_counter, stat, switched
from harness.debug_guest import DEBUG, HOURS, SEED, forms
from harness.failing import activate, coming_back
from harness.verbs import Event, Refused, State, Type, completions, connect
from harness.waiting import eventually
from lab import Lab, pair
from lab.hca import cqs

pytest_plugins = ["harness.verbs_fixtures"]
pytestmark = pytest.mark.debug

COMPLETION, DRAINED, CQ_FAILED, CARD_FAILED, PORT, COMMAND = 0, 3, 4, 8, 9, 10
DDR_CORRECTED, OVERFLOW, SRQ_FAILED, UNKNOWN = 14, 15, 18, 200
COMPLETION_EQ = 1
SOFTIRQ = 0
KINDS = ("replies", "cqes", "events")
DEPTH = 250


@pytest.fixture(scope="module")
def lab():
    with Lab(pair("sinai", "tavor", **DEBUG), up="subnet",
             lifetime=4 * HOURS) as lab:
        lab.stop_opensm()
        yield lab
        lab.unload()
        assert not lab.guests[0].scan_leaks()


def invent(hca, kind, **fields):
    hca.set("invent-events", ",".join(
        f"{name}={value}" for name, value in {"type": kind, **fields}.items()))


@contextlib.contextmanager
def dropping(hca, count):
    before = driver_counter(hca, "bad_events")
    yield
    eventually(lambda: driver_counter(hca, "bad_events"), before + count)


def new_cq(card, **arguments):
    others = cqs(card.hca)
    cq = card.cq(**arguments)
    cqn, = cqs(card.hca).keys() - others
    return cq, cqn


def test_a_late_event_spares_the_next_user_of_the_index(hca, card):
    cq = card.cq()
    old = card.qp(send_cq=cq, recv_cq=cq)
    old.destroy()
    qp = card.qp(send_cq=cq, recv_cq=cq)
    assert (qp.qpn ^ old.qpn) & 0xffff == 0

    with dropping(hca, 1):
        invent(hca, DRAINED, subject=old.qpn)
    invent(hca, DRAINED, subject=qp.qpn)
    card.verbs.wait_event(Event.SQ_DRAINED, qp.handle)
    assert card.verbs.events() == [(Event.SQ_DRAINED, qp.handle)]


def test_events_for_a_cq_that_is_being_destroyed(hca, card):
    for _ in range(5):
        cq, cqn = new_cq(card)
        before = stat(hca, "command-HW2SW_CQ")
        with switched(hca, {"command-fault": "HW2SW_CQ,action=delay,ms=50"}):
            invent(hca, COMPLETION, subject=cqn, eq=COMPLETION_EQ, count=2000)
            cq.destroy()
        assert stat(hca, "command-HW2SW_CQ") == before + 1
        with dropping(hca, 100):
            invent(hca, COMPLETION, subject=cqn, eq=COMPLETION_EQ, count=100)


@pytest.mark.parametrize("end", [lambda qp: qp.modify(State.RESET),
                                 lambda qp: qp.destroy()],
                         ids=["reset", "destroy"])
def test_no_completion_event_outlives_its_qp(hca, card, end):
    """It would use up the arming with which IPoIB closes an interface."""
    cq, cqn = new_cq(card, poll_context=SOFTIRQ)
    a, b = connect(card.qp(send_cq=cq), card.qp())
    b.recv()
    with switched(hca, {"suppress-msix": True}):
        a.send(id=-1)
        eventually(lambda: cqs(hca)[cqn]["armed"], False)
        end(a)
        # The core arms it again once it has heard of the event.
        eventually(lambda: cqs(hca)[cqn]["armed"], True)


def test_repeated_and_invented_tokens_complete_nothing(hca, card):
    qp = card.qp()
    qp.to_init()
    with dropping(hca, 20), switched(
            hca, {"command-fault": "QUERY_QP,action=repeat,count=20"}):
        qp.call("query", times=20, qp=qp.handle)
    with dropping(hca, 16):
        for slot in range(16):
            invent(hca, COMMAND, subject=slot)
    assert qp.query()["port"] == 1


def test_an_srq_error_reaches_its_owner(hca, card):
    srq = card.srq()
    srqn, = hca.get("srqs")
    invent(hca, SRQ_FAILED, subject=srqn)
    card.verbs.wait_event(Event.SRQ_ERR, srq.handle)


def test_senseless_events_cannot_flood_the_log(hca):
    def logged():
        invent(hca, DDR_CORRECTED)
        return "corrected an error in its memory" in hca.guest.log(mark)

    mark = hca.guest.mark()
    # An earlier test may have used up the log's allowance.
    eventually(logged, True)
    for kind in (UNKNOWN, PORT, COMMAND):
        with dropping(hca, 1000):
            invent(hca, kind, count=1000)
    assert hca.guest.log(mark).count(hca.pci) < 100


def poll_ids(cq):
    ids = []
    while runs := [value for name, value
                   in cq.call("poll", cq=cq.handle).items()
                   if name.startswith("run")]:
        for count, first in (map(int, run.split()[:2]) for run in runs):
            ids += range(first, first + count)
    return ids


def await_messages(hca, count):
    """Traps, which the port sends to itself, are counted too."""
    eventually(lambda: stat(hca, "messages-received") >= count, True)


@contextlib.contextmanager
def lying(hca, lies):
    with switched(hca, {"spare-mads": True} | lies):
        yield stat(hca, "messages-received")


def test_a_request_whose_cqe_is_garbled_still_completes(hca, card):
    """Its owner would wait for ever, and keep the card from being reset."""
    a, b = connect(card.qp(max_send_wr=DEPTH), card.qp(max_recv_wr=DEPTH))
    hca.set("corrupt-seed", SEED)
    before = driver_counter(hca, "bad_cqes")
    b.recv(DEPTH)
    with lying(hca, {"corrupt-cqes-ppm": 300_000}) as received:
        a.send(DEPTH - 1)
        await_messages(hca, received + DEPTH - 1)
    a.send(id=DEPTH - 1)
    for cq in (a.send_cq, b.recv_cq):
        ids = []
        eventually(lambda: ids.extend(poll_ids(cq)) or DEPTH - 1 in ids, True)
        assert ids == list(range(DEPTH))
    assert driver_counter(hca, "bad_cqes") > before


def test_a_datagram_whose_cqe_is_garbled_counts_as_sent(hca, verbs):
    """If a MAD fails after its answer, the core ends its query twice."""
    card = verbs.open(hca)
    a, _ = connect(card.qp(Type.UD, send_cq=card.cq(DEPTH), max_send_wr=DEPTH),
                   card.qp(Type.UD))
    # Some other seeds turn a success into a credible error.
    hca.set("corrupt-seed", 1)
    before = stat(hca, "corrupt-cqes")
    with lying(hca, {"corrupt-cqes-ppm": 10 ** 6}):
        a.send(20)
        eventually(lambda: stat(hca, "corrupt-cqes"), before + 20)
    a.send(id=20)
    assert a.send_cq.wait(21) == completions(21)


def post_and_query(card):
    """Give the card much to lie about; return the IDs that were polled."""
    srq = card.srq(DEPTH)
    by_core = card.cq(8 * DEPTH, poll_context=SOFTIRQ)
    by_test = card.cq(DEPTH)
    deep = {"max_send_wr": DEPTH, "send_cq": by_core, "recv_cq": by_core}
    pairs = [connect(card.qp(kind, **deep), card.qp(kind, **deep, **receiver))
             for kind, receiver in ((Type.RC, {"max_recv_wr": DEPTH}),
                                    (Type.RC, {"srq": srq}),
                                    (Type.UD, {"max_recv_wr": DEPTH}))]
    polled = connect(*(card.qp(send_cq=by_test, recv_cq=by_test)
                       for _ in range(2)))

    lies = {f"corrupt-{kind}-ppm": 10 ** 6 for kind in KINDS}
    with lying(card.hca, lies | {"corrupt-cqes-ppm": 600_000}) as received:
        for (a, b), receiver in zip(pairs, (None, srq, None)):
            (receiver or b).recv(DEPTH, id=-1)
            a.send(DEPTH, id=-1)
        polled[1].recv(16, id=100)
        polled[0].send(16, id=200)
        await_messages(card.hca, received + 3 * DEPTH + 16)

        questions = [kmod.request("query", qp=qp.handle)
                     for each in pairs for qp in each] + [
            kmod.request("query_srq", srq=srq.handle),
            kmod.request("query_port", card=card.handle),
            kmod.request("member", card=card.handle, qp=pairs[2][0].handle)]
        card.verbs.server.ask_all([f"kernel 20 {line}"
                                   for line in 8 * questions])

        ids = poll_ids(by_test)
        assert sum(by_core.tally()) <= 6 * DEPTH
    return ids


@forms("goal", 1000, 100_000)
def test_corrupt_replies_cqes_and_events(lab, server, hca, goal):
    def lies():
        return {kind: stat(hca, f"corrupt-{kind}") - before[kind]
                for kind in KINDS}

    before = {kind: stat(hca, f"corrupt-{kind}") for kind in KINDS}
    hca.set("corrupt-seed", SEED)
    mark = hca.guest.mark()
    while sum(lies().values()) < goal:
        with server.session("kernel") as verbs:
            ids = collections.Counter(post_and_query(verbs.open(hca)))
        assert ids.keys() <= {*range(100, 116), *range(200, 216)}
        assert set(ids.values()) <= {1}, ids
    print(lies())
    assert all(lies().values()) and driver_counter(hca, "bad_cqes")
    assert "card stopped" not in hca.guest.log(mark)


def test_an_impossible_qp_state_is_an_error(hca, card):
    qp = card.qp()
    qp.to_init()
    hca.set("command-fault", "QUERY_QP,action=patch,offset=8,value=0xffffffff")
    with pytest.raises(Refused):
        qp.query()
    assert qp.query()["port"] == 1


@pytest.mark.parametrize("kind, fields, reason", [
    (UNKNOWN, {"count": 10 ** 9}, r"it floods event queue \d"),
    pytest.param(CARD_FAILED, {}, "it raised a fatal event",
                 marks=pytest.mark.soak),
    pytest.param(OVERFLOW, {"eq": COMPLETION_EQ}, r"event queue \d overflowed",
                 marks=pytest.mark.soak)],
    ids=["flood", "fatal", "overflow"])
def test_the_card_is_reset(lab, hca, kind, fields, reason):
    with coming_back(hca) as mark:
        invent(hca, kind, **fields)
    assert re.search(f"card stopped: {reason}", hca.guest.log(mark))
    activate(lab)

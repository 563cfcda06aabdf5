# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Inline data, receiver-not-ready, SRQs and draining: see receiving.rst."""

import errno
import time

import pytest

from harness import family
from harness.verbs import (GRH_BYTES, INLINE, PATTERN, SIGNALED, Completion,
                           Event, Layout, Opcode, Refused, State, Status, Type,
                           completions, connect, exchange, switched)
from harness.waiting import eventually
from lab import Lab

pytest_plugins = ["harness.verbs_fixtures"]
POLL_DIRECT, POLL_WORKQUEUE = 3, 1
each_type = pytest.mark.parametrize("kind", Type, ids=lambda kind: kind.name)
kernel_only = pytest.mark.parametrize("verbs", ["kernel"], indirect=True)


@pytest.fixture(scope="module")
def lab():
    with Lab(family.unlike(), up="subnet") as lab:
        lab.stop_opensm()
        yield lab


def counter(context, name):
    """Return a function that says how far a counter of the model has risen."""
    start = context.hca.get("stats")[name]
    return lambda: context.hca.get("stats")[name] - start


@each_type
def test_inline_is_copied_at_post_time_and_chosen_per_request(near, far, kind):
    sender, receiver = connect(
        near.qp(kind, max_send_sge=3, max_inline_data=64), far.qp(kind))
    pieces = Layout(3, 7, gap=-10, offset=21)
    message = b"".join(PATTERN[span] for span in pieces.spans(0))
    near.fill(64)
    far.fill(128)
    # The second message's place is first, lest its header cover the other.
    for n in (0, 1):
        offset = GRH_BYTES - receiver.header + 21 * (1 - n)
        receiver.recv(1, Layout(length=64, offset=offset), id=n)
    with switched(near.hca, "pause-sends"):
        sender.send(1, pieces, flags=SIGNALED | INLINE, id=0)
        sender.send(1, pieces, id=1)
        near.clear(64)
    assert sender.send_cq.wait(2) == completions(2)
    assert receiver.recv_cq.wait(2) == completions(
        2, length=receiver.header + 21)
    far.clear(GRH_BYTES)
    assert far.holds(bytes(GRH_BYTES + 21) + message)


def test_inline_rdma_write(near, far):
    sender, _ = connect(near.qp(max_inline_data=90), far.qp())
    near.fill(100)
    sender.send(1, Layout(length=90), Opcode.WRITE, SIGNALED | INLINE,
                remote_addr=far.addr, rkey=far.rkey)
    assert sender.send_cq.wait() == completions(1)
    assert far.holds(PATTERN[:90] + bytes(10))


@kernel_only
@each_type
def test_too_much_inline_data_names_its_request(near, far, kind):
    sender, receiver = connect(near.qp(kind, max_inline_data=50), far.qp(kind))
    most = sender.granted["max_inline_data"]
    receiver.recv(2, Layout(length=512))
    with pytest.raises(Refused) as refusal:
        sender.send(4, Layout(length=most - 1), flags=SIGNALED | INLINE, grow=1)
    assert refusal.value.errno == errno.EINVAL
    assert refusal.value.reply["posted"] == 2
    assert sender.send_cq.wait(2) == completions(2)
    assert receiver.recv_cq.wait(2) == [
        Completion(n, length=receiver.header + most - 1 + n) for n in (0, 1)]
    exchange(sender, receiver)


@pytest.mark.parametrize("flags", [0, INLINE], ids=["pointer", "inline"])
def test_rnr_retries_run_out(near, far, flags):
    for retries in (0, 1, 6):
        sender, _ = connect(near.qp(max_inline_data=8), far.qp(),
                            rnr_retry=retries)
        naks = counter(near, "rnr-naks-received")
        with switched(near.hca, "pause-sends"):
            sender.send(2, flags=flags)
        assert sender.send_cq.wait(2) == [Completion(0, Status.RNR_RETRY_EXC),
                                          Completion(1, Status.FLUSH)]
        assert naks() == retries + 1
        assert sender.query()["state"] == State.ERR


def test_rnr_retries_wait_for_the_receivers_timer(near, far):
    sender, receiver = far.qp(), near.qp()
    for qp, peer, timer in ((sender, receiver, 1), (receiver, sender, 25)):
        qp.to_init()
        qp.to_rtr(peer, min_rnr_timer=timer)
        qp.to_rts(rnr_retry=3)
    start = time.monotonic()
    sender.send()
    assert sender.send_cq.wait() == [Completion(0, Status.RNR_RETRY_EXC)]
    # Code 25 is 61.44 ms.  Load can only lengthen the wait.
    assert time.monotonic() - start > 3 * 0.06


def test_seven_rnr_retries_mean_for_ever(near, far):
    srq = far.srq()
    sender, receiver = connect(near.qp(), far.qp(srq=srq), rnr_retry=7)
    naks = counter(near, "rnr-naks-received")
    sender.send()
    eventually(lambda: naks() > 20)
    assert not sender.send_cq.poll()
    srq.recv()
    assert sender.send_cq.wait() == completions(1)
    assert receiver.recv_cq.wait() == completions(1, length=8)


@pytest.mark.parametrize("kind", [Type.UC, Type.UD], ids=["UC", "UD"])
def test_unreliable_messages_without_a_receive_are_lost(near, far, kind):
    sender, receiver = connect(near.qp(kind), far.qp(kind))
    dropped = counter(far, "packets-dropped")
    sender.send(1, Layout(length=5))
    assert sender.send_cq.wait() == completions(1)
    eventually(lambda: dropped() > 0)
    exchange(sender, receiver)


@each_type
def test_error_leaves_the_srq_to_the_next_qp(verbs, near, far, kind):
    srq, cq = near.srq(), near.cq()
    srq.recv(10)
    sender, qp = connect(far.qp(kind), near.qp(kind, recv_cq=cq, srq=srq))
    arrival = qp.header + 8
    sender.send(3)
    assert cq.wait(3) == completions(3, length=arrival)

    with switched(near.hca, "pause-sends"):
        qp.send(2, flags=0)
        qp.modify(State.ERR)
    assert qp.send_cq.wait(2) == completions(2, Status.FLUSH)
    verbs.wait_event(Event.LAST_WQE, qp.handle)
    assert not cq.poll()
    qp.destroy()

    sender, _ = connect(far.qp(kind), near.qp(kind, recv_cq=cq, srq=srq))
    sender.send(7)
    assert cq.wait(7) == completions(7, length=arrival, first=3)
    assert verbs.events() == [(Event.LAST_WQE, qp.handle)]


def test_srq_buffers_are_reclaimed_by_a_loopback_qp(near):
    srq = near.srq()
    srq.recv(10)
    qp = near.qp(srq=srq)
    qp.to_init()
    qp.to_rtr(qp)
    qp.to_rts(rnr_retry=0)
    qp.send(11, Layout(sges=0))
    assert qp.send_cq.wait(11) == [*completions(10),
                                   Completion(10, Status.RNR_RETRY_EXC)]
    assert qp.recv_cq.wait(10) == completions(10)


def test_destroying_an_srq_completes_nothing(near):
    srq = near.srq()
    srq.recv(10)
    qp = near.qp(srq=srq)
    qp.to_init()
    qp.destroy()
    srq.destroy()
    assert not qp.recv_cq.poll()


def test_unpolled_receives_of_a_destroyed_qp_free_their_srq_slots(near, far):
    srq = near.srq(7)
    srq.recv(7)
    sender, qp = connect(far.qp(), near.qp(srq=srq))
    sender.send(7)
    assert sender.send_cq.wait(7) == completions(7)
    qp.destroy()
    assert not qp.recv_cq.poll()
    srq.recv(7)


def test_srq_limit_fires_once_per_arming(verbs, near, far):
    srq = near.srq()
    sender, qp = connect(far.qp(), near.qp(srq=srq))

    def consume(count):
        sender.send(count)
        assert len(qp.recv_cq.wait(count)) == count
        sender.send_cq.wait(count)

    for arming in (1, 2):
        srq.recv(10)
        srq.modify(limit=5)
        consume(5)
        assert srq.query()["limit"] == 5
        consume(1)
        verbs.wait_event(Event.SRQ_LIMIT, srq.handle, arming)
        assert srq.query()["limit"] == 0
        consume(4)
    # Events keep their order, so a surplus one would come before this.
    qp.modify(State.ERR)
    verbs.wait_event(Event.LAST_WQE, qp.handle)
    assert verbs.events() == [(Event.SRQ_LIMIT, srq.handle)] * 2 + [
        (Event.LAST_WQE, qp.handle)]


def bring_to(qp, peer, state):
    qp.to_init()
    if state != State.INIT:
        qp.to_rtr(peer)
    if state > State.RTR:
        qp.to_rts()
    if state == State.SQE:
        qp.send(id=-1, lkey=qp.context.lkey ^ 0x5a5a00)
    elif state > State.RTS:
        qp.modify(state)
    eventually(lambda: qp.query()["state"], state)


def drain(verbs, near, peer, state, srq, poll_context):
    send_cq, recv_cq = (near.cq(poll_context=poll_context) for _ in range(2))
    qp = near.qp(peer.kind, send_cq, recv_cq, srq)
    bring_to(qp, peer, state)
    sends = 3 if state >= State.RTS else 0
    receives = 0 if srq else 4
    with switched(near.hca, "pause-sends"):
        if sends:
            qp.send(sends, flags=0, id=-1)
        if receives:
            qp.recv(receives, id=-1)
        verbs.call("drain", qp=qp.handle)
    assert (send_cq.tally(), recv_cq.tally()) == ((0, sends), (0, receives))
    if srq:
        verbs.wait_event(Event.LAST_WQE, qp.handle)


@kernel_only
@each_type
@pytest.mark.parametrize("shared", [False, True], ids=["rq", "srq"])
def test_drain_in_every_state(verbs, near, far, kind, shared):
    peer = far.qp(kind)
    srq = near.srq() if shared else None
    if srq:
        srq.recv(4, id=-1)
    # An RC QP has no send-error state, and RESET cannot be drained.
    states = [state for state in State if state != State.RESET
              and (kind, state) != (Type.RC, State.SQE)]
    readings = (True, False) if near.hca.kind in family.MEM_FREE else (True,)
    for reading in readings:
        with switched(near.hca, "flush-late-receives", reading):
            for state in states:
                drain(verbs, near, peer, state, srq, POLL_WORKQUEUE)
            drain(verbs, near, peer, State.RTS, srq, POLL_DIRECT)


@kernel_only
def test_drain_of_a_qp_that_waits_for_a_receiver(verbs, near, far):
    cq = near.cq(poll_context=POLL_WORKQUEUE)
    qp, peer = connect(near.qp(Type.RC, cq, cq), far.qp())
    naks = counter(near, "rnr-naks-received")
    peer.recv(2)
    qp.recv(3, id=-1)
    qp.send(6, id=-1)
    eventually(lambda: naks() > 0)
    verbs.call("drain", qp=qp.handle)
    assert cq.tally() == (2, 4 + 3)

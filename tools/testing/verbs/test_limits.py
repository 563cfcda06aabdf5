# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Each advertised size works, one beyond is refused, and the log says why."""

import errno
import re
from collections import Counter

import pytest

from harness import family
from harness.verbs import (GRH_BYTES, INLINE, PATTERN, SIGNALED, SPACES, Layout,
                           Opcode, Refused, State, Type, completions, connect,
                           switched)
from harness.waiting import eventually
from lab import CARDS, Lab

pytest_plugins = ["harness.verbs_fixtures"]
CAPS = ("max_send_wr", "max_recv_wr", "max_send_sge", "max_recv_sge",
        "max_inline_data")
LARGEST_WQE = {"tavor": 1008, "arbel-compat": 1008, "arbel": 496, "sinai": 496}
each_card = pytest.mark.parametrize("near", CARDS, indirect=True)
each_type = pytest.mark.parametrize("kind", Type, ids=lambda kind: kind.name)
# Filling the largest queues is slow, so `make test` takes a sample.
SAMPLE = ("tavor-kernel-RC", "arbel-kernel-UD", "arbel-user-RC",
          "sinai-user-UC")
each_combination = pytest.mark.parametrize("near, verbs, kind", [
    pytest.param(card, space, kind, id=name,
                 marks=() if name in SAMPLE else pytest.mark.soak)
    for card in CARDS for space in SPACES for kind in Type
    for name in [f"{card}-{space}-{kind.name}"]], indirect=["near", "verbs"])


@pytest.fixture(scope="module")
def lab():
    with Lab(family.alike(provider="stock", cpus=1), up="subnet") as lab:
        lab.stop_opensm()
        yield lab


def send_overhead(kind):
    return 64 if kind == Type.UD else 32


def largest_cap(context, kind):
    limits = context.limits
    return {"max_send_wr": limits["max_qp_wr"],
            "max_recv_wr": limits["max_qp_wr"],
            "max_send_sge": limits["max_send_sge"],
            "max_recv_sge": limits["max_recv_sge"],
            "max_inline_data":
                LARGEST_WQE[context.hca.kind] - send_overhead(kind) - 4}


def cap_of(reply):
    return {name: reply[name] for name in CAPS}


def assert_above(context, action, attribute, asked, largest):
    code, line = context.verbs.explained(action)
    assert code == errno.EINVAL
    assert re.fullmatch(
        rf"\w+: {attribute} {asked} is above the limit of {largest}", line)


def assert_no_room(post):
    with pytest.raises(Refused) as refusal:
        post()
    assert refusal.value.reply["posted"] == 0


def carry(sender, receiver, queue, count, sges):
    """Fill a receive queue, and then use it up, with a byte in each segment.

    Both lists run backwards with different gaps, so that the bytes arrive
    right only if every segment was followed.
    """
    source = Layout(sges, 1, gap=-3, step=1, slots=5000, offset=3 * sges)
    target = Layout(sges, 1, gap=-2, step=2 * sges, slots=500,
                    offset=2 * sges)
    size = target.offset + target.slots * target.step
    # The header, and with it the first byte, goes where nobody looks.
    grh = {"grh_addr": receiver.context.addr + size} if receiver.header else {}
    sender.context.fill(source.offset + source.slots)
    receiver.context.clear(size)

    queue.recv(count, target, **grh)
    assert_no_room(queue.recv)
    depth = sender.granted["max_send_wr"]
    with switched(sender.context.hca, "pause-sends"):
        sender.send(count, source)
        if count == depth:
            assert_no_room(sender.send)
    assert sender.send_cq.wait(count) == completions(count)
    assert receiver.recv_cq.wait(count) == completions(
        count, length=receiver.header + sges)

    expected = bytearray(size)
    for n in range(max(0, count - target.slots), count):
        for read, write in [*zip(source.spans(n), target.spans(n))][len(grh):]:
            expected[write] = PATTERN[read]
    assert receiver.context.holds(expected)


def carry_inline(sender, receiver):
    length = sender.granted["max_inline_data"]
    sender.context.fill(length)
    receiver.recv(1, Layout(length=receiver.header + length,
                            offset=GRH_BYTES - receiver.header))
    assert_no_room(lambda: sender.send(1, Layout(length=length + 1),
                                       flags=SIGNALED | INLINE))
    sender.send(1, Layout(length=length), flags=SIGNALED | INLINE)
    assert sender.send_cq.wait() == completions(1)
    assert receiver.recv_cq.wait() == completions(
        1, length=receiver.header + length)
    receiver.context.clear(GRH_BYTES)
    assert receiver.context.holds(bytes(GRH_BYTES) + PATTERN[:length])


def carry_rdma(requester, responder, opcode, sges):
    near, far = requester.context, responder.context
    scattered = Layout(sges, 3, gap=5)
    size = 5 * sges
    source, target = (near, far) if opcode == Opcode.WRITE else (far, near)
    source.fill(size)
    target.clear(size)
    requester.send(1, scattered, opcode, remote_addr=far.addr, rkey=far.rkey)
    assert requester.send_cq.wait() == completions(1)
    if opcode == Opcode.WRITE:
        expected = b"".join(PATTERN[span] for span in scattered.spans(0))
    else:
        expected = b"".join(PATTERN[3 * i:3 * i + 3] + bytes(2)
                            for i in range(sges))
    assert target.holds(expected.ljust(size, b"\0"))


def use_to_the_full(sender, receiver):
    granted = sender.granted
    carry(sender, receiver, receiver, granted["max_send_wr"],
          granted["max_send_sge"])
    carry_inline(sender, receiver)
    if sender.kind != Type.UD:
        carry_rdma(sender, receiver, Opcode.WRITE, granted["max_send_sge"])
    if sender.kind == Type.RC:
        carry_rdma(sender, receiver, Opcode.READ,
                   sender.context.limits["max_sge_rd"])


@each_combination
def test_qp_with_every_maximum_at_once(near, far, kind):
    cap = largest_cap(near, kind)
    sender, receiver = connect(near.qp(kind, **cap), far.qp(kind, **cap))
    assert cap_of(sender.granted) == cap
    use_to_the_full(sender, receiver)


@each_card
@each_type
def test_qp_beyond_each_maximum(near, kind):
    cq = near.cq()
    small = {"max_send_wr": 1, "max_recv_wr": 1}
    for name, largest in largest_cap(near, kind).items():
        cap = small | {name: largest + 1}
        assert_above(near, lambda: near.qp(kind, cq, cq, **cap), name,
                     largest + 1, largest)


@each_combination
def test_largest_srq(near, far, kind):
    count, sges = far.limits["max_srq_wr"], far.limits["max_srq_sge"]
    srq = far.srq(count, sges)
    assert (srq.granted["max_wr"], srq.granted["max_sge"]) == (count, sges)
    sender, receiver = connect(
        near.qp(kind, max_send_wr=count, max_send_sge=sges),
        far.qp(kind, recv_cq=far.cq(count), srq=srq))
    carry(sender, receiver, srq, count, sges)


@each_card
def test_srq_beyond_each_maximum(near):
    count, sges = near.limits["max_srq_wr"], near.limits["max_srq_sge"]
    assert_above(near, lambda: near.srq(count + 1, 1), "max_wr", count + 1,
                 count)
    assert_above(near, lambda: near.srq(1, sges + 1), "max_sge", sges + 1, sges)
    srq = near.srq(15)
    srq.modify(limit=15)
    assert_above(near, lambda: srq.modify(limit=16), "srq_limit", 16, 15)


def test_largest_cq_holds_that_many(near, far):
    entries, depth = near.limits["max_cqe"], near.limits["max_qp_wr"]
    cq = near.cq(entries)
    assert cq.granted["cqe"] == entries
    for first in range(0, entries, depth):
        qp, _ = connect(near.qp(Type.UC, cq, max_send_wr=depth),
                        far.qp(Type.UC))
        qp.send(min(depth, entries - first), Layout(sges=0), id=first)
    eventually(lambda: any(each["outstanding"] == entries
                           for each in near.hca.get("cqs")))
    assert sorted(cq.poll()) == completions(entries)
    assert not near.verbs.events()


@each_card
def test_cq_beyond_the_maximum(near):
    largest = near.limits["max_cqe"]
    # libmthca rounds the request up before the driver sees it.
    asked = largest + 1 if near.verbs.space == "kernel" else 2 * largest + 1
    assert_above(near, lambda: near.cq(largest + 1), "cqe", asked, largest)


@each_card
def test_attributes_at_and_beyond_their_limits(near, far):
    limits = near.limits
    qp, peer = near.qp(), far.qp()
    for step, name, largest in (
            (qp.to_init, "pkey_index", limits["max_pkeys"] - 1),
            (lambda **depth: qp.to_rtr(peer, **depth), "max_dest_rd_atomic",
             limits["max_qp_rd_atom"]),
            (qp.to_rts, "max_rd_atomic", limits["max_qp_init_rd_atom"])):
        assert_above(near, lambda: step(**{name: largest + 1}), name,
                     largest + 1, largest)
        step(**{name: largest})
    attributes = qp.query()
    assert attributes["state"] == State.RTS
    assert attributes["max_dest_rd_atomic"] == limits["max_qp_rd_atom"]
    assert attributes["max_rd_atomic"] == limits["max_qp_init_rd_atom"]


def test_full_multicast_group(near, far):
    group, largest = 7, far.limits["max_mcast_qp_attach"]
    assert largest == 52
    # The rest of a group's places are kept for the kernel.
    largest += 4 * (far.verbs.space == "kernel")
    cq = far.cq()
    sender = near.qp(Type.UD)
    members = [far.qp(Type.UD, cq, cq) for _ in range(largest + 1)]
    for n, qp in enumerate(members):
        qp.to_init()
        qp.modify(State.RTR)
        qp.recv(id=n)
        if n < largest:
            qp.join(group=group)
    code, line = far.verbs.explained(lambda: members[-1].join(group=group))
    assert code == errno.ENOMEM and str(largest) in line

    sender.to_init()
    sender.modify(State.RTR)
    sender.to_rts()
    sender.destination = {"ah": near.ah(group=group).handle,
                          "dest_qpn": 0xffffff}
    sender.send()
    assert sorted(cq.wait(largest)) == completions(largest, length=48)


def power_of_two(n):
    return 1 << (n - 1).bit_length() if n else 0


def formula(context, kind, cap):
    """What queue-memory.rst says is granted."""
    wqe, most = LARGEST_WQE[context.hca.kind], context.limits["max_send_sge"]
    depth = power_of_two if context.hca.kind in family.MEM_FREE else int
    payload = max(16 * cap["max_send_sge"], cap["max_inline_data"] + 4)
    stride = max(64, power_of_two(send_overhead(kind) + payload))
    room = min(wqe, stride) - send_overhead(kind)
    recv_stride = max(64, power_of_two(16 + 16 * cap["max_recv_sge"]))
    least = 1 + (context.verbs.space == "kernel" and depth is int)
    return {"max_send_wr": max(least, depth(cap["max_send_wr"])),
            "max_recv_wr": depth(cap["max_recv_wr"]),
            "max_send_sge": min(most, room // 16),
            "max_recv_sge": min(most, min(wqe, recv_stride) // 16 - 1),
            "max_inline_data": room - 4}


@each_type
def test_granted_qp_sizes(near, kind):
    cq = near.cq()
    for sizes in ((1, 1, 1, 1, 0), (5, 9, 3, 4, 0), (8, 3, 1, 8, 29),
                  (3, 0, 7, 1, 61), (1, 2, 1, 16, 221)):
        cap = dict(zip(CAPS, sizes))
        qp = near.qp(kind, cq, cq, **cap)
        granted = cap_of(qp.granted)
        assert granted == formula(near, kind, cap), cap
        assert cap_of(qp.query()) == granted
        assert cap_of(near.qp(kind, cq, cq, **granted).granted) == granted


@each_type
def test_room_from_rounding_can_be_used(near, far, kind):
    sender = near.qp(kind, near.cq(), max_send_wr=5, max_send_sge=7)
    receiver = far.qp(kind, max_recv_wr=5, max_recv_sge=8)
    sges = sender.granted["max_send_sge"]
    assert sges > 7 and receiver.granted["max_recv_sge"] == 15
    connect(sender, receiver)
    assert_no_room(lambda: sender.send(1, Layout(sges + 1)))
    assert_no_room(lambda: receiver.recv(1, Layout(16)))
    carry(sender, receiver, receiver, sender.granted["max_send_wr"], sges)
    carry_inline(sender, receiver)


def test_granted_cq_and_srq_sizes(near, far):
    for asked, granted in ((1, 1), (2, 3), (127, 127), (128, 255)):
        assert far.cq(asked).granted["cqe"] == granted
    srq = far.srq(8, 4)
    count = 15 if far.hca.kind in family.MEM_FREE else 8
    # libmthca checks its posts against the number that it asked for.
    sges = 7 if far.verbs.space == "kernel" else 4
    for reply in (srq.granted, srq.query()):
        assert (reply["max_wr"], reply["max_sge"]) == (count, sges)
    sender, receiver = connect(near.qp(max_send_sge=sges), far.qp(srq=srq))
    assert_no_room(lambda: srq.recv(1, Layout(sges + 1)))
    carry(sender, receiver, srq, count, sges)


def test_sizes_that_the_manual_says_waste_nothing(near):
    cq = near.cq()
    rows = family.manual_table("queue-memory.rst", "Stride")
    assert len(rows) == 6
    tavor_mode = near.hca.kind not in family.MEM_FREE
    for stride, cards, *cells in rows:
        if cards not in ("all", "Tavor mode" if tavor_mode else "mem-free"):
            continue
        for kind, name, cell in zip(
                (Type.RC, Type.RC, Type.UD, Type.UD, Type.RC),
                ("max_send_sge", "max_inline_data") * 2 + ("max_recv_sge",),
                cells):
            if cell != "none":
                qp = near.qp(kind, cq, cq, **{name: int(cell)})
                assert qp.granted[name] == int(cell), (stride, kind, name)


def test_refusals_cannot_flood_the_log(lab, server):
    with server.session("kernel") as verbs:
        near, mark = verbs.open(lab.hcas[0]), verbs.guest.mark()
        for _ in range(5):
            replies = server.ask_all(
                [f"kernel 1 cq card={near.handle} cqe=1000000"] * 60)
            assert {reply["status"] for reply in replies} == {-errno.EINVAL}
    seconds = Counter(re.findall(r"\[ *(\d+)\.\d+\] .* create_cq: ",
                                 verbs.guest.log(mark)))
    # A second can straddle two allowances.
    assert max(seconds.values(), default=0) <= 100

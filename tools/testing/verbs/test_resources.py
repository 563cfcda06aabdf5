# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Each table can be filled, a full one is named, and nothing stays pinned."""

import errno
import json

import pytest

from harness import family
from harness.verbs import (SPACES, Layout, Object, Opcode, Refused, Server,
                           Type, completions, connect, exchange, switched)
from lab import CARDS, Card, Host, Lab, cache, pair
from lab.spec import PROVIDERS

pytest_plugins = ["harness.verbs_fixtures"]
SMALL = {"num_qp": 2048, "num_cq": 512, "num_mpt": 2048, "num_mtt": 1 << 12,
         "num_mcg": 16, "rdb_per_qp": 128}
# What the line about a full table must name.
TABLES = {"qp": "raise num_qp", "cq": "raise num_cq", "srq": "SRQ",
          "mr": "raise num_mpt", "pd": "protection domains"}
user_only = pytest.mark.parametrize("verbs", ["user"], indirect=True)
soak = pytest.mark.soak


@pytest.fixture(scope="module")
def lab():
    with Lab(family.alike(params=SMALL, cpus=1), up="subnet") as lab:
        lab.stop_opensm()
        yield lab


def in_use(context, verb):
    """Count one kind of object as the RDMA core does."""
    def show(what):
        return json.loads(context.verbs.guest.out(
            f"exec rdma -j resource show {what} {context.name}"))

    used = show("")[0][verb]
    special = 2 if context.hca.kind == "sinai" else 4
    # QP0 and QP1 have places of their own.  Each has a region for its rings,
    # and each PD and CQ of the kernel has one too.
    if verb == "qp":
        used -= special
    if verb == "mr":
        used += special + sum("pid" not in each
                              for each in show("pd dev") + show("cq dev"))
    return used


def creator(context, verb):
    arguments = {"cq": {"cqe": 1}, "srq": {"max_wr": 1, "max_sge": 1}}
    if verb == "qp":
        cq = context.cq().handle
        arguments["qp"] = {"type": Type.RC, "send_cq": cq, "recv_cq": cq,
                           "max_send_wr": 1, "max_recv_wr": 1}
    return lambda times=1: context.verbs.call(
        verb, times, card=context.handle, **arguments.get(verb, {}))


def create_until_refused(create):
    with pytest.raises(Refused) as refusal:
        create(1 << 19)
    return refusal.value.reply["done"]


def assert_reachable(contexts, verb):
    first = contexts[0]
    creators = [creator(context, verb) for context in contexts]
    spare = creators[0]()["handle"]
    room = first.limits[f"max_{verb}"] - in_use(first, verb)
    created = sum(map(create_until_refused, creators))
    assert created == room if first.verbs.space == "user" else created > room
    code, line = first.verbs.explained(creators[-1])
    assert code == errno.ENOMEM and TABLES[verb] in line
    first.verbs.call("destroy", handle=spare)
    creators[0]()


@pytest.mark.parametrize("verb", ["qp", "cq", pytest.param("srq", marks=soak)])
def test_count_of_queues(near, verb):
    assert_reachable([near], verb)


@user_only
@pytest.mark.parametrize("verb", ["mr", pytest.param("pd", marks=soak)])
def test_count_of_regions_and_domains(near, verb):
    assert_reachable([near], verb)


@user_only
def test_a_process_leaves_the_kernel_a_slice_of_each_table(server, verbs, near):
    datagram, cq = near.qp(Type.UD), near.cq().handle
    for verb, arguments in (
            ("qp", {"type": Type.UD, "send_cq": cq, "recv_cq": cq}),
            ("member", {"qp": datagram.handle}), ("cq", {"cqe": 1}),
            ("pd", {}), ("mr", {"length": 1 << 20}), ("mr", {})):
        create_until_refused(lambda times: verbs.call(
            verb, times, card=near.handle, **arguments))

    with server.session("kernel") as kernel:
        card = kernel.open(near.hca)
        exchange(*connect(card.qp(), card.qp(max_recv_wr=1000)))
        Object(card, "fast_mr", pages=512)
        card.qp(Type.UD).join(group=1 << 30)


@soak
@pytest.mark.parametrize("kind", ["tavor", "arbel"])
@pytest.mark.parametrize("space", SPACES)
def test_counts_of_the_default_tables(boot, kind, space):
    lab = boot(pair(kind, memory_mib=2048), up="driver")
    server = Server(lab.guests[0])
    # Only user space registers memory, and has more than one context.
    for verb in (("qp", "cq", "pd", "mr") if space == "user"
                 else ("qp", "cq", "pd") if kind == "tavor" else ("pd",)):
        with server.session(space) as verbs:
            # A mem-free context has doorbell records for some 16,000 queues.
            assert_reachable([verbs.open(lab.hcas[0]) for _ in range(6)], verb)


@soak
@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_manual_has_the_qps_of_a_mem_free_context(boot, provider):
    lab = boot([Host([Card("arbel")], provider=provider, memory_mib=2048,
                     params={"cq_autosize": 0})], up="driver")
    with Server(lab.guests[0]).session("user") as verbs:
        count = create_until_refused(creator(verbs.open(lab.hcas[0]), "qp"))
    manual = cache.CHECKOUT / "Documentation/infiniband/mthca/limits.rst"
    whose = "our provider" if provider == "ours" else "libmthca"
    text = " ".join(manual.read_text().split())
    assert f"{count:,} QPs under {whose}" in text


def test_count_of_multicast_groups(verbs, near):
    qp = near.qp(Type.UD)
    most = near.limits["max_mcast_grp"]
    assert most == SMALL["num_mcg"] - 1
    most += verbs.space == "kernel"
    # With the overflow half full, only a group with a free bucket fits.
    groups = []
    for group in range(1, 1000):
        try:
            groups.append(qp.join(group=group))
        except Refused as refusal:
            assert refusal.errno == errno.ENOMEM and len(groups) > most // 2
        if len(groups) == most:
            break
    assert len(groups) == most
    assert "raise num_mcg" in verbs.explained(qp.join)[1]
    for group in groups:
        group.destroy()
    qp.join()


def test_each_attach_to_a_group_has_its_detach(near):
    """Or else the core would never let go of the QP."""
    once, twice = near.qp(Type.UD), near.qp(Type.UD)
    for member in [once.join(group=1), twice.join(group=1, lid=0xc001),
                   twice.join(group=1, lid=0xc002)]:
        member.destroy()
    once.destroy()
    twice.destroy()


@user_only
def test_size_of_a_region(verbs, near):
    largest = near.limits["max_mr_size"]
    assert largest <= SMALL["num_mtt"] * 8 * 4096
    code, line = verbs.explained(lambda: Object(near, "mr", length=largest + 1))
    assert code == errno.ENOMEM and "raise num_mtt" in line
    # Less the buffer of this context and the rings of the driver and the core.
    Object(near, "mr", length=largest - (4 << 20))


def test_deepest_reads(lab, verbs, near):
    far = verbs.open(family.peer(lab, near.hca))
    depth = near.limits["max_qp_init_rd_atom"]
    assert depth == far.limits["max_qp_rd_atom"] == 128
    requester, responder = near.qp(max_send_wr=2 * depth), far.qp()
    for qp, peer in ((requester, responder), (responder, requester)):
        qp.to_init()
        qp.to_rtr(peer, max_dest_rd_atomic=depth)
        qp.to_rts(max_rd_atomic=depth)
    far.fill(16)
    with switched(near.hca, "pause-sends"):
        requester.send(2 * depth, Layout(length=16, step=16, slots=2 * depth),
                       Opcode.READ, remote_addr=far.addr, rkey=far.rkey)
    assert requester.send_cq.wait(2 * depth) == completions(2 * depth)
    assert near.holds(bytes(range(16)) * 2 * depth)


def pins(server):
    """Return the pages pinned in all, and the KiB charged to the server."""
    text = server.guest.out(f"echo 1 >/proc/sys/vm/stat_refresh; grep -hE "
                            f"'^nr_foll_pin|^VmPin' /proc/vmstat "
                            f"/proc/{server.pid}/status")
    acquired, released, charged = (int(line.split()[1])
                                   for line in text.splitlines())
    return acquired - released, charged


def cycle(context, first, count):
    """Create and destroy a CQ, an SRQ and a QP; handles count up from first."""
    card, requests = f"card={context.handle}", []
    for cq in range(first, first + 3 * count, 3):
        requests += [f"cq {card} cqe=1", f"srq {card} max_wr=1 max_sge=1",
                     f"qp {card} type={Type.RC:d} send_cq={cq} recv_cq={cq} "
                     "max_send_wr=1 max_recv_wr=1",
                     *(f"destroy handle={cq + n}" for n in (2, 1, 0))]
    replies = context.verbs.server.ask_all([f"user 1 {request}"
                                            for request in requests])
    assert not any(reply["status"] for reply in replies)
    return first + 3 * count


@pytest.mark.parametrize("kind, cycles", [
    ("arbel", 50), *(pytest.param(kind, 1000, marks=soak) for kind in CARDS)])
def test_pinned_pages_do_not_grow(lab, server, kind, cycles):
    idle = pins(server)
    with server.session("user") as verbs:
        context = verbs.open(family.card(lab, kind))
        handle = cycle(context, context.handle + 1, 1)
        first = pins(server)
        assert first[0] > idle[0] and first[1] == 4 * (first[0] - idle[0])
        for _ in range(cycles // 10):
            handle = cycle(context, handle, 10)
        assert pins(server) == first
    assert pins(server) == idle == (idle[0], 0)

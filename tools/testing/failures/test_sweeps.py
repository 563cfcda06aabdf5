# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Any allocation or command may fail, and the next attempt succeeds."""

import contextlib
import json

import pytest

from harness import starve
from harness.cq_lab import parameter, stat
from harness.debug_guest import DEBUG, HOURS, forms
from harness.failing import (bind, health, masters_the_bus, reporter,
                             send_a_trap, stop, strike, unbind)
from harness.kmod import request
from harness.verbs import (SPACES, Object, Refused, Server, State, Type, Verbs,
                           connect)
from harness.waiting import eventually
from lab import Card, Host, Lab
from lab.hca import cqs

pytestmark = pytest.mark.debug

PIECE_PAGES = 64
spaces = pytest.mark.parametrize("space", SPACES)


@pytest.fixture(scope="module")
def lab():
    cards = [Card("sinai", "c0", props={"local-memory": True}),
             Card("tavor", "c0")]
    with Lab([Host(cards, **DEBUG)], up="boot", lifetime=4 * HOURS) as lab:
        yield lab
        lab.unload()
        assert not lab.guests[0].scan_leaks()


@pytest.fixture(scope="module")
def starver(lab):
    # An event queue of this size is in pieces, which is the longer way.
    return starve.Starver(lab.guests[0], catas_reset_disable=1, fast_reg=1,
                          num_cq=8192, num_qp=2048, num_mtt=65536)


@pytest.fixture(scope="module")
def server(lab, starver):
    return Server(lab.guests[0])


@pytest.fixture(params=[0, 1], ids=["mem-free", "tavor"])
def hca(lab, starver, request):
    return lab.hcas[request.param]


def dma_buffers(hca):
    """A pool keeps its pages, so its blocks in use count instead."""
    mapped = int(hca.guest.out(
        f"grep -c {hca.pci} /sys/kernel/debug/dma-api/dump; true"))
    pools = hca.guest.out(f"grep -s ^mthca {hca.sysfs}/pools; true")
    for _, used, _, _, pages in map(str.split, pools.splitlines()):
        mapped += int(used) - int(pages)
    return mapped


class Probe:
    """A probe, and if that works a removal."""

    def __init__(self, hca, starver):
        self.hca, self.starver = hca, starver
        unbind(hca)
        self.mappings = starver.mappings()

    def attempt(self):
        bound = bind(self.hca)
        if bound:
            unbind(self.hca)
        return bound

    def __call__(self):
        assert self.attempt()

    def assert_nothing_is_left(self, fault):
        hca = self.hca
        assert self.starver.mappings() == self.mappings, fault
        left = hca.guest.out(
            f"grep -h {hca.pci} /sys/kernel/debug/dma-api/dump "
            f"/proc/interrupts; [ ! -e {hca.debugfs} ] || echo debugfs")
        assert not left, fault
        hca.guest.check()


@pytest.fixture
def probe(hca, starver):
    yield Probe(hca, starver)
    assert bind(hca)


@forms("most", 1, None)
def test_an_allocation_of_the_probe_fails(probe, starver, most):
    for fault in starver.allocations(probe, most):
        print(fault, probe.attempt())
        assert starver.struck(), fault
        probe.assert_nothing_is_left(fault)
        probe()


@forms("most", 1, None)
def test_a_command_of_probe_or_removal_fails(hca, probe, most):
    for fault, bound in starve.commands(hca, probe.attempt, most):
        print(fault, bound)
        probe.assert_nothing_is_left(fault)
        probe()


class Persistent(Verbs):
    """Tries a refused verb once more, which must then succeed."""

    refusals = 0

    def call(self, verb, /, times=1, **arguments):
        try:
            return super().call(verb, times, **arguments)
        except Refused:
            self.refusals += 1
            assert self.refusals == 1, request(verb, **arguments)
            return super().call(verb, times, **arguments)


def use_every_verb(verbs, hca):
    card = verbs.open(hca)
    # Nothing is sent, and the server cannot outlive a failed read of sysfs.
    card.lid = lambda port: 1
    srq, cq = card.srq(), card.cq(16383)
    a, b = connect(card.qp(send_cq=cq, recv_cq=cq),
                   card.qp(send_cq=cq, recv_cq=cq, srq=srq))
    a.query()
    a.modify(State.SQD)
    b.modify(State.ERR)
    srq.modify(limit=1)
    srq.query()
    card.ah(dlid=1)
    if verbs.space == "kernel":
        Object(card, "fast_mr")
    datagram = card.qp(Type.UD, cq, cq)
    for qp in (datagram, card.qp(Type.UD, cq, cq)):
        qp.join(group=1)


def life(server, hca, space):
    """Return whether the card has survived."""
    verbs = Persistent(server, space)
    mark = hca.guest.console_log.stat().st_size
    try:
        use_every_verb(verbs, hca)
    except (Refused, AssertionError):
        if "card stopped" not in hca.guest.log(mark):
            raise
    finally:
        Verbs.call(verbs, "close")
    return "card stopped" not in hca.guest.log(mark)


@spaces
@forms("most", 4, None)
def test_an_allocation_of_a_verb_fails(server, starver, hca, space, most):
    def work():
        assert life(server, hca, space)

    # What the driver keeps from the first time is not asked for again.
    work()
    buffers = dma_buffers(hca)
    for fault in starver.allocations(work, most):
        print(fault)
        work()
        assert starver.struck(), fault
    assert dma_buffers(hca) == buffers


def test_a_cq_grows_once_there_is_memory_again(server, starver, hca):
    def largest():
        return max(cq["slots"] for cq in cqs(hca).values())

    with server.session("kernel") as verbs:
        card = verbs.open(hca)
        cq = card.cq(15)

        def attach():
            return card.qp(send_cq=cq, recv_cq=cq, max_send_wr=4000,
                           max_recv_wr=1000)

        attach().destroy()
        calls = starver.calls(lambda: attach().destroy())
        assert largest() < 8192
        starver.call("restart", nth=min(nth for nth, call in calls.items()
                                        if "mthca_cq_memory_alloc" in call))
        attach()
        eventually(largest, 8192)
        assert starver.struck()


@spaces
@forms("most", 2, None)
def test_a_command_of_a_verb_fails(server, hca, space, most):
    """One that takes memory back stops the card, before that is freed."""
    assert life(server, hca, space)
    for fault, survived in starve.commands(
            hca, lambda: life(server, hca, space), most):
        print(fault, survived)
        if fault.startswith(("HW2SW", "2RST", "UNMAP")):
            assert not survived, fault
        if not survived:
            assert not masters_the_bus(hca), fault
            health(hca, "recover")
            assert life(server, hca, space), fault


@pytest.mark.parametrize("what", ["allocation", "command"])
@forms("most", 1, None)
def test_a_step_of_the_hand_over_fails(server, starver, hca, what, most):
    """The card is left stopped, and the next attempt gives it everything."""
    def recover():
        return not hca.guest.run(f"devlink health recover pci/{hca.pci} "
                                 "reporter fw_fatal", check=False).status

    def work():
        stop(hca)
        return recover()

    def held():
        return [hca.get("srqs"), sorted(cqs(hca)),
                sorted((qp["qpn"], qp["state"]) for qp in hca.get("qps"))]

    with server.session("kernel") as verbs:
        use_every_verb(verbs, hca)
        assert work()
        before, buffers = held(), dma_buffers(hca)
        for fault, recovered in (
                starve.commands(hca, work, most) if what == "command" else
                ((each, work()) for each in starver.allocations(work, most))):
            print(fault, recovered)
            assert what == "command" or starver.struck(), fault
            if not recovered:
                assert not masters_the_bus(hca), fault
                assert recover(), fault
            assert held() == before, fault
        assert dma_buffers(hca) == buffers


def use_up_a_piece(card, verb, arguments):
    """Create objects, until the next needs another piece of a table."""
    call = card.verbs.call
    for batch in (64, 8, 1):
        grown = 0
        while grown < PIECE_PAGES:
            pages = stat(card.hca, "icm-pages")
            last = call(verb, batch, card=card.handle, **arguments)["handle"]
            grown = stat(card.hca, "icm-pages") - pages
        for handle in range(last, last - batch, -1):
            call("destroy", handle=handle)


# A QP needs no such test: the reserved ones fill the first piece.  All SRQs fit
# in the piece that holds the reserved ones.
@pytest.mark.parametrize("verb, arguments", [
    pytest.param("fast_mr", {"pages": 512}, id="mtt"),
    pytest.param("fast_mr", {"pages": 1}, id="mpt", marks=pytest.mark.soak),
    pytest.param("cq", {"cqe": 1}, id="cq", marks=pytest.mark.soak)])
def test_a_table_cannot_grow(lab, server, starver, verb, arguments):
    hca = lab.hcas[0]
    with server.session("kernel") as verbs:
        card = verbs.open(hca)
        use_up_a_piece(card, verb, arguments)
        pages, buffers = stat(hca, "icm-pages"), dma_buffers(hca)

        def work():
            Object(card, verb, **arguments).destroy()

        for fault in starver.allocations(work, None):
            with contextlib.suppress(Refused):
                work()
            assert starver.struck(), fault
            work()
        hca.set("command-fault", "MAP_ICM,action=fail")
        with pytest.raises(Refused):
            work()
        work()
        assert (stat(hca, "icm-pages"), dma_buffers(hca)) == (pages, buffers)


@spaces
def test_destroying_allocates_nothing(server, starver, hca, space):
    verbs = Verbs(server, space)
    with contextlib.ExitStack() as stack:
        stack.callback(verbs.call, "close")
        assert starver.calls(lambda: use_every_verb(verbs, hca))
        assert not starver.calls(stack.close)


def test_a_reset_does_not_wait_for_devlinks_lock(lab, starver, hca):
    """Its holder may be in reclaim, and waiting for a disk behind the card."""
    health(hca, "dump clear")
    errors = reporter(hca)["error"]
    with parameter(lab, "catas_reset_disable", 0), starver.devlink_locked(hca):
        strike(hca)
    eventually(lambda: reporter(hca)["state"], "healthy")
    assert reporter(hca)["error"] == errors + 1
    assert "parity" in json.loads(health(hca, "dump show"))["reason"]


def test_nothing_that_a_reconnection_waits_for_starts_io(lab, server, starver):
    """With swap on a disk behind the card, that I/O would never end."""
    def work():
        for hca in lab.hcas:
            with server.session("kernel") as verbs:
                use_every_verb(verbs, hca)
                with parameter(lab, "catas_reset_disable", 0):
                    strike(hca)
        lab.start_opensm()
        send_a_trap(lab, lab.ports[1])
        lab.stop_opensm()

    calls = starver.calls(work).values()
    for caller in ("mthca_alloc_mr", "ib_create_send_mad", "debugfs_create"):
        assert any(caller in call for call in calls), caller
    assert not [call for call in calls if call.endswith("I/O")]

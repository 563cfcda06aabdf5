# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""An unprivileged process harms neither the card nor its other users."""

import re
import signal

import pytest

from harness.cq_lab import FIXED_SIZES, driver_counter, stat, switched
from harness.debug_guest import DEBUG
from harness.failing import activate, strike
from harness.verbs import Event, connect
from harness.victims import LastPolls
from harness.waiting import eventually
from lab import Lab, pair

pytest_plugins = ["harness.verbs_fixtures"]

SOFTIRQ = 0
PORT, DDR_CORRECTED = 9, 14


@pytest.fixture(scope="module", params=[
    pytest.param({}, id="debian"),
    pytest.param(DEBUG | {"cpus": 2}, id="debug", marks=pytest.mark.soak)])
def lab(request):
    hosts = pair("sinai", "tavor", params=FIXED_SIZES, provider="stock",
                 **request.param)
    with Lab(hosts, up="subnet") as lab:
        lab.stop_opensm()
        lab.guests[0].run("cp $(which raw_verbs) /usr/bin")
        yield lab


def as_nobody(hca, arguments):
    return hca.guest.start(
        f"cd {hca.sysfs}/infiniband_verbs && set * && exec prlimit "
        "--memlock=65536 setpriv --reuid=65534 --regid=65534 --clear-groups "
        f"raw_verbs /dev/infiniband/$1 {arguments}")


def test_rearming_resets_nothing_and_costs_the_kernel_no_event(lab, server):
    """With interrupts held back, the overflow is certain."""
    hca = lab.hcas[0]
    overflows = stat(hca, "eq-overflows")
    with server.session("kernel") as verbs:
        card = verbs.open(hca)
        cq = card.cq(poll_context=SOFTIRQ)
        a, b = connect(card.qp(send_cq=cq), card.qp())
        b.recv()
        process = as_nobody(hca, "rearm 400000")
        process.expect("ready")
        with switched(hca, {"suppress-msix": True}):
            process.signal(signal.SIGUSR1)
            process.expect("done")
            a.send(id=-1)
            b.recv_cq.wait()
        eventually(cq.tally, (1, 0))
        process.stop()
        assert stat(hca, "eq-overflows") > overflows
        assert not verbs.events() and not driver_counter(hca, "resets")

    # Another process's events come again.
    hca.guest.run(f"ibv_rc_pingpong -e -n 5 -d {hca.name} & "
                  f"until ibv_rc_pingpong -e -n 5 -d {hca.name} localhost; "
                  "do sleep 0.1; done; wait $!")


def test_an_event_that_an_overflow_lost_is_made_up_for(hca, card):
    """A process can raise events at will, by draining a QP again and again."""
    a, b = connect(card.qp(send_cq=card.cq(3)), card.qp())
    b.recv(8)
    overflows, overruns = stat(hca, "eq-overflows"), stat(hca, "cq-overruns")
    with switched(hca, {"suppress-msix": True}):
        hca.set("invent-events", f"type={PORT},count=17000,force=1")
        a.send(8)
        eventually(lambda: stat(hca, "cq-overruns"), overruns + 1)
    card.verbs.wait_event(Event.CQ_ERR, a.send_cq.handle)
    assert stat(hca, "eq-overflows") > overflows
    assert not driver_counter(hca, "resets")


def test_a_cq_in_a_pd_that_is_being_undone(hca):
    """The core warns if it cannot destroy that PD."""
    assert as_nobody(hca, "race 3").wait().stdout == "cqs: 3\n"
    hca.guest.check()


def test_a_lost_ring_is_written_only_where_that_is_safe(lab, hca):
    """That is not if it is read-only, nor beyond its end, nor in a resize."""
    changed = {"ring 0": "0", "ring 1": "2048", "resize 1": "0"}
    processes = [as_nobody(hca, arguments) for arguments in changed]
    for process in processes:
        process.expect("ready")
    # The driver takes the CQs in the order of their numbers.
    last = LastPolls(hca)
    strike(hca)
    last.outcome()
    for process in processes:
        process.signal(signal.SIGUSR1)
    assert [process.wait().stdout.split()[-1]
            for process in processes] == list(changed.values())
    activate(lab)


def test_overruns_do_not_hide_the_cards_errors(server, hca):
    guest = hca.guest
    with server.session("user") as verbs:
        card = verbs.open(hca)
        pairs = [connect(card.qp(send_cq=card.cq(1)), card.qp())
                 for _ in range(30)]
        mark = guest.mark()
        guest.run("dmesg --clear")
        overruns = driver_counter(hca, "cq_overruns")
        for a, b in pairs:
            b.recv(4)
            a.send(4)
        hca.set("invent-events", f"type={DDR_CORRECTED},count=10")
        eventually(lambda: driver_counter(hca, "cq_overruns"), overruns + 30)
    assert len(re.findall("corrected an error", guest.log(mark))) == 10
    assert "overr" in guest.out("dmesg --level=info")
    assert "overr" not in guest.out("dmesg --level=err,warn")

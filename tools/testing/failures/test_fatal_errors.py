# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Fatal errors at random moments, under all that can race with a reset.

That is SRP, resizes, a process, spinning pollers, and IPoIB making connections.
opensm and SRP have their default timers.  The IOMMU shows any DMA to memory
that the driver has given back.
"""

import contextlib
import random

import pytest

from harness.cq_lab import driver_counter, stat
from harness.debug_guest import DEBUG, HOURS, SEED
from harness.failing import (answers, coming_back, fail, fail_during, hold,
                             masters_the_bus, spinning, traffic)
from harness.ulps import fio, queues, srp
from harness.waiting import eventually
from lab import Lab, pair

DISK_BYTES = 8 << 20
# Commands of the hand-over, at which a second error strikes.
STEPS = ("QUERY_FW", "INIT_HCA", "SW2HW_EQ", "SW2HW_MPT", "SW2HW_CQ",
         "RST2INIT_QP", "INIT_IB")
# Leaving the connected mode ends a port's connections, and a ping makes one.
_RECONNECT = """while :; do
    ip link set {netdev} type ipoib mode datagram
    ip link set {netdev} type ipoib mode connected
    ping -q -c2 -i0.2 -W1 {peer} >/dev/null && echo connected
done"""


@contextlib.contextmanager
def connecting(a, b):
    made = stat(b.hca, "command-INIT2RTR_QP")
    job = a.start(_RECONNECT.format(netdev=a.netdev, peer=b.ip))
    try:
        job.expect("^connected")
        eventually(lambda: stat(b.hca, "command-INIT2RTR_QP") > made)
        yield
    finally:
        job.stop()
    a.run(f"ip link set {a.netdev} type ipoib mode connected")


def strike_once_or_twice(hca, rng, twice):
    with coming_back(hca) as mark:
        fail(hca)
        if twice:
            step = rng.choice(STEPS)
            hca.guest.await_log("card stopped", mark)
            hold(hca, step)
            fail_during(hca, step)


def one_round(lab, disk, rng, twice):
    peer, victim = lab.ports
    hca = victim.hca
    with traffic(victim, peer), queues.resizing(victim, "ib_srp", "ib_ipoib"), \
            connecting(*rng.sample(lab.ports, 2)), spinning(hca, 8):
        # These show SRP's progress, but its commands may share them.
        moment = stat(hca, "command-SYNC_TPT") + rng.randrange(2, 12)
        job = fio.start(victim, f"/dev/{disk}", DISK_BYTES)
        eventually(lambda: stat(hca, "command-SYNC_TPT") > moment
                   or job.status is not None)
        strike_once_or_twice(hca, rng, twice)
    fio.finish(job, DISK_BYTES)
    # If fio had ended before the failure, SRP has yet to reconnect.
    victim.run(f"dd if=/dev/{disk} of=/dev/null count=1 iflag=direct")
    answers(victim, peer)
    assert masters_the_bus(hca)


@pytest.mark.soak
@pytest.mark.parametrize("kind", ["sinai", "tavor"])
def test_the_disk_stays_and_verifies(kind):
    rng = random.Random(SEED)
    with Lab(pair("sinai", kind, iommu=True, **DEBUG | {"cpus": 2}),
             up="driver", lifetime=4 * HOURS) as lab:
        lab.start_opensm(tuned=False)
        lab.start_ipoib("connected")
        peer, victim = lab.ports
        with srp.untuned_disk(victim, peer, DISK_BYTES) as disk:
            while (done := driver_counter(victim.hca, "resets")) < 30:
                one_round(lab, disk, rng, twice=done % 3 == 0)
                lab.check()
                print(f"{done} errors before this round", flush=True)
        assert not driver_counter(victim.hca, "bad_cqes")
        lab.unload()
        assert not victim.guest.scan_leaks()

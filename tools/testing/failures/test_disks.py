# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""No write to a mounted SRP disk fails, with opensm and SRP as Debian has them.

The cable is a direct one, so a port that was reset waits for the next sweep.
"""

import contextlib
import time

import pytest

from harness.cq_lab import driver_counter
from harness.failing import fail
from harness.ulps import busy_host, in_flight
from lab import Lab, pair

pytestmark = pytest.mark.early

soak = pytest.mark.soak
SWEEP_SECONDS = 10
LONGEST_BACKOFF = 5


@contextlib.contextmanager
def mounted(kind):
    """Yield the initiator, the target, and a function that fails either."""
    with Lab(pair(kind, kind, guests=2, cpus=1), up="driver") as lab:
        lab.start_opensm(tuned=False)
        target, initiator = lab.ports
        initiator.run("head -c 1M /dev/urandom >/run/data")

        with busy_host.srp_mount(initiator, target) as folder:
            def survive(port, failures=None):
                hca = port.hca
                if failures is not None:
                    port.guest.write(f"{hca.debugfs}/reset_backoff", failures)
                resets = driver_counter(hca, "resets")
                pause, = in_flight.survive(hca, [(initiator, folder)],
                                           lambda: fail(hca)).values()
                assert driver_counter(hca, "resets") == resets + 1
                print(f"{kind}: the write took {pause:.1f} s")
                return pause

            with busy_host.writing(initiator, [folder]):
                yield initiator, target, survive
            assert "I/O error" not in initiator.guest.log()


@pytest.mark.parametrize("kind", ["tavor", pytest.param("sinai", marks=soak)])
def test_a_reset_after_the_longest_back_off(kind):
    with mounted(kind) as (initiator, _, survive):
        survive(initiator, LONGEST_BACKOFF)


@soak
@pytest.mark.parametrize("kind", ["tavor", "sinai"])
class TestAtLength:
    def test_resets_all_over_the_sweep(self, kind):
        """SRP reconnects a whole sweep after the one that found its port."""
        pauses = []
        with mounted(kind) as (initiator, _, survive):
            survive(initiator, 0)
            for n in range(8):
                time.sleep(n * SWEEP_SECONDS / 8)
                pauses.append(survive(initiator, 0))
        assert max(pauses) - min(pauses) > SWEEP_SECONDS * 0.6, pauses

    def test_six_resets_in_a_row(self, kind):
        with mounted(kind) as (initiator, _, survive):
            for _ in range(6):
                survive(initiator)
            assert initiator.guest.read(
                f"{initiator.hca.debugfs}/reset_backoff") == "6"

    def test_the_targets_card_fails(self, kind):
        with mounted(kind) as (_, target, survive):
            for failures in (0, LONGEST_BACKOFF):
                survive(target, failures)

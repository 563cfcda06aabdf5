# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Two CPUs post, poll, resize and destroy QPs, and every request is counted."""

import time

import pytest

from harness.cq_lab import GENERATIONS, driver_counter, quiet_lab, stat
from harness.cq_stress import Stress, faults
from harness.family import card
from lab import CARDS

HOURS = 3600


def test_the_stock_driver_is_caught():
    """It loses completions when a QP goes while the CQ is polled."""
    with quiet_lab(("arbel", "arbel"), driver="stock") as lab:
        with Stress(lab.hcas[0], entries=255, qps=8) as stress:
            assert stress.clean("pass", messages=2000)["messages"] == 2000
            report = stress.attempt("shake", seconds=120)
        print(report)
        assert faults(report).keys() & {"lost", "repeated", "outdated"}, report


@pytest.fixture(scope="module")
def lab():
    with quiet_lab() as lab:
        yield lab


@pytest.mark.parametrize("kind, seconds", [
    *((kind, 2) for kind in GENERATIONS),
    *(pytest.param(kind, 10, marks=pytest.mark.soak) for kind in CARDS)])
def test_a_thousand_resizes_or_more(lab, kind, seconds):
    hca = card(lab, kind)
    before = stat(hca, "resizes-nonempty")
    with Stress(hca, entries=255, qps=8) as stress:
        stress.clean("shake", seconds=seconds, resizes=1000)
        stress.clean("shake", resizes=30, largest=15)
        report = stress.clean("pass", messages=100)
        assert stress.on_card("resizes") == report["resizes"]
    nonempty = stat(hca, "resizes-nonempty") - before
    print(report, nonempty, "resizes found CQEs queued")
    assert nonempty >= 100
    assert driver_counter(hca, "cqes_migrated")
    assert report["endings"] >= 10 and report["flushed"]
    assert report["messages"] > report["resizes"]


@pytest.fixture
def lone_hca(request):
    """With one CPU, emulation takes a third of the time."""
    with quiet_lab((request.param,) * 2, cpus=1, lifetime=12 * HOURS) as lab:
        yield lab.hcas[0]


@pytest.mark.soak
@pytest.mark.parametrize("lone_hca", GENERATIONS, indirect=True)
def test_twenty_million_messages(lone_hca):
    """512 slots, and two completions for each message."""
    start = time.monotonic()
    with Stress(lone_hca, entries=511, qps=16) as stress:
        for _ in range(100):
            report = stress.clean("pass", messages=200_000)
        assert stress.on_card("slots") == 512
        assert stress.on_card("written") == 40_000_000
    print(report, f"in {time.monotonic() - start:.0f} s")
    assert report["messages"] == 20_000_000


@pytest.mark.soak
@pytest.mark.parametrize("lone_hca", GENERATIONS, indirect=True)
def test_a_million_resizes(lone_hca):
    start = time.monotonic()
    with Stress(lone_hca, entries=127, qps=4) as stress:
        for done in range(1, 201):
            report = stress.clean("shake", resizes=5000, smallest=4, largest=7,
                                  pace=2, churn=250)
            if done % 10 == 0:
                print(report, stat(lone_hca, "resizes-nonempty"),
                      f"nonempty, in {time.monotonic() - start:.0f} s")
        report = stress.clean("pass", messages=100)
        assert stress.on_card("resizes") == report["resizes"] == 1_000_000
    nonempty = stat(lone_hca, "resizes-nonempty")
    print(report, nonempty, "resizes found CQEs queued")
    assert nonempty >= 500_000
    assert report["endings"] >= 1000 and report["messages"] >= 1_000_000

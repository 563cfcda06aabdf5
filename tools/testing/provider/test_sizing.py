# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Under our provider, a program's CQ holds all that its queues complete."""

import re

import pytest

from harness.cq_lab import stat, switched
from harness.debug_guest import forms
from harness.provider import INTERFACES, LOGGING, check, start
from harness.waiting import eventually
from lab import Lab, pair
from lab.values import fields

pytest_plugins = ["harness.verbs_fixtures"]

each_interface = pytest.mark.parametrize("options", INTERFACES.values(),
                                         ids=list(INTERFACES))


@pytest.fixture(scope="module")
def lab():
    with Lab(pair("sinai", "tavor"), up="subnet") as lab:
        lab.stop_opensm()
        yield lab


@each_interface
def test_15_entries_take_2560_completions(hca, options):
    before = stat(hca, "resizes-nonempty")
    found = fields(check(hca, "join", **options))
    assert (found["entries"], found["received"],
            found["entries at the end"]) == ("15", "2560", "15")
    assert stat(hca, "resizes-nonempty") - before >= 3


def test_without_autosize_they_overrun_and_the_poll_fails(hca):
    overruns = stat(hca, "cq-overruns")
    job = start(hca, "join", "MTHCA_CQ_AUTOSIZE=Off").wait(check=False)
    assert job.status and "grew" not in job.stdout
    assert re.search(r"the poll failed after \d\d+ completions", job.stderr)
    assert stat(hca, "cq-overruns") == overruns + 1


def test_a_default_depth_needs_no_growth(hca):
    text = check(hca, "join", "MTHCA_CQ_AUTOSIZE=0 MTHCA_DEFAULT_CQ_DEPTH=3k")
    assert fields(text)["entries"] == "4095" and "grew" not in text


def test_a_qp_does_not_fail_with_its_cqs_growth(hca):
    """It takes a firmware that refuses once.  The next QP tries again."""
    with switched(hca, {"command-fault": "RESIZE_CQ,action=fail,skip=2"}):
        text = check(hca, "join", LOGGING)
    assert fields(text)["received"] == "2560"
    assert text.count("may overrun: it holds 255 entries") == 1, text


def shake(hca, seconds, **options):
    """Each run goes on until it has had 100 resizes and 1000 completions."""
    def enough_found_cqes_queued():
        found = fields(check(hca, "shake", seconds=seconds, **options))
        print(found)
        assert int(found["received"]) >= 1000
        return stat(hca, "resizes-nonempty") - before >= 10

    before = stat(hca, "resizes-nonempty")
    eventually(enough_found_cqes_queued)


@forms("seconds", 1, 60)
def test_resizing_under_two_threads(hca, seconds):
    shake(hca, seconds)


@pytest.mark.parametrize("name", ["sessions", "domain"])
def test_resizing_under_sessions(hca, name):
    shake(hca, 0, **INTERFACES[name])


def test_growth_never_costs_a_region_or_a_queue(hca):
    text = check(hca, "memlock", LOGGING)
    assert text.count("may overrun") == 1
    assert "its queues 6144; growth may take an eighth" in text
    assert re.search(r"cannot pin \d+ bytes, as RLIMIT_MEMLOCK leaves", text)


def test_a_child_has_its_own_budget_and_leaves_its_parents_cqs_alone(hca):
    assert "done" in check(hca, "forked")

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Resets at random moments, under processes that do all they can meanwhile."""

import itertools
import random
import re
import signal
import time

import pytest

from harness.cq_lab import stat
from harness.debug_guest import DEBUG, HOURS, SEED, forms
from harness.failing import strike
from harness.waiting import eventually
from lab import PROVIDERS, Lab, pair

pytest_plugins = ["harness.verbs_fixtures"]
pytestmark = pytest.mark.debug


@pytest.fixture(scope="module")
def lab():
    with Lab(pair("sinai", "tavor", iommu=True, **DEBUG | {"cpus": 2}),
             up="subnet", lifetime=HOURS) as lab:
        yield lab
        lab.unload()
        assert not lab.guests[0].scan_leaks()


def resources(hca):
    return (hca.guest.out(f"rdma resource show {hca.name}"),
            stat(hca, "icm-pages"))


@forms("resets", 2, 10)
@pytest.mark.parametrize("provider", PROVIDERS)
def test_no_report_leak_or_breach(hca, provider, resets, request):
    def tally():
        job.signal(signal.SIGUSR1)
        line = job.expect(rf"^report {next(reports)}:(.*)\n")[1]
        return {name: int(count)
                for name, count in re.findall(r"(\w+)=(\d+)", line)}

    hca.guest.use_provider(provider)
    rng, reports = random.Random(SEED), itertools.count(1)
    before = resources(hca)
    job = hca.guest.start(f"exec chrt --idle 0 churn {hca.name} {SEED}")
    request.addfinalizer(job.stop)
    job.expect("churning")
    for revivals in range(1, resets + 1):
        time.sleep(2 * rng.random())
        strike(hca)
        eventually(lambda: tally()["revivals"], revivals)

    eventually(lambda: [deed for deed, count in tally().items() if not count],
               ["failed_polls" if provider == "ours" else "flushes"])
    print(tally())
    job.signal(signal.SIGTERM)
    job.wait()
    eventually(lambda: resources(hca), before)

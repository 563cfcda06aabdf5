# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""rdma-core's own tests: none fails, and none that stock passes is skipped."""

import json
from collections import Counter
from pathlib import Path

import pytest

from lab import pair

SUITE = Path(__file__).parents[1] / "harness/rdma_core_suite.py"


def run_suite(boot, kind, driver, kernel):
    lab = boot(pair(kind, driver=driver, kernel=kernel, memory_mib=2048))
    guest = lab.guests[0]
    guest.run("cp -r /usr/share/doc/rdma-core/tests /tmp && "
              "gunzip /tmp/tests/*.gz")
    output = guest.out(f"python3 {SUITE} /tmp --dev {lab.hcas[0].name}",
                       timeout=3000)
    outcomes = json.loads(output.splitlines()[-1])
    print(kind, driver, Counter(name for name, _ in outcomes.values()),
          list(having(outcomes, "fail")))
    return outcomes


def having(outcomes, wanted):
    return {test: detail for test, (name, detail) in outcomes.items()
            if name == wanted}


@pytest.mark.soak
@pytest.mark.parametrize("kind", ["arbel", "tavor"])
@pytest.mark.parametrize("kernel", ["debian", "newest"])
def test_suite(boot, kind, kernel):
    stock = having(run_suite(boot, kind, "stock", kernel), "pass")
    assert len(stock) >= 60
    ours = run_suite(boot, kind, "ours", kernel)
    assert not having(ours, "fail") and len(having(ours, "pass")) >= 90
    assert not {test: ours[test] for test in stock if ours[test][0] != "pass"}

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The demo succeeds, and would not if something were amiss."""

import sys

import pytest

import demo
from lab import cache, host

BOTH_WAYS = [(63, 255, 9), (255, 63, 4)]


@pytest.mark.parametrize("kernel", [
    "debian", pytest.param("newest", marks=pytest.mark.kernels)])
def test_demo_accounts_for_every_completion(kernel):
    with demo.boot(kernel) as lab:
        assert demo.show(lab) == []


@pytest.mark.parametrize("account, problem", [
    (demo.Account(BOTH_WAYS, written=8, received=7), "differ"),
    (demo.Account(BOTH_WAYS, intact=False), "damaged"),
    (demo.Account([(63, 255, 0), (255, 63, 4)]), "no grow"),
    (demo.Account([(63, 255, 9), (255, 255, 4), (255, 63, 0)]), "no shrink"),
])
def test_demo_objects(account, problem):
    (found,) = account.problems()
    assert problem in found


def test_demo_needs_nothing_of_the_tests():
    host.output(["env", f"PYTHONPATH={cache.CHECKOUT / 'tools'}",
                 sys.executable, "-c", "import demo"])

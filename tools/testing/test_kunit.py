# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The KUnit suites pass; each case counts in the totals."""

import re

import pytest

from lab import build, host, kernel, kunit


def test_suites(record_property):
    suites = kunit.run()
    logs = [suite.log for suite in suites if suite.failed]
    if logs:
        pytest.fail("\n".join(logs), pytrace=False)
    record_property("cases", sum(suite.passed for suite in suites))


def test_the_suites_can_share_a_kernel_with_the_driver():
    """A name that both define needs a line in kunit/symbols.h."""
    def defined(module):
        symbols = host.output(["nm", "--extern-only", "--defined-only", module])
        return set(re.findall(r" (\w*mthca_\w+)", symbols))

    debug = kernel.get("debug")
    suites, = build.kunit_modules(debug)
    assert "tested_mthca_cmd_run" in defined(suites)
    assert not defined(suites) & defined(build.driver(debug))

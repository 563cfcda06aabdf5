# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The KUnit suites pass; each case counts in the totals."""

import pytest

from lab import kunit


@pytest.mark.parametrize("name", [
    "debian", pytest.param("debug", marks=pytest.mark.debug)])
def test_suites(record_property, name):
    suites = kunit.run(name)
    logs = [suite.log for suite in suites if suite.failed]
    if logs:
        pytest.fail("\n".join(logs), pytrace=False)
    record_property("cases", sum(suite.passed for suite in suites))

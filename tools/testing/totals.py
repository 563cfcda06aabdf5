# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A pytest plugin that ends a run with its totals.

In conftest.py it would not be loaded by the process that leads the workers.
"""

import pytest


def pytest_unconfigure(config: pytest.Config) -> None:
    """A test may stand for several cases."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if not reporter or hasattr(config, "workerinput"):
        return
    failed = {report.nodeid for kind in ("failed", "error")
              for report in reporter.stats.get(kind, ())}
    passed = sum(dict(report.user_properties).get("cases", 1)
                 for report in reporter.stats.get("passed", ())
                 if report.nodeid not in failed)
    reporter.write_line(f"{passed} passed, {len(failed)} failed")

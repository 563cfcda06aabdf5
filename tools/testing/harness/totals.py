# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A pytest plugin that prints a line per file, and ends with the totals.

In conftest.py it would not be loaded by the process that leads the workers.
"""

import collections
import os
from collections.abc import Generator, Iterable, Sequence
from pathlib import Path
from typing import Any

import pytest


def _file(nodeid: str) -> str:
    return nodeid.partition("::")[0]


def _count(reports: Sequence[pytest.TestReport]) -> tuple[int, int]:
    """Return how many cases passed and failed; a test may stand for several."""
    failed = {report.nodeid for report in reports if report.failed}
    cases: Iterable[Any] = (
        dict(report.user_properties).get("cases", 1) for report in reports
        if report.when == "call" and report.nodeid not in failed)
    return sum(cases), len(failed)


class _Meter:
    """Notes CPU time in reports.  A guest's is counted when it ends."""

    def __init__(self) -> None:
        self._used = 0.0

    def pytest_collection_finish(self) -> None:
        self._take()

    def _take(self) -> float:
        before, self._used = self._used, sum(os.times()[:4])
        return self._used - before

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, None]:
        (yield).get_result().cpu_seconds = self._take()


class _Leader:
    def __init__(self) -> None:
        self._left: collections.Counter[str] = collections.Counter()
        self._reports: list[pytest.TestReport] = []
        self._broken_files = 0

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._terminal: Any = session.config.pluginmanager.get_plugin(
            "terminalreporter")

    def pytest_xdist_node_collection_finished(self, ids: Sequence[str]) -> None:
        self._left = self._left or collections.Counter(map(_file, ids))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._broken_files += report.failed

    def pytest_report_teststatus(self, report: pytest.TestReport
                                 ) -> tuple[str, str, str] | None:
        """Print no dot."""
        if report.passed and report.when == "call":
            return "passed", "", "PASSED"
        return ("failed", "", "FAILED") if report.failed else None

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._reports.append(report)
        file = _file(report.nodeid)
        self._left[file] -= report.when == "teardown"
        if report.when == "teardown" and not self._left[file]:
            reports = [each for each in self._reports
                       if _file(each.nodeid) == file]
            passed, failed = _count(reports)
            cpu = sum(getattr(each, "cpu_seconds", 0) for each in reports)
            self._terminal.write_line(
                f"{Path(file).name:26} {passed:4} of {passed + failed:<4} "
                f"{sum(each.duration for each in reports):5.0f} s "
                f"{cpu:4.0f} s of CPU  " + ("FAILED" if failed else "ok"))

    def pytest_unconfigure(self) -> None:
        passed, failed = _count(self._reports)
        print(f"{passed} passed, {failed + self._broken_files} failed")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(_Meter())
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(_Leader())

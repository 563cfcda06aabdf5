# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What holds for every test: guests are judged, and a skip is a failure."""

import contextlib

import pytest

from lab import Lab, LabError


@pytest.fixture
def boot():
    """Lab's constructor, for labs that end with the test."""
    with contextlib.ExitStack() as stack:
        def start(*args, **kwargs):
            lab = Lab(*args, **kwargs)
            stack.callback(lab.close)
            return lab

        yield start


def _verdicts():
    for lab in Lab.running:
        for guest in lab.guests:
            try:
                guest.check()
            except LabError as error:
                yield str(error)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    """Charge kernel reports and breaches to the test that caused them."""
    report = (yield).get_result()
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = f"a skip is not a pass: {report.longrepr}"
        vars(report).pop("wasxfail", None)
    if call.when != "call":
        return
    problems = "\n".join(_verdicts())
    if report.failed:
        logs = "\n".join(f"The console log is {guest.console_log}"
                         for lab in Lab.running for guest in lab.guests)
        report.sections.append(("guests", problems or logs))
    elif problems:
        report.outcome, report.longrepr = "failed", problems

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What holds for every test: guests are judged, and a skip is a failure."""

import contextlib
from unittest import mock

import pytest

from lab import Lab, LabError, kernel

# The mark that keeps a test of each kernel out of `make test`
MARKS = {"debug": "debug", "debian-6.1": "kernels", "newest": "kernels"}


@pytest.fixture
def boot():
    """Lab's constructor, for labs that end with the test."""
    with contextlib.ExitStack() as stack:
        def start(*args, **kwargs):
            lab = Lab(*args, **kwargs)
            stack.callback(lab.close)
            return lab

        yield start


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.get_closest_marker("early"))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item):
    """Refuse a kernel that the test's make target is not meant to build."""
    marks = {mark.name for mark in item.iter_markers()}
    get = kernel.get

    def get_if_marked(name, *arch):
        if name in MARKS and not marks & {MARKS[name], "soak"}:
            raise LabError(f"a test that uses the {name} kernel needs "
                           f"pytest.mark.{MARKS[name]} or pytest.mark.soak")
        return get(name, *arch)

    with mock.patch.object(kernel, "get", get_if_marked):
        yield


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

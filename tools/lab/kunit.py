# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Running the suites in kunit/ on the debug kernel, and counting the cases."""

import re
import shlex
import sys
from dataclasses import dataclass

from . import build, cli, kernel
from .errors import LabError
from .fabric import Lab
from .spec import Host

_RESULTS = "/sys/kernel/debug/kunit"
_MODULE_TIMEOUT = 900


@dataclass(frozen=True)
class Suite:
    name: str
    passed: int
    failed: int
    log: str


def parse(name: str, log: str) -> Suite:
    """Read one suite's KTAP.  A case that is skipped or missing has failed."""
    plan = re.search(r"^    1\.\.(\d+)$", log, re.M)
    planned = int(plan[1]) if plan else 0
    passed = 0
    spoilt = False
    for indent, verdict, rest in re.findall(r"^( +)(ok|not ok) \d+(.*)", log,
                                            re.M):
        spoilt |= verdict != "ok" or "# SKIP" in rest
        # Deeper lines are the parameters of the case that follows them.
        if len(indent) == 4:
            passed += not spoilt
            spoilt = False
    whole = planned and re.search(r"^ok \d+ ", log, re.M)
    return Suite(name, passed, max(planned - passed, int(not whole)), log)


def run() -> list[Suite]:
    modules = build.kunit_modules(kernel.get("debug"))
    if not modules:
        raise LabError(f"{build.KUNIT}/ builds no module")
    suites = []
    with Lab([Host(kernel="debug")], up="boot") as lab:
        guest = lab.guests[0]
        guest.run("modprobe ib_uverbs")
        for module in modules:
            path = shlex.quote(str(module))
            guest.run(f"insmod {path}", _MODULE_TIMEOUT)
            names = guest.out(f"ls {_RESULTS}").split()
            if not names:
                raise guest.failure(f"{module.name} ran no suite")
            suites += [parse(name, guest.read(f"{_RESULTS}/{name}/results"))
                       for name in names]
            guest.run(f"rmmod {path}")
    return suites


def main() -> int:
    suites = run()
    for suite in suites:
        if suite.failed:
            print(suite.log)
        print(f"{suite.name}: {suite.passed} of {suite.passed + suite.failed}")
    failed = sum(suite.failed for suite in suites)
    print(f"{sum(suite.passed for suite in suites)} passed, {failed} failed")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(cli.guarded(main))

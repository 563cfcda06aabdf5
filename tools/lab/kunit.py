# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Running the suites in kunit/ under QEMU, and counting the cases."""

import re
import sys
from dataclasses import dataclass

from . import build, cache, cli, host, initramfs, kernel, machine, verdict
from .errors import LabError
from .spec import Host

_TIMEOUT = 900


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
    for indent, outcome, rest in re.findall(r"^( +)(ok|not ok) \d+(.*)", log,
                                            re.M):
        spoilt |= outcome != "ok" or "# SKIP" in rest
        # Deeper lines are the parameters of the case that follows them.
        if len(indent) == 4:
            passed += not spoilt
            spoilt = False
    whole = planned and re.search(r"^ok \d+ ", log, re.M)
    return Suite(name, passed, max(planned - passed, int(not whole)), log)


def run(name: str = "debian") -> list[Suite]:
    """Run all suites on the kernel "debian" or "debug"."""
    linux = kernel.get(name)
    initrd = initramfs.for_kunit(linux, build.kunit_modules(linux))
    console = cache.workspace("logs") / f"kunit-{name}.log"
    console.write_text("")
    guest = Host(kernel=name, kernel_args=["preempt=full"])
    text = host.output([
        "timeout", "--verbose", str(_TIMEOUT),
        *machine.bare(guest, initrd, console), "-serial", "stdio"])
    problems = verdict.kernel_reports(console.read_text(errors="replace"))
    suites = [parse(found[1], log) for log in text.split("KTAP version 1\n1..1")
              if (found := re.search(r"^ +# Subtest: (\S+)", log, re.M))]
    if problems or not suites:
        raise LabError("\n".join([*(problems or ["no suite ran"]),
                                  f"The console log is {console}"]))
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

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What programs add to a reset, and how soon they end after one.

The stock driver has no figure, since it waits with the reset until all programs
have closed the device.
"""

import re
import statistics
import sys
import time

from harness.cq_lab import stat
from harness.failing import (SLEEP, answers, coming_back, fail, remount_shares,
                             sleeper_args, strike)
from harness.victims import MPI_PACKAGES, TOOLS, LastPolls, start_tool
from harness.waiting import eventually
from lab import Guest, Hca, Job, Lab, Port, pair

ROUNDS = 3
# Contexts, and further mappings of their doorbells
CROWDS = ((2000, 0), (100, 20_000))
MOST_RATIO = 2
MOST_SECONDS = 5


def reset_seconds(hca: Hca, contexts: int = 0, mappings: int = 0) -> float:
    """From the card's stop until it runs, by the kernel's log."""
    crowd = None
    if contexts:
        crowd = hca.guest.start(f"exec crowd {hca.name} {contexts} {mappings}")
        crowd.expect("crowded")
    mark = hca.guest.mark()
    strike(hca)
    log = hca.guest.log(mark)
    if crowd:
        crowd.stop()
    assert "not waiting" not in log, log
    stopped, running = (
        float(re.findall(rf"^\[ *([\d.]+)\].*{text}", log, re.M)[0])
        for text in ("card stopped", "running again"))
    return running - stopped


def crowds_are_cheap(lab: Lab) -> bool:
    print(f"Seconds for a reset on the emulated card; median of {ROUNDS}")
    print(f"{'card':8}{'contexts':>9}{'mappings':>9}{'seconds':>9}{'ratio':>7}")
    worst = 0.0
    for hca in lab.hcas:
        alone = 0.0
        for crowd in ((0, 0), *CROWDS):
            seconds = statistics.median(reset_seconds(hca, *crowd)
                                        for _ in range(ROUNDS))
            alone = alone or seconds
            worst = max(worst, seconds / alone)
            print(f"{hca.kind:8}{crowd[0]:9}{crowd[1]:9}{seconds:9.2f}"
                  f"{seconds / alone:7.2f}", flush=True)
    return worst <= MOST_RATIO


def seconds_to_end(jobs: list[Job]) -> float:
    """In the host's time."""
    began = time.monotonic()
    for job in jobs:
        job.wait(check=False)
    return time.monotonic() - began


def after_a_fatal_error(port: Port, jobs: list[Job]) -> float:
    with coming_back(port.hca):
        fail(port.hca)
        return seconds_to_end(jobs)


def after_a_resume(guest: Guest, jobs: list[Job]) -> float:
    """From the moment at which the kernel lets processes run again."""
    guest.unmount_shares()
    sleeper = guest.start(SLEEP)
    eventually(lambda: guest.qmp("query-status")["status"], "suspended")
    guest.qmp("system_wakeup")
    sleeper.wait()
    seconds = seconds_to_end(jobs)
    remount_shares(guest)
    return seconds


def after_an_overrun(hca: Hca) -> float:
    overruns = stat(hca, "cq-overruns")
    program = LastPolls(hca, cqe=15, sends=20, receives=20, late=1)
    eventually(lambda: stat(hca, "cq-overruns"), overruns + 1)
    # The library reports the CQE that failed its poll as consumed.
    hca.guest.allow_breaches("cq-consumer-ahead")
    program.go_on()
    seconds = seconds_to_end([program.job])
    program.outcome()
    hca.guest.check()
    return seconds


def programs_end_soon(lab: Lab) -> bool:
    print("\nSeconds until all of a program's processes have ended")
    print(f"{'card':8}{'program':14}{'fatal error':>12}{'resume':>8}")
    worst = 0.0
    for port in lab.ports:
        for name in TOOLS:
            figures = []
            for resume in (False, True):
                answers(*lab.ports)
                jobs = start_tool(port, name)
                figures.append(after_a_resume(port.guest, jobs) if resume
                               else after_a_fatal_error(port, jobs))
                # rping's status is 0 even then.
                assert jobs[0].status or re.search(
                    "error|failed", jobs[0].stderr), jobs[0].output
            print(f"{port.hca.kind:8}{name:14}{figures[0]:12.1f}"
                  f"{figures[1]:8.1f}", flush=True)
            worst = max(worst, *figures)
        answers(*lab.ports)
        port.guest.check()
        seconds = after_an_overrun(port.hca)
        print(f"{port.hca.kind:8}{'an overrun':14}{seconds:12.1f}", flush=True)
        worst = max(worst, seconds)
    return worst <= MOST_SECONDS


def main() -> int:
    hosts = pair("tavor", "arbel", memory_mib=2048, packages=MPI_PACKAGES,
                 qemu_args=sleeper_args("debian"))
    with Lab(hosts, up="driver") as lab:
        lab.start_opensm("--log_file /run/opensm.log")
        lab.start_ipoib()
        cheap, soon = crowds_are_cheap(lab), programs_end_soon(lab)
    if not cheap:
        print(f"A crowd costs more than {MOST_RATIO} times.", file=sys.stderr)
    if not soon:
        print(f"A program takes more than {MOST_SECONDS} s.", file=sys.stderr)
    return int(not (cheap and soon))


if __name__ == "__main__":
    sys.exit(main())

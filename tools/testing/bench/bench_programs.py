# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What programs add to a reset, and how soon they end after one.

The stock driver has no figure, since it waits with the reset until all programs
have closed the device.
"""

import contextlib
import re
import statistics
import sys
import time
from collections.abc import Iterator

from harness.cq_lab import GENERATIONS, stat
from harness.failing import (answers, coming_back, fail, just_woken,
                             strike)
from harness.victims import (MPI_PACKAGES, TOOLS, LastPolls, await_failure,
                             start_tool)
from harness.waiting import eventually
from lab import Hca, Job, Lab, Port, pair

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


def seconds_to_end(jobs: list[Job], began: float) -> float:
    """In the host's time."""
    for job in jobs:
        await_failure(job)
    return time.monotonic() - began


def after_a_fatal_error(port: Port, tool: str) -> float:
    jobs = start_tool(port, tool)
    with coming_back(port.hca):
        began = time.monotonic()
        fail(port.hca)
        return seconds_to_end(jobs, began)


def after_a_resume(lab: Lab, tool: str) -> list[float]:
    """From the moment at which the kernel lets processes run again."""
    jobs = [start_tool(port, tool) for port in lab.ports]
    with just_woken(lab.guests[0]):
        began = time.monotonic()
        return [seconds_to_end(each, began) for each in jobs]


def after_an_overrun(hca: Hca) -> float:
    overruns = stat(hca, "cq-overruns")
    began = time.monotonic()
    program = LastPolls(hca, cqe=15, sends=20, receives=20, late=1)
    eventually(lambda: stat(hca, "cq-overruns"), overruns + 1)
    # The library reports the CQE that failed its poll as consumed.
    hca.guest.allow_breaches("cq-consumer-ahead")
    program.go_on()
    program.outcome()
    seconds = time.monotonic() - began
    hca.guest.check()
    return seconds


@contextlib.contextmanager
def booted() -> Iterator[Lab]:
    hosts = pair(GENERATIONS[0], GENERATIONS[1], memory_mib=2048,
                 provider="stock",
                 packages=MPI_PACKAGES, can_sleep=True)
    with Lab(hosts, up="driver") as lab:
        lab.start_opensm("--log_file /run/opensm.log")
        lab.start_ipoib()
        yield lab


def endings() -> Iterator[tuple[str, list[float]]]:
    """Yield what has happened, and the seconds on each card."""
    for tool in TOOLS:
        with booted() as lab:
            seconds = []
            for port in lab.ports:
                seconds.append(after_a_fatal_error(port, tool))
                answers(*lab.ports)
            yield f"{tool}, fatal error", seconds
            yield f"{tool}, resume", after_a_resume(lab, tool)
    with booted() as lab:
        yield "an overrun", [after_an_overrun(hca) for hca in lab.hcas]


def programs_end_soon() -> bool:
    print("\nSeconds until all of a program's processes have ended")
    print(f"{'':26}" + "".join(f"{kind:>7}" for kind in GENERATIONS))
    worst = 0.0
    for what, seconds in endings():
        print(f"{what:26}" + "".join(f"{each:7.1f}" for each in seconds),
              flush=True)
        worst = max(worst, *seconds)
    return worst <= MOST_SECONDS


def main() -> int:
    with booted() as lab:
        cheap = crowds_are_cheap(lab)
    soon = programs_end_soon()
    if not cheap:
        print(f"A crowd costs more than {MOST_RATIO} times.", file=sys.stderr)
    if not soon:
        print(f"A program takes more than {MOST_SECONDS} s.", file=sys.stderr)
    return int(not (cheap and soon))


if __name__ == "__main__":
    sys.exit(main())

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The longest stretch with interrupts off while a CQ is resized.

Counted in instructions, on one CPU, over the resize and the first polls after
it.  It is the whole kernel's longest, so the timer tick sets a floor.

The largest ring has 131,072 slots, so the deepest backlog that a resize can
meet is that of the next smaller one.
"""

import statistics
import sys

from cq_lab import GENERATIONS, MAX_CQE, eventually, quiet_lab
from cq_script import Cq, Owners, completions
from kmod import Module, replies, request

SMALL, LARGE = 1000, MAX_CQE // 2
QP_DEPTH = 16384
ROUNDS = 5
POLLED = 16
CALIBRATION = 500_000


def longest(cq: Cq, *requests: str) -> int:
    job = cq.owner.start("watch_irqs", *requests, "report_irqs")
    report = Module.finish(job, timeout=900)
    for reply in replies(job.stdout):
        assert "completions" not in reply or len(completions(reply)) == POLLED
    return int(report["longest"])


def measure(owners: Owners, kind: str, backlog: int) -> int:
    """Grow and shrink between the two largest rings, over the same backlog."""
    with owners.cq(kind, LARGE, qps=0) as cq:
        known = longest(cq, request("spin", ns=CALIBRATION))
        assert 0.95 < known / CALIBRATION < 1.1, f"the probe read {known}"
        for qp, first in enumerate(range(0, backlog, QP_DEPTH)):
            cq.call("qp", qp=qp, depth=QP_DEPTH)
            cq.call("write", qp=qp, count=min(QP_DEPTH, backlog - first))
        eventually(lambda: cq.on_card("written"), backlog)
        poll = request("poll", count=POLLED)
        samples = [longest(cq, request("resize", entries=MAX_CQE), poll,
                           request("resize", entries=LARGE), poll)
                   for _ in range(ROUNDS)]
        assert cq.on_card("resizes") == 2 * ROUNDS
        return int(statistics.median(samples))


def main() -> int:
    print("Longest stretch with interrupts off during a resize, in "
          "instructions, on the emulated card")
    print(f"{'card':8}{'driver':8}{f'{SMALL:,} queued':>15}"
          f"{f'{LARGE:,} queued':>15}{'ratio':>8}")
    worst = 0.0
    for driver in ("stock", "ours"):
        with quiet_lab(GENERATIONS, driver=driver, icount=True, cpus=1) as lab:
            owners = Owners(lab)
            for kind in GENERATIONS:
                small, large = (measure(owners, kind, backlog)
                                for backlog in (SMALL, LARGE))
                print(f"{kind:8}{driver:8}{small:15,}{large:15,}"
                      f"{large / small:8.2f}", flush=True)
                if driver == "ours":
                    worst = max(worst, large / small)
    if worst > 2:
        print("The stretch grows with the backlog.", file=sys.stderr)
    return int(worst > 2)


if __name__ == "__main__":
    sys.exit(main())

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The memory that cq_autosize costs a host with IPoIB, an SRP disk and RDS.

It changes nothing but the rings of CQs, so those are counted, as the card knows
them.  With the parameter off they are what the stock driver has.
"""

import sys

from harness.cq_lab import GENERATIONS
from harness.ulps import rds, srp
from lab import Lab, pair
from lab.hca import cqs

CQE_BYTES = 32
PAGE_BYTES = 4096
GOAL_KIB = 2048


def ring_kib(kind: str, autosize: int) -> list[int]:
    """Return the figure for the initiator, and for the target."""
    with Lab(pair(kind, guests=2, params={"cq_autosize": autosize})) as lab:
        initiator, target = lab.ports
        with srp.disk(initiator, target, 1 << 20):
            rds.exchange(initiator, target, "datagrams", 12)
            return [sum(max(cq["slots"] * CQE_BYTES, PAGE_BYTES)
                        for cq in cqs(hca).values()) // 1024
                    for hca in lab.hcas]


def main() -> int:
    print("KiB of CQ rings with IPoIB, SRP and RDS, on the emulated card")
    print(f"{'card':8}{'end':11}{'off':>7}{'on':>7}{'more':>7}")
    worst = 0
    for kind in GENERATIONS:
        for end, off, on in zip(("initiator", "target"), ring_kib(kind, 0),
                                ring_kib(kind, 1)):
            print(f"{kind:8}{end:11}{off:7}{on:7}{on - off:7}", flush=True)
            worst = max(worst, on - off)
    if worst > GOAL_KIB:
        print(f"That is more than {GOAL_KIB} KiB.", file=sys.stderr)
    return int(worst > GOAL_KIB)


if __name__ == "__main__":
    sys.exit(main())

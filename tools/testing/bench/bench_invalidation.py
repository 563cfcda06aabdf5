# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""SYNC_TPT commands per invalidation, as the card counts them.

Each QP has a thread that registers a region, invalidates it and waits for
both, so no QP ever has two invalidations to share a command.  The stock driver
has no fast registration to compare with.
"""

import sys

from cq_lab import GENERATIONS, driver_counter, quiet_lab, stat
from fast_reg import Rig
from kmod import request

INVALIDATIONS = 2000
FEW, MANY = 1, 8
GOAL = 0.5


def measure(rig: Rig, qps: int) -> float:
    rig.prepare(links=qps)
    syncs = stat(rig.hca, "command-SYNC_TPT")
    before = driver_counter(rig.hca, "invalidations")
    rig.run(request("churn", links=qps, rounds=INVALIDATIONS // qps),
            timeout=900)
    assert driver_counter(rig.hca, "invalidations") - before == INVALIDATIONS
    return (stat(rig.hca, "command-SYNC_TPT") - syncs) / INVALIDATIONS


def main() -> int:
    print("SYNC_TPT commands per invalidation, on the emulated card")
    print(f"{'card':8}{f'{FEW} QP':>8}{f'{MANY} QPs':>8}")
    worst = 0.0
    with quiet_lab(GENERATIONS, params={"fast_reg": 1}) as lab:
        for hca, peer in zip(lab.hcas, reversed(lab.hcas)):
            rig = Rig(hca, peer)
            with rig:
                few, many = measure(rig, FEW), measure(rig, MANY)
            print(f"{hca.kind:8}{few:8.2f}{many:8.2f}", flush=True)
            worst = max(worst, many)
    if worst > GOAL:
        print(f"{MANY} QPs need more than {GOAL}.", file=sys.stderr)
    return int(worst > GOAL)


if __name__ == "__main__":
    sys.exit(main())

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What invalidations cost: SYNC_TPT commands, and SRP's rate if those are slow.

To count commands, each QP has a thread that registers a region, invalidates it
and waits for both, so no QP ever has two invalidations to share a command.
"""

import statistics
import sys

from harness.cq_lab import GENERATIONS, driver_counter, quiet_lab, stat
from harness.fast_reg import Rig
from harness.kmod import request
from harness.ulps import fio, srp
from lab import Lab, Port, pair

INVALIDATIONS = 2000
FEW, MANY = 1, 8
GOAL = 0.5
SYNC_MS = 2
DISK_BYTES = 16 << 20
READS = 2000
RATE_GOAL = 0.8


def measure(rig: Rig, qps: int) -> float:
    rig.prepare(links=qps)
    syncs = stat(rig.hca, "command-SYNC_TPT")
    before = driver_counter(rig.hca, "invalidations")
    rig.run(request("churn", links=qps, rounds=INVALIDATIONS // qps),
            timeout=900)
    assert driver_counter(rig.hca, "invalidations") - before == INVALIDATIONS
    return (stat(rig.hca, "command-SYNC_TPT") - syncs) / INVALIDATIONS


def read_rates(initiator: Port, target: Port) -> list[float]:
    """With slow commands and with prompt ones, taking turns."""
    def rate(fault: str) -> float:
        initiator.hca.set("command-fault", fault)
        return fio.reads_per_second(initiator, f"/dev/{name}", READS)

    slow = f"SYNC_TPT,action=delay,ms={SYNC_MS},count=0"
    with srp.disk(initiator, target, DISK_BYTES) as name:
        rounds = [(rate(slow), rate("")) for _ in range(5)]
    return list(map(statistics.median, zip(*rounds)))


def srp_keeps_its_rate() -> bool:
    print("\nSRP reads per second at depth 1, by the time that SYNC_TPT takes\n"
          f"{'card':8}{f'{SYNC_MS} ms':>8}{'none':>8}{'ratio':>8}")
    worst = 1.0
    with Lab(pair(*GENERATIONS, cpus=1), up="subnet") as lab:
        for kind, way in zip(GENERATIONS, (1, -1)):
            slow, prompt = read_rates(*lab.ports[::way])
            print(f"{kind:8}{slow:8.0f}{prompt:8.0f}{slow / prompt:8.2f}")
            worst = min(worst, slow / prompt)
    if worst < RATE_GOAL:
        print(f"SRP keeps less than {RATE_GOAL} of its rate.", file=sys.stderr)
    return worst >= RATE_GOAL


def syncs_are_shared() -> bool:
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
    return worst <= GOAL


if __name__ == "__main__":
    sys.exit(not all([syncs_are_shared(), srp_keeps_its_rate()]))

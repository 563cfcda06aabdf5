# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Fatal errors under IPoIB, SRP and a process lose no acknowledged write.

The IOMMU shows any DMA to memory that the driver has given back.
"""

import random
import time

import pytest

from cq_lab import driver_counter, eventually, stat
from debug_guest import DEBUG, HOURS, SEED
from failing import PARITY_ERROR, coming_back, rejoin, traffic
from lab import Lab, LabError, pair
from ulps import fio, srp

DISK_BYTES = 128 << 20


def one_error(lab, disk, target, rng):
    """Return the disk's new name, and the writes, which have been checked."""
    victim, peer = lab.ports
    hca, guest = victim.hca, victim.guest
    with traffic(victim, peer):
        writes = fio.Interrupted(victim, f"/dev/{disk}", DISK_BYTES,
                                 rng.getrandbits(31))
        guest.until(f"read -r _ _ _ _ done _ </sys/block/{disk}/stat; "
                    "[ $done -gt 40 ]")
        time.sleep(rng.uniform(0, 1))
        sent = stat(hca, "packets-sent")
        eventually(lambda: stat(hca, "packets-sent") > sent, True)
        with coming_back(hca):
            hca.set("catastrophic-error", PARITY_ERROR)
        assert writes.job.wait(check=False).status, "fio was not interrupted"

    rejoin(lab, [victim])
    disk = srp.log_in(victim, target)
    writes.verify(f"/dev/{disk}")
    return disk, writes


def a_lost_write_is_noticed(guest, disk, writes):
    guest.run(f"dd if=/dev/zero of=/dev/{disk} bs={writes.BLOCK} count=1 "
              f"oflag=direct,seek_bytes seek={writes.acknowledged[-1]}")
    with pytest.raises(LabError, match="bad pattern"):
        writes.verify(f"/dev/{disk}")


@pytest.mark.parametrize("kind", ["sinai", "tavor"])
@pytest.mark.parametrize("host, errors", [
    pytest.param({"cpus": 1}, 1, id="short"),
    pytest.param(DEBUG, 100, id="full", marks=pytest.mark.soak)])
def test_the_device_returns_each_time(kind, host, errors):
    rng = random.Random(SEED)
    hosts = pair(kind, "sinai", iommu=True, params={"fast_reg": 1}, **host)
    with Lab(hosts, lifetime=12 * HOURS) as lab:
        victim, peer = lab.ports
        name = victim.hca.name
        with srp.exported(peer, victim, DISK_BYTES):
            target = srp.discover(victim)
            disk = srp.log_in(victim, target)
            for error in range(1, errors + 1):
                disk, writes = one_error(lab, disk, target, rng)
                print(f"error {error}: {len(writes.acknowledged)} writes "
                      "checked", flush=True)
                assert victim.hca.name == name
                assert driver_counter(victim.hca, "resets") == error
                lab.check()
            a_lost_write_is_noticed(victim.guest, disk, writes)
            srp.log_out(victim)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Failing a card at a moment when writes are known to be on their way."""

import time
from collections.abc import Callable, Sequence

from lab import Hca, Job, Port

from ..cq_lab import switched

# All that needs an answer is done beforehand, so only the write can be stuck.
_WRITE = """set -e
head -c 64k /dev/urandom >/run/flight{n}
dd if=/dev/zero of={folder}/flight bs=64k count=1 conv=fsync oflag=direct \
    status=none
exec 3<>{folder}/flight
echo pid $$
until [ -e /run/take-off ]; do sleep 0.1; done
exec dd if=/run/flight{n} bs=64k oflag=direct conv=notrunc status=none >&3
"""
# It sleeps where ext4 or NFS waits for a direct write that it has sent on, or
# behind a commit of ext4's journal, whose own write has been caught instead.
_IS_STUCK = ("grep -q '^State:.D' /proc/{pid}/status && grep -Eq "
             "'iomap_dio_rw|nfs_file_direct_write|jbd2' /proc/{pid}/stack")


def survive(hca: Hca, places: Sequence[tuple[Port, str]],
            fail: Callable[[], object]) -> dict[tuple[Port, str], float]:
    """Have a write to each folder go through a card when that fails.

    The card may be at either end.  Return the seconds that each write took.
    """
    ports = list(dict.fromkeys(port for port, _ in places))
    for port in ports:
        port.run("rm -f /run/take-off")
    jobs = [port.start(_WRITE.format(n=n, folder=folder))
            for n, (port, folder) in enumerate(places)]
    stuck = [_IS_STUCK.format(pid=job.expect(r"^pid (\d+)$")[1])
             for job in jobs]

    with switched(hca, {"pause-sends": True}):
        for port in ports:
            port.run("touch /run/take-off")
        for (port, _), condition in zip(places, stuck):
            port.until(condition)
        assert all(job.status is None for job in jobs)
        fail()
    pauses = _seconds_until_done(jobs)

    for n, (port, folder) in enumerate(places):
        port.run(f"dd if={folder}/flight bs=64k iflag=direct status=none | "
                 f"cmp - /run/flight{n}")
    return dict(zip(places, pauses))


def _seconds_until_done(jobs: Sequence[Job]) -> list[float]:
    start = time.monotonic()
    seconds: dict[Job, float] = {}
    while len(seconds) < len(jobs) and time.monotonic() < start + 300:
        time.sleep(0.1)
        for job in jobs:
            if job.status is not None:
                seconds.setdefault(job, time.monotonic() - start)
    return [seconds[job.wait(timeout=1)] for job in jobs]

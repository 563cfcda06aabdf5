# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Writing at random, and checking all that was acknowledged."""

import json
import random

from lab import Job, Port


def start(port: Port, path: str, size: int, block: int = 512) -> Job:
    # With another seed, what an earlier run left behind does not verify.
    return port.start(
        f"exec fio --name=check --thread --filename={path} --size={size} "
        f"--rw=randwrite --bsrange={block}-1m --iodepth=32 --ioengine=libaio "
        "--direct=1 --verify=crc32c --verify_fatal=1 --verify_state_save=0 "
        f"--randseed={random.getrandbits(31)} --output-format=json")


def finish(job: Job, size: int) -> None:
    output = job.wait(timeout=1800).stdout
    report = json.loads(output[output.index("{"):])["jobs"][0]
    assert report["error"] == 0
    assert report["read"]["io_bytes"] == report["write"]["io_bytes"] > size / 2


def verify(port: Port, path: str, size: int, block: int = 512) -> None:
    finish(start(port, path, size, block), size)

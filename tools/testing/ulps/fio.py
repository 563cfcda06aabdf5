# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Writing at random, and checking all that was acknowledged."""

import json
import random
from typing import Any

from lab import Job, Port

_FIO = ("exec fio --name=check --thread --iodepth=32 --ioengine=libaio "
        "--direct=1 --verify_fatal=1 --verify_state_save=0 "
        "--output-format=json")


def start(port: Port, path: str, size: int, block: int = 512) -> Job:
    # With another seed, what an earlier run left behind does not verify.
    return port.start(
        f"{_FIO} --filename={path} --size={size} --rw=randwrite --verify=crc32c"
        f" --bsrange={block}-1m --randseed={random.getrandbits(31)}")


def _report(output: str) -> Any:
    report = json.loads(output[output.index("{"):])["jobs"][0]
    assert report["error"] == 0
    return report


def finish(job: Job, size: int) -> None:
    report = _report(job.wait(timeout=1800).stdout)
    assert report["read"]["io_bytes"] == report["write"]["io_bytes"] > size / 2


def verify(port: Port, path: str, size: int, block: int = 512) -> None:
    finish(start(port, path, size, block), size)


class Interrupted:
    """Small writes that go on until the disk fails, and a check of them."""

    def __init__(self, port: Port, path: str, size: int, seed: int) -> None:
        self._port = port
        self._files = f"{port.guest.name}/fio"
        self._common = (f"{_FIO} --bs=8k --verify=pattern "
                        f"--verify_pattern={seed:#010x}%o")
        self.job = port.start(
            f"{self._common} --filename={path} --size={size} --rw=randwrite "
            f"--do_verify=0 --randseed={seed} --log_offset=1 "
            f"--write_lat_log=/out/{self._files}")

    def verify(self, path: str) -> int:
        """Read each write that was acknowledged; return how many there were."""
        out = self._port.guest.folder.parent
        log = out / f"{self._files}_lat.1.log"
        reads = ["read {4} {3}".format(*line.split(", "))
                 for line in log.read_text().splitlines()]
        log.unlink()
        (out / f"{self._files}.replay").write_text("".join([
            "fio version 2 iolog\n",
            *(f"{path} {action}\n"
              for action in ("add", "open", *reads, "close"))]))
        output = self._port.run(
            f"{self._common} --rw=read "
            f"--read_iolog=/out/{self._files}.replay").stdout
        assert _report(output)["read"]["total_ios"] == len(reads)
        return len(reads)

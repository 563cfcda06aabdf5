# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Writing at random, and checking all that was acknowledged."""

import functools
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

    # SRP sends up to half of this in the command, without registering it.
    BLOCK = 16384

    def __init__(self, port: Port, path: str, size: int, seed: int) -> None:
        self._port = port
        self._files = f"{port.guest.name}/fio"
        self._common = (f"{_FIO} --bs={self.BLOCK} --verify=pattern "
                        f"--verify_pattern={seed:#010x}%o")
        self.job = port.start(
            f"{self._common} --filename={path} --size={size} --rw=randwrite "
            f"--do_verify=0 --randseed={seed} --log_offset=1 "
            f"--write_lat_log=/out/{self._files}")

    @functools.cached_property
    def acknowledged(self) -> list[int]:
        """The offsets of the writes that succeeded, once the job has ended."""
        log = self._port.guest.folder.parent / f"{self._files}_lat.1.log"
        lines = log.read_text().splitlines()
        log.unlink()
        return [int(line.split(", ")[4]) for line in lines]

    def verify(self, path: str) -> None:
        reads = [f"read {offset} {self.BLOCK}" for offset in self.acknowledged]
        replay = self._port.guest.folder.parent / f"{self._files}.replay"
        replay.write_text("".join([
            "fio version 2 iolog\n",
            *(f"{path} {action}\n"
              for action in ("add", "open", *reads, "close"))]))
        # fio does not verify the reads that are in flight when a replay ends.
        output = self._port.run(
            f"{self._common} --rw=read --iodepth=1 "
            f"--read_iolog=/out/{self._files}.replay").stdout
        checked = _report(output)["read"]["io_bytes"]
        assert checked == len(reads) * self.BLOCK > 0

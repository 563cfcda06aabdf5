# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The host's end of modules/fast_reg.c."""

import contextlib
import enum
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lab import Hca, build, kernel

from .kmod import Module, Reply, request
from .waiting import eventually

PAGE = 4096
MAX_PAGES = 512
FENCE, SIGNALLED = 1, 2
LOCAL_WRITE, REMOTE_WRITE, REMOTE_READ = 1, 2, 4
QPS_RESET, QPS_ERR = 0, 6


class Op(enum.IntEnum):
    """enum ib_wr_opcode"""

    WRITE = 0
    SEND = 2
    READ = 4
    LOCAL_INV = 7
    SEND_WITH_INV = 9
    MASKED_SWAP = 12
    MASKED_ADD = 13
    REG_MR = 0x20


class Done(enum.IntEnum):
    """enum ib_wc_opcode"""

    SEND = 0
    WRITE = 1
    LOCAL_INV = 6
    REG_MR = 10
    MASKED_SWAP = 11
    MASKED_ADD = 12
    RECV = 128


class Status(enum.IntEnum):
    """enum ib_wc_status"""

    SUCCESS = 0
    FLUSHED = 5
    REFUSED = 10


class Completion(NamedTuple):
    id: int
    status: int
    opcode: int
    flags: int = 0


def add(opcode: Op, **arguments: int) -> str:
    """Describe a work request."""
    return request("add", opcode=opcode, **arguments)


def driver_without(**patterns: bytes) -> Path:
    """Build a driver that lacks what each pattern matches in its C file."""
    files = build.sources(build.DRIVER)
    for name, pattern in patterns.items():
        path, = (each for each in files if each.endswith(f"/{name}.c"))
        files[path], count = re.subn(pattern, b"", files[path])
        assert count, pattern
    # In the usual tree only those files have to be compiled again.
    folder = build.kbuild(kernel.get("debian"), build.DRIVER, files)
    return folder / "ib_mthca.ko"


def _rows(text: str) -> list[tuple[int, ...]]:
    return [tuple(map(int, row.split(","))) for row in text.split()]


class Rig(Module):
    def __init__(self, hca: Hca, peer: Hca) -> None:
        super().__init__(hca.guest, "fast_reg", device=hca.name, peer=peer.name)
        self.hca = hca

    def run(self, *requests: str, timeout: float = 180) -> Reply:
        reply = self.finish(self.start(*requests), timeout)
        assert reply["status"] == 0, (requests, reply)
        return reply

    def prepare(self, links: int, direct: bool = False) -> None:
        """Start afresh, with a region for each link."""
        self.run("clear", *(step for n in range(links) for step in (
            request("open", link=n, direct=direct),
            request("alloc", region=n))))

    def offer(self, *chain: str, link: int = 0) -> Reply:
        """Post a chain that may be refused."""
        return self.finish(self.start(*chain, request("post", link=link)))

    def post(self, *chain: str, link: int = 0) -> None:
        self.run(*chain, request("post", link=link))

    def take(self, count: int = 0, **which: int) -> list[Completion]:
        """Wait for count completions, and return all that there are."""
        reply = self.call("take", count=count, **which)
        return [Completion(*row) for row in _rows(reply["completions"])]

    def execute(self, *chain: str, link: int = 0) -> None:
        """Post signalled requests, and see them succeed."""
        self.post(*chain, link=link)
        statuses = [each.status for each in self.take(len(chain), link=link)]
        assert statuses == [Status.SUCCESS] * len(chain)

    def map(self, region: int = 0, **layout: int) -> int:
        """Map memory at address 0 plus its offset, and return the new key."""
        return int(self.run(
            request("region", region=region, advance=1),
            request("map", region=region, **layout),
            request("region", region=region, iova=layout.get("offset", 0))
        )["key"])

    def register(self, region: int = 0, **layout: int) -> int:
        key = self.map(region, **layout)
        self.execute(add(Op.REG_MR, region=region), link=region)
        return key

    def reaches(self, key: int, **access: int) -> bool:
        """Have the peer use a key."""
        outcome = self.call("knock", key=key, **access)["outcome"]
        assert outcome in (Status.SUCCESS, Status.REFUSED)
        return bool(outcome == Status.SUCCESS)

    def runs(self, peer: bool = False) -> list[tuple[int, ...]]:
        """Start, length and value of each run of bytes that are not 0."""
        return _rows(self.call("runs", peer=peer)["runs"])

    def await_sync(self) -> None:
        eventually(lambda: "SYNC_TPT" in self.hca.get("held-commands"), True)

    @contextlib.contextmanager
    def syncs_held(self, action: str = "hold-before") -> Iterator[None]:
        self.hca.set("command-fault", f"SYNC_TPT,action={action},count=0")
        try:
            yield
        finally:
            self.hca.set("command-fault", "")
            self.hca.set("release-commands", True)

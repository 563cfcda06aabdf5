# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Running programs/provider_check, whose files describe its parts."""

import itertools
import re

from lab import Hca, Job, Port

from .verbs import Status

LOGGING = "VERBS_LOG_LEVEL=1 VERBS_LOG_FILE=/dev/fd/1"
# The classic calls, the newer ones, and those in a thread domain
INTERFACES = {"classic": {}, "sessions": {"sessions": 1},
              "domain": {"sessions": 1, "domain": 1}}
_numbers = itertools.count(1)


def start(hca: Hca, part: str, prefix: str = "", **options: int) -> Job:
    """prefix is a command that runs it, or variables for its environment."""
    words = " ".join(f"{name}={value}" for name, value in options.items())
    # A guest unmounts the host's folders before it sleeps.
    return hca.guest.start(
        "[ -e /tmp/provider_check ] || cp $(command -v provider_check) /tmp; "
        f"exec env {prefix} /tmp/provider_check {hca.name} {part} {words}")


def check(hca: Hca, part: str, prefix: str = "", **options: int) -> str:
    return start(hca, part, prefix, **options).wait().stdout


class Survivor:
    """The part survive on one port, which is called from another."""

    TRUE = [(n, Status.SUCCESS) for n in (0, 1, 2, 3, 4, 104)]
    FLUSHED = [(n, Status.FLUSH) for n in (*range(5, 9), *range(200, 206))]

    def __init__(self, port: Port, peer: Port, **options: int) -> None:
        self.port, self.peer = port, peer
        self.job = start(port.hca, "survive", "", peer=peer.lid, **options)
        self.qpn = int(self.job.expect(r"^qpn (\d+)\n")[1])

    def completions(self, service: str = "rc") -> list[tuple[int, int]]:
        return [(int(number), int(status)) for number, status in
                re.findall(rf"^{service} (\d+) (\d+)\n", self.job.stdout, re.M)]

    def await_completions(self, count: int) -> None:
        self.job.expect(rf"(?s)(^rc [^\n]*\n.*?){{{count}}}")

    def assert_flushed_exactly(self) -> None:
        """Only the order within each queue is promised, and true ones first."""
        self.await_completions(len(self.TRUE + self.FLUSHED))
        found = self.completions()
        assert sorted(found[:len(self.TRUE)]) == self.TRUE, found
        assert sorted(found, key=lambda each: (each[1], each[0] // 100)) \
            == self.TRUE + self.FLUSHED

    def call(self, number: int | None = None, **options: int) -> None:
        number = next(_numbers) if number is None else number
        caller = start(self.peer.hca, "call", "", peer=self.port.lid,
                       **options, number=number)
        assert not caller.wait(check=False).status, (
            caller.output, self.job.status, self.job.output)

    def answers(self) -> None:
        self.call(qpn=self.qpn)
        self.call()

    def end(self) -> None:
        """It has then printed all that it ever will."""
        self.call(0, qpn=self.qpn)
        self.job.wait()
        assert not self.completions("ud")
        self.assert_flushed_exactly()

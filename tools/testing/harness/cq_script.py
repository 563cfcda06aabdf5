# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A CQ in a guest, beside a plain queue of what it must deliver.

The CQ belongs to modules/cq_script.c or to programs/cq_script.c.  Each step
that completes work waits until the card has written it, so that the order of
all completions is known.
"""

import collections
import contextlib
import json
from collections.abc import Iterator
from typing import NamedTuple

from lab import Lab
from lab.agent import Job
from lab.hca import Hca, cqs

from .cq_lab import switched, tavor_mode
from .family import card
from .kmod import Module, Reply, request
from .waiting import eventually

FLUSHED = 5


class Completion(NamedTuple):
    qp: int
    number: int
    status: int = 0
    immediate: int = 0


def completions(reply: Reply) -> list[Completion]:
    return [Completion(*map(int, word.split("/")))
            for word in reply["completions"].split()]


class Program:
    """The user-space twin of the module; it runs one request at a time."""

    def __init__(self, hca: Hca) -> None:
        self.guest = hca.guest
        self.job = self.guest.start(
            "cd /run && rm -f requests replies && mkfifo requests replies && "
            f"exec cq_script {hca.name} requests replies")
        self.job.expect("ready")

    def start(self, *requests: str) -> Job:
        return self.guest.exchange("/run/requests", "\n".join([*requests, ""]),
                                   "/run/replies")

    def ask(self, *requests: str) -> Reply:
        return Module.finish(self.start(*requests))

    def unload(self) -> None:
        self.job.stop()


class Owners:
    """Keeps one owner of each kind running, since starting one is slow."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self._running: dict[bool, tuple[Hca, Module | Program]] = {}

    def _owner(self, hca: Hca, user: bool) -> Module | Program:
        if user in self._running and self._running[user][0] is not hca:
            self._running.pop(user)[1].unload()
        if user not in self._running:
            self._running[user] = hca, (
                Program(hca) if user
                else Module(hca.guest, "cq_script", device=hca.name))
        return self._running[user][1]

    def close(self) -> None:
        """Let go of the cards, one of which is about to be removed."""
        while self._running:
            self._running.popitem()[1][1].unload()

    @contextlib.contextmanager
    def cq(self, kind: str, entries: int, user: bool = False, qps: int = 2,
           **options: int) -> Iterator["Cq"]:
        """Create a CQ and its QPs; afterwards, destroying them must work."""
        hca = card(self.lab, kind)
        cq = Cq(hca, self._owner(hca, user))
        try:
            cq.create(entries, qps, **options)
            yield cq
        finally:
            hca.set("command-fault", "")
            hca.set("release-commands", True)
            cq.call("destroy")


class Cq:
    def __init__(self, hca: Hca, owner: Module | Program) -> None:
        self.hca = hca
        self.guest = hca.guest
        self.owner = owner
        self.expected: collections.deque[Completion] = collections.deque()
        self._next_number = 1
        self._written = 0

    def run(self, *requests: str) -> Reply:
        reply = self.owner.ask(*requests)
        assert reply["status"] == 0, f"{requests[-1]}: {reply}"
        return reply

    def call(self, verb: str, /, **arguments: int) -> Reply:
        return self.run(request(verb, **arguments))

    def create(self, entries: int, qps: int, **options: int) -> None:
        others = cqs(self.hca)
        self.run(request("create", entries=entries, **options),
                 *(request("qp", qp=n) for n in range(qps)))
        # The core fills its pool with a CQ for each vector, the first for 0.
        self.cqn = min(cqs(self.hca).keys() - others.keys())
        self.debugfs = f"{self.hca.debugfs}/cq/{self.cqn}"

    def reconnect(self) -> None:
        """Replace the two QPs, after a reset of the card."""
        self.run("destroy_qp qp=0", "destroy_qp qp=1", "qp qp=0", "qp qp=1")
        self._written = 0

    def on_card(self, name: str) -> int:
        return cqs(self.hca)[self.cqn][name]

    def state(self, name: str) -> int:
        return int(self.call("state")[name])

    def stats(self) -> dict[str, str]:
        lines = self.guest.read(f"{self.debugfs}/stats").splitlines()
        return dict(line.split(": ", 1) for line in lines)

    def assert_size(self, slots: int) -> None:
        assert (self.on_card("slots"), self.state("cqe")) == (slots, slots - 1)

    # Completing work

    def _numbers(self, count: int) -> range:
        self._next_number += count
        return range(self._next_number - count, self._next_number)

    def _post(self, qp: int, numbers: range, *verbs: str) -> None:
        self.run(*(request(verb, qp=qp, first=numbers[0], count=len(numbers))
                   for verb in verbs))

    def settle(self) -> None:
        eventually(lambda: self.on_card("written"), self._written)

    def post_writes(self, count: int, qp: int = 0) -> None:
        numbers = self._numbers(count)
        self._post(qp, numbers, "write")
        self.expected += (Completion(qp, n) for n in numbers)
        self._written += count

    def write(self, count: int, qp: int = 0) -> None:
        """Complete so many sends."""
        self.post_writes(count, qp)
        self.settle()

    def receive(self, count: int, qp: int = 1) -> None:
        """Complete so many receives."""
        numbers = self._numbers(count)
        self._post(qp, numbers, "recv", "send")
        self.expected += (Completion(qp, n, immediate=n) for n in numbers)
        self._written += count
        self.settle()

    def flush(self, verb: str, count: int, qp: int) -> None:
        """Fail a QP with so many of "write" or "recv" outstanding."""
        numbers = self._numbers(count)
        with switched(self.hca, {"pause-sends": True}):
            self._post(qp, numbers, verb)
            self.call("fail_qp", qp=qp)
        self.expected += (Completion(qp, n, FLUSHED) for n in numbers)
        folded = (tavor_mode(self.hca)
                  and not self.hca.get("error-cqe-per-doorbell"))
        self._written += 1 if folded else count
        self.settle()

    def end_qp(self, verb: str, qp: int) -> None:
        """Run "reset_qp" or "destroy_qp", which take the QP's completions."""
        self.call(verb, qp=qp)
        self.expected = collections.deque(
            each for each in self.expected if each.qp != qp)

    # Polling

    def poll(self, count: int, batch: int = 64) -> None:
        """Poll for count completions, which must be the oldest there are."""
        wanted = [self.expected.popleft()
                  for _ in range(min(count, len(self.expected)))]
        seen = completions(self.call("poll", count=count, batch=batch))
        assert seen == wanted, f"polled {seen}, not {wanted}"

    def drain(self, batch: int = 64) -> None:
        self.poll(len(self.expected) + 1, batch)

    def advance(self, count: int) -> None:
        """Move an empty CQ on by so many slots."""
        while count:
            step = min(count, self.on_card("slots") - 1, 64)
            self.write(step)
            self.drain()
            count -= step

    def assert_whole(self, slots: int) -> None:
        """All is delivered, and the card agrees on where the next lap goes."""
        self.drain()
        self.assert_size(slots)
        self.advance(slots - 1)
        assert not self.on_card("failed")

    # Resizing

    def start_resize(self, entries: int) -> Job:
        return self.owner.start(request("resize", entries=entries))

    def resize(self, entries: int) -> int:
        """Return 0 or an errno."""
        return self.outcome(self.start_resize(entries))

    @staticmethod
    def outcome(job: Job) -> int:
        return -int(Module.finish(job)["status"])

    def health(self) -> str:
        shown = json.loads(self.guest.out(
            f"rdma -dd -j resource show cq dev {self.hca.name}"))
        return next(str(cq["drv_health"]) for cq in shown
                    if cq["drv_hw_cqn"] == self.cqn)

    def fault(self, action: str) -> None:
        self.hca.set("command-fault", f"RESIZE_CQ,action={action}")

    def await_hold(self) -> None:
        eventually(lambda: "RESIZE_CQ" in self.hca.get("held-commands"), True)

    @contextlib.contextmanager
    def window(self, hold: str, entries: int, errno: int = 0) -> Iterator[None]:
        """Hold a resize "before" or "after" the card changes rings."""
        old = self.on_card("slots")
        self.fault(f"hold-{hold}")
        job = self.start_resize(entries)
        self.await_hold()
        assert (self.on_card("slots") == old) == (hold == "before")
        yield
        assert job.status is None, "the resize did not wait for the firmware"
        self.hca.set("release-commands", True)
        outcome = self.outcome(job)
        assert outcome == errno, f"the resize gave {outcome}, not {errno}"

    @contextlib.contextmanager
    def late_writes(self, hold: str, entries: int, count: int,
                    errno: int = 0) -> Iterator[None]:
        """A window in which work completes that was posted beforehand."""
        with switched(self.hca, {"pause-sends": True}):
            self.post_writes(count)
            with self.window(hold, entries, errno):
                self.hca.set("pause-sends", False)
                self.settle()
                yield

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The host's end of the link to boot/agent.c, which runs guest commands."""

import contextlib
import itertools
import re
import signal
import socket
import struct
import threading
from collections.abc import Callable, Iterator
from typing import BinaryIO

from .errors import LabError
from .host import tail

TIMEOUT = 180.0
_HEADER = struct.Struct("<4I")
_HELLO, _STDOUT, _STDERR, _EXIT, _RUN, _SIGNAL, _EXCHANGE = range(7)
_MAX_COMMAND = 120 * 1024


class Job:
    """A command in a guest.  status is None for as long as it runs."""

    def __init__(self, agent: "Agent", number: int, command: str,
                 echo: tuple[BinaryIO, BinaryIO] | None) -> None:
        self.command = command
        self.status: int | None = None
        self._agent = agent
        self._number = number
        self._streams = (bytearray(), bytearray())
        self._echo = echo

    @property
    def stdout(self) -> str:
        return self._streams[0].decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self._streams[1].decode(errors="replace")

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    def append(self, stream: int, data: bytes) -> None:
        self._streams[stream].extend(data)
        if self._echo:
            with contextlib.suppress(BrokenPipeError):
                self._echo[stream].write(data)
                self._echo[stream].flush()

    def _failure(self, what: str) -> LabError:
        return self._agent.failure(
            f"`{self.command}` {what}\n{tail(self.output, 40)}".rstrip())

    def _await(self, done: Callable[[], object], timeout: float,
               goal: str) -> None:
        if not self._agent.wait(done, timeout):
            state = self._agent.diagnose()
            error = self._failure(f"did not {goal}: {state}"
                                  + (f" after {timeout:g} s"
                                     if self._agent.connected else ""))
            self.signal(signal.SIGKILL)
            raise error

    def wait(self, timeout: float = TIMEOUT, check: bool = True) -> "Job":
        """Wait for the end; with check, any status but 0 is an error."""
        self._await(lambda: self.status is not None, timeout, "finish")
        if check and self.status:
            raise self._failure(f"exited with status {self.status}")
        return self

    def expect(self, pattern: str, timeout: float = TIMEOUT) -> re.Match[str]:
        """Wait until the output matches a regular expression."""
        def search() -> re.Match[str] | None:
            return re.search(pattern, self.output, re.M)

        self._await(lambda: self.status is not None or search(), timeout,
                    f"print {pattern!r}")
        match = search()
        if not match:
            raise self._failure(f"exited with status {self.status} "
                                f"and never printed {pattern!r}")
        return match

    def lines(self) -> Iterator[str]:
        """Take each line out of stdout as it comes, until the guest ends."""
        pending = self._streams[0]
        while self._agent.wait(lambda: b"\n" in pending, None):
            end = pending.index(b"\n")
            yield pending[:end].decode(errors="replace")
            del pending[:end + 1]

    def signal(self, number: int) -> None:
        """Signal the command's process group."""
        self._agent.send(self._number, _SIGNAL, number)

    def stop(self, timeout: float = TIMEOUT) -> "Job":
        """Kill the command and wait until it is gone."""
        self.signal(signal.SIGKILL)
        return self.wait(timeout, check=False)


class Agent:
    def __init__(self, channel: socket.socket,
                 failure: Callable[[str], LabError]) -> None:
        self.failure = failure
        self.connected = True
        self.boots = 0
        self._channel = channel
        self._jobs: dict[int, Job] = {}
        self._numbers = itertools.count(1)
        self._changed = threading.Condition()
        self._sending = threading.Lock()
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        with contextlib.suppress(OSError), self._channel.makefile("rb") as rx:
            while len(header := rx.read(_HEADER.size)) == _HEADER.size:
                number, kind, value, length = _HEADER.unpack(header)
                payload = rx.read(length)
                with self._changed:
                    if kind == _HELLO:
                        self.boots += 1
                    elif kind == _EXIT:
                        self._jobs.pop(number).status = value
                    elif number in self._jobs:
                        self._jobs[number].append(kind - _STDOUT, payload)
                    self._changed.notify_all()
        with self._changed:
            self.connected = False
            self._changed.notify_all()

    def send(self, number: int, kind: int, value: int,
             payload: bytes = b"") -> None:
        # A guest that is gone is reported to whoever waits for the answer.
        with self._sending, contextlib.suppress(OSError):
            self._channel.sendall(
                _HEADER.pack(number, kind, value, len(payload)) + payload)

    def wait(self, done: Callable[[], object], timeout: float | None) -> bool:
        """Wait for done(); give up at the limit or when the guest is gone."""
        with self._changed:
            self._changed.wait_for(lambda: done() or not self.connected,
                                   timeout)
            return bool(done())

    def start(self, command: str, prelude: str = "",
              echo: tuple[BinaryIO, BinaryIO] | None = None) -> Job:
        return self._begin(command, _RUN, prelude + command, echo)

    def exchange(self, target: str, text: str, sources: str) -> Job:
        """See Guest.exchange().  This job takes no signal."""
        title = [f"write {text!r} to {target}"] if target else []
        title += [f"read {sources}"] if sources else []
        return self._begin(", ".join(title), _EXCHANGE,
                           "\0".join((target, text, sources)))

    def _begin(self, title: str, kind: int, request: str,
               echo: tuple[BinaryIO, BinaryIO] | None = None) -> Job:
        payload = request.encode()
        if len(payload) > _MAX_COMMAND:
            raise LabError(f"a command of {len(payload)} bytes is over the "
                           f"limit of {_MAX_COMMAND}; pass data through /out")
        number = next(self._numbers)
        job = self._jobs[number] = Job(self, number, title, echo)
        self.send(number, kind, 0, payload)
        return job

    def diagnose(self) -> str:
        """Say why a wait failed, and have blocked tasks logged."""
        probe = self.start("echo w >/proc/sysrq-trigger")
        if self.wait(lambda: probe.status is not None, 20):
            return "it was still running"
        return "the guest was hung" if self.connected else "the guest died"

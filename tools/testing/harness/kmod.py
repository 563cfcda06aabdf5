# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Driving a test module that is built on modules/kit_command.h."""

import shlex
from typing import Any

from lab.agent import TIMEOUT, Job
from lab.guest import Guest

Reply = dict[str, Any]

# Under emulation, starting cat takes longer than most requests.
COPY_LINES = 'while read -r line; do printf "%s\\n" "$line"; done'


def request(verb: str, **arguments: int) -> str:
    return " ".join([verb, *(f"{name}={int(value)}"
                             for name, value in arguments.items())])


def replies(text: str) -> list[Reply]:
    """Split "name: value" lines at each status; numbers become int."""
    found: list[Reply] = [{}]
    for line in text.splitlines():
        name, _, value = line.partition(":")
        value = value.strip()
        assert name != "usage", value
        found[-1][name] = int(value) if value.lstrip("-").isdigit() else value
        if name == "status":
            found.append({})
    assert not found.pop(), f"a reply has no status: {text[-500:]}"
    return found


class Module:
    """Loads on construction; as a context manager, unloads."""

    def __init__(self, guest: Guest, name: str, /, **params: Any) -> None:
        self.guest = guest
        self.name = name
        self._file = f"/sys/kernel/debug/{name}/command"
        guest.insmod(name, **params)

    def start(self, *requests: str) -> Job:
        """Begin to run requests, one after the other."""
        lines = shlex.quote("\n".join(requests))
        return self.guest.start(
            f"exec 3<>{self._file} && echo {lines} >&3 && {COPY_LINES} <&3")

    def ask(self, *requests: str) -> Reply:
        """Run requests, and return as finish() does."""
        return self.finish(self.guest.exchange(
            self._file, "\n".join([*requests, ""]), self._file))

    @staticmethod
    def finish(job: Job, timeout: float = TIMEOUT) -> Reply:
        """Return the reply to a job's last request; the others must succeed."""
        *earlier, last = replies(job.wait(timeout).stdout)
        assert not any(reply["status"] for reply in earlier), earlier
        return last

    def attempt(self, verb: str, /, **arguments: int) -> Reply:
        """Run a request, whose "status" may be a negative errno."""
        return self.ask(request(verb, **arguments))

    def call(self, verb: str, /, **arguments: int) -> Reply:
        """Run a request that must succeed."""
        reply = self.attempt(verb, **arguments)
        assert reply["status"] == 0, f"{request(verb, **arguments)}: {reply}"
        return reply

    def unload(self) -> None:
        self.guest.run(f"rmmod {self.name}")

    def __enter__(self) -> "Module":
        return self

    def __exit__(self, *_: object) -> None:
        self.unload()

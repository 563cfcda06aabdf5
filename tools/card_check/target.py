# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The port under test, and how a check ends."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

DEVICES = Path("/sys/class/infiniband")
TIMEOUT = 300


class Failed(Exception):
    """The card did not do what was expected."""


class Untried(Exception):
    """The check needs something that this host lacks."""


def expect(condition: object, complaint: str) -> None:
    if not condition:
        raise Failed(complaint)


def start(*argv: str) -> subprocess.Popen[str]:
    try:
        return subprocess.Popen(argv, text=True, stdin=subprocess.DEVNULL,
                                stdout=subprocess.PIPE,
                                stderr=subprocess.STDOUT)
    except FileNotFoundError:
        raise Untried(f"{argv[0]} is not installed") from None


def finish(process: subprocess.Popen[str]) -> str:
    """Return the output of a process that must succeed."""
    try:
        output = process.communicate(timeout=TIMEOUT)[0]
    except subprocess.TimeoutExpired:
        process.kill()
        output = f"no end after {TIMEOUT} s: {process.communicate()[0]}"
    expect(not process.returncode, output.strip()[-400:] or "no output")
    return output


@dataclass(frozen=True)
class Target:
    device: str
    port: int

    def read(self, name: str) -> str:
        return (DEVICES / self.device / name).read_text().strip()

    @property
    def pci(self) -> str:
        return (DEVICES / self.device / "device").resolve().name

    @property
    def lid(self) -> int:
        return int(self.read(f"ports/{self.port}/lid"), 0)

    @property
    def mem_free(self) -> bool:
        return "MT23108" not in self.read("hca_type")

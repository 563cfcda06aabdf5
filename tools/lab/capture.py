# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Recording every guest's packets in one pcap file."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from .errors import LabError
from .guest import Guest

_ID = "capture"
ARGUMENTS = ("-device", f"ib-capture,id={_ID}")


class Capture:
    def __init__(self, guests: Sequence[Guest]) -> None:
        self._guests = guests
        self._path: Path | None = None

    def _direct(self, path: Path | None) -> None:
        self._path = path
        for guest in self._guests:
            guest.qmp("qom-set", path=_ID, property="file",
                      value=str(path.absolute()) if path else "")

    def start(self, path: Path) -> None:
        """Replace the file with a recording of all packets from now on."""
        path.write_bytes(b"")
        self._direct(path)

    def check(self) -> None:
        """Fail if the recording has a gap."""
        for guest in self._guests if self._path else ():
            if failure := guest.qmp("qom-get", path=_ID, property="failure"):
                raise LabError(f"{guest.name}: {failure}")

    @contextlib.contextmanager
    def to(self, path: Path) -> Iterator[Path]:
        """Record for the length of a with block."""
        self.start(path)
        try:
            yield path
            self.check()
        finally:
            self._direct(None)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A running switch."""

from typing import TYPE_CHECKING

from . import machine
from .spec import Switch

if TYPE_CHECKING:
    from .guest import Guest

# Locally administered: the switch imitates no vendor's product.
_GUID_BASE = 0x0200000000000000
_LEAST_PORTS = 8


class SwitchNode:
    """A switch in a guest's QEMU.  The guest reaches it only by cable."""

    def __init__(self, guest: "Guest", index: int, spec: Switch) -> None:
        self.guest = guest
        self.spec = spec
        self.id = f"switch{index}"
        self.guid = _GUID_BASE | (guest.index + 1) << 16 | (index + 1) << 8

    def arguments(self) -> list[str]:
        cables = self.spec.cables
        return ["-device", machine.option("ib-switch", {
            "id": self.id, "guid": f"{self.guid:#x}",
            "ports": max(_LEAST_PORTS, len(cables)), **self.spec.props,
            **{f"port{n}": cable for n, cable in enumerate(cables, 1)
               if cable}})]

    def set(self, name: str, value: object) -> None:
        self.guest.qmp("qom-set", path=self.id, property=name, value=value)

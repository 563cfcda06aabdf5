# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A card's ports.  All of this asks the card, so it is for an Inquiry."""

from __future__ import annotations

import os
import re

from .facts import Card, Port
from .pci import FUNCTIONS, device_folder
from .system import Unseen, names, number, read, run

_IS_SM = 1 << 1


def mtu_bytes(code: int) -> int | None:
    return 128 << code if 1 <= code <= 5 else None


def _port(card: Card, index: int) -> Port:
    folder = device_folder(card) / "ports" / str(index)
    net = FUNCTIONS / card.pci / "net"
    # These two read as "4: ACTIVE" and "5: LinkUp".
    state = (folder / "state").read_text().strip().partition(": ")[2]
    physical = (read(folder / "phys_state") or "").partition(": ")[2]
    guid = "".join((read(folder / "gids/0") or "").split(":")[4:])
    return Port(index, state, physical or None, read(folder / "rate"),
                f"0x{guid}" if guid else None,
                number(folder / "lid"), number(folder / "sm_lid"),
                bool((number(folder / "cap_mask") or 0) & _IS_SM),
                [name for name in names(net)
                 if number(net / name / "dev_port") == index - 1])


def ports(card: Card) -> list[Port]:
    return [_port(card, int(name))
            for name in names(device_folder(card) / "ports")]


def path_mtu(card: Card, port: Port) -> int | None:
    """What the subnet manager gives a path from the port to itself."""
    if os.geteuid():
        raise Unseen("it needs root")
    record = run("saquery", "-C", str(card.device), "-P", str(port.number),
                 "-p", "--src-to-dst", f"{port.lid}:{port.lid}")
    found = re.search(r"\bmtu\.+(0x[0-9A-Fa-f]+)", record)
    if not found:
        raise Unseen("the subnet manager knows no such path")
    return mtu_bytes(int(found[1], 16) & 0x3f)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What the kernel knows of the cards without asking their firmware."""

from __future__ import annotations

from pathlib import Path

from .facts import Card, Health, Link
from .system import names, number, read

DRIVER = "ib_mthca"
FUNCTIONS = Path("/sys/bus/pci/devices")
_VENDORS = (0x15b3, 0x1867)
# The chip, its preferred MTU and its bus.  The stock driver would not tell.
_SINAI = ("MT25204 (Sinai)", 2048, "PCI Express")
_CHIPS = {
    0x5a44: ("MT23108 (Tavor)", 1024, "PCI-X"),
    0x6278: ("MT25208 (Arbel in Tavor mode)", 2048, "PCI Express"),
    0x6282: ("MT25208 (Arbel)", 2048, "PCI Express"),
    0x6274: _SINAI,
    0x5e8c: _SINAI,
}


def _width(file: Path) -> int | None:
    """A card that is off the bus reads as all ones."""
    lanes = number(file)
    return lanes if lanes and lanes <= 32 else None


def _link(function: Path) -> Link | None:
    speed = read(function / "current_link_speed")
    if speed is None:
        return None
    return Link(speed.removesuffix(" PCIe") if "GT/s" in speed else None,
                _width(function / "current_link_width"),
                _width(function / "max_link_width"),
                _width(function.resolve().parent / "max_link_width"))


def device_folder(card: Card) -> Path:
    return FUNCTIONS / card.pci / "infiniband" / str(card.device)


def _card(function: Path, chip: tuple[str, int, str]) -> Card:
    driver = function / "driver"
    card = Card(function.name, *chip, _link(function),
                driver.resolve().name if driver.exists() else None)
    card.health = health(card)
    card.device = next(iter(names(function / "infiniband")), None)
    if card.device:
        card.firmware, card.board, card.fast_reg = (
            read(device_folder(card) / name)
            for name in ("fw_ver", "board_id", "fast_reg"))
    return card


def cards() -> list[Card]:
    """Find them by their IDs, whichever driver has them."""
    functions = [FUNCTIONS / name for name in names(FUNCTIONS)]
    return [_card(function, chip) for function in functions
            if number(function / "vendor") in _VENDORS
            and (chip := _CHIPS.get(number(function / "device") or 0))]


def health(card: Card) -> Health | None:
    folder = FUNCTIONS / card.pci / "health"
    state = read(folder / "state")
    if not state:
        return None
    return Health(state, number(folder / "resets"),
                  number(folder / "resets_in_a_row"),
                  read(folder / "last_failure") or None,
                  number(folder / "last_failure_time") or None)

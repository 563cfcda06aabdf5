# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What is known of a host.  The names are those of --json; None is unknown."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass
class Link:
    """A PCI Express link.  The widths are in lanes."""

    speed: str | None
    width: int | None
    card_width: int | None
    slot_width: int | None


@dataclass
class Health:
    state: str
    resets: int | None
    resets_in_a_row: int | None
    last_failure: str | None
    last_failure_time: int | None


@dataclass
class Port:
    number: int
    state: str
    physical_state: str | None
    rate: str | None
    guid: str | None
    lid: int | None
    sm_lid: int | None
    runs_sm: bool
    interfaces: list[str]
    mtu: int | None = None
    path_mtu: int | None = None


@dataclass
class Cq:
    """One that is not well.  A kernel module's has no pid."""

    number: int | None
    owner: str
    pid: int | None
    entries: int | None
    needed: int | None
    health: str


@dataclass
class Refusal:
    module: str
    reason: str


@dataclass
class Card:
    pci: str
    chip: str
    preferred_mtu: int
    bus: str
    link: Link | None
    driver: str | None
    device: str | None = None
    firmware: str | None = None
    board: str | None = None
    fast_reg: str | None = None
    health: Health | None = None
    answers: bool | None = None
    provider: str | None = None
    ports: list[Port] = field(default_factory=list)
    consumers: list[str] | None = None
    refused: list[Refusal] = field(default_factory=list)
    troubled_cqs: list[Cq] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.device or self.pci


@dataclass
class Module:
    """A build of ib_mthca.  The stock one has no version."""

    version: str | None
    srcversion: str | None
    path: str | None = None


@dataclass
class Initramfs:
    """modules has the paths of its copies of ib_mthca."""

    path: str
    modules: list[str] | None = None


@dataclass
class Host:
    """memlock is in bytes, and None if there is no limit."""

    kernel: str
    user: str
    memlock: int | None
    loaded: Module | None
    installed: Module | None = None
    initramfs: Initramfs | None = None
    provider_entry: str | None = None
    libibverbs: str | None = None
    cards: list[Card] = field(default_factory=list)
    unseen: list[str] = field(default_factory=list)

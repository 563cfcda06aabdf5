# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Descriptions of what to boot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .arch import ALL, NATIVE
from .errors import LabError

CARDS = ("tavor", "arbel-compat", "arbel", "sinai")
DRIVERS = ("ours", "stock")
PROVIDERS = ("ours", "stock")
_NATIVE_ONLY = ("kernel", "icount", "iommu", "kvm", "root_hooks", "udev")


def require_choice(what: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise LabError(f"no {what} {value!r}; there are {', '.join(choices)}")


@dataclass(frozen=True)
class Card:
    """A card.  Two ports that name the same cable are joined."""

    kind: str = "arbel"
    port1: str | None = None
    port2: str | None = None
    props: Mapping[str, object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_choice("card", self.kind, CARDS)

    @property
    def cables(self) -> dict[int, str]:
        """The cable in each port that has one."""
        return {number: cable for number, cable
                in ((1, self.port1), (2, self.port2)) if cable}


@dataclass(frozen=True)
class Switch:
    """A switch, with the cables in its ports from port 1 on."""

    cables: Sequence[str | None]
    props: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Host:
    """A guest."""

    cards: Sequence[Card] = ()
    driver: str = "ours"
    params: Mapping[str, object] = field(default_factory=dict)
    kernel: str = "debian"
    cpus: int = 2
    memory_mib: int = 1024
    icount: bool = False
    iommu: bool = False
    kvm: bool = False
    kernel_args: Sequence[str] = ()
    qemu_args: Sequence[str] = ()
    packages: Sequence[str] = ()
    root_hooks: Sequence[str] = ()
    switches: Sequence[Switch] = ()
    cold_boot: bool = False     # the BIOS sees the cards, as hot-plug needs
    udev: bool = False          # renames devices, as on a real host
    arch: str = NATIVE.name
    provider: str | None = None     # None: the one that goes with the driver
    can_sleep: bool = False     # wakes from a suspend to RAM, but boots slowly

    def __post_init__(self) -> None:
        require_choice("driver", self.driver, DRIVERS)
        require_choice("provider", self.provider or self.driver, PROVIDERS)
        require_choice("arch", self.arch, list(ALL))
        for name in _NATIVE_ONLY if self.arch != NATIVE.name else ():
            if getattr(self, name) not in (getattr(Host, name), []):
                raise LabError(f"{name} cannot be chosen for {self.arch}")
        if self.icount and self.kvm:
            raise LabError("icount needs an emulated CPU, so it excludes KVM")
        if self.cpus < 1:
            raise LabError(f"a guest needs a CPU, and cpus is {self.cpus}")


def pair(kind: str = "arbel", peer: str | None = None, *, guests: int = 1,
         props: Mapping[str, object] | None = None,
         **host: Any) -> list[Host]:
    """Describe two cards and a cable, in one guest or in two like ones."""
    cards = [Card(each, "c0", props=props or {})
             for each in (kind, peer or kind)]
    if guests not in (1, 2):
        raise LabError(f"a pair of cards fills 1 or 2 guests, not {guests}")
    if guests == 1:
        return [Host(cards, **host)]
    return [Host([card], **host) for card in cards]


def star(*kinds: str, guests: int = 1, **host: Any) -> list[Host]:
    """Describe cards on one switch, dealt out among like guests."""
    cables = [f"c{n}" for n in range(len(kinds))]
    cards = [Card(kind, cable) for kind, cable in zip(kinds, cables)]
    return [Host(cards[n::guests], switches=[] if n else [Switch(cables)],
                 **host) for n in range(guests)]

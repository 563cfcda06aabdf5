# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Something that is wrong, and how to mend it."""

from __future__ import annotations

from dataclasses import dataclass, field

PROBLEM, ADVICE = "problem", "advice"
# Only a problem needs action.
LEVELS = {
    "no-card": PROBLEM,
    "stock-module": PROBLEM,
    "stock-initramfs": PROBLEM,
    "other-build": ADVICE,
    "provider-mismatch": PROBLEM,
    "no-provider": ADVICE,
    "memlock-tiny": PROBLEM,
    "memlock-low": ADVICE,
    "unbound": PROBLEM,
    "other-driver": ADVICE,
    "no-device": ADVICE,
    "given-up": PROBLEM,
    "parked": PROBLEM,
    "resetting": ADVICE,
    "no-answer": PROBLEM,
    "narrow-link": PROBLEM,
    "narrow-slot": ADVICE,
    "no-link": PROBLEM,
    "no-subnet-manager": PROBLEM,
    "tavor-mtu": ADVICE,
    "refused": PROBLEM,
    "unsupported-consumer": ADVICE,
    "cq-dead": PROBLEM,
    "cq-cannot-grow": PROBLEM,
}


@dataclass
class Finding:
    """The commands are for root's shell.  card is a PCI address."""

    id: str
    what: str
    remedy: str
    commands: list[str] = field(default_factory=list)
    card: str | None = None
    level: str = field(init=False)

    def __post_init__(self) -> None:
        self.level = LEVELS[self.id]

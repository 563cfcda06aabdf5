# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What the CQ tests share: a guest with every card, and the cards' view."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from lab import CARDS, Card, Host, Lab
from lab.hca import Hca

GENERATIONS = ("tavor", "arbel")
PARAMETERS = "/sys/module/ib_mthca/parameters"
CQE_BYTES = 32
MAX_CQE = 131071
# For tests that choose each CQ's size themselves, or mean it to overrun.
FIXED_SIZES = {"cq_autosize": 0}


def quiet_lab(kinds: tuple[str, ...] = CARDS, lifetime: float = 3600,
              **host: Any) -> Lab:
    """Boot cards cabled in pairs; stop opensm once their ports are active.

    By default nothing sizes itself, so programs have libmthca.
    """
    cards = [Card(kind, f"c{n // 2}") for n, kind in enumerate(kinds)]
    host.setdefault("provider", "stock")
    if host.get("driver") != "stock":
        host.setdefault("params", FIXED_SIZES)
    lab = Lab([Host(cards, **host)], up="subnet", lifetime=lifetime)
    lab.stop_opensm()
    return lab


def tavor_mode(hca: Hca) -> bool:
    return hca.kind in ("tavor", "arbel-compat")


def stat(hca: Hca, name: str) -> int:
    return int(hca.get("stats").get(name, 0))


def driver_counter(hca: Hca, name: str) -> int:
    return int(hca.guest.read(f"{hca.sysfs}/infiniband/*/hw_counters/{name}"))


@contextlib.contextmanager
def switched(hca: Hca, settings: Mapping[str, object]) -> Iterator[None]:
    """Set properties of the card for a while."""
    before = {name: hca.get(name) for name in settings}
    for name, value in settings.items():
        hca.set(name, value)
    try:
        yield
    finally:
        for name, value in before.items():
            hca.set(name, value)


@contextlib.contextmanager
def silence(lab: Lab) -> Iterator[None]:
    """No card sends meanwhile, not even the MADs that outlast opensm."""
    with contextlib.ExitStack() as stack:
        for hca in lab.hcas:
            stack.enter_context(switched(hca, {"pause-sends": True}))
        yield


@contextlib.contextmanager
def parameter(lab: Lab, name: str, value: object) -> Iterator[None]:
    """Set a parameter of the driver for a while."""
    guest, path = lab.guests[0], f"{PARAMETERS}/{name}"
    before = guest.read(path)
    guest.write(path, value)
    try:
        yield
    finally:
        guest.write(path, before)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Who uses a card, and who may not.  These are for an Inquiry."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from .facts import Card, Cq, Refusal
from .pci import device_folder
from .system import Unseen, read, run


def _resources(card: Card, kind: str) -> Any:
    # A process chooses its own name, and iproute2 does not escape all of it.
    return json.loads(run("rdma", "-dd", "-j", "resource", "show", kind,
                          "dev", str(card.device)) or "[]", strict=False)


def _owner(resource: Any) -> str:
    """Some releases of iproute2 put a module's name in brackets."""
    name = str(resource.get("comm", "?"))
    return name if "pid" in resource else name.strip("[]")


def modules(card: Card) -> list[str]:
    """Go by the PDs, as listing QPs would ask the card about each."""
    return sorted({_owner(pd) for pd in _resources(card, "pd")
                   if "pid" not in pd} - {"ib_core"})


def troubled_cqs(card: Card) -> list[Cq]:
    cqs = _resources(card, "cq")
    if not all("drv_health" in cq for cq in cqs):
        raise Unseen("the loaded module does not tell their health")
    return [Cq(cq.get("drv_hw_cqn"), _owner(cq), cq.get("pid"), cq.get("cqe"),
               cq.get("drv_attached_depth"), cq["drv_health"])
            for cq in cqs if cq["drv_health"] != "good"]


def refused(card: Card) -> list[Refusal]:
    lines = (read(device_folder(card) / "refused") or "").splitlines()
    return [Refusal(*words) for words in map(str.split, lines)
            if len(words) == 2 and Path("/sys/module", words[0]).exists()]

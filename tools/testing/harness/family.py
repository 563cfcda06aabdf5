# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Guests that hold one card of each kind, and the manual's tables."""

import re
from typing import Any

import pytest

from lab import Card, Hca, Host, Lab
from lab.cache import CHECKOUT

MEM_FREE = ("arbel", "sinai")


def _mostly_on(quick: int) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("hca", [
        pytest.param(n, id=name, marks=() if n == quick else pytest.mark.soak)
        for n, name in enumerate(("mem-free", "tavor"))], indirect=True)


# For code that the generations share.  `make soak` runs the other card.
on_mem_free, on_tavor = _mostly_on(0), _mostly_on(1)


def alike(**host: Any) -> list[Host]:
    """Each card is cabled to the other one of its generation."""
    return [Host([Card("tavor", "c0"), Card("arbel-compat", "c0"),
                  Card("arbel", "c1"), Card("sinai", "c1")], **host)]


def unlike(**host: Any) -> list[Host]:
    """Cables join the generations; tavor and arbel share two."""
    return [Host([Card("tavor", "c0", "c2"), Card("arbel", "c0", "c2"),
                  Card("arbel-compat", "c1"), Card("sinai", "c1")], **host)]


def card(lab: Lab, kind: str) -> Hca:
    return next(hca for hca in lab.hcas if hca.kind == kind)


def peer(lab: Lab, hca: Hca) -> Hca:
    """Return the card at the other end of the first cable."""
    return next(port.hca for port in lab.ports
                if port.cable == hca.ports[0].cable and port.hca is not hca)


def manual_table(page: str, heading: str) -> list[list[str]]:
    """Return the cells of the simple table whose first column is heading."""
    text = (CHECKOUT / "Documentation/infiniband/mthca" / page).read_text()
    table = re.search(rf"^(=+(?: +=+)+)\n{heading}\b.*\n\1\n((?s:.*?))\n\1$",
                      text, re.M)
    assert table, f"{page} has no table of {heading}"
    starts = [rule.start() for rule in re.finditer("=+", table[1])]
    rows = [[line[start:end].strip().strip("`")
             for start, end in zip(starts, [*starts[1:], len(line)])]
            for line in table[2].splitlines()]
    return [row for row in rows if row[0]]

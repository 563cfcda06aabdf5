# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Figures of both drivers, their targets, and the table that shows them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass

CARDS = ("arbel", "tavor")

Values = dict[str, float]


@dataclass(frozen=True)
class Row:
    """Something to measure.  A row without a target only informs."""

    name: str
    ratio_at_most: float | None = None      # ours over stock
    at_most: float | None = None
    at_least: float | None = None
    tavor_at_least: float | None = None     # in its place, on that card
    key: str = ""                           # of its value, if not the name

    @property
    def target(self) -> str:
        targets = (("ratio <=", self.ratio_at_most), ("ours <=", self.at_most),
                   ("ours >=", self.at_least),
                   ("Tavor >=", self.tavor_at_least))
        return ", ".join(f"{text} {limit:g}" for text, limit in targets
                         if limit is not None)


@dataclass(frozen=True)
class Figure:
    row: Row
    card: str
    ours: float
    stock: float | None

    @property
    def ratio(self) -> float | None:
        return self.ours / self.stock if self.stock else None

    @property
    def met(self) -> bool:
        row = self.row
        if row.ratio_at_most is not None and (
                self.stock is None
                or self.ours > row.ratio_at_most * self.stock):
            return False
        least = (self.card == "tavor" and row.tavor_at_least) or row.at_least
        return ((least or 0) <= self.ours
                <= (math.inf if row.at_most is None else row.at_most))

    def record(self) -> dict[str, object]:
        return asdict(self.row) | {"card": self.card, "ours": self.ours,
                                   "stock": self.stock, "ratio": self.ratio,
                                   "met": self.met}


def compare(rows: Iterable[Row],
            values: Mapping[tuple[str, str], Values]) -> list[Figure]:
    """Pair up values, which are by driver and card, and then by row."""
    return [Figure(row, card, values["ours", card][row.key or row.name],
                   values["stock", card].get(row.key or row.name))
            for row in rows for card in CARDS]


def _number(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"


def table(title: str, figures: Sequence[Figure]) -> str:
    def line(name: str, cells: Iterable[str], end: str) -> str:
        return f"{name:38}{''.join(f'{cell:>9}' for cell in cells)}  {end}"

    lines = [line("", (text for card in CARDS for text in (card, "", "")), ""),
             line(title, ("ours", "stock", "ratio") * len(CARDS), "target")]
    for row in dict.fromkeys(figure.row for figure in figures):
        own = [figure for figure in figures if figure.row == row]
        missed = "" if all(figure.met for figure in own) else "  MISSED"
        lines.append(line(
            f"  {row.name}",
            (_number(value) for figure in own
             for value in (figure.ours, figure.stock, figure.ratio)),
            row.target + missed))
    return "\n".join(each.rstrip() for each in lines)

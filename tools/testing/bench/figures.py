# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Figures of both drivers, their limits, and the table that shows them."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass

CARDS = ("arbel", "tavor")

Values = dict[str, float]
# One for both cards, or one for each
Limit = float | tuple[float, float] | None


@dataclass(frozen=True)
class Row:
    """Something to measure.  A row without a limit only informs."""

    name: str
    ratio_at_most: Limit = None     # ours over stock
    at_most: Limit = None
    at_least: Limit = None
    key: str = ""                   # of its value, if that is not the name

    @property
    def limits(self) -> str:
        limits = (("ratio <=", self.ratio_at_most), ("ours <=", self.at_most),
                  ("ours >=", self.at_least))
        return ", ".join(
            f"{text} " + " / ".join(dict.fromkeys(
                f"{_on(card, limit):g}" for card in CARDS))
            for text, limit in limits if limit is not None)


def _on(card: str, limit: Limit) -> float | None:
    return limit[CARDS.index(card)] if isinstance(limit, tuple) else limit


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
        ratio, most, least = (_on(self.card, limit) for limit in (
            self.row.ratio_at_most, self.row.at_most, self.row.at_least))
        if ratio is not None and (self.stock is None
                                  or self.ours > ratio * self.stock):
            return False
        return (least or 0) <= self.ours <= (math.inf if most is None else most)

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
    return f"{value:,}" if isinstance(value, int) else f"{value:,.3f}"


def table(title: str, figures: Sequence[Figure]) -> str:
    def line(name: str, cells: Iterable[str], end: str) -> str:
        return f"{name:38}{''.join(f'{cell:>9}' for cell in cells)}  {end}"

    lines = [line("", (text for card in CARDS for text in (card, "", "")), ""),
             line(title, ("ours", "stock", "ratio") * len(CARDS), "limit")]
    for row in dict.fromkeys(figure.row for figure in figures):
        own = [figure for figure in figures if figure.row == row]
        missed = "" if all(figure.met for figure in own) else "  MISSED"
        lines.append(line(
            f"  {row.name}",
            (_number(value) for figure in own
             for value in (figure.ours, figure.stock, figure.ratio)),
            row.limits + missed))
    return "\n".join(each.rstrip() for each in lines)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""This driver beside the stock one, on a mem-free and a Tavor card."""

import argparse
import itertools
import json
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import chart
import data_path
import loading
import operations
import scale
from figures import CARDS, Figure, Row, Values, compare, table
from harness import page_table
from lab import DRIVERS, Card, Hca, Host, Lab, cache, cli
from lab.spec import require_choice

_CHART = cache.CHECKOUT / "Documentation/infiniband/mthca/performance.svg"
_WHOLE = "Instructions for a whole operation"
_SHAPES, _CALLS = "Instructions for 16 messages", "Instructions for one call"
_CHARTED = (_WHOLE, _SHAPES, _CALLS)
_COUNTING: dict[str, Any] = {"icount": True, "cpus": 1, "memory_mib": 2048}


@dataclass(frozen=True)
class Part:
    """What to measure on each card, in which guest, for which tables."""

    measure: Callable[[Hca], Values]
    tables: Mapping[str, Sequence[Row]]
    host: Mapping[str, Any] = field(default_factory=dict)
    traffic: bool = False


_OPERATIONS = "operations"
_PARTS = {
    "data-path": Part(data_path.measure,
                      {_SHAPES: data_path.CONSUMERS,
                       _CALLS: data_path.INSTRUCTIONS,
                       "Instructions, included above": data_path.OVERHEAD,
                       "MMIO accesses per message": data_path.ACCESSES},
                      _COUNTING, traffic=True),
    "load-time": Part(loading.measure_time, {"Load time, ms": loading.TIME},
                      _COUNTING),
    "scale": Part(scale.measure_growth,
                  {"Instructions among 10,000 objects": scale.COST,
                   "Firmware commands": scale.COMMANDS,
                   "10,000 objects over 1,000": scale.GROWTH},
                  _COUNTING | {"params": {"num_mcg": 16384}}, traffic=True),
    "page-table": Part(scale.measure_page_table,
                       {"A small page table": scale.PAGE_TABLE},
                       {"params": page_table.SMALL_TABLE}),
    "memory": Part(loading.measure_memory,
                   {"Memory after load, KiB": loading.MEMORY}),
}


def _compare(lab: Lab, part: Part) -> Iterator[tuple[str, list[Figure]]]:
    values = {}
    guest, = lab.guests
    for driver in DRIVERS:
        guest.load(driver)
        if part.traffic:
            lab.start_opensm()
            lab.stop_opensm()
        for hca in lab.hcas:
            cache.say(f"measuring the driver {driver!r} on {hca.kind}")
            values[driver, hca.kind] = part.measure(hca)
        guest.unload()
    for title, rows in part.tables.items():
        yield title, compare(rows, values)


def _whole_operations() -> Iterator[tuple[str, list[Figure]]]:
    """Both ends are of one kind, and each pair has a new guest."""
    values = {}
    for driver, kind in itertools.product(DRIVERS, CARDS):
        cache.say(f"measuring the driver {driver!r} on {kind}")
        with Lab([Host([Card(kind, "c0")] * 2, driver=driver, **_COUNTING)],
                 up="driver") as lab:
            values[driver, kind] = operations.measure(lab)
    yield _WHOLE, compare(operations.INSTRUCTIONS, values)
    yield "Interrupts for each", compare(operations.INTERRUPTS, values)
    yield "Firmware commands for each", compare(operations.COMMANDS, values)


def _run(names: Collection[str]) -> Iterator[tuple[str, list[Figure]]]:
    """Neighbours that need the same guest share it."""
    if _OPERATIONS in names:
        yield from _whole_operations()
    parts = [part for name, part in _PARTS.items() if name in names]
    cards = [Card(kind, "c0") for kind in CARDS]
    for host, group in itertools.groupby(parts, lambda part: part.host):
        with Lab([Host(cards, **host)], up="boot", lifetime=7200) as lab:
            for part in group:
                yield from _compare(lab, part)


def main() -> int:
    known = [_OPERATIONS, *_PARTS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART",
                        help=f"{', '.join(known)} (default: all)")
    parser.add_argument("--json", type=Path,
                        default=cache.CHECKOUT / "bench.json",
                        help="where the figures go (default: %(default)s)")
    parser.add_argument("--chart", type=Path, default=_CHART,
                        help="where the chart goes (default: %(default)s)")
    args = parser.parse_args()
    for name in args.parts:
        require_choice("part", name, known)

    print("On the emulated card, under Debian's kernel", flush=True)
    results: dict[str, list[Figure]] = {}
    records = {}
    for title, figures in _run(args.parts or known):
        print(f"\n{table(title, figures)}", flush=True)
        results[title] = figures
        records[title] = [figure.record() for figure in figures]
        args.json.write_text(json.dumps(records, indent=1) + "\n")
    print(f"\nWrote {args.json}")
    if results.keys() >= set(_CHARTED):
        args.chart.write_text(chart.svg(
            "Instructions over the stock driver's, on the emulated card",
            [figure for title in _CHARTED for figure in results[title]]))
        print(f"Wrote {args.chart}")

    missed = [f"{figure.row.name} on {figure.card}"
              for figures in results.values() for figure in figures
              if not figure.met]
    if missed:
        cache.say(f"limits missed: {'; '.join(missed)}")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(cli.guarded(main))

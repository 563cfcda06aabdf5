# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Show the state of this host's InfiniHost cards, and how to mend them."""

from __future__ import annotations

import argparse
import dataclasses
import json
import signal

from . import pci, render
from .diagnosis import diagnose
from .facts import Card
from .finding import LEVELS, PROBLEM
from .survey import TIMEOUT, survey

_MAX_TIMEOUT = 3600


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) <= _MAX_TIMEOUT:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(
        f"it takes a number above 0 and up to {_MAX_TIMEOUT}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mthca-status", description=__doc__,
        epilog="It changes nothing. The exit status is 1 if a problem needs "
               "action, and 0 if there is at most advice.")
    parser.add_argument("cards", nargs="*", metavar="CARD",
                        help="an RDMA device or a PCI address; default: all")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--ignore", action="append", default=[], metavar="ID",
                        choices=sorted(LEVELS),
                        help="leave out such findings; may be repeated")
    parser.add_argument("--timeout", type=_seconds, default=TIMEOUT,
                        metavar="SECONDS",
                        help="how long a card may take; default: %(default)g")
    return parser


def _names(card: Card) -> set[str]:
    return {card.name, card.pci, card.pci.removeprefix("0000:")}


def main() -> int:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    parser = _parser()
    args = parser.parse_args()

    cards = pci.cards()
    for name in args.cards:
        if not any(name in _names(card) for card in cards):
            parser.error(f"there is no InfiniHost card {name!r}")
    host = survey([card for card in cards
                   if not args.cards or _names(card) & set(args.cards)],
                  args.timeout)
    findings = [finding for finding in diagnose(host)
                if finding.id not in args.ignore]

    if args.json:
        print(json.dumps({**dataclasses.asdict(host), "findings": [
            dataclasses.asdict(finding) for finding in findings]}, indent=2))
    else:
        print(*render.lines(host, findings), sep="\n")
    return int(any(finding.level == PROBLEM for finding in findings))

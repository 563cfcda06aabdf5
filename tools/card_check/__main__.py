# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Try an InfiniHost card of this host, and write a report.

All traffic goes from one active port to itself.  Nothing is reset.
"""

import argparse
import os
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from mthca_status import pci, render
from mthca_status.diagnosis import diagnose
from mthca_status.facts import Host
from mthca_status.survey import survey

from . import probes, tools
from .target import Failed, Target, Untried, finish, start

_PAGE = (Path(__file__).resolve().parents[2]
         / "Documentation/infiniband/mthca/hardware.rst")
_CHECKS = tools.CHECKS | probes.CHECKS
_PARAMETERS = Path("/sys/module/ib_mthca/parameters")
_STATUS_TIMEOUT = 30


def _status(host: Host) -> list[str]:
    return list(render.lines(host, diagnose(host)))


def _choose(device: str | None, port: int | None) -> Target:
    host = survey([card for card in pci.cards()
                   if device in (None, card.device)], _STATUS_TIMEOUT)
    cards = [card for card in host.cards if card.driver == pci.DRIVER]
    active = [Target(str(card.device), each.number)
              for card in cards for each in card.ports
              if port in (None, each.number) and each.state == "ACTIVE"]
    if not cards:
        obstacle = "ib_mthca drives no such card"
    elif not (host.loaded and host.loaded.version):
        obstacle = "the stock ib_mthca is loaded, not this one"
    elif not active:
        obstacle = "no such port is active"
    else:
        return active[0]
    if host.cards:
        print(*_status(host), sep="\n", flush=True)
    sys.exit(f"check-card: {obstacle}")


def _describe(target: Target) -> Iterator[str]:
    """This comes after the checks, so it shows a reset that they caused."""
    yield f"tried: port {target.port} of {target.device}"
    yield f"machine: {os.uname().machine}"
    yield f"hw_rev: {target.read('hw_rev')}"
    yield "parameters: " + " ".join(
        f"{file.name}={file.read_text().strip()}"
        for file in sorted(_PARAMETERS.iterdir()))
    yield ""
    yield from _status(survey([card for card in pci.cards()
                               if card.pci == target.pci], _STATUS_TIMEOUT))


def _run(name: str, target: Target) -> str:
    try:
        _CHECKS[name](target)
    except Untried as reason:
        return f"untried: {reason}"
    except (Failed, OSError) as reason:
        return f"FAILED: {' '.join(str(reason).split())}"
    return "passed"


def _assumptions(results: Mapping[str, str], target: Target) -> Iterator[str]:
    """The manual's tables name the check that bears on each assumption."""
    rows = re.findall(r"^   \* - (.*(?:\n {7}.*)*)\n     - .*(?:\n {7}.*)*\n"
                      r"     - (?:``(\w+)``|none)(.*)", _PAGE.read_text(), re.M)
    other = "Tavor" if target.mem_free else "mem-free"
    for text, check, only in rows:
        if other in only:
            verdict = "does not apply to this card"
        else:
            verdict = f"{check} {results[check]}" if check else "no check"
        yield f"{' '.join(text.split())}\n    {verdict}"


def _kernel_log(target: Target) -> list[str]:
    try:
        return [line for line in finish(start("dmesg")).splitlines()
                if f"ib_mthca {target.pci}" in line][-200:]
    except (Failed, Untried) as reason:
        return [f"dmesg: {reason}"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/check-card",
                                     description=__doc__)
    parser.add_argument("-d", "--device", help="such as mthca0")
    parser.add_argument("-i", "--port", type=int,
                        help="default: the first that is active")
    parser.add_argument("-o", "--output", default="mthca-report.txt",
                        type=argparse.FileType("w"),
                        help="default: %(default)s")
    args = parser.parse_args()
    target = _choose(args.device, args.port)

    results = {}
    for name in _CHECKS:
        results[name] = _run(name, target)
        print(f"{name}: {results[name]}", flush=True)

    sections = {
        "Card": _describe(target),
        "Checks": (f"{name}: {result}" for name, result in results.items()),
        "Relied on without proof": _assumptions(results, target),
        "The driver's messages": _kernel_log(target),
    }
    with args.output as report:
        for title, lines in sections.items():
            print(title, "=" * len(title), *lines, "", sep="\n", file=report)
    print(f"The report is {args.output.name}")
    return any(result.startswith("FAILED") for result in results.values())


if __name__ == "__main__":
    sys.exit(main())

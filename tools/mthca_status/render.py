# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The report, as text."""

from __future__ import annotations

import os
import textwrap
import time
from collections.abc import Iterator, Sequence

from .facts import Card, Health, Host, Module, Port
from .finding import PROBLEM, Finding

_UNKNOWN = "unknown"


def size(count: int) -> str:
    for shift, unit in ((20, "MiB"), (10, "KiB")):
        if count >= 1 << shift:
            return f"{count / (1 << shift):.4g} {unit}"
    return f"{count} bytes"


def _harmless(text: str) -> str:
    """A card or a process may have put a terminal's commands into a name."""
    return "".join(each if " " <= each <= "~" else "?" for each in text)


def _paragraph(text: str, first: str = "", rest: str = "  ") -> list[str]:
    return textwrap.wrap(_harmless(text), 79, initial_indent=first,
                         subsequent_indent=rest, break_long_words=False,
                         break_on_hyphens=False)


def _table(title: str, rows: Iterator[tuple[str, str]]) -> Iterator[str]:
    yield _harmless(title)
    for name, value in rows:
        yield _harmless(f"  {name + ':':<14}{value}")
    yield ""


def _module(module: Module | None, otherwise: str) -> str:
    if not module:
        return otherwise
    name = f"ib_mthca {module.version}" if module.version else "stock ib_mthca"
    return f"{name}, {module.path}" if module.path else name


def _host_rows(host: Host) -> Iterator[tuple[str, str]]:
    yield "loaded", _module(host.loaded, "no ib_mthca")
    yield "installed", _module(host.installed, _UNKNOWN)
    image = host.initramfs
    if not image:
        yield "initramfs", "none found"
    elif image.modules is None:
        yield "initramfs", image.path
    else:
        yield "initramfs", (f"{image.path}, with "
                            + (" and ".join(image.modules) or "no ib_mthca"))
    yield "memlock", ("unlimited" if host.memlock is None
                      else size(host.memlock))


def _link(card: Card) -> str:
    link = card.link
    if not link:
        return card.bus
    if not link.width:
        return f"{card.bus}, down"
    return f"{card.bus} x{link.width}, {link.speed or 'speed unknown'}"


def _health_rows(health: Health) -> Iterator[tuple[str, str]]:
    yield "state", health.state.replace("_", " ")
    yield "resets", f"{health.resets}" + (
        f", {health.resets_in_a_row} in a row" if health.resets_in_a_row
        else "")
    when = time.strftime("%Y-%m-%d %H:%M:%S",
                         time.localtime(health.last_failure_time))
    yield "last failure", (f"{health.last_failure}, at {when}"
                           if health.last_failure else "none")


def _port(port: Port) -> str:
    if port.state == "DOWN":
        parts = [f"DOWN ({port.physical_state})"]
    else:
        parts = [port.state, port.rate or "rate unknown",
                 f"MTU {port.mtu or _UNKNOWN}"]
        parts += [f"path MTU {port.path_mtu}"] if port.path_mtu else []
        parts += [f"LID {port.lid}"] if port.state == "ACTIVE" else []
    return ", ".join(parts + port.interfaces)


def _provider(path: str | None) -> str:
    name = os.path.basename(path or _UNKNOWN).partition("-")[0]
    return {"libinfinihost": "libinfinihost (this driver's)",
            "libmthca": "libmthca (rdma-core's)"}.get(name, name)


def _card_rows(card: Card) -> Iterator[tuple[str, str]]:
    yield "chip", card.chip
    if card.device:
        yield "firmware", (f"{card.firmware or _UNKNOWN}, "
                           f"board {card.board or _UNKNOWN}")
    yield "PCI link", _link(card)
    yield "driver", card.driver or "none"
    if card.health:
        yield from _health_rows(card.health)
    if not card.device:
        return
    yield "provider", _provider(card.provider)
    if card.fast_reg:
        yield "fast_reg", card.fast_reg
    for port in card.ports:
        yield f"port {port.number}", _port(port)
    yield "consumers", (_UNKNOWN if card.consumers is None
                        else ", ".join(card.consumers) or "none")


def _finding(finding: Finding) -> Iterator[str]:
    yield from _paragraph(
        f"{finding.level.capitalize()} [{finding.id}]: {finding.what}")
    yield from _paragraph(finding.remedy, "  ")
    if finding.commands:
        yield "  As root:"
    yield from (f"    {_harmless(command)}" for command in finding.commands)
    yield ""


def _verdict(findings: Sequence[Finding]) -> str:
    problems = sum(finding.level == PROBLEM for finding in findings)
    if problems > 1:
        return f"{problems} problems need action."
    if problems:
        return "1 problem needs action."
    return "No problem was found" + (
        "; the advice needs no action." if findings else ".")


def lines(host: Host, findings: Sequence[Finding]) -> Iterator[str]:
    yield from _table(f"Linux {host.kernel}", _host_rows(host))
    for card in host.cards:
        yield from _table(f"{card.device or 'The card'} at {card.pci}",
                          _card_rows(card))
    for text in host.unseen:
        yield from _paragraph(f"Not seen: {text}.")
    if host.unseen:
        yield ""
    for finding in findings:
        yield from _finding(finding)
    yield _verdict(findings)

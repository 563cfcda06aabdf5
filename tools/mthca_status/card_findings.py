# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What is wrong with one card."""

from __future__ import annotations

import shlex
from collections.abc import Iterator

from .facts import Card, Cq, Host, Port, Refusal
from .finding import Finding
from .pci import DRIVER
from .system import has_tool

_DRIVER = f"/sys/bus/pci/drivers/{DRIVER}"
_RELOAD_COSTS = ("A reload takes the card's interfaces and disks away, so "
                 "unmount those first, and restart opensm if it runs here.")


def _set(card: Card, name: str, value: object, mode: str) -> str:
    return (f"devlink dev param set pci/{card.pci} name {name} value {value} "
            f"cmode {mode}")


def _reload(card: Card) -> str:
    return f"devlink dev reload pci/{card.pci}"


def _bind(card: Card) -> str:
    return f"echo {card.pci} >{_DRIVER}/bind"


def _rebind(card: Card) -> list[str]:
    return [f"echo {card.pci} >{_DRIVER}/unbind", _bind(card)]


def _binding(host: Host, card: Card) -> Finding | None:
    if not card.driver and not host.loaded:
        return Finding(
            "unbound", f"{card.pci} has no driver, as {DRIVER} is not loaded.",
            "Load it.", [f"modprobe {DRIVER}"])
    if not card.driver:
        return Finding(
            "unbound", f"{card.pci} has no driver: its probe failed, or it "
            "was unbound.", "Probe it again. If that fails, the kernel's log "
            "says why.", [_bind(card)])
    if card.driver != DRIVER:
        return Finding(
            "other-driver", f"{card.pci} belongs to {card.driver}.",
            "Nothing is needed if it is meant for a virtual machine.")
    return None


def _stoppage(card: Card) -> Finding | None:
    """Of a card that is stopped, nothing else is worth saying."""
    health = card.health
    state = health.state if health else None
    why = (f" Its last failure was: {health.last_failure}."
           if health and health.last_failure else "")
    if state == "given_up":
        return Finding(
            "given-up", f"The driver has left {card.name} stopped.{why}",
            "Reset it. If it fails again, check its cooling, its slot and "
            "its firmware.",
            [f"devlink health recover pci/{card.pci} reporter fw_fatal"]
            if has_tool("devlink") else _rebind(card))
    if state == "parked":
        return Finding(
            "parked", f"{card.name} is stopped until the platform has reset "
            f"it.{why}", "If that lasts, probe it afresh, which takes its "
            "interfaces and disks away; failing that, reseat it.",
            _rebind(card))
    if state == "away":
        return Finding("resetting", f"{card.name} is being reset.{why}",
                       "It comes back by itself.")
    if not card.device:
        return Finding(
            "no-device", f"{card.pci} has no RDMA device here.", "It is being "
            "probed or removed, or is in another network namespace.")
    if not card.answers:
        return Finding(
            "no-answer", f"{card.name} does not answer.",
            "If its firmware hangs, the driver resets it within a minute. "
            "Look again then." if health else "If that lasts, reboot the host.")
    return None


def _link(card: Card) -> Iterator[Finding]:
    link = card.link
    if not (link and link.width and link.card_width
            and link.width < link.card_width):
        return
    what = (f"The PCI link of {card.name} has {link.width} of the card's "
            f"{link.card_width} lanes")
    if link.slot_width and link.width < link.slot_width:
        yield Finding(
            "narrow-link", f"{what}, although its slot has {link.slot_width}.",
            "Power the host off, and reseat the card or try another slot.")
    else:
        yield Finding(
            "narrow-slot", f"{what}.", "For its full bandwidth, move it to a "
            f"slot with {link.card_width} lanes.")


def _unmanaged(port: Port) -> str | None:
    if port.state in ("INIT", "ARMED"):
        return "has a link, but no subnet manager has made it active"
    if port.state == "ACTIVE" and port.sm_lid == port.lid and not port.runs_sm:
        return "has lost the subnet manager that ran on it"
    return None


def _ports(card: Card) -> Iterator[Finding]:
    if card.ports and all(port.state == "DOWN" for port in card.ports):
        yield Finding("no-link", f"No port of {card.name} has a link.",
                      "Check the cable, and that the switch or the card at "
                      "its other end is running.")
    for port in card.ports:
        what = _unmanaged(port)
        if what:
            yield Finding(
                "no-subnet-manager", f"Port {port.number} of {card.name} "
                f"{what}.", "One host or switch of the fabric must run one, "
                "and it may take 10 seconds to notice a port. Restart the "
                "opensm service where you have it, or "
                + ("" if has_tool("opensm") else "install opensm and ")
                + "start one here.",
                [shlex.join(["opensm", "--daemon", "--guid", str(port.guid)])])


def _mtu(card: Card) -> Iterator[Finding]:
    mtu = max((port.path_mtu or port.mtu or 0 for port in card.ports
               if port.state == "ACTIVE"), default=0)
    if mtu > card.preferred_mtu:
        yield Finding(
            "tavor-mtu", f"{card.name} has an MTU of {mtu}, and a Tavor is "
            f"reported to move RC data faster at {card.preferred_mtu}.",
            "Unless that has been done, have opensm lower the MTU of its "
            "paths: do this on opensm's host, and restart opensm.",
            ["echo enable_quirks TRUE >>/etc/opensm/opensm.conf"])


def _refusal(card: Card, refusal: Refusal) -> Finding:
    what = f"{refusal.module} is refused on {card.name}"
    if refusal.reason == "invites_invalidation":
        other = (" ib_iser is also admitted with always_register=N, which "
                 "gives its targets a key to all memory."
                 if refusal.module == "ib_iser" else "")
        return Finding(
            "refused", f"{what}: it asks its peers to send with invalidate, "
            "which the card cannot receive.",
            f"Use TCP over IPoIB, and unload {refusal.module}.{other} Or, "
            "only if all its peers run this driver too, admit it; the module "
            "parameter fast_reg=1 makes that last.",
            [_set(card, "fast_reg", 1, "runtime")])
    if refusal.reason == "global_key":
        return Finding(
            "refused", f"{what}: the card has no fast registration, so its "
            "peers would get a key to all memory.", "Allow that only if you "
            "trust them; the module parameter fast_reg=0 makes it last. "
            + _RELOAD_COSTS,
            [_set(card, "fast_reg", 0, "driverinit"), _reload(card)])
    why = ("it needs send with invalidate, which the card lacks"
           if refusal.reason == "needs_invalidation" else refusal.reason)
    return Finding("unsupported-consumer", f"{what}: {why}.",
                   "No setting admits it. Use TCP over IPoIB.")


def _cq(card: Card, cq: Cq) -> Finding:
    owner = cq.owner if cq.pid is None else f"{cq.owner}[{cq.pid}]"
    name = f"CQ {cq.number} of {owner} on {card.name}"
    cramped = (f"{name} may overrun: it holds {cq.entries} entries, its "
               f"queues need {cq.needed}, and")
    if cq.health == "short_of_memory":
        return Finding(
            "cq-cannot-grow", f"{cramped} it has failed to grow.",
            "Free some memory. The driver tries again by itself.",
            ["sync && echo 3 >/proc/sys/vm/drop_caches"])
    if cq.health == "too_many_queues":
        return Finding(
            "cq-cannot-grow", f"{cramped} no CQ can be larger.",
            f"Give {cq.owner} fewer connections, or shorter queues.")

    overran = cq.health == "overrun"
    what = (f"{name} has overrun its {cq.entries} entries, and has lost "
            "completions." if overran else f"{name} has failed.")
    if cq.pid is not None:
        return Finding(
            "cq-dead", what, "End the program, and start it again."
            + (" It needs a larger CQ, or this driver's provider and a memlock "
               "limit that lets the CQ grow." if overran else ""),
            # The pid is 0 if the process is in another namespace.
            [f"kill {cq.pid}"] if cq.pid > 0 else [])
    return Finding(
        "cq-dead", what, f"Disconnect {cq.owner} and connect it again, or "
        f"reload the card. {_RELOAD_COSTS}",
        [_set(card, "cq_autosize", "true", "runtime"), _reload(card)]
        if overran else [_reload(card)])


def _in_service(card: Card) -> Iterator[Finding]:
    for check in (_link, _ports, _mtu):
        yield from check(card)
    yield from (_refusal(card, refusal) for refusal in card.refused)
    yield from (_cq(card, cq) for cq in card.troubled_cqs)


def find(host: Host, card: Card) -> Iterator[Finding]:
    obstacle = _binding(host, card) or _stoppage(card)
    for finding in [obstacle] if obstacle else _in_service(card):
        finding.card = card.pci
        yield finding

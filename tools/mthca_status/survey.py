# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Gathering the facts, in a time that no card can prolong."""

from __future__ import annotations

import contextlib
import os
import pwd
import resource
from collections.abc import Iterator
from functools import partial

from . import consumers, module, pci, ports, verbs
from .facts import Card, Host
from .inquiry import Inquiry
from .system import Unseen

TIMEOUT = 5.0
# These only read the disk, but an initramfs has to be decompressed.
_DISK_TIMEOUT = 60.0


@contextlib.contextmanager
def _looking_for(host: Host, what: str) -> Iterator[None]:
    try:
        yield
    except Unseen as reason:
        host.unseen.append(f"{what}: {reason}")


class _CardInquiries:
    """Each question has a child of its own, so that one may hang alone."""

    def __init__(self, card: Card, timeout: float) -> None:
        self._card = card
        self._ports = Inquiry(partial(ports.ports, card), timeout)
        self._view = Inquiry(partial(verbs.view, card), timeout)
        self._modules = Inquiry(partial(consumers.modules, card), timeout)
        self._cqs = Inquiry(partial(consumers.troubled_cqs, card), timeout)
        self._refused = Inquiry(partial(consumers.refused, card), timeout)

    def finish(self, host: Host) -> None:
        card = self._card
        with _looking_for(host, f"the ports of {card.name}"):
            card.answers = False
            card.ports = self._ports.answer()
            card.answers = True
        with _looking_for(host, f"the provider and the MTUs of {card.name}"):
            host.libibverbs, provider, mtus = self._view.answer()
            card.provider = provider or "none"
            for port in card.ports:
                port.mtu = mtus.get(port.number)
        with _looking_for(host, f"the consumers of {card.name}"):
            card.consumers = self._modules.answer()
        with _looking_for(host, f"the CQs of {card.name}"):
            card.troubled_cqs = self._cqs.answer()
        with _looking_for(host, f"the refused consumers of {card.name}"):
            card.refused = self._refused.answer()


def _ask_subnet_managers(host: Host, timeout: float) -> None:
    """A port above its card's preferred MTU may have paths that are not."""
    inquiries = [
        (card, port, Inquiry(partial(ports.path_mtu, card, port), timeout))
        for card in host.cards for port in card.ports
        if port.state == "ACTIVE" and (port.mtu or 0) > card.preferred_mtu]
    for card, port, inquiry in inquiries:
        with _looking_for(host, f"the path MTU of {card.name} "
                                f"port {port.number}"):
            port.path_mtu = inquiry.answer()


def _user() -> str:
    """A user without a name is written as limits.conf would have it."""
    try:
        return pwd.getpwuid(os.geteuid()).pw_name
    except KeyError:
        return f"{os.geteuid()}:{os.geteuid()}"


def survey(cards: list[Card], timeout: float = TIMEOUT) -> Host:
    """Complete what pci.cards() has found."""
    limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    host = Host(os.uname().release, _user(),
                None if limit == resource.RLIM_INFINITY else limit,
                module.loaded(), provider_entry=verbs.our_entry(), cards=cards)
    installed = Inquiry(module.installed, _DISK_TIMEOUT)

    for inquiries in [_CardInquiries(card, timeout)
                      for card in cards if card.device]:
        inquiries.finish(host)
    _ask_subnet_managers(host, timeout)
    # What a card says while it is stopped is not held against it.
    for card in cards:
        if not card.health or card.health.state == "running":
            card.health = pci.health(card)

    with _looking_for(host, "the installed module"):
        host.installed = installed.answer()
    host.initramfs = image = module.initramfs(host.kernel)
    if image:
        with _looking_for(host, f"the modules in {image.path}"):
            image.modules = Inquiry(partial(module.copies_in, image),
                                    _DISK_TIMEOUT).answer()
    return host

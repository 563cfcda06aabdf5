# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""All that is wrong with a host."""

from __future__ import annotations

from . import card_findings, host_findings
from .facts import Host
from .finding import PROBLEM, Finding


def diagnose(host: Host) -> list[Finding]:
    """Problems come last, where a terminal still shows them."""
    findings = list(host_findings.find(host))
    for card in host.cards:
        findings += card_findings.find(host, card)
    return sorted(findings, key=lambda finding: finding.level == PROBLEM)

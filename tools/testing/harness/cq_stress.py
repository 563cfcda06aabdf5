# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The host's side of modules/cq_stress.c."""

from lab.hca import Hca, cqs

from .kmod import Module, Reply

FAULTS = ("lost", "repeated", "garbled", "outdated", "verb_errors",
          "missed_events", "cq_errors")


def faults(report: Reply) -> dict[str, int]:
    return {name: report[name] for name in FAULTS if report[name]}


class Stress(Module):
    def __init__(self, hca: Hca, entries: int, qps: int = 0) -> None:
        self.hca = hca
        others = cqs(hca)
        super().__init__(hca.guest, "cq_stress", device=hca.name,
                         entries=entries)
        (self.cqn,) = cqs(hca).keys() - others.keys()
        self.call("qps", count=qps)

    def on_card(self, name: str) -> int:
        return cqs(self.hca)[self.cqn][name]

    def clean(self, verb: str, /, **arguments: int) -> Reply:
        """Run a request whose report must show no fault."""
        report = self.attempt(verb, **arguments)
        assert not report["status"] and not faults(report), report
        return report

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What ten times the objects cost, and how full the page table gets."""

from data_path import UD, Rig
from figures import Row, Values
from harness import page_table
from harness.cq_lab import stat
from lab import Hca

_FEW, _MANY = 1_000, 10_000
_OPERATIONS = {
    "create_qp": "create a QP", "destroy_qp": "destroy a QP",
    "create_cq": "create a CQ", "destroy_cq": "destroy a CQ",
    "create_mr": "register a page", "destroy_mr": "deregister it",
    "poll_send": "poll one send", "poll_recv": "poll one receive",
    "to_handler": "interrupt, up to the handler",
}
_PAGES = (257, 1025, 4097)
_HUGE_MIB = 64
_HUGE = f"entries for {_HUGE_MIB} MiB of huge pages"

_GROUPS = 7_800
_MEMBERSHIP = {"join": f"join one of {_GROUPS:,} groups",
               "leave": f"leave one of {_GROUPS:,} groups"}
_COMMANDS = {"qp": "create and destroy a QP", "cq": "create and destroy a CQ",
             "mr": "register and deregister a page"}

# On a card it is the firmware's time that decides the rows without a limit.
COST = (*(Row(name, None if key.startswith(("create", "destroy")) else 1)
          for key, name in _OPERATIONS.items()),
        *map(Row, _MEMBERSHIP.values()))
COMMANDS = tuple(Row(name, 1) for name in _COMMANDS.values())
GROWTH = tuple(Row(f"{name}, growth", at_most=1.5)
               for name in _OPERATIONS.values())
PAGE_TABLE = (
    *(Row(f"filled by regions of {pages} pages", at_least=(0.87, 0.43))
      for pages in _PAGES),
    Row(_HUGE, at_most=_HUGE_MIB * 1024 // page_table.LARGEST_PAGE_KIB))


def _among(hca: Hca, count: int) -> Values:
    """A mem-free card lacks the doorbell records for both kinds at once."""
    rig = Rig(hca)
    costs: Values = {}
    for kind, traffic in (("qp", "exchange"), ("cq", "interrupts")):
        rig.run("build", **{"qps": 1, "cqs": 1, f"{kind}s": count})
        before = stat(hca, "commands")
        costs |= rig.run(f"churn_{kind}s")
        costs[kind] = round((stat(hca, "commands") - before) / costs["rounds"])
        rig.run("activate")
        costs |= rig.run(traffic)
    rig.run("build", qps=0)
    rig.unload()

    before = stat(hca, "commands")
    costs |= page_table.region_costs(hca, "churn", count)
    costs["mr"] = round((stat(hca, "commands") - before)
                        / (count + costs["rounds"]))
    return costs


def _membership(hca: Hca) -> Values:
    rig = Rig(hca)
    rig.prepare(service=UD)
    costs = rig.run("churn_groups", count=_GROUPS)
    rig.unload()
    return {name: costs[key] for key, name in _MEMBERSHIP.items()}


def measure_growth(hca: Hca) -> Values:
    few, many = _among(hca, _FEW), _among(hca, _MANY)
    values = _membership(hca) | {name: many[kind]
                                 for kind, name in _COMMANDS.items()}
    for key, name in _OPERATIONS.items():
        values |= {name: many[key], f"{name}, growth": many[key] / few[key]}
    return values


def measure_page_table(hca: Hca) -> Values:
    values = {row.name: page_table.filled(hca, pages)
              for row, pages in zip(PAGE_TABLE, _PAGES)}
    return values | {_HUGE: page_table.entries_for_huge_pages(hca, _HUGE_MIB)}

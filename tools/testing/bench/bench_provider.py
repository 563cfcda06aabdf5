# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Our provider beside libmthca, in one guest with our driver."""

import sys

from figures import CARDS, Row, Values, compare, table
from lab import PROVIDERS, Card, Hca, Host, Lab, LabError, cli

_SESSIONS = "a message by sessions"
# Each limit is just above what has been reached, on Arbel and on Tavor.
_TABLES = {
    "Instructions for RC with one SGE": (
        Row("post a send", (0.61, 0.59)),
        Row("post a receive", (0.64, 0.55)),
        Row("poll an empty CQ", 0.41),
        Row("poll one receive", (0.45, 0.46)),
        Row("poll 16 receives", (0.38, 0.39)),
        Row("a message", (0.54, 0.53)),
        Row(_SESSIONS, 0.46),
    ),
    "Instructions for other calls": (
        Row("poll one send", 0.52),
        Row("poll 16 sends", 0.49),
        Row("post 16 sends", (0.71, 0.75)),
        Row("post 16 receives", (0.85, 0.76)),
        Row("post 64 bytes inline", (0.94, 0.95)),
        Row("post a datagram", (0.68, 0.67)),
        Row("post to an SRQ", (0.87, 0.95)),
        Row("poll a datagram of an SRQ", (0.57, 0.56)),
        Row("arm", (0.94, 0.97)),
    ),
    "Instructions with the kernel's": (
        Row("a connection's life"), Row("one whose CQ must grow")),
}


def _measure(hca: Hca) -> Values:
    lines = hca.guest.out(f"call_costs {hca.name}", 600).splitlines()
    values: Values = {name: int(count) for name, count
                      in (line.split(": ") for line in lines)}
    if not 0 < values["nothing"] < 10:
        raise LabError(f"the TSC does not count instructions: {values}")
    if hca.guest.provider == "stock":
        values[_SESSIONS] = values["a message"]
    return values


def main() -> int:
    values = {}
    with Lab([Host([Card(kind, "c0") for kind in CARDS], icount=True, cpus=1)],
             up="subnet") as lab:
        lab.stop_opensm()
        for provider in PROVIDERS:
            lab.guests[0].use_provider(provider)
            for hca in lab.hcas:
                values[provider, hca.kind] = _measure(hca)

    print("On the emulated card; stock is libmthca, by its classic calls")
    met = True
    for title, rows in _TABLES.items():
        figures = compare(rows, values)
        print(f"\n{table(title, figures)}")
        met &= all(figure.met for figure in figures)
    return not met


if __name__ == "__main__":
    sys.exit(cli.guarded(main))

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Show the state of this host's InfiniHost cards."""

import argparse
from pathlib import Path

_VENDORS = ("0x15b3", "0x1867")
_DEVICES = ("0x5a44", "0x6278", "0x6282", "0x6274", "0x5e8c")


def main() -> int:
    argparse.ArgumentParser(prog="mthca-status",
                            description=__doc__).parse_args()
    for card in sorted(Path("/sys/bus/pci/devices").glob("*")):
        if ((card / "vendor").read_text().strip() in _VENDORS
                and (card / "device").read_text().strip() in _DEVICES):
            names = [path.name for path in card.glob("infiniband/*")]
            print(card.name, *names or ["has no RDMA device"])
    return 0

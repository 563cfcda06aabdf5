# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""How well user regions use the card's page table, the MTT."""

from lab import Hca

SEGMENTS = 16384
ENTRIES = 8 * SEGMENTS
# Module parameters for a table that is quick to fill.
SMALL_TABLE = {"num_mtt": SEGMENTS, "fmr_reserved_mtts": SEGMENTS // 4}
HUGE_PAGE_MIB = 2
LARGEST_PAGE_KIB = 256


def region_costs(hca: Hca, measurement: str, number: int) -> dict[str, int]:
    text = hca.guest.out(f"region_costs {hca.name} {measurement} {number}",
                         timeout=1800)
    return {name: int(value) for name, value
            in (line.split(": ") for line in text.splitlines())}


def filled(hca: Hca, pages: int) -> float:
    """Return the share of SMALL_TABLE that regions of one size can use."""
    return region_costs(hca, "fill", pages)["regions"] * pages / ENTRIES


def filled_with_gaps(hca: Hca, pages: int) -> float:
    """The same, if smaller regions then take what is left."""
    costs = region_costs(hca, "gaps", pages)
    return (costs["regions"] * pages + costs["entries"]) / ENTRIES


def entries_for_huge_pages(hca: Hca, mib: int) -> int:
    hca.guest.write("/proc/sys/vm/nr_hugepages", mib // HUGE_PAGE_MIB)
    try:
        return region_costs(hca, "huge", mib)["entries"]
    finally:
        hca.guest.write("/proc/sys/vm/nr_hugepages", 0)

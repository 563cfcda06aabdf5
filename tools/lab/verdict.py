# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What fails a run: the kernel's reports, and the model's breaches."""

import re

_REPORT = re.compile(
    r"^(?:\[[ \d.]+\] )?\s*("
    r"(?:BUG:|WARNING:|Oops|Kernel panic|kernel BUG at|watchdog: BUG:"
    r"|UBSAN:.*\n|BUG \S+ \(.*\):"
    r"|general protection fault|INFO: task .* blocked|INFO: trying to register"
    r"|rcu: INFO: .*stall|irq \d+: nobody cared|DMAR: .*fault"
    r"|kmemleak: \d+ new suspected|kmemleak: Kernel memory leak detector dis"
    r"|(?:\S+ \S+: )?DMA-API: (?!preallocated|debugging enabled|dma_debug_e)"
    r").*)", re.M)

# What the stock driver does that the reference forbids, and why it does.
STOCK_BREACHES: dict[str, str] = {
    "bad-link": "a rejected post leaves a WQE linked to itself",
    "command-order": "a port event during removal has a closed HCA queried",
    "cq-consumer-ahead": "Tavor mode: a kernel resize reports CQEs twice",
    "foreign-command": "it stops mem-free local memory with SYS_DIS",
    "icm-mapped-twice": "it maps a user's doorbell page again",
    "icm-unmapped-twice": "it unmaps a whole chunk of a smaller table",
    "reserved-bits": "it passes on a PSN or the like that is too wide",
    "srq-too-deep": "it advertises a deeper SRQ than a mem-free card has",
}

# It computes 1 << n in an int for the largest region, 2^64 bytes, and the
# largest MTT, 2^32 entries, and uses neither result.
STOCK_REPORTS = (r"UBSAN: shift-out-of-bounds in \S*/mthca_cmd\.c:\S+ "
                 r"shift exponent (32|64) is too large for 32-bit type",)


def kernel_reports(console: str) -> list[str]:
    """Return the heading of each report in a stretch of console output."""
    return [re.sub(r"\s*\n(?:\[[ \d.]+\] )?", " ", heading).strip()
            for heading in _REPORT.findall(console)]

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What fails a run: the kernel's reports, and the model's breaches."""

import re

_REPORT = re.compile(
    r"^(?:\[[ \d.]+\] )?\s*("
    r"(?:BUG:|WARNING:|Oops|UBSAN:|Kernel panic|kernel BUG at|watchdog: BUG:"
    r"|general protection fault|INFO: task .* blocked|INFO: trying to register"
    r"|rcu: INFO: .*stall|irq \d+: nobody cared|DMAR: .*fault"
    r"|kmemleak: \d+ new suspected|kmemleak: Kernel memory leak detector dis"
    r"|(?:\S+ \S+: )?DMA-API: (?!preallocated|debugging enabled|dma_debug_e)"
    r").*)", re.M)

# What the stock driver does that the reference forbids, and why it does.
STOCK_BREACHES: dict[str, str] = {
}


def kernel_reports(console: str) -> list[str]:
    """Return the first line of each report in a stretch of console output."""
    return [line.strip() for line in _REPORT.findall(console)]

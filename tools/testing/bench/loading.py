# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The time that loading a driver takes, and the memory that it then holds."""

import re
import statistics
from collections.abc import Collection

from figures import Row, Values
from lab import Guest, Hca, build, toolchain

_ROUNDS = 3
_PAGE_KIB = 4
_MODULE = "/run/ib_mthca.ko"
# The time of day follows the guest's own clock, and so its instructions.
_TIMED_LOAD = ("start=$(date +%s%N) && insmod {module} {parameters} && "
               "echo $(($(date +%s%N) - start))")
# Slab caches and RCU give pages back late.
_FREE_PAGES = ("sleep 1; echo 3 >/proc/sys/vm/drop_caches; "
               "exec cat /proc/zoneinfo")

# Both drivers wait the same second after the reset, and the rest varies.
TIME = (Row("one card", 1.05), Row("it and the other card", 1))
MEMORY = (Row("with one completion vector", 1), Row("each further vector"))


def _stage(guest: Guest, cards: Collection[Hca]) -> None:
    """Offer only these cards to a module that is ready in the guest's memory.

    Copying drops the stock driver's signature, which would cost it time.
    """
    guest.unload()
    plain = guest.folder / "ib_mthca.ko"
    stock, = guest.kernel.modules.glob("kernel/**/ib_mthca.ko")
    module = build.driver(guest.kernel) if guest.driver == "ours" else stock
    toolchain.output(["objcopy", "--strip-debug", "--remove-section=.BTF",
                      module, plain])
    guest.run(f"cp /out/{guest.name}/{plain.name} {_MODULE}")
    for hca in guest.hcas:
        guest.write(f"{hca.sysfs}/driver_override",
                    "" if hca in cards else "none")


def _restore(guest: Guest) -> None:
    for hca in guest.hcas:
        guest.write(f"{hca.sysfs}/driver_override", "")
    guest.load()


def _load(guest: Guest, cards: Collection[Hca], vectors: int) -> int:
    """Return the nanoseconds until the cards are registered."""
    parameters = f"comp_vectors={vectors}" if guest.driver == "ours" else ""
    took = guest.out(_TIMED_LOAD.format(module=_MODULE, parameters=parameters))
    guest.run(" && ".join(f"test -d {hca.sysfs}/infiniband" for hca in cards))
    return int(took)


def _milliseconds(guest: Guest, cards: Collection[Hca]) -> int:
    _stage(guest, cards)
    times = []
    for _ in range(_ROUNDS):
        times.append(_load(guest, cards, 1))
        guest.unload()
    _restore(guest)
    return round(statistics.median(times) / 1e6)


def measure_time(hca: Hca) -> Values:
    return {row.name: _milliseconds(hca.guest, cards)
            for row, cards in zip(TIME, ([hca], hca.guest.hcas))}


def _free_kib(guest: Guest) -> int:
    """MemFree leaves out the pages on each CPU's own lists."""
    counts = re.findall(r"^ *(?:pages free|count:) +(\d+)",
                        guest.out(_FREE_PAGES), re.M)
    return _PAGE_KIB * sum(map(int, counts))


def _held_kib(hca: Hca, vectors: int) -> int:
    guest, held = hca.guest, []
    for _ in range(_ROUNDS):
        before = _free_kib(guest)
        _load(guest, [hca], vectors)
        held.append(before - _free_kib(guest))
        guest.unload()
    return round(statistics.median(held))


def measure_memory(hca: Hca) -> Values:
    """The guest needs two CPUs."""
    _stage(hca.guest, [hca])
    one, further = (row.name for row in MEMORY)
    values: Values = {one: _held_kib(hca, 1)}
    if hca.guest.driver == "ours":
        values[further] = _held_kib(hca, 2) - values[one]
    _restore(hca.guest)
    return values

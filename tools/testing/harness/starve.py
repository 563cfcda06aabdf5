# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Failing, in turn, each allocation and command of something that works."""

import collections
import contextlib
import random
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from lab import Guest, Hca, build, cache, toolchain

from .debug_guest import SEED
from .kmod import Module, request

_T = TypeVar("_T")
_ACQUIRES = re.compile("alloc|create|insert|iomap|request|_register_|umem_get"
                       "|zeroed_page")
# These only look as if they could fail for want of something.
_HARMLESS = re.compile("^(debugfs_|__asan_|perf_|kmalloc_caches$|rb_|atomic_"
                       "|ib_dealloc_|__pci_register_driver$"
                       "|ib_register_event_handler$)")


def _symbols(module: Path, kind: str) -> set[str]:
    return set(toolchain.output(["nm", kind, "--format=just-symbols", module])
               .split())


def _relinked(guest: Guest) -> Path:
    """Return the driver, calling modules/starve.c in place of the kernel."""
    driver = build.driver(guest.kernel)
    wrapped = {name.removeprefix("starve_") for name in _symbols(
        build.test_module(guest.kernel, "starve"), "--defined-only")
        if name.startswith("starve_")}
    missed = [name for name in _symbols(driver, "--undefined-only") - wrapped
              if _ACQUIRES.search(name) and not _HARMLESS.search(name)]
    assert not missed, f"modules/starve.c lacks {missed}"

    def relink(path: Path) -> None:
        toolchain.output(["objcopy", *(f"--redefine-sym={name}=starve_{name}"
                                       for name in wrapped),
                          driver, path / driver.name])

    return cache.entry("starved", [driver, sorted(wrapped)],
                       relink) / driver.name


def _representatives(runs: Sequence[Sequence[_T]], most: int | None
                     ) -> list[_T]:
    """Take each run's first, last and one other, or a sample of all those."""
    rng = random.Random(SEED)
    chosen = [each for run in runs for each in dict.fromkeys(
        [run[0], rng.choice(run[1:-1] or run), run[-1]])]
    assert chosen
    return rng.sample(chosen, min(most, len(chosen))) if most else chosen


class Starver(Module):
    """Loads the driver too."""

    def __init__(self, guest: Guest, **params: object) -> None:
        super().__init__(guest, "starve")
        guest.load(None, True, _relinked(guest), **params)
        # Only its imports differ, so its coverage counts.
        guest.ran_own_build = True

    def mappings(self) -> int:
        return int(self.call("restart")["mappings"])

    def calls(self, work: Callable[[], object]) -> dict[int, str]:
        self.call("restart")
        work()
        return {int(name.removeprefix("call")): call for name, call
                in self.call("restart", list=1).items()
                if name.startswith("call")}

    def allocations(self, work: Callable[[], object], most: int | None
                    ) -> Iterator[str]:
        """Learn what work calls; yield with each of those calls set to fail."""
        calls = self.calls(work)
        runs = collections.defaultdict(list)
        for nth, call in calls.items():
            runs[call].append(nth)
        for nth in _representatives(list(runs.values()), most):
            self.call("restart", nth=nth)
            yield f"call {nth}, {calls[nth]}"

    @contextlib.contextmanager
    def devlink_locked(self, hca: Hca) -> Iterator[None]:
        bus = int(hca.pci.split(":")[1], 16)
        holder = self.start(request("lock_devlink", bus=bus))
        self.call("await_devlink")
        try:
            yield
        finally:
            self.call("unlock_devlink")
            assert not self.finish(holder)["status"]

    def struck(self) -> bool:
        """Whether the chosen call was made.  No later one will fail."""
        return bool(self.call("restart")["struck"])


def _fail_once(hca: Hca, name: str, skip: int, work: Callable[[], _T]
               ) -> tuple[int, _T]:
    """Return how many such commands too few have come, and the result."""
    hca.set("command-fault", f"{name},skip={skip},action=fail")
    result = work()
    unused = re.search(r"skip=(\d+)", hca.get("command-fault"))
    hca.set("command-fault", "")
    return int(unused[1]) + 1 if unused else 0, result


def commands(hca: Hca, work: Callable[[], _T], most: int | None
             ) -> Iterator[tuple[str, _T]]:
    """Learn what work commands; yield its result with each of those failing."""
    before = hca.get("stats")
    assert work()
    counts = {name.removeprefix("command-"): count - before[name]
              for name, count in sorted(hca.get("stats").items())
              if name.startswith("command-") and count > before[name]}
    runs = [[(name, skip) for skip in range(count)]
            for name, count in counts.items()]
    # MAD_IFC commands are not alike, as they ask for different things.
    chosen = _representatives(runs, most)
    if not most:
        chosen = sorted({*chosen, *(("MAD_IFC", skip) for skip
                                    in range(counts.get("MAD_IFC", 0)))})

    for name, skip in chosen:
        # The RDMA core adds queries in its own time, so fewer may come.  The
        # last that did is then failed in place of one that did not.
        missing = 1
        while missing:
            missing, result = _fail_once(hca, name, skip, work)
            assert not missing or (name == "MAD_IFC" and missing <= skip), name
            yield f"{name} after {skip}, {missing} missing", result
            skip -= missing

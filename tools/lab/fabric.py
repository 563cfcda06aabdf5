# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A lab: guests, the cables between their cards, and the subnets on them."""

import collections
import contextlib
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from . import build, cache, capture, coverage, machine, snapshot
from .agent import Job
from .errors import LabError
from .guest import BOOT_TIMEOUT, Guest
from .hca import Port
from .spec import Host
from .switch import SwitchNode

_T = TypeVar("_T")
_KEEP_RUNS_SECONDS = 24 * 3600

# How far a new lab is brought up; each stage includes those before it.
STAGES = ("boot", "driver", "subnet", "ipoib")


def _run_folder() -> Path:
    runs = cache.workspace("runs")
    for old in runs.iterdir():
        with contextlib.suppress(FileNotFoundError):
            if old.stat().st_mtime < time.time() - _KEEP_RUNS_SECONDS:
                shutil.rmtree(old)
    return Path(tempfile.mkdtemp(prefix=time.strftime("%H%M%S-"), dir=runs))


def _in_parallel(action: Callable[[_T], object], items: Iterable[_T]) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(action, items))


class Lab:
    """Boots on construction.  As a context manager, checks and closes.

    The far end of each cable in outside is another QEMU's; see socket().
    """

    running: list["Lab"] = []

    def __init__(self, hosts: Sequence[Host], up: str = "ipoib",
                 lifetime: float = 3600, pcap: Path | None = None,
                 boot_timeout: float = BOOT_TIMEOUT,
                 outside: Sequence[str] = ()) -> None:
        if up not in STAGES:
            raise LabError(f"no stage {up!r}; there are {', '.join(STAGES)}")
        cache.require_space(200, "a guest")
        self.out = _run_folder()
        self.guests = [Guest(n, spec, self.out, boot_timeout)
                       for n, spec in enumerate(hosts)]
        self.hcas = [hca for guest in self.guests for hca in guest.hcas]
        self.ports = [port for hca in self.hcas for port in hca.ports]
        self.switches = [SwitchNode(guest, n, spec) for guest in self.guests
                         for n, spec in enumerate(guest.spec.switches)]
        self.capture = capture.Capture(self.guests)
        # The guest at each end of each cable.
        self._cables: dict[str, list[Guest | None]] = (
            collections.defaultdict(list))
        for port in self.ports:
            self._cables[port.cable].append(port.guest)
        for switch in self.switches:
            for cable in filter(None, switch.spec.cables):
                self._cables[cable].append(switch.guest)
        for cable in outside:
            self._cables[cable].append(None)
        self._managers: list[Job] = []
        # Not in the cache, whose path may be too long for a socket's name.
        self._sockets = tempfile.TemporaryDirectory(prefix="mthca-lab-")
        try:
            self._boot(STAGES.index(up), lifetime, pcap)
        except BaseException:
            self.close()
            raise
        Lab.running.append(self)

    def _boot(self, stage: int, lifetime: float, pcap: Path | None) -> None:
        for guest in self.guests if stage else ():
            build.module_tree(guest.kernel, guest.driver)
        for guest in self.guests:
            guest.launch(self._fabric_arguments(guest), lifetime,
                         snapshot.find(guest.spec))
        _in_parallel(Guest.wait_boot, self.guests)
        if pcap:
            self.capture.start(pcap)
        for step in (self.load, self.start_opensm, self.start_ipoib)[:stage]:
            step()

    def socket(self, cable: str) -> Path:
        """Return the path of a cable that leads from one QEMU to another."""
        return Path(self._sockets.name, cable)

    def _fabric_arguments(self, guest: Guest) -> list[str]:
        arguments = list(capture.ARGUMENTS)
        for name, ends in self._cables.items():
            if len(ends) > 2:
                raise LabError(f"{len(ends)} ports name the cable {name!r}")
            here = [end is guest for end in ends]
            cable: dict[str, object] = {"id": name}
            if not all(here):
                cable |= {"path": self.socket(name), "listen": here[0]}
            if any(here):
                arguments += ["-object", machine.option("ib-cable", cable)]
        for switch in self.switches:
            if switch.guest is guest:
                arguments += switch.arguments()
        return arguments

    @property
    def subnets(self) -> list[list[Port]]:
        """The groups of ports that can reach each other."""
        joined = {cable: frozenset([cable])
                  for cable, ends in self._cables.items() if len(ends) > 1}
        for switch in self.switches:
            cables = frozenset().union(*(
                joined[cable] for cable in switch.spec.cables
                if cable in joined))
            joined |= dict.fromkeys(cables, cables)
        subnets = collections.defaultdict(list)
        for port in self.ports:
            if port.cable in joined:
                subnets[joined[port.cable]].append(port)
        return list(subnets.values())

    def load(self) -> None:
        """Load each guest's driver."""
        _in_parallel(Guest.load, self.guests)

    def unload(self) -> None:
        """Stop opensm and unload each guest's driver."""
        # Without a manager, IPoIB would wait 14 seconds to leave its groups.
        for port in self.ports if self._managers else ():
            if port.netdev:
                port.run(f"ip link set {port.netdev} down", check=False)
        self.stop_opensm()
        _in_parallel(Guest.unload, self.guests)

    def start_opensm(self, options: str = "", tuned: bool = True) -> None:
        """Run opensm on each subnet's first port; wait until all are up.

        If tuned, it sweeps every 2 seconds, where its default is 10.
        """
        sweep = "--sweep 2" if tuned else ""
        for ports in self.subnets:
            for port in ports:
                port.wait_state("LinkUp")
            first = ports[0]
            state = f"/run/opensm-{first.cable}"
            self._managers.append(first.guest.start(
                f"mkdir -p {state}; OSM_CACHE_DIR={state} OSM_TMP_DIR={state} "
                f"exec opensm --guid {first.guid:#x} {sweep} --log_file "
                f"/out/{first.guest.name}/opensm-{first.cable}.log {options}"))
        for manager in self._managers:
            manager.expect("Entering MASTER state")
        for ports in self.subnets:
            for port in ports:
                port.wait_state("ACTIVE")

    def stop_opensm(self) -> None:
        while self._managers:
            self._managers.pop().stop()

    def start_ipoib(self, mode: str = "datagram") -> None:
        """Give port P of subnet S the address 10.0.S.P+1; wait for a ping.

        The kernel would short-cut traffic between two addresses of its own,
        so only a guest's first port on a subnet stays in the first namespace.
        """
        _in_parallel(lambda guest: guest.run("modprobe ib_ipoib"), self.guests)
        _in_parallel(Guest.settle, self.guests)
        for s, ports in enumerate(self.subnets):
            for p, port in enumerate(ports):
                isolate = any(other.guest is port.guest for other in ports[:p])
                port.configure_ipoib(f"10.0.{s}.{p + 1}", isolate, mode)
            for port in ports:
                port.until(f"ip link show {port.netdev} | grep -q LOWER_UP")
            for port in ports[1:]:
                ports[0].until(f"ping -c1 -W1 {port.ip} >/dev/null")

    def check(self) -> None:
        """Fail on any kernel report or breach since the last check."""
        for guest in self.guests:
            guest.check()
        self.capture.check()

    def close(self) -> None:
        if self in Lab.running:
            Lab.running.remove(self)
            for guest in self.guests:
                with contextlib.suppress(LabError):
                    coverage.collect(guest)
        for guest in self.guests:
            guest.close()
        self._sockets.cleanup()

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, kind: object, *_: object) -> None:
        try:
            if kind is None:
                self.check()
        finally:
            self.close()

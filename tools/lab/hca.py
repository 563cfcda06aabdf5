# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A running card, and its cabled ports."""

import shlex
from collections.abc import Container
from typing import TYPE_CHECKING, Any

from . import machine
from .agent import TIMEOUT, Job
from .spec import Card

if TYPE_CHECKING:
    from .guest import Guest

_GUID_BASE = 0x0002c90200000000


class Hca:
    def __init__(self, guest: "Guest", index: int, card: Card) -> None:
        self.guest = guest
        self.kind = card.kind
        self.id = f"hca{index}"
        self.guid = _GUID_BASE | (guest.index + 1) << 16 | (index + 1) << 8
        self.pci = machine.pci_address(index, guest.spec.arch)
        self.sysfs = f"/sys/bus/pci/devices/{self.pci}"
        self.debugfs = f"/sys/kernel/debug/ib_mthca/{self.pci}"
        self.ports = [Port(self, number, cable)
                      for number, cable in card.cables.items()]

    @property
    def name(self) -> str:
        """The RDMA device's name of the moment, such as mthca0."""
        return self.guest.out(f"cd {self.sysfs}/infiniband && echo *")

    def get(self, name: str) -> Any:
        """Read a property of the model."""
        return self.guest.qmp("qom-get", path=self.id, property=name)

    def set(self, name: str, value: object) -> None:
        self.guest.qmp("qom-set", path=self.id, property=name, value=value)


class Port:
    """A cabled port.  Its commands run where its IPoIB interface is."""

    def __init__(self, hca: Hca, number: int, cable: str) -> None:
        self.hca = hca
        self.guest = hca.guest
        self.number = number
        self.cable = cable
        self.sysfs = f"{hca.sysfs}/infiniband/*/ports/{number}"
        self.netdev = ""
        self.netns = ""
        self.ip = ""

    def attribute(self, name: str) -> str:
        return self.guest.read(f"{self.sysfs}/{name}")

    @property
    def lid(self) -> int:
        return int(self.attribute("lid"), 0)

    @property
    def guid(self) -> int:
        return int("".join(self.attribute("gids/0").split(":")[4:]), 16)

    def wait_state(self, state: str, timeout: float = TIMEOUT) -> None:
        """Wait for a state such as DOWN, INIT or ACTIVE, or for LinkUp."""
        self.guest.until(f"grep -qw {state} {self.sysfs}/state "
                         f"{self.sysfs}/phys_state", timeout)

    def plug(self, up: bool) -> None:
        """Pull the cable out, or put it back."""
        self.guest.qmp("qom-set", path=f"/objects/{self.cable}",
                       property="up", value=up)

    def lose(self, ppm: int) -> None:
        """Have the cable lose so many in a million of this guest's packets."""
        self.guest.qmp("qom-set", path=f"/objects/{self.cable}",
                       property="drop-ppm", value=ppm)

    def configure_ipoib(self, ip: str, isolate: bool, mode: str) -> None:
        """Address the interface; isolate gives it a namespace of its own."""
        self.ip, self.netns = ip, ""
        self.netdev = self.guest.out(
            f"cd {self.hca.sysfs}/net && for name in *; do "
            "read -r port <$name/dev_port; "
            f"[ $port != {self.number - 1} ] || exec echo $name; done; exit 1")
        self.guest.write(f"/sys/class/net/{self.netdev}/mode", mode)
        if isolate:
            self.netns = f"{self.hca.id}p{self.number}"
            self.guest.run(f"[ -e /run/netns/{self.netns} ] || "
                           f"ip netns add {self.netns}; "
                           f"ip link set {self.netdev} netns {self.netns}")
        self.run(f"ip -batch - <<EOF\nlink set lo up\n"
                 f"address replace {ip}/24 dev {self.netdev}\n"
                 f"link set {self.netdev} up\nEOF")

    def _wrap(self, command: str) -> str:
        if not self.netns:
            return command
        return (f"exec nsenter --net=/run/netns/{self.netns} "
                f"sh -c {shlex.quote(command)}")

    def start(self, command: str) -> Job:
        return self.guest.start(self._wrap(command))

    def run(self, command: str, timeout: float = TIMEOUT,
            check: bool = True) -> Job:
        return self.start(command).wait(timeout, check)

    def until(self, condition: str, timeout: float = TIMEOUT) -> None:
        self.run(self.guest.repeated(condition), timeout)


def cqs(hca: Hca) -> dict[int, dict[str, int]]:
    return {cq["cqn"]: cq for cq in hca.get("cqs")}


def written_elsewhere(hca: Hca, others: Container[int]) -> list[int]:
    """Count the CQEs written to each CQ whose number is not among `others`."""
    return [cq["written"] for cqn, cq in cqs(hca).items() if cqn not in others]

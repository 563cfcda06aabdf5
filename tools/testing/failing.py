# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Taking a card away from its driver, and seeing it come back."""

import contextlib
from collections.abc import Iterator, Sequence

import diags
import scenarios
from cq_lab import PARAMETERS
from lab import Hca, Lab, Port

PARITY_ERROR = 5
_DRIVER = "/sys/bus/pci/drivers/ib_mthca"


def unbind(hca: Hca) -> None:
    hca.guest.run(f"echo {hca.pci} >{_DRIVER}/unbind")


def bind(hca: Hca) -> bool:
    """Return whether the probe succeeded."""
    return not hca.guest.run(f"echo {hca.pci} >{_DRIVER}/bind; "
                             f"test -d {hca.sysfs}/infiniband",
                             check=False).status


def masters_the_bus(hca: Hca) -> bool:
    return bool(int(hca.guest.out(f"setpci -s {hca.pci} COMMAND"), 16) & 4)


def health(hca: Hca, command: str) -> str:
    return hca.guest.out(f"devlink -j health {command} pci/{hca.pci} "
                         "reporter fw_fatal")


@contextlib.contextmanager
def coming_back(hca: Hca) -> Iterator[int]:
    """Wait, at the end, until the card runs again.  Yields a mark()."""
    mark = hca.guest.mark()
    yield mark
    hca.guest.await_log(f"{hca.pci}: the card is running again", mark)
    hca.guest.run(f"echo 0 >{hca.debugfs}/reset_backoff")


@contextlib.contextmanager
def staying_dead(hca: Hca) -> Iterator[None]:
    hca.guest.write(f"{PARAMETERS}/catas_reset_disable", 1)
    try:
        yield
    finally:
        unbind(hca)
        hca.guest.write(f"{PARAMETERS}/catas_reset_disable", 0)
        assert bind(hca)


@contextlib.contextmanager
def traffic(a: Port, b: Port) -> Iterator[None]:
    """IPoIB and a pair of processes, which must all be killable afterwards."""
    def on(port: Port) -> str:
        return ("exec chrt --idle 0 stdbuf -oL ibv_rc_pingpong -e -r 16 "
                f"-n 1000000000 -d {port.hca.name}")

    with contextlib.ExitStack() as jobs:
        server, number = scenarios.serve(b, f"{on(b)} -p $PORT")
        jobs.callback(server.stop)
        client = a.start(f"{on(a)} -p {number} {b.ip}")
        jobs.callback(client.stop)
        ping = a.start(f"exec ping -i 0.2 -s 3000 {b.ip}")
        jobs.callback(ping.stop)
        client.expect("remote address")
        ping.expect("bytes from")
        yield


def rejoin(lab: Lab, returned: Sequence[Port]) -> None:
    """Restart opensm, and address the interfaces that are new."""
    lab.stop_opensm()
    lab.start_opensm()
    for port in returned:
        # A join fails until the subnet has settled, and IPoIB has a use after
        # free if a port event's flush meets a join that is failing.
        port.until(diags.command(port, "saquery -c"))
        port.configure_ipoib(port.ip, bool(port.netns), "datagram")
    a, b = lab.ports
    a.until(f"ping -c1 -W1 {b.ip} >/dev/null")

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Taking a card away from its driver, and seeing it come back."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

from lab import Guest, Hca, Lab, Port
from lab.servers import serve

from .cq_lab import PARAMETERS
from .kmod import Module
from .waiting import eventually

PARITY_ERROR = 5
SLEEP = "echo deep >/sys/power/mem_sleep && echo mem >/sys/power/state"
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


def reporter(hca: Hca) -> Any:
    found, = json.loads(health(hca, "show"))["health"][f"pci/{hca.pci}"]
    return found


@contextlib.contextmanager
def coming_back(hca: Hca) -> Iterator[int]:
    """Wait, at the end, until the card runs again.  Yields a mark()."""
    mark = hca.guest.mark()
    yield mark
    hca.guest.await_log(f"{hca.pci}: the card is running again", mark)
    hca.guest.run(f"echo 0 >{hca.debugfs}/reset_backoff")


def fail(hca: Hca) -> None:
    hca.set("catastrophic-error", PARITY_ERROR)


def fail_during(hca: Hca, command: str) -> None:
    """Have a card fail as soon as it is busy with a command that hold() set."""
    eventually(lambda: hca.get("held-commands"), [command])
    fail(hca)


def hold(hca: Hca, command: str) -> None:
    hca.set("command-fault", f"{command},action=hold-after")


def inject_pci_error(hca: Hca, error: str = "MALF_TLP") -> None:
    """The card needs the property aer."""
    hca.guest.qmp("human-monitor-command", **{
        "command-line": f"pcie_aer_inject_error {hca.id} {error}"})


def reset_by_the_pci_core(hca: Hca) -> None:
    hca.guest.run(f"cd {hca.sysfs} && echo bus >reset_method && echo 1 >reset")


def strike(hca: Hca) -> None:
    """Have a card fail, and wait until it runs again."""
    with coming_back(hca):
        fail(hca)


def stop(hca: Hca) -> None:
    """Have a card fail that is not to be reset, and wait until it is left."""
    mark = hca.guest.mark()
    fail(hca)
    hca.guest.await_log(f"{hca.pci}: not resetting the card", mark)


@contextlib.contextmanager
def staying_dead(hca: Hca) -> Iterator[None]:
    """If the card fails meanwhile, it is reset only at the end."""
    hca.guest.write(f"{PARAMETERS}/catas_reset_disable", 1)
    try:
        yield
    finally:
        hca.guest.write(f"{PARAMETERS}/catas_reset_disable", 0)
        health(hca, "recover")


def activate(lab: Lab) -> None:
    """In a lab with no subnet manager, bring up the ports that were reset."""
    for guest in lab.guests:
        files = " ".join(f"{port.sysfs}/state" for port in lab.ports
                         if port.guest is guest)
        if guest.out(f"grep -v ACTIVE {files}; true"):
            lab.start_opensm()
            lab.stop_opensm()


@contextlib.contextmanager
def just_woken(guest: Guest) -> Iterator[None]:
    """Take a guest that can_sleep to sleep and back, which works once."""
    guest.unmount_shares()
    sleeper = guest.start(SLEEP)
    eventually(lambda: sleeper.status
               or guest.qmp("query-status")["status"], "suspended")
    guest.qmp("system_wakeup")
    sleeper.wait()
    yield
    remount_shares(guest)


def suspend(hca: Hca) -> None:
    with just_woken(hca.guest):
        pass


def remount_shares(guest: Guest) -> None:
    """Their driver does not notice that its devices have been reset."""
    guest.run("cd /sys/bus/virtio/drivers/9pnet_virtio && for name in "
              "virtio*; do echo $name >unbind; echo $name >bind; done")
    guest.mount_shares()


@contextlib.contextmanager
def traffic(a: Port, b: Port) -> Iterator[None]:
    """IPoIB and a pair of processes, which must all be killable afterwards."""
    def on(port: Port) -> str:
        return ("exec chrt --idle 0 stdbuf -oL ibv_rc_pingpong -e -r 16 "
                f"-n 1000000000 -d {port.hca.name}")

    with contextlib.ExitStack() as jobs:
        server, number = serve(b, f"{on(b)} -p $PORT")
        jobs.callback(server.stop)
        client = a.start(f"{on(a)} -p {number} {b.ip}")
        jobs.callback(client.stop)
        ping = a.start(f"exec ping -i 0.2 -s 3000 {b.ip}")
        jobs.callback(ping.stop)
        client.expect("remote address")
        ping.expect("bytes from")
        yield


@contextlib.contextmanager
def spinning(hca: Hca, cqs: int = 64) -> Iterator[None]:
    """A kernel thread on each CPU polls and arms empty CQs without a pause."""
    with Module(hca.guest, "spin_poll", device=hca.name, cqs=cqs) as module:
        before = module.call("tally")["polls"]
        yield
        tally = module.call("tally")
        assert tally["polls"] > before and not tally["completions"], tally


def send_a_trap(lab: Lab, port: Port, where: str = "") -> None:
    """While its issm file is open, a port says that it has a manager."""
    log = lab.out / port.guest.name / f"opensm-{port.cable}.log"

    def traps() -> int:
        return len(re.findall(r"num:144 ", log.read_text()))

    before = traps()
    holder = port.guest.start(
        f"exec {where} sh -c 'cd {port.hca.sysfs}/infiniband_mad && "
        "set issm* && exec sleep 600 </dev/infiniband/$1'")
    eventually(lambda: traps() > before, True)
    holder.stop()


def answers(a: Port, b: Port) -> None:
    a.until(f"ping -c1 -W1 {b.ip} >/dev/null")

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Reliable Datagram Sockets, with programs/rds_check.c at both ends."""

import contextlib
import re
import signal
from collections.abc import Iterator

from lab import Job, LabError, Port
from lab.values import fields

from ..cq_lab import stat
from ..waiting import eventually
from . import ipoib
from .pairs import MIB, cable_pulled, connections

_PACKET_BYTES = 2048
_DAY_MS = 86_400_000
_NOBODY = "00:00:00:02:fe:80" + ":00" * 13 + ":01"


def _is_connected(port: Port) -> bool:
    qpns = re.findall(rf"link {port.hca.name}/.* lqpn (\d+) .*rds_rdma",
                      port.guest.out("rdma resource show cm_id"))
    return not connections(port).isdisjoint(map(int, qpns))


def _delay_reconnects(port: Port, milliseconds: int) -> None:
    """The least delay must never be above the longest."""
    port.run("cd /proc/sys/net/rds && echo 1000 >reconnect_min_delay_ms && "
             f"echo {milliseconds} >reconnect_max_delay_ms && "
             f"echo {milliseconds} >reconnect_min_delay_ms")


def _introduce(eager: Port, patient: Port) -> None:
    """Connect on the debug kernel, at the first attempt.

    If a peer's request creates a connection, Linux's RDS takes two locks of one
    class, and lockdep reports that and stops watching.  If two requests cross,
    the reports of each teardown last so long that the next attempt fails too.
    So one end creates its connection with a ping for which there is no path.
    """
    neighbour = f"{eager.ip} dev {patient.netdev}"
    _delay_reconnects(patient, _DAY_MS)
    patient.run(f"ip neighbour replace {neighbour} lladdr {_NOBODY} && "
                f"rds_check ping {patient.ip} {eager.ip}")
    patient.until(f"! rdma resource show cm_id | grep {patient.hca.name}/ | "
                  "grep rds_rdma | grep -v LISTEN")
    eager.run(f"rds_check ping {eager.ip} {patient.ip}")
    eventually(lambda: all(map(_is_connected, (eager, patient))))
    patient.run(f"ip neighbour delete {neighbour}")


def _excuse_teardown(*ports: Port) -> None:
    """Linux's RDS unmaps its headers with a direction they were not given."""
    for port in ports:
        port.guest.allow_reports(r"different direction .*\[size=48 bytes\]",
                                 "WARNING: .* check_unmap", "Mapped at:")


def prepare(a: Port, b: Port, tuned: bool = True) -> None:
    for port in (a, b):
        port.run("test -d /sys/module/rds_rdma || modprobe rds_rdma")
    _excuse_teardown(a, b)
    # Two slow hosts that are equally eager keep rejecting each other.
    eager, patient = sorted((a, b), key=lambda port: port.ip)
    if a.guest.kernel.name == "debug" and not _is_connected(a):
        _introduce(eager, patient)
    if tuned:
        _delay_reconnects(patient, 30_000)


def hold_a_region(a: Port, b: Port) -> Job:
    prepare(a, b)
    job = a.start(f"exec rds_check hold {a.ip} {b.ip}")
    job.expect("^mapped$")
    return job


@contextlib.contextmanager
def started(a: Port, b: Port, kind: str, count: int, largest: int = MIB,
            tuned: bool = True) -> Iterator[tuple[Job, Job]]:
    """Yield the client on a and the server on b."""
    prepare(a, b, tuned)
    with contextlib.ExitStack() as stack:
        server = b.start(f"exec rds_check serve {b.ip}")
        stack.callback(server.stop)
        server.expect("^listening$")
        client = a.start(
            f"exec rds_check {kind} {a.ip} {b.ip} {count} {largest}")
        stack.callback(client.stop)
        yield client, server


def _finish(client: Job, server: Job) -> tuple[int, int]:
    """Return how many messages and bytes were checked."""
    try:
        served = int(fields(server.wait().stdout)["messages"])
    except LabError as error:
        raise LabError(f"{error}\nThe client: {client.output[-500:]}") from None
    totals = client.expect(r"^messages: (\d+)\nbytes: (\d+)\n")
    messages, size = map(int, totals.groups())
    assert served == messages
    return messages, size


def exchange(a: Port, b: Port, kind: str, count: int) -> None:
    """Also see that the cards carried the bytes, and IPoIB did not."""
    receivers = {"datagrams": (a, b), "read": (b,), "write": (a,)}[kind]
    before = [(stat(port.hca, "packets-received"), ipoib.received(port))
              for port in receivers]
    with started(a, b, kind, count) as jobs:
        messages, size = _finish(*jobs)
    assert messages == count and size > MIB
    for port, (packets, over_ip) in zip(receivers, before):
        assert (stat(port.hca, "packets-received") - packets
                >= size / _PACKET_BYTES)
        assert ipoib.received(port) - over_ip < size / 100


@contextlib.contextmanager
def answered_throughout(client: Job) -> Iterator[None]:
    """A client's numbered messages are on their way, and more follow."""
    client.expect(r"^answered: \d+\n")
    yield
    stuck = int(re.findall(r"answered: (\d+)\n", client.stdout)[-1])
    client.expect(rf"^answered: {stuck + 16}$", timeout=600)
    client.signal(signal.SIGUSR1)
    assert int(client.expect(r"^messages: (\d+)\n")[1]) > stuck


@contextlib.contextmanager
def going_on(a: Port, b: Port, tuned: bool = True) -> Iterator[None]:
    with started(a, b, "datagrams", 1 << 30, MIB // 8, tuned) as jobs:
        with answered_throughout(jobs[0]):
            yield
        _finish(*jobs)


def exchange_across_a_pull(a: Port, b: Port) -> None:
    with going_on(a, b):
        old = {port: connections(port) for port in (a, b)}
        with cable_pulled(a, b):
            eventually(lambda: any(qps - connections(port)
                                   for port, qps in old.items()), True)

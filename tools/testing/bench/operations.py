# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""All that a guest executes for one operation, when it holds both ends."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass

from figures import Row, Values
from harness.cq_lab import stat
from harness.ulps import ipoib, srp
from lab import Lab, LabError, Port

_ROUNDS = 5
_KIB = 1024
_DISK_BYTES = 64 << 20
# Programs run as soon as they can, as on a host of their own.  Otherwise the
# scheduler's turns would change a count by more than the driver does.
_PROMPTLY = "exec chrt --fifo"
_BESIDE = ("interrupts", "commands")


@dataclass(frozen=True)
class Operation:
    row: Row
    kind: str       # of programs/operations.c
    size: int
    count: int
    depth: int = 1


_SRP = (
    Operation(Row("SRP read of 4 KiB, depth 1", 1.10), "read", 4 * _KIB, 1000),
    # Tavor mode comes so close to 1.05 that noise would fail it now and then.
    Operation(Row("SRP read of 4 KiB, depth 32", (1.05, 1.055)), "read",
              4 * _KIB, 3000, 32),
    *(Operation(Row(f"SRP {kind} of {kib} KiB, depth 32", 1.05), kind,
                kib * _KIB, count, 32)
      for kind, kib, count in (("write", 4, 3000), ("read", 128, 300),
                               ("write", 128, 300))))
_PING = Operation(Row("IPoIB ping", 1), "ping", 64, 2000)
_TCP = {mode: Operation(Row(f"64 KiB of TCP, {mode} mode", 1), "tcp",
                        64 * _KIB, 300) for mode in ipoib.MTUS}
# RDS does not run on the stock driver.
_RDS = Operation(Row("RDS round trip of 1 KiB"), "rds", _KIB, 2000)

INSTRUCTIONS = tuple(each.row for each in (*_SRP, _PING, *_TCP.values(), _RDS))
INTERRUPTS, COMMANDS = (
    tuple(Row(row.name, key=f"{row.name}: {name}") for row in INSTRUCTIONS)
    for name in _BESIDE)


def _counts(port: Port) -> list[int]:
    guest = port.guest
    return [guest.qmp("query-replay")["icount"],
            *(sum(stat(hca, name) for hca in guest.hcas)
              for name in (*_BESIDE, "packets-received"))]


def _run(port: Port, target: str, operation: Operation,
         count: int) -> list[int]:
    before = _counts(port)
    port.run(f"{_PROMPTLY} 1 operations {operation.kind} {target} "
             f"{operation.size} {operation.depth} {count}", 600)
    return [new - old for new, old in zip(_counts(port), before)]


def _measure(port: Port, target: str, operation: Operation) -> Values:
    """Short runs warm up, and show what starting a run costs."""
    def medians(count: int) -> Iterator[float]:
        runs = [_run(port, target, operation, count) for _ in range(_ROUNDS)]
        return map(statistics.median, zip(*runs))

    few = operation.count // 10
    instructions, *beside, packets = (
        (long - short) / operation.count for short, long
        in zip(medians(few), medians(few + operation.count)))
    name = operation.row.name
    if packets < 1:
        raise LabError(f"{name}: the traffic did not go through the cards")
    return {name: round(instructions)} | {
        f"{name}: {what}": float(value) for what, value in zip(_BESIDE, beside)}


def _over_ip(near: Port, far: Port) -> Values:
    near.run("echo 0 0 >/proc/sys/net/ipv4/ping_group_range")
    values = _measure(near, far.ip, _PING)
    sink = far.start(f"{_PROMPTLY} 2 operations sink")
    sink.expect("^listening$")
    for mode, operation in _TCP.items():
        for port in (near, far):
            port.run(f"ip link set {port.netdev} type ipoib mode {mode} && "
                     f"ip link set {port.netdev} mtu {ipoib.MTUS[mode]}")
        near.until(f"ping -c1 -W1 {far.ip} >/dev/null")
        values |= _measure(near, far.ip, operation)
    sink.stop()
    return values


def measure(lab: Lab) -> Values:
    """The lab has two cards of a kind on one cable, and the driver loaded."""
    near, far = lab.ports
    values: Values = {}
    lab.start_opensm(tuned=False)
    with srp.untuned_disk(near, far, _DISK_BYTES) as disk:
        for operation in _SRP:
            values |= _measure(near, f"/dev/{disk}", operation)

    lab.start_ipoib()
    values |= _over_ip(near, far)
    if near.guest.driver == "ours":
        near.run("modprobe rds_rdma")
        values |= _measure(near, near.ip, _RDS)
    return values

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""`make demo`: resize busy CQs, and account for every completion."""

import re
import signal
import sys
from dataclasses import dataclass, field

from lab import Lab, Port, build, cli, pair, programs
from lab.hca import cqs, written_elsewhere
from lab.servers import serve, start_resize_cq
from lab.values import fields

_PIECE_MIB = 2
_IPOIB_DEPTHS = (4095, 1023, 65535, 2047, 16383, 1023)
_MOVED = "CQEs moved"


@dataclass
class Account:
    """What happened to one CQ."""

    resizes: list[tuple[int, int, int]] = field(default_factory=list)
    written: int = 0
    received: int = 0
    intact: bool = True
    shrinks: bool = True

    def resized(self, before: int, after: int, moved: int,
                what: str = _MOVED) -> None:
        self.resizes.append((before, after, moved))
        print(f"  {'grow' if after > before else 'shrink':6} {before:6} -> "
              f"{after:5} entries, {moved:4} {what}")

    def read_resizes(self, text: str, what: str = _MOVED) -> None:
        for found in re.findall(r"(\d+) -> (\d+) with (\d+)", text):
            before, after, count = map(int, found)
            self.resized(before, after, count, what)

    def problems(self) -> list[str]:
        moving = {after > before for before, after, moved in self.resizes
                  if moved and after != before}
        return [text for text, wrong in (
            ("completions written and received differ",
             self.written != self.received),
            ("the data was damaged", not self.intact),
            ("no grow moved a CQE", True not in moving),
            ("no shrink moved a CQE", self.shrinks and False not in moving))
            if wrong]


class _IpoibCq:
    """The receive CQ of a port's IPoIB interface."""

    def __init__(self, port: Port) -> None:
        self._port = port
        # The second field of an IPoIB address is the interface's QPN.
        address = port.guest.read(f"/sys/class/net/{port.netdev}/address")
        qpn = int("".join(address.split(":")[1:4]), 16)
        self.cqn: int = next(qp["recv-cqn"] for qp in port.hca.get("qps")
                             if qp["qpn"] == qpn)
        self.folder = f"{port.hca.debugfs}/cq/{self.cqn}"

    def stat(self, name: str) -> int:
        text = self._port.guest.read(f"{self.folder}/stats")
        return int(fields(text)[name])

    def counts(self) -> tuple[int, int]:
        """Return the CQEs that the card wrote, and the packets IPoIB got."""
        port = self._port
        while True:
            written = cqs(port.hca)[self.cqn]["written"]
            port.until(f"grep -qx 'queued: 0' {self.folder}/stats")
            packets = port.guest.out(f"sleep 0.2; cat /sys/class/net/"
                                     f"{port.netdev}/statistics/rx_packets")
            if written == cqs(port.hca)[self.cqn]["written"]:
                return written, int(packets)


def _resize_under_ipoib(sender: Port, receiver: Port) -> Account:
    guest, account, cq = receiver.guest, Account(), _IpoibCq(receiver)
    size = _PIECE_MIB * len(_IPOIB_DEPTHS)
    print(f"\nKernel CQ: {size} MiB over TCP on IPoIB, resizing "
          f"{receiver.netdev}'s receive CQ {cq.cqn}")
    sent = sender.run(f"head -c {size}M /dev/urandom | tee /tmp/file | "
                      "sha256sum").stdout.split()[0]
    # An ARP broadcast would come back as a CQE that IPoIB does not count.
    receiver.run(f"ip neighbour change {sender.ip} dev {receiver.netdev} "
                 "nud permanent")
    start = cq.counts()
    server, number = serve(
        receiver, "socat -u TCP-LISTEN:$PORT - >/tmp/copy")
    client = sender.start("mkfifo /tmp/pipe; exec socat <>/tmp/pipe -u "
                          f"STDIN,readbytes={size << 20} "
                          f"TCP:{receiver.ip}:{number}")
    sender.until(f"ss -Htn state established dport {number} | grep -q .")

    for piece, depth in enumerate(_IPOIB_DEPTHS):
        # IPoIB empties its CQ at once, so stop it until a backlog has formed.
        guest.insmod("napi_hold", interface=receiver.netdev)
        feeder = sender.start(f"dd if=/tmp/file of=/tmp/pipe bs={_PIECE_MIB}M "
                              f"skip={piece} count=1")
        guest.until(f"! grep -qx 'queued: 0' {cq.folder}/stats")
        before = cq.stat("depth")
        guest.write(f"{cq.folder}/depth", depth)
        guest.run("rmmod napi_hold")
        feeder.wait()
        guest.until(f"[ $(stat -c %s /tmp/copy) -ge "
                    f"{(piece + 1) * _PIECE_MIB << 20} ]")
        account.resized(before, cq.stat("depth"), cq.stat("last_migrated"))

    client.wait()
    server.wait()
    end = cq.counts()
    account.written, account.received = end[0] - start[0], end[1] - start[1]
    copy = guest.out("sha256sum /tmp/copy").split()[0]
    account.intact = copy == sent
    print(f"  SHA-256 sent {sent[:16]}, received {copy[:16]}")
    return account


def _resize_under_rc(sender: Port, receiver: Port) -> Account:
    account = Account()
    print("\nProgram's CQ: numbered RC messages, calling ibv_resize_cq() on "
          "the receiver's CQ")
    known = cqs(receiver.hca)
    client, server = start_resize_cq(sender, receiver, "--linger")
    account.received = int(server.expect(r"^received: (\d+)\n")[1])
    client.wait()
    (account.written,) = written_elsewhere(receiver.hca, known)
    server.stop()
    account.read_resizes(server.stdout)
    others = int(fields(server.stdout)["resizes"])
    print(f"  and {others - len(account.resizes)} more in full flow; every "
          "message intact and in order")
    return account


def _grow_by_itself(_: Port, port: Port) -> Account:
    account = Account(shrinks=False)
    print("\nProgram's CQ: 40 busy QPs join a CQ of 15 entries, which grows "
          "by itself")
    known = cqs(port.hca)
    job = port.guest.start(f"exec provider_check {port.hca.name} join linger=1")
    account.received = int(job.expect(r"^received: (\d+)\nlingering\n")[1])
    (account.written,) = written_elsewhere(port.hca, known)
    job.signal(signal.SIGUSR1)
    account.read_resizes(job.wait().stdout, "requests outstanding")
    return account


def show(lab: Lab) -> list[str]:
    """Print the account; return what is wrong with it."""
    print("Emulated cards, after modprobe ib_mthca and opensm:")
    for port in lab.ports:
        chip, firmware = port.guest.read(
            f"{port.hca.sysfs}/infiniband/*/hca_type "
            f"{port.hca.sysfs}/infiniband/*/fw_ver").splitlines()
        print(f"  {port.hca.name}  {chip} ({port.hca.kind}), firmware "
              f"{firmware}, LID {port.lid}, {port.netdev} at {port.ip}")
    receiver, sender = lab.ports
    problems = []
    for part in (_resize_under_ipoib, _resize_under_rc, _grow_by_itself):
        account = part(sender, receiver)
        print(f"  completions: {account.written} written by the card, "
              f"{account.received} received")
        problems += account.problems()
    return problems


def boot(kernel: str = "debian") -> Lab:
    # IPv6 would add multicasts that come back to their sender uncounted.
    return Lab(pair("arbel", "sinai", kernel=kernel,
                    kernel_args=["ipv6.disable=1"]))


def main() -> int:
    build.prepare("debian")
    programs.build("resize_cq")
    programs.build("provider_check")
    with boot() as lab:
        build.test_module(lab.guests[0].kernel, "napi_hold")
        problems = show(lab)
    print("\n" + (f"FAILED: {'; '.join(problems)}" if problems
                  else "OK: no completion was lost or repeated."))
    return bool(problems)


if __name__ == "__main__":
    sys.exit(cli.guarded(main))

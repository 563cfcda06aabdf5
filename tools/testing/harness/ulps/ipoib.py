# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""IP over InfiniBand."""

import contextlib
import re
from collections.abc import Iterator

from lab import Port
from lab.servers import serve

from .pairs import CHILD_PKEY

MTUS = {"datagram": 2044, "connected": 65520}
_HEADERS = {4: 28, 6: 48}


def ipv6(port: Port) -> str:
    return "fd00:{2}::{3}".format(*port.ip.split("."))


def _restart(a: Port, b: Port, mode: str) -> None:
    for port in (a, b):
        name = port.netdev
        port.run(f"ip link set {name} down && "
                 f"echo {mode} >/sys/class/net/{name}/mode && "
                 f"ip link set {name} mtu {MTUS[mode]} up && "
                 f"ip address replace {ipv6(port)}/64 dev {name} nodad")
    a.until(f"ping -c1 -W1 {b.ip} >/dev/null")


@contextlib.contextmanager
def in_mode(a: Port, b: Port, mode: str) -> Iterator[None]:
    _restart(a, b, mode)
    try:
        yield
    finally:
        if mode != "datagram":
            _restart(a, b, "datagram")


def ping(port: Port, address: str, mtu: int) -> None:
    """Echo packets that fill the MTU and may not be fragmented."""
    size = mtu - _HEADERS[6 if ":" in address else 4]
    output = port.run(f"ping -A -c 3 -w 120 -M do -s {size} -p a5c3 "
                      f"{address}").output
    assert not re.search("wrong data|DUP|too long", output), output


def stream(a: Port, b: Port, address: str, size: int) -> None:
    """Send random bytes to b over TCP, and have them sent back."""
    family, host = (6, f"[{address}]") if ":" in address else (4, address)
    server, number = serve(
        b, f"exec socat -b 65536 -t 600 TCP{family}-LISTEN:$PORT EXEC:cat")
    try:
        a.run(f"head -c {size} /dev/urandom >/run/sent && socat -b 65536 "
              f"-t 600 - TCP{family}:{host}:{number} </run/sent "
              "| cmp - /run/sent && rm /run/sent", timeout=900)
    finally:
        server.stop()


def multicast(a: Port, b: Port) -> None:
    groups = (("4", "239.1.2.3", f"ip-add-membership=239.1.2.3:{b.ip}",
               f",ip-multicast-if={a.ip}"),
              ("6", "[ff02::123]", f"ipv6-join-group=[ff02::123]:{b.netdev}",
               f",so-bindtodevice={a.netdev}"))
    for family, group, join, route in groups:
        member = b.start(f"exec socat -u UDP{family}-RECV:5000,{join} -")
        sender = a.start(f"while echo greetings; do sleep 0.2; done | socat -u "
                         f"- UDP{family}-SENDTO:{group}:5000{route}")
        try:
            member.expect("^greetings$")
        finally:
            sender.stop()
            member.stop()


@contextlib.contextmanager
def children(a: Port, b: Port) -> Iterator[str]:
    """Add the interface "child" at both ends; yield b's address on it."""
    for n, port in enumerate((a, b), 1):
        port.run(f"ip link add link {port.netdev} name child type ipoib "
                 f"pkey {CHILD_PKEY:#x} && ip address add 10.1.0.{n}/24 "
                 "dev child && ip link set child up")
    try:
        a.until("ping -c1 -W1 10.1.0.2 >/dev/null")
        yield "10.1.0.2"
    finally:
        for port in (a, b):
            port.run("ip link delete child")


def received(port: Port, netdev: str = "") -> int:
    return int(port.guest.read(
        f"/sys/class/net/{netdev or port.netdev}/statistics/rx_bytes"))

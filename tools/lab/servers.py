# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Starting servers on a port's IPoIB address."""

import itertools

from .agent import Job
from .hca import Port

_tcp_ports = itertools.count(20000)


def fresh_port() -> int:
    return next(_tcp_ports)


def serve(port: Port, command: str) -> tuple[Job, int]:
    """Start a TCP server on a fresh port, which command calls $PORT."""
    number = fresh_port()
    server = port.start(f"PORT={number}; {command}")
    port.until(f"grep -qs ':{number:04X} [0:]* 0A' /proc/net/tcp*")
    return server, number


def start_resize_cq(a: Port, b: Port, options: str = "") -> tuple[Job, Job]:
    """Start programs/resize_cq.c; return its sender and its receiver."""
    address = f"{b.ip} {fresh_port()}"
    receiver = b.start(f"exec resize_cq receive {address} {options}")
    receiver.expect("^listening$")
    return a.start(f"exec resize_cq send {address}"), receiver

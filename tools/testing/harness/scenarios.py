# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Unmodified tools at work between two ports that have IPoIB addresses."""

import functools
import re
from collections.abc import Callable

from lab import Port
from lab.servers import fresh_port, serve, start_resize_cq
from lab.values import fields

Scenario = Callable[[Port, Port], None]

_PART_IDS = {"tavor": 23108, "arbel-compat": 25208, "arbel": 25218,
             "sinai": 25204}
_ITERATIONS = 50


def _client_and_server(client: Port, server: Port, tool: str) -> list[str]:
    """Run a tool that takes -d, -i and -p; return what both ends printed."""
    def on(port: Port) -> str:
        return f"exec {tool} -d {port.hca.name} -i {port.number}"

    job, number = serve(server, f"{on(server)} -p $PORT")
    try:
        return [client.run(f"{on(client)} -p {number} {server.ip}").output,
                job.wait().output]
    finally:
        job.stop()


def devinfo(*ports: Port) -> None:
    for port in ports:
        info = fields(port.run(f"ibv_devinfo -v -d {port.hca.name} "
                               f"-i {port.number}").stdout)
        assert int(info["vendor_part_id"]) == _PART_IDS[port.hca.kind], info
        assert int(info["node_guid"].replace(":", ""), 16) == port.hca.guid
        assert info["state"].startswith("PORT_ACTIVE"), info
        assert int(info["port_lid"]) == port.lid, info


def ibstat(*ports: Port) -> None:
    for port in ports:
        info = fields(port.run(f"ibstat {port.hca.name} {port.number}").stdout)
        assert (info["State"], info["Physical state"]) == ("Active", "LinkUp")
        assert int(info["Port GUID"], 16) == port.hca.guid + port.number, info


def _query(tool: str, here: Port, arguments: str) -> dict[str, str]:
    return fields(here.run(f"{tool} -t 20000 -C {here.hca.name} "
                           f"-P {here.number} {arguments}").stdout)


def smpquery(a: Port, b: Port) -> None:
    for here, there in ((a, b), (b, a)):
        for route in (f"nodeinfo {there.lid}", f"-D nodeinfo 0,{here.number}"):
            info = _query("smpquery", here, route)
            assert int(info["Guid"], 16) == there.hca.guid, info
    info = _query("smpquery", a, f"portinfo {b.lid} {b.number}")
    assert (int(info["Lid"]), info["LinkState"]) == (b.lid, "Active"), info


def perfquery(a: Port, b: Port) -> None:
    def received() -> int:
        return int(_query("perfquery", a, f"{b.lid} {b.number}")["PortRcvPkts"])

    before = received()
    a.run(f"ping -q -A -c 20 -w 120 {b.ip}")
    assert received() >= before + 20


def pingpong(service: str, options: str, a: Port, b: Port) -> None:
    tool = f"ibv_{service}_pingpong -c -n {_ITERATIONS} {options}"
    for text in _client_and_server(a, b, tool):
        assert f"{_ITERATIONS} iters in" in text, text
        # A failed data check leaves the exit status at 0.
        assert "invalid data" not in text, text


def perftest(verb: str, a: Port, b: Port) -> None:
    size = 8 if verb == "atomic" else 10000
    tool = f"ib_{verb}_bw -F -n {_ITERATIONS}"
    if verb != "atomic":
        tool += f" -s {size}"
    text = _client_and_server(a, b, tool)[0]
    assert re.search(rf"^ *{size} +{_ITERATIONS} ", text, re.M), text


def rping(a: Port, b: Port) -> None:
    number = fresh_port()
    tool = f"exec rping -V -C 10 -S 5000 -a {b.ip} -p {number}"
    server = b.start(f"{tool} -s")
    try:
        b.until(f"rdma resource show cm_id | grep -q 'LISTEN.*:{number}'")
        assert a.run(f"{tool} -c -v").stdout.count("ping data:") == 10
        server.wait()
    finally:
        server.stop()


def ipoib_ping(a: Port, b: Port) -> None:
    for here, there in ((a, b), (b, a)):
        job = here.run(f"ping -A -c 5 -w 120 -s 6000 -p a5c3 {there.ip}")
        assert not re.search("wrong data|DUP", job.output), job.output


def ipoib_tcp(a: Port, b: Port) -> None:
    sent = a.run("head -c 4M /dev/urandom | tee /tmp/sent | md5sum").stdout
    server, number = serve(b, "socat -u TCP-LISTEN:$PORT - | md5sum")
    a.run(f"socat -u /tmp/sent TCP:{b.ip}:{number}")
    assert server.wait().stdout == sent


def resize_cq(a: Port, b: Port) -> None:
    resizes = b.hca.get("stats")["resizes"]
    sender, receiver = start_resize_cq(a, b)
    try:
        totals = fields(receiver.wait().stdout)
        assert totals["received"] == fields(sender.wait().stdout)["sent"]
    finally:
        sender.stop()
    assert b.hca.get("stats")["resizes"] - resizes == int(totals["resizes"]) > 0


SCENARIOS: dict[str, Scenario] = {
    "devinfo": devinfo, "ibstat": ibstat, "smpquery": smpquery,
    "perfquery": perfquery,
    **{f"{service}_pingpong_{how}": functools.partial(pingpong, service, flag)
       for service in ("rc", "uc", "ud", "srq")
       for how, flag in (("polled", ""), ("events", "-e"))},
    **{f"perftest_{verb}": functools.partial(perftest, verb)
       for verb in ("send", "write", "read", "atomic")},
    "rping": rping, "ipoib_ping": ipoib_ping, "ipoib_tcp": ipoib_tcp,
    "resize_cq": resize_cq,
}
# In these, each port already plays both parts.
_SYMMETRIC = {"devinfo", "ibstat", "smpquery", "ipoib_ping",
              *(name for name in SCENARIOS if "pingpong" in name)}


def both_ways(name: str, a: Port, b: Port) -> None:
    SCENARIOS[name](a, b)
    if name not in _SYMMETRIC:
        SCENARIOS[name](b, a)

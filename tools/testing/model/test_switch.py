# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The emulated switch, judged by opensm and the diagnostic tools."""

import itertools
import re
import subprocess
import time

import pytest

from harness import diags, wire
from lab import Card, Host, Lab, LabError, Switch, cache, qemu

# Both drivers, and a switch in each QEMU.  The Arbel is beyond port 15, where
# the multicast table has a second position.
#
#   tavor -1 near 3--trunk--1 far 20- arbel
#   sinai -2
HOSTS = [
    Host([Card("tavor", "t"), Card("sinai", "s")], driver="ours", cpus=1,
         switches=[Switch(["t", "s", "trunk"])]),
    Host([Card("arbel", "a")], driver="stock", cpus=1,
         switches=[Switch(["trunk", *[None] * 18, "a"])]),
]
EITHER_DRIVER = pytest.mark.parametrize("seat", [0, 2], ids=["ours", "stock"])
TRAP, TRAP_REPRESS = 5, 7


@pytest.fixture(scope="module")
def lab():
    with Lab(HOSTS, up="driver") as lab:
        # With no sweeps, only a trap can tell opensm of a change.
        lab.start_opensm("--sweep 0")
        lab.start_ipoib()
        yield lab


def switch_lids(lab):
    return [int(diags.fields(lab.ports[0], f"smpquery -D portinfo {route} 0")
                ["Lid"]) for route in ("0,1", "0,1,3")]


def counters(lab, lid, port, options=""):
    found = diags.fields(lab.ports[0], f"perfquery {options} {lid} {port}")
    return {name: int(value, 0) for name, value in found.items()}


def wait_reachable(lab, port):
    port.wait_state("ACTIVE")
    lab.ports[0].until(f"ping -c1 -W1 {port.ip} >/dev/null")


def replug(lab, port):
    port.plug(False)
    port.wait_state("DOWN")
    port.plug(True)
    port.wait_state("ACTIVE")


@EITHER_DRIVER
def test_ibnetdiscover_shows_every_cable(lab, seat):
    near, far = (switch.guid for switch in lab.switches)
    tavor, sinai, arbel = (port.guid for port in lab.ports)
    found = re.findall(
        r"^\w\w +\d+ +(\d+) (0x\w+) 4x \w+ - \w\w +\d+ +(\d+) (0x\w+)",
        diags.ask(lab.ports[seat], "ibnetdiscover -p"), re.M)
    cables = [((near, 1), (tavor, 1)), ((near, 2), (sinai, 1)),
              ((near, 3), (far, 1)), ((far, 20), (arbel, 1))]
    assert sorted(((int(a, 0), int(m)), (int(b, 0), int(n)))
                  for m, a, n, b in found) == sorted(
        cables + [ends[::-1] for ends in cables])


@EITHER_DRIVER
def test_iblinkinfo_shows_every_port(lab, seat):
    text = diags.ask(lab.ports[seat], "iblinkinfo -l")
    assert len(re.findall(r"Active/ +LinkUp", text)) == 8
    assert len(re.findall(r"Down/ +Polling", text)) == 5 + 18


@EITHER_DRIVER
def test_ibtracert_follows_the_tables(lab, seat):
    tavor, _, arbel = lab.ports
    near, far = (switch.guid for switch in lab.switches)
    hops = re.findall(
        r"^\[(\d+)\] -> \w+ port \{(0x\w+)\}\[(\d+)\]",
        diags.ask(lab.ports[seat], f"ibtracert {tavor.lid} {arbel.lid}"), re.M)
    assert [tuple(int(word, 0) for word in hop) for hop in hops] == [
        (1, near, 1), (3, far, 1), (20, arbel.guid, 1)]


def test_routes_by_lid_by_direction_and_by_both(lab):
    near, far = switch_lids(lab)
    for route, node in ((f"nodeinfo {far}", lab.switches[1]),
                        ("-D nodeinfo 0,1,3", lab.switches[1]),
                        ("-D nodeinfo 0,1,3,20", lab.hcas[2]),
                        (f"-c nodeinfo {near} 0,3", lab.switches[1]),
                        (f"-c nodeinfo {near} 0,3,20", lab.hcas[2])):
        info = diags.fields(lab.ports[0], f"smpquery {route}")
        assert int(info["Guid"], 0) == node.guid, route


def test_every_pair_can_ping(lab):
    for source, destination in itertools.permutations(lab.ports, 2):
        source.until(f"ping -c1 -W1 -s 2000 -M do {destination.ip}")


def test_multicast_reaches_members_only(lab):
    tavor, sinai, arbel = lab.ports
    group, count = "239.1.2.3", 100
    arbel.run("sysctl net.ipv4.icmp_echo_ignore_broadcasts=0 && "
              f"ip address add {group}/32 dev {arbel.netdev} autojoin")
    ping = f"ping -I {tavor.netdev} -L"
    tavor.until(f"{ping} -c1 -W1 {group}")
    near, _ = switch_lids(lab)
    for port in (2, 3):
        counters(lab, near, port, "-R")
    tavor.run(f"{ping} -c{count} -w120 -i 0.002 -s 1000 {group}")
    assert counters(lab, near, 3)["PortXmitData"] * 4 > count * 1000
    assert counters(lab, near, 2)["PortXmitData"] * 4 < count * 1000 / 10


@pytest.mark.soak
def test_a_burst_is_counted_and_loses_nothing(lab):
    tavor, _, arbel = lab.ports
    _, far = switch_lids(lab)
    messages, size = 200, 65536
    counters(lab, far, 255, "-R")
    before = arbel.hca.get("stats")["packets-received"]
    # UC never sends again, and 13 MB is far more than any queue holds.
    listener = arbel.start(f"ib_write_bw -F -d {arbel.hca.name} -c UC "
                           f"-s {size} -n {messages}")
    arbel.until("ss -Hltn sport 18515 | grep -q .")
    tavor.run(f"ib_write_bw -F -d {tavor.hca.name} -c UC -s {size} "
              f"-n {messages} {arbel.ip}")
    listener.wait()

    packets = messages * size // 2048
    assert arbel.hca.get("stats")["packets-received"] - before >= packets
    assert packets <= counters(lab, far, 20)["PortXmitPkts"] < packets * 1.1
    total = counters(lab, far, 255)
    assert packets <= total["PortRcvPkts"] < packets * 1.1
    assert total["PortXmitDiscards"] == total["PortRcvErrors"] == 0


def test_a_trap_reports_each_link_change_until_it_is_repressed(lab):
    tavor, _, arbel = lab.ports
    _, far = switch_lids(lab)
    counters(lab, far, 20, "-R")
    record = diags.command(tavor, f"saquery NR {arbel.lid}")

    def count(method):
        return sum(far in (packet.slid, packet.dlid)
                   and packet.body[8:12] == bytes([1, 1, 1, method])
                   for packet in wire.packets(path))

    with lab.capture.to(lab.out / "trap.pcap") as path:
        opensm = tavor.guest.out("pidof opensm")
        tavor.run(f"kill -STOP {opensm}")
        try:
            arbel.plug(False)
            deadline = time.monotonic() + 120
            while count(TRAP) < 2:
                assert time.monotonic() < deadline
                time.sleep(0.1)
        finally:
            tavor.run(f"kill -CONT {opensm}")
        tavor.until(f"text=$({record}) && [ -z \"$text\" ]")
        arbel.plug(True)
        wait_reachable(lab, arbel)
        assert count(TRAP_REPRESS)
        assert counters(lab, far, 20)["LinkDownedCounter"] == 1

        # A trap that was not repressed would come again within a second.
        traps = count(TRAP)
        time.sleep(1.5)
        assert count(TRAP) == traps


def test_a_packet_without_a_route_is_counted(lab):
    tavor = lab.ports[0]
    near, _ = switch_lids(lab)
    counters(lab, near, 1, "-R")
    assert tavor.run(diags.command(tavor, "smpquery -t 20 nodeinfo 999"),
                     check=False).status
    assert counters(lab, near, 1)["PortRcvSwitchRelayErrors"] > 0


@pytest.mark.soak
def test_a_port_can_be_disabled(lab):
    tavor, sinai, _ = lab.ports
    near, _ = switch_lids(lab)
    diags.ask(tavor, f"ibportstate {near} 2 disable")
    sinai.wait_state("DOWN")
    info = diags.fields(tavor, f"smpquery portinfo {near} 2")
    assert (info["LinkState"], info["PhysLinkState"]) == ("Down", "Disabled")
    diags.ask(tavor, f"ibportstate {near} 2 enable")
    wait_reachable(lab, sinai)


def test_a_narrow_port_lowers_paths_and_discards_what_is_larger(lab):
    tavor, sinai, arbel = lab.ports
    near, _ = switch_lids(lab)
    lab.switches[0].set("mtu2", 512)
    try:
        replug(lab, sinai)
        assert diags.path_mtu(arbel, sinai) == 512
        assert diags.path_mtu(arbel, tavor) == 2048
        assert diags.fields(sinai, "smpquery -D portinfo 0 1")[
            "NeighborMTU"] == "512"

        counters(lab, near, 2, "-R")
        pingpong = "ibv_rc_pingpong -n 1 -s 1024 -m 1024 -d"
        jobs = [sinai.guest.start(f"{pingpong} {sinai.hca.name}")]
        tavor.until("ss -Hltn sport 18515 | grep -q .")
        jobs.append(tavor.start(f"{pingpong} {tavor.hca.name} localhost"))
        jobs[1].expect("transport retry counter exceeded")
        for job in jobs:
            job.stop()
        assert counters(lab, near, 2)["PortXmitDiscards"] >= 8
    finally:
        lab.switches[0].set("mtu2", 2048)
        replug(lab, sinai)


def test_requests_out_of_range_are_refused(lab):
    tavor = lab.ports[0]
    near, _ = switch_lids(lab)
    for line in (f"smpquery portinfo {near} 9", f"perfquery {near} 9",
                 f"smpquery mlnxextportinfo {near} 1",
                 f"ibportstate {near} 1 mtu 5", f"ibportstate {near} 4 arm"):
        job = tavor.run(diags.command(tavor, line), check=False)
        assert job.status and "failed" in job.output, line
    with pytest.raises(LabError, match="256, 512, 1024 or 2048, not 4096"):
        lab.switches[0].set("mtu1", 4096)


def test_a_recording_spares_other_files(lab):
    notes = lab.out / "notes"
    notes.write_text("This is no recording, and is to stay as it is.\n")
    before = notes.read_bytes()
    with pytest.raises(LabError, match="neither empty nor a recording"):
        lab.guests[0].qmp("qom-set", path="capture", property="file",
                          value=str(notes))
    assert notes.read_bytes() == before


@pytest.mark.parametrize("devices, complaint", [
    (["ib-switch,ports=0"], "'ports' must be 1 to 24, not 0"),
    (["ib-switch,ports=25"], "'ports' must be 1 to 24, not 25"),
    (["ib-switch,port9=c"], "port9 has a cable, but 'ports' is 8"),
    (["ib-switch,port1=c,port2=c,port3=c"], "both ends of cable 'c'"),
    (["ib-switch,mtu1=1000"], "'mtu1' must be 256, 512, 1024 or 2048"),
    (["ib-capture", "ib-capture"], "there cannot be a second"),
    (["ib-capture,file=missing/x"], "No such file or directory"),
])
def test_bad_options_name_their_cause(tmp_path, devices, complaint):
    result = subprocess.run(
        [qemu.binary(), "-M", "none", "-nodefaults", "-display", "none",
         "-object", "ib-cable,id=c",
         *(word for device in devices for word in ("-device", device))],
        cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert complaint in result.stderr


@pytest.mark.soak
def test_the_command_line_builds_a_star_and_records_it(tmp_path):
    result = subprocess.run(
        [cache.CHECKOUT / "scripts/lab", "run", "--switch", "--hosts", "3",
         "--card", "tavor", "--card", "arbel-compat", "--card", "sinai",
         "--driver", "stock", "--driver", "ours", "--pcap", "star.pcap", "--",
         "ibhosts && ping -c1 -w60 -p 5a44 10.0.0.$(((LAB_HOST + 1) % 3 + 1))"],
        cwd=tmp_path, capture_output=True, text=True, timeout=1800)
    assert result.returncode == 0, result.stderr
    assert len(re.findall(r"^Ca\s", result.stdout, re.M)) == 3 * 3
    pings = {(packet.slid, packet.dlid)
             for packet in wire.packets(tmp_path / "star.pcap")
             if b"\x5a\x44" * 8 in packet.body}
    assert len(pings) == 6

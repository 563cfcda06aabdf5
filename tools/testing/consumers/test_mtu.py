# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""mtu_cap and opensm's enable_quirks, with three unlike cards on a switch."""

import collections
import itertools
import re

import pytest

from harness import diags, wire
from harness.failing import strike
from lab import Lab, cache, star

pytestmark = pytest.mark.early

MANUAL = cache.CHECKOUT / "Documentation/infiniband/mthca/mtu.rst"
PREFERRED = {"arbel": 2048, "tavor": 1024, "sinai": 2048}
UNCAPPED = dict.fromkeys(PREFERRED, 2048)
VCRC_BYTES = 2
RC_MIDDLE_OPCODES = (0x01, 0x07, 0x0e)


@pytest.fixture(scope="module")
def lab():
    with Lab(star(*PREFERRED, cpus=1), up="boot") as lab:
        yield lab


def load(lab, **params):
    """Load the driver afresh, and return what it logged."""
    guest = lab.guests[0]
    unload(lab)
    start = guest.mark()
    guest.load(**params)
    return guest.log(start)


def unload(lab):
    if not lab.guests[0].run("test -d /sys/module/ib_mthca",
                             check=False).status:
        lab.unload()


def from_manual(lab, pattern):
    """Put the manual's line of configuration in a file of the guest's."""
    line, = re.findall(rf"^  ({pattern}.*)$", MANUAL.read_text(), re.M)
    lab.guests[0].write("/tmp/from-manual", line)
    return "/tmp/from-manual"


def assert_caps(lab, expected):
    """Compare sysfs, verbs and the card's own word, on every port."""
    for hca in lab.hcas:
        if hca.kind not in expected:
            continue
        ports = 1 if hca.kind == "sinai" else 2
        name = hca.name
        files = hca.guest.out(f"cd /sys/class/infiniband/{name} && "
                              "cat mtu_cap preferred_mtu")
        assert files == f"{expected[hca.kind]}\n{PREFERRED[hca.kind]}"
        # smpquery does not open a port that has no link.
        hca.ports[0].wait_state("LinkUp")
        text = hca.guest.out(
            f"ibv_devinfo -d {name} && for port in $(seq {ports}); do "
            f"smpquery -C {name} -P 1 -D portinfo 0 $port; done")
        assert re.findall(r"(?:max_mtu:\s+|MtuCap:\.+)(\d+)", text) == (
            [str(expected[hca.kind])] * 2 * ports), hca.kind


def cards_that_log(lab, log, pattern):
    """Return the kind of card behind each line that matches."""
    return [hca.kind for hca in lab.hcas
            for _ in re.findall(rf"ib_mthca {hca.pci}: .*{pattern}", log)]


def best_mtu(*ports):
    return min(PREFERRED[port.hca.kind] for port in ports)


def assert_paths_suit_both_ends(lab):
    for ends in itertools.permutations(lab.ports, 2):
        assert diags.path_mtu(*ends) == best_mtu(*ends)


def assert_ipoib_mtu(lab, mtu):
    for port in lab.ports:
        assert f" mtu {mtu} " in port.run(f"ip link show {port.netdev}").stdout
    for source, destination in itertools.permutations(lab.ports, 2):
        source.until(f"ping -c1 -W1 -M do -s {mtu - 28} {destination.ip}")


def rping_every_pair(lab):
    """rping checks data that it has moved by RDMA read and write."""
    for client, server in itertools.combinations(lab.ports, 2):
        options = f"-a {server.ip} -C 2 -S 9000 -V"
        listener = server.start(f"stdbuf -oL rping -s -d {options}")
        listener.expect("rdma_listen")
        client.until(f"rping -c {options}")
        listener.wait()


def pingpong(client, server, mtu):
    """Start an RC pair that is told its path MTU and asks no one."""
    line = f"ibv_rc_pingpong -c -n 2 -s 5000 -m {mtu} -d"
    listener = server.guest.start(f"{line} {server.hca.name}")
    server.guest.until("ss -Hltn sport 18515 | grep -q .")
    return listener, client.guest.start(f"{line} {client.hca.name} localhost")


def full_payloads(path):
    """Return the sizes of full RC packets between each two LIDs."""
    sizes = collections.defaultdict(set)
    for packet in wire.packets(path):
        if packet.opcode in RC_MIDDLE_OPCODES:
            sizes[frozenset((packet.slid, packet.dlid))].add(len(packet.body))
    return sizes


class TestAuto:
    @pytest.fixture(scope="class", autouse=True)
    def log(self, lab):
        log = load(lab, mtu_cap="auto")
        lab.start_opensm("--Pconfig " + from_manual(lab, "Default="))
        lab.start_ipoib()
        return log

    def test_only_the_tavor_is_capped(self, lab, log):
        assert_caps(lab, PREFERRED)
        assert cards_that_log(lab, log, "IPoIB") == ["tavor"]
        assert not cards_that_log(lab, log, "enable_quirks")

    def test_nothing_can_be_written(self, lab):
        guest = lab.guests[0]
        files = [f"/sys/class/infiniband/{lab.hcas[1].name}/{name}"
                 for name in ("mtu_cap", "preferred_mtu")]
        for file in (*files, "/sys/module/ib_mthca/parameters/mtu_cap"):
            before = guest.read(file)
            assert guest.out(f"stat -c %a {file}") == "444"
            assert guest.write(file, 512, check=False).status
            assert guest.read(file) == before
        assert before == "auto"

    def test_paths_suit_both_ends(self, lab):
        assert_paths_suit_both_ends(lab)

    def test_ipoib_works_with_the_manuals_partition(self, lab):
        assert_ipoib_mtu(lab, 1020)

    def test_tshark_sees_each_path_filled_and_none_exceeded(self, lab):
        with lab.capture.to(lab.out / "auto.pcap") as path:
            rping_every_pair(lab)
            diags.ask(lab.ports[0], "ibnetdiscover")
        count = len(list(wire.packets(path)))
        wire.append_runt(path)
        *rows, runt = wire.tshark(
            lab, path, "_ws.malformed", "infiniband.lrh.slid",
            "infiniband.lrh.dlid", "infiniband.bth.opcode", "data.len",
            "infiniband.cm.req.pppmtu", "infiniband.lrh.pktlen", "frame.len")
        assert len(rows) == count and runt["_ws.malformed"]

        largest, requested = collections.Counter(), {}
        for row in rows:
            malformed, slid, dlid, opcode, payload, mtu, words, size = (
                row.values())
            assert not malformed and opcode, row
            assert int(words) * 4 + VCRC_BYTES == int(size)
            ends = frozenset((int(slid), int(dlid)))
            largest[ends] = max(largest[ends], int(payload or 0))
            if mtu:
                requested[ends] = 128 << int(mtu, 0)
        for ports in itertools.combinations(lab.ports, 2):
            ends = frozenset(port.lid for port in ports)
            assert largest[ends] == requested[ends] == best_mtu(*ports)

    @pytest.mark.parametrize("mtu", [256, 1024])
    def test_a_path_mtu_is_programmed_as_given(self, lab, mtu):
        with lab.capture.to(lab.out / "given.pcap") as path:
            for job in pingpong(*lab.ports[:2], mtu):
                assert "invalid data" not in job.wait().output
        assert list(full_payloads(path).values()) == [{mtu}]

    def test_a_path_mtu_above_the_cap_is_refused(self, lab):
        arbel, tavor, _ = lab.ports
        start = tavor.guest.mark()
        listener, client = pingpong(arbel, tavor, 2048)
        listener.expect("Failed to modify QP to RTR")
        client.stop()
        assert cards_that_log(lab, tavor.guest.log(start),
                              r"modify_qp: path_mtu 2048 .*\b1024") == ["tavor"]

    def test_the_cap_holds_after_a_port_restart(self, lab):
        tavor = lab.ports[1]
        lab.stop_opensm()
        diags.ask(tavor, "ibportstate -D 0 1 reset")
        tavor.wait_state("INIT")
        lab.start_opensm("--Pconfig " + from_manual(lab, "Default="))
        assert_caps(lab, PREFERRED)
        assert diags.path_mtu(lab.ports[0], tavor) == 1024

    def test_the_cap_holds_after_a_card_reset(self, lab):
        tavor = lab.ports[1]
        resets = tavor.hca.get("stats")["resets"]
        strike(tavor.hca)
        tavor.wait_state("ACTIVE")
        assert tavor.hca.get("stats")["resets"] > resets
        assert_caps(lab, PREFERRED)
        assert diags.path_mtu(lab.ports[0], tavor) == 1024

    def test_ipoib_fails_as_the_manual_says_without_the_partition(self, lab):
        arbel, tavor, sinai = lab.ports
        guest = tavor.guest
        lab.stop_opensm()
        guest.run("rmmod ib_ipoib")
        lab.start_opensm("--debug 2")
        start = guest.mark()
        guest.run("modprobe ib_ipoib")
        for n, port in enumerate(lab.ports):
            port.configure_ipoib(f"10.0.0.{n + 1}", bool(n), "datagram")

        arbel.until(f"ping -c1 -W1 -M do -s 2016 {sinai.ip}")
        guest.until(f"grep -q 'ERR 1B12' /out/{guest.name}/opensm-*.log")
        guest.until("dmesg | grep -q 'multicast join failed.*status -22'")
        assert "multicast join failed" in guest.log(start)
        assert "ACTIVE" in tavor.attribute("state")
        assert "NO-CARRIER" in tavor.run(f"ip link show {tavor.netdev}").stdout
        assert arbel.run(f"rping -c -C 1 -a {tavor.ip}", check=False).status


class TestDefault:
    @pytest.fixture(scope="class", autouse=True)
    def log(self, lab):
        return load(lab)

    def test_nothing_is_capped_and_the_tavor_gives_advice(self, lab, log):
        assert_caps(lab, UNCAPPED)
        advice = r"(?=.*\b1024\b)(?=.*mtu_cap=auto)(?=.*enable_quirks)"
        assert cards_that_log(lab, log, advice) == ["tavor"]
        assert not cards_that_log(lab, log, "IPoIB")

    def test_opensm_alone_gives_the_tavor_2048(self, lab):
        lab.start_opensm()
        assert diags.path_mtu(*lab.ports[:2]) == 2048

    def test_enable_quirks_lowers_paths_and_spares_ipoib(self, lab):
        lab.stop_opensm()
        lab.start_opensm("--config " + from_manual(lab, "enable_quirks"))
        lab.start_ipoib()
        assert_paths_suit_both_ends(lab)
        assert_ipoib_mtu(lab, 2044)
        with lab.capture.to(lab.out / "quirks.pcap") as path:
            rping_every_pair(lab)
        assert full_payloads(path) == {
            frozenset(port.lid for port in ports): {best_mtu(*ports)}
            for ports in itertools.combinations(lab.ports, 2)}


@pytest.mark.soak
@pytest.mark.parametrize("cap", [0, 256, 512, 1024, 2048])
def test_a_number_caps_every_card(lab, cap):
    log = load(lab, mtu_cap=cap)
    assert_caps(lab, dict.fromkeys(PREFERRED, cap or 2048))
    assert cards_that_log(lab, log, "IPoIB") == (
        list(PREFERRED) if 0 < cap < 2048 else [])


def test_the_firmware_has_the_last_word(lab):
    arbel, _, sinai = lab.hcas
    unload(lab)
    arbel.set("limit-mtu-to-512", True)
    sinai.set("ignore-mtu-cap", True)
    try:
        start = arbel.guest.mark()
        arbel.guest.load(mtu_cap=1024, check=False)
        assert cards_that_log(lab, arbel.guest.log(start),
                              "ignores mtu_cap .*2048") == ["sinai"]
        sinai.guest.run(f"test ! -e {sinai.sysfs}/driver")
        assert_caps(lab, {"arbel": 512, "tavor": 1024})
    finally:
        unload(lab)
        arbel.set("limit-mtu-to-512", False)
        sinai.set("ignore-mtu-cap", False)


@pytest.mark.parametrize("value", [
    "8192", *(pytest.param(value, marks=pytest.mark.soak)
              for value in ("1000", "-1", "3", "automatic", ""))])
def test_any_other_value_fails_the_load(lab, value):
    guest = lab.guests[0]
    unload(lab)
    start = guest.mark()
    assert "Invalid argument" in guest.load(mtu_cap=value, check=False).stderr
    assert "mtu_cap must be" in guest.log(start)
    guest.run("test ! -e /sys/module/ib_mthca")

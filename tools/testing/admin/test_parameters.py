# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The stock driver's parameters: their effects, corrections and refusals."""

import re

import pytest

from harness import snapshot
from harness.verbs import SPACES, Server, Type, connect, exchange, switched
from harness.waiting import eventually
from lab import Card, Host, Lab

both_drivers = pytest.mark.parametrize(
    "driver", ["ours", pytest.param("stock", marks=pytest.mark.soak)])
DEFAULTS = {"num_qp": 1 << 16, "num_cq": 1 << 16, "rdb_per_qp": 4,
            "num_mcg": 1 << 13, "num_mpt": 1 << 17, "num_mtt": 1 << 20,
            "num_udav": 1 << 15, "fmr_reserved_mtts": 1 << 18,
            "log_mtts_per_seg": 3}


@pytest.fixture(scope="module")
def machine():
    with Lab([Host([Card("tavor", "c0"), Card("arbel", "c0")], cpus=1)],
             up="boot") as lab:
        lab.server = Server(lab.guests[0])
        yield lab


@pytest.fixture
def lab(machine):
    yield machine
    machine.unload()


@pytest.fixture
def guest(lab):
    return lab.guests[0]


def values(guest):
    return {name: text.split()[1]
            for name, text in snapshot.parameters(guest).items()}


def assert_corrected(guest, driver, given, expected):
    mark = guest.mark()
    guest.load(driver, **given)
    log, now = guest.log(mark), values(guest)
    assert {name: int(now[name]) for name in expected} == expected
    assert not [name for name in given if name not in log]


def assert_traffic(lab):
    lab.start_opensm()
    for space in SPACES:
        with lab.server.session(space) as verbs:
            for kind in (Type.RC, Type.UD):
                a, b = connect(*(verbs.open(hca).qp(kind) for hca in lab.hcas))
                exchange(a, b)
                exchange(b, a)


@both_drivers
def test_sizes_are_rounded_up(lab, guest, driver):
    given = {"num_qp": 3000, "num_cq": 1025, "rdb_per_qp": 5, "num_mcg": 1000,
             "num_mpt": 5000, "num_mtt": 100000, "num_udav": 100,
             "fmr_reserved_mtts": 1 << 17, "log_mtts_per_seg": 6}
    assert_corrected(guest, driver, given, {
        "num_qp": 4096, "num_cq": 2048, "rdb_per_qp": 8, "num_mcg": 1024,
        "num_mpt": 8192, "num_mtt": 1 << 17, "num_udav": 128,
        "fmr_reserved_mtts": 1 << 16, "log_mtts_per_seg": 3})
    for hca in lab.hcas:
        info = snapshot.devinfo(hca)
        assert info["max_qp_rd_atom"] == "8"
        assert info["max_mcast_grp"] == ("992" if driver == "ours" else "1024")
        # Less the firmware's reserves, and perhaps the driver's own.
        for name, most in (("max_qp", 4096 - 1024), ("max_cq", 2048 - 128),
                           ("max_mr", 8192 - 16)):
            if driver == "ours":
                most -= most // 16
            assert most - 16 < int(info[name]) <= most + 1


@both_drivers
def test_zero_or_less_means_the_default(guest, driver):
    given = {name: -(n % 2) for n, name in enumerate(DEFAULTS)}
    assert_corrected(guest, driver, given, DEFAULTS)


def test_long_mtt_segments(lab, guest):
    guest.load("ours", log_mtts_per_seg=5, num_mtt=1 << 14)
    for hca in lab.hcas:
        size = int(snapshot.devinfo(hca)["max_mr_size"], 16)
        # Tavor mode aligns a range to its size.  The kernel keeps a sixteenth.
        assert (size == 2 ** 30 if hca.kind == "tavor"
                else 0.93 * 2 ** 31 < size < 15 / 16 * 2 ** 31)
    assert_traffic(lab)


@both_drivers
def test_intx_and_tuned_pci(lab, guest, driver):
    guest.load(driver, msi_x=0, tune_pci=1)
    for hca, setting in zip(lab.hcas, ("RBC=4096", "MaxReadReq 4096 bytes")):
        assert snapshot.interrupts(hca) == {"ib_mthca": "INTx"}
        assert setting in guest.out(f"lspci -vv -s {hca.pci}")
    assert_traffic(lab)


@both_drivers
def test_silent_msi_x_falls_back_to_intx(lab, guest, driver):
    tavor, arbel = lab.hcas
    with switched(tavor, "suppress-msix"), switched(arbel, "suppress-msix"):
        guest.load(driver)
        for hca in lab.hcas:
            assert snapshot.interrupts(hca) == {"ib_mthca": "INTx"}


@both_drivers
def test_command_doorbells_are_chosen_per_command(lab, guest, driver):
    guest.load(driver)
    arbel = lab.hcas[1]
    for wanted in (1, 0):
        guest.write("/sys/module/ib_mthca/parameters/fw_cmd_doorbell", wanted)
        before = arbel.get("stats")["doorbell-commands"]
        snapshot.devinfo(arbel)
        assert (arbel.get("stats")["doorbell-commands"] > before) == wanted
    guest.write("/sys/module/ib_mthca/parameters/fw_cmd_doorbell", 1)
    assert_traffic(lab)


@both_drivers
@pytest.mark.soak
def test_debug_level_and_the_life_of_a_port(lab, guest, driver):
    def commands(name):
        return [hca.get("stats").get(f"command-{name}", 0) for hca in lab.hcas]

    lines = []
    for level in (0, 1):
        if level:
            closed = commands("CLOSE_IB")
            guest.unload()
            assert commands("CLOSE_IB") == [n + 2 for n in closed]
        mark, opened = guest.mark(), commands("INIT_IB")
        guest.run("dmesg --clear")
        guest.load(driver, debug_level=level)
        assert commands("INIT_IB") == [n + 2 for n in opened]
        lines.append(guest.out("dmesg").count("ib_mthca 0000:"))
    assert lines[1] > lines[0], guest.log(mark)


@both_drivers
def test_catas_reset_disable(lab, guest, driver):
    guest.load(driver, catas_reset_disable=1)
    tavor, arbel = lab.hcas
    resets = [hca.get("stats")["resets"] for hca in lab.hcas]
    with lab.server.session("user") as verbs:
        verbs.open(tavor)
        tavor.set("catastrophic-error", 5)
        eventually(lambda: bool(verbs.events()))
        assert verbs.events()[0][0].name == "DEVICE_FATAL"

    guest.write("/sys/module/ib_mthca/parameters/catas_reset_disable", 0)
    arbel.set("catastrophic-error", 5)
    eventually(lambda: arbel.get("stats")["resets"] > resets[1])
    guest.until(f"grep -q LinkUp {arbel.ports[0].sysfs}/phys_state || "
                f"grep -q Polling {arbel.ports[0].sysfs}/phys_state")
    assert tavor.get("stats")["resets"] == resets[0]


def misfits(lab, **params):
    """Load the driver; return what it says of each card that it refuses."""
    guest = lab.guests[0]
    mark = guest.mark()
    guest.load("ours", check=False, **params)
    said = {hca.kind: re.search(rf"{hca.pci}: (\w+) \d+ is (above|below) the "
                                r"limit of (\d+)", guest.log(mark))
            for hca in lab.hcas
            if guest.run(f"test -e {hca.sysfs}/driver", check=False).status}
    assert all(said.values()), guest.log(mark)
    return {kind: (line[1], line[2], int(line[3]))
            for kind, line in said.items()}


@pytest.mark.parametrize("name, value, side", [
    ("num_qp", 1024, "below"), ("num_mtt", 1 << 30, "above"),
    *(pytest.param(*case, marks=pytest.mark.soak) for case in (
        ("num_qp", 2 ** 31 - 1, "above"), ("num_cq", 128, "below"),
        ("num_cq", 1 << 25, "above"), ("num_mpt", 16, "below"),
        ("num_mpt", 1 << 30, "above"), ("num_mtt", 1, "below"),
        ("rdb_per_qp", 256, "above"), ("num_mcg", 1, "below"),
        ("num_mcg", 1 << 30, "above")))])
def test_what_a_card_cannot_serve_fails_the_probe(lab, name, value, side):
    said = misfits(lab, **{name: value})
    assert [line[:2] for line in said.values()] == [(name, side)] * 2
    for kind, (_, _, limit) in said.items():
        lab.unload()
        assert kind not in misfits(lab, **{name: limit})


def test_tavor_mode_has_no_short_mtt_segments(lab):
    assert misfits(lab, log_mtts_per_seg=1) == {
        "tavor": ("log_mtts_per_seg", "below", 3)}
    with lab.server.session("user") as verbs:
        verbs.open(lab.hcas[1]).qp()

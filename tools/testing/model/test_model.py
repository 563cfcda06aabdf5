# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The model's faults and breaches do what its manual says.

The stock driver is the witness, so nothing here depends on ours.
"""

import re
from collections import Counter

import pytest

from harness.scenarios import SCENARIOS
from harness.waiting import eventually
from lab import Lab, LabError, pair
from lab.hca import cqs, written_elsewhere
from lab.servers import serve

STORE = """python3 - <<EOF
import ctypes, mmap
with open("{path}", "r+b") as bar:
    registers = mmap.mmap(bar.fileno(), 0)
    ctypes.c_uint{bits}.from_buffer(registers, {offset}).value = {value}
EOF"""


@pytest.fixture(scope="module")
def lab():
    with Lab(pair("tavor", "sinai", driver="stock", cpus=1)) as lab:
        yield lab


@pytest.fixture(params=(0, 1), ids=("tavor", "sinai"))
def hca(lab, request):
    return lab.hcas[request.param]


def create_cq(hca):
    """Start a process that makes one CQ, and says when it has."""
    return hca.guest.start(f"exec stdbuf -oL ibv_rc_pingpong -d {hca.name}")


def finish(hca, job, count):
    job.expect("local address")
    job.stop()
    eventually(lambda: len(hca.get("cqs")) == count)


@pytest.mark.parametrize("name, value, reason", [
    ("card", "arbel", "fixed when the device is created"),
    ("stale-key", "all", "not 'all'"),
    ("command-fault", "RESIZE,action=fail", "no command is called"),
    ("command-fault", "NOP", "names no action"),
    ("command-fault", "NOP,action=lose", "no action is called"),
    ("command-fault", "NOP,action=fail,status=256", "from 0 to 255"),
    ("command-fault", "NOP,action=fail,skip=-1", "needs a number"),
])
def test_bad_property_is_refused(lab, name, value, reason):
    with pytest.raises(LabError, match=reason):
        lab.hcas[0].set(name, value)
    assert lab.hcas[0].get("command-fault") == ""


def test_command_fails_after_those_skipped(hca):
    count = len(hca.get("cqs"))
    hca.set("command-fault", "SW2HW_CQ,action=fail,skip=1,status=8")
    finish(hca, create_cq(hca), count)
    assert hca.get("command-fault") == (
        "SW2HW_CQ,action=fail,skip=0,count=1,status=8")
    assert "Couldn't create CQ" in create_cq(hca).wait(check=False).output
    assert hca.get("command-fault") == ""


@pytest.mark.parametrize("action, made", [("hold-before", 0),
                                          ("hold-after", 1)])
def test_command_is_held(hca, action, made):
    count = len(hca.get("cqs"))
    hca.set("command-fault", f"SW2HW_CQ,action={action}")
    job = create_cq(hca)
    eventually(lambda: hca.get("held-commands") == ["SW2HW_CQ"])
    assert hca.ports[0].lid, "other commands go on"
    assert len(hca.get("cqs")) == count + made
    hca.set("release-commands", True)
    finish(hca, job, count)


@pytest.mark.parametrize("fault", ["firmware-hung", "suppress-interrupts"])
def test_reply_waits_for_the_fault_to_clear(hca, fault):
    writes = hca.get("stats")["mmio-writes"]
    hca.set(fault, True)
    job = hca.guest.start(f"cat {hca.ports[0].sysfs}/rate >/run/rate")
    eventually(lambda: hca.get("stats")["mmio-writes"] > writes)
    assert hca.guest.out("sleep 0.3; cat /run/rate") == ""
    hca.set(fault, False)
    job.wait()
    assert hca.guest.read("/run/rate").startswith("10 Gb/sec")


def test_paused_sends_wait(lab):
    port, (paused, other) = lab.ports[0], lab.hcas
    old = cqs(paused)
    tool = "exec ibv_rc_pingpong -e -n 1 -d"
    server, number = serve(port, f"{tool} {paused.name} -p $PORT")
    paused.set("pause-sends", True)
    try:
        # Both ends share a namespace, so that they meet without the fabric.
        client = port.start(f"{tool} {other.name} -p {number} 127.0.0.1")
        eventually(lambda: any(written_elsewhere(paused, old)))
        port.run("sleep 0.3")
        assert written_elsewhere(paused, old) == [1], \
            "the ping arrives, and the pong waits"
    finally:
        paused.set("pause-sends", False)
    client.wait()
    server.wait()


def test_rc_survives_loss(lab):
    cable = {"path": f"/objects/{lab.ports[0].cable}"}
    guest = lab.guests[0]
    guest.qmp("qom-set", **cable, property="drop-ppm", value=10000)
    try:
        for name in ("rc_pingpong_events", "perftest_read"):
            SCENARIOS[name](*lab.ports)
    finally:
        guest.qmp("qom-set", **cable, property="drop-ppm", value=0)
    assert guest.qmp("qom-get", **cable, property="dropped")
    assert sum(hca.get("stats")["retransmissions"] for hca in lab.hcas)


def test_cable_is_pulled(lab):
    for up, state in ((False, "DOWN"), (True, "ACTIVE")):
        lab.ports[0].plug(up)
        for port in lab.ports:
            port.wait_state(state)


def test_suppressed_msix_leaves_intx(lab):
    guest, hca = lab.guests[0], lab.hcas[0]
    lab.unload()
    hca.set("suppress-msix", True)
    guest.load()
    hca.set("suppress-msix", False)
    assert guest.out(f"cat {hca.sysfs}/msi_irqs/* 2>/dev/null; true") == ""
    assert hca.ports[0].attribute("rate").startswith("10 Gb/sec")


def test_catastrophic_error_ends_with_a_reset(lab):
    # The stock driver's users wait for ever for a dead card's completions.
    lab.unload()
    lab.load()
    resets = [hca.get("stats")["resets"] + 1 for hca in lab.hcas]
    mark = lab.guests[0].mark()
    for hca in lab.hcas:
        hca.set("catastrophic-error", 5)
    eventually(lambda: resets == [hca.get("stats")["resets"]
                                  for hca in lab.hcas])
    assert lab.guests[0].log(mark).count("internal parity error") == 2
    for port in lab.ports:
        port.wait_state("INIT")

    # Its worker for resets may have to wait for a queue without a rescuer.
    if re.search("mthca_catas:catas_reset .* is flushing !WQ_MEM_RECLAIM",
                 lab.guests[0].log(mark)):
        lab.guests[0].allow_reports("WARNING: .* check_flush_dependency")


def test_breaches_are_named(lab):
    guest, hca = lab.guests[0], lab.hcas[1]
    lab.unload()
    guest.write(f"{hca.sysfs}/enable", 1)
    # Big-endian values of the command register's last dword, with go set.
    # The counts outlast a driver, and the stock one's removal can have added
    # to command-order, so that rule is broken twice to show that they add up.
    counts = Counter(hca.get("breaches"))
    for breach, bits, value in (("bad-register", 8, 0),
                                ("unknown-command", 32, 0xee0e8000),
                                ("command-order", 32, 0x2f008000),
                                ("command-order", 32, 0x2f008000)):
        guest.run(STORE.format(path=f"{hca.sysfs}/resource0", bits=bits,
                               offset=0x80698, value=value))
        counts[breach] += 1
        eventually(lambda: hca.get("breaches"), dict(counts))
        guest.allow_breaches(breach)

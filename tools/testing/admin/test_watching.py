# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What an administrator sees: counters, queues, tracepoints and files."""

import contextlib
import json
import re

import pytest

from harness.cq_lab import FIXED_SIZES, switched
from harness.failing import activate, bind, unbind
from harness.family import manual_table
from harness.verbs import Refused, State, Status, Type, connect
from harness.waiting import eventually
from lab import Lab, pair
from lab.cache import CHECKOUT
from lab.hca import cqs

pytest_plugins = ["harness.verbs_fixtures"]

MANUAL = CHECKOUT / "Documentation"
TRACING = "/sys/kernel/debug/tracing"
OWN = [row[0] for row in manual_table("watching.rst", "Counter")]


@pytest.fixture(scope="module")
def lab():
    hosts = pair("sinai", "tavor", cpus=1, params=FIXED_SIZES)
    with Lab(hosts, up="subnet") as lab:
        lab.stop_opensm()
        yield lab


def counters(hca):
    found, = json.loads(hca.guest.out(
        f"rdma -j statistic show link {hca.name}/1"))
    return {name: value for name, value in found.items()
            if name not in ("ifindex", "ifname", "port")}


@contextlib.contextmanager
def counting(hca, **rises):
    """These counters rise by so much, and none other of the driver's own."""
    def risen():
        return {name: value - before[name]
                for name, value in counters(hca).items()
                if name in rises or name in OWN and value != before[name]}

    before = counters(hca)
    yield
    eventually(risen, rises)


def resizable_cq(card, entries):
    others = cqs(card.hca)
    cq = card.cq(entries)
    cqn, = cqs(card.hca).keys() - others
    return cq, cqn, f"{card.hca.debugfs}/cq/{cqn}/depth"


def queue_sends(card, cq, count):
    a, b = connect(card.qp(send_cq=cq), card.qp())
    b.recv(count)
    a.send(count)
    b.recv_cq.wait(count)
    return a


def test_resizes_are_counted(hca, card):
    cq, cqn, depth = resizable_cq(card, 15)
    queue_sends(card, cq, 5)
    eventually(lambda: cqs(hca)[cqn]["written"], 5)
    with counting(hca, cq_resizes=1, cqes_migrated=5):
        hca.guest.write(depth, 100)
    with counting(hca, cq_resizes_refused=1, cmd_failures=1), \
            switched(hca, {"command-fault": "RESIZE_CQ,action=fail"}):
        assert hca.guest.write(depth, 1000, check=False).status


def test_an_overrun_is_counted(hca, card):
    with counting(hca, cq_overruns=1):
        a, b = connect(card.qp(send_cq=card.cq(3)), card.qp())
        b.recv(8)
        a.send(8)


@pytest.mark.parametrize("space", ["kernel", "user"])
def test_a_receiver_that_runs_dry_shows(server, hca, space):
    """Only the firmware sees a process's completions."""
    seen = {"rnr_retries_exhausted": 1} if space == "kernel" else {}
    with server.session(space) as verbs:
        card = verbs.open(hca)
        with counting(hca, requester_rnr_retries_exhausted=1, **seen):
            qp, _ = connect(card.qp(), card.qp(), rnr_retry=1)
            qp.send()
            assert qp.send_cq.wait()[0].status == Status.RNR_RETRY_EXC
        with counting(hca, responder_ud_no_receive=2,
                      responder_uc_no_receive=3):
            connect(card.qp(Type.UD), card.qp(Type.UD))[0].send(2)
            connect(card.qp(Type.UC), card.qp(Type.UC))[0].send(3)


def details(hca, kind):
    """Return the numbers on each line about the test module's objects."""
    text = hca.guest.out(f"rdma -dd resource show {kind}").replace("\n ", " ")
    return [{name: int(value)
             for name, value in re.findall(r"(\w+) (\d+)\b", line)}
            for line in text.splitlines() if "[verbs_kernel]" in line]


def test_queues_show_their_geometry(hca, card):
    cq, cqn, depth = resizable_cq(card, 15)
    qp = card.qp(send_cq=cq, recv_cq=cq, max_send_wr=20, max_recv_wr=40,
                 max_send_sge=3, max_inline_data=70)
    hca.guest.write(depth, 200)
    granted = qp.granted

    shown, = details(hca, "cq")
    assert shown.items() >= {
        "drv_hw_cqn": cqn, "drv_ring_bytes": 256 * 32, "drv_resizes": 1,
        "drv_attached_depth": granted["max_send_wr"] + granted["max_recv_wr"],
    }.items()
    shown, = details(hca, "qp")
    assert shown.items() >= {
        "drv_sq_depth": granted["max_send_wr"], "drv_sq_stride": 128,
        "drv_rq_depth": granted["max_recv_wr"], "drv_rq_stride": 64,
        "drv_sq_sge": granted["max_send_sge"],
        "drv_rq_sge": granted["max_recv_sge"],
        "drv_sq_inline": granted["max_inline_data"]}.items()


def test_tracepoints(hca, card):
    guest = hca.guest
    cq, cqn, depth = resizable_cq(card, 15)
    qp = card.qp(send_cq=cq, recv_cq=cq)
    guest.run(f"echo >{TRACING}/trace; echo 1 >{TRACING}/events/mthca/enable")
    guest.write(depth, 63)
    qp.to_init()
    with pytest.raises(Refused):
        card.cq(1 << 20)
    guest.write(f"{TRACING}/events/mthca/enable", 0)
    qp.modify(State.ERR)

    trace = guest.read(f"{TRACING}/trace")
    lines = {
        "command": f"RESIZE_CQ subject={cqn:#x} status=0x0 err=0",
        "event": r"eqn=\d type=0xa ",
        "cq_resize": f"cqn={cqn} from=15 to=63 migrated=0 err=0",
        "qp_transition": f"qpn={qp.qpn} from=RESET to=INIT err=0",
        "refusal": "create_cq: cqe 1048576 is above the limit of 131071"}
    for name, line in lines.items():
        assert re.search(f"mthca_{name}: {hca.pci} {line}", trace), trace
    assert "to=ERR" not in trace
    assert set(guest.out(f"cd {TRACING}/events/mthca; echo mthca_*").split()) \
        == set(re.findall(r"^``(mthca_\w+)``", (
            MANUAL / "infiniband/mthca/watching.rst").read_text(), re.M))


def test_devlink_gives_the_versions(hca):
    guest, folder = hca.guest, f"{hca.sysfs}/infiniband/*"
    info = json.loads(guest.out(f"devlink -j dev info pci/{hca.pci}"))["info"]
    assert info[f"pci/{hca.pci}"] == {"driver": "ib_mthca", "versions": {
        "fixed": {"board.id": guest.read(f"{folder}/board_id")},
        "running": {"fw": guest.read(f"{folder}/fw_ver")}}}


def documented(path):
    for page in MANUAL.glob("ABI/testing/*"):
        for what in re.findall(r"^What:\s*(\S+)", page.read_text(), re.M):
            if re.fullmatch(re.sub("<.*?>|(?<=/)$", "[^/]+", what), path):
                return True
    return False


def test_every_file_and_parameter_is_documented(hca):
    guest, device = hca.guest, f"/sys/class/infiniband/{hca.name}"
    core = {"fw_ver", "node_desc", "node_guid", "node_type", "sys_image_guid",
            "uevent"}
    files = guest.out(f"find {device}/ -maxdepth 1 -type f; find "
                      f"{device}/hw_counters {device}/ports/*/hw_counters "
                      f"{hca.sysfs}/health /sys/kernel/debug/ib_mthca "
                      "-type f").split()
    assert len(files) > 50 and not documented(f"{device}/secret")
    assert not [path for path in files if not documented(path)
                and path.removeprefix(f"{device}/") not in core]

    page = (MANUAL / "infiniband/mthca/parameters.rst").read_text()
    assert (set(guest.out("ls /sys/module/ib_mthca/parameters").split())
            == set(re.findall(r"^``(\w+)`` +\w", page, re.M)))
    firmware = set(counters(hca)) - set(OWN)
    assert firmware
    assert all(re.match("requester_|responder_", name) for name in firmware)


def test_firmware_without_the_report_has_the_drivers_counters(lab, hca):
    unbind(hca)
    with switched(hca, {"diag-rprt": False}):
        assert bind(hca)
        assert counters(hca) == dict.fromkeys(OWN, 0)
    unbind(hca)
    assert bind(hca)
    activate(lab)

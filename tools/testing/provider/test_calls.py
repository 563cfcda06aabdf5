# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Our provider's verbs, where they are not as libmthca's."""

import errno
import re

import pytest

from harness.provider import INTERFACES, LOGGING, check, start
from harness.verbs import (Completion, Event, Layout, Opcode, Refused, State,
                           Status, Type, completions, connect, switched)
from lab import Lab, pair
from lab.servers import serve
from lab.values import fields

pytest_plugins = ["harness.verbs_fixtures"]

# Each refusal's errno, and what its line says
REFUSALS = {
    "opcode": ("EINVAL", "has no opcode 4, but only sends"),
    "atomic": ("EINVAL", "exactly one SGE, of 8 bytes"),
    "no handle": ("EINVAL", "needs an address handle"),
    "inline": ("EINVAL", "inline data 999 is above the limit of 28"),
    "full": ("ENOMEM", "is full, with max_recv_wr 4"),
    "huge CQ": ("EINVAL", "cqe 1048576 is above the limit of 131071"),
    "vector": ("EINVAL", "comp_vector 99 is above the limit of [01]"),
    "timestamps": ("EOPNOTSUPP", "wc_flags 0x80 have bits outside 0x7f"),
    "resize": ("EINVAL", "cqe 0 is below the limit of 1"),
    "busy CQ": ("EBUSY", "QPs still complete to the CQ"),
    "deep QP": ("EINVAL", "max_send_wr 1048576 is above the limit of "
                          "(16384|65535)"),
    "raw QP": ("EOPNOTSUPP", "is not RC, UC or UD"),
    "wide SRQ": ("EINVAL", "max_sge 99 is above the limit of (27|31)"),
    "port": ("EINVAL", "port_num 3 is not from 1 to [12]"),
    "level": ("EINVAL", "sl 16 is above the limit of 15"),
    "rights": ("EINVAL", "access 0x2 must be 0x3, with local writes"),
    "early receive": ("EINVAL", "must first be in INIT"),
    "early send": ("EINVAL", "must first be in RTS"),
    "mask": ("EINVAL", "attr_mask 0x1 must be at least 0x39 for INIT"),
    "partition": ("EINVAL", "pkey_index 999 is above the limit of 63"),
    "leap": ("EINVAL", "cannot go from RESET to RTS with attr_mask 0x1"),
}


@pytest.fixture(scope="module", params=[
    "debian", *(pytest.param(name, marks=pytest.mark.soak)
                for name in ("debian-6.1", "newest"))])
def lab(request):
    with Lab(pair("sinai", "tavor", kernel=request.param)) as lab:
        yield lab


@pytest.fixture
def context(server, hca):
    with server.session("user") as verbs:
        yield verbs.open(hca)


def test_a_refusal_says_why(hca):
    found = {name: (code, line) for line, name, code in re.findall(
        r"^mthca\d: (.*)\n([\w ]+): (\w+)$", check(hca, "refusals", LOGGING),
        re.M)}
    assert found.keys() == REFUSALS.keys()
    for name, (code, pattern) in REFUSALS.items():
        assert found[name][0] == code and re.search(pattern + "$",
                                                    found[name][1]), found[name]


@pytest.mark.parametrize("level, lines", [(0, 0), (1, len(REFUSALS))])
def test_without_a_file_the_log_is_stderr(lab, level, lines):
    job = start(lab.hcas[0], "refusals", f"VERBS_LOG_LEVEL={level}").wait()
    assert len(job.stderr.splitlines()) == lines


@pytest.mark.parametrize("kind", Type, ids=lambda kind: kind.name)
def test_the_largest_queues_are_as_the_kernel_has_them(context, kind):
    most = context.limits
    cq = context.cq(1)
    for cap in ({"max_send_wr": 1, "max_recv_wr": 3, "max_inline_data": 400},
                {"max_send_wr": 5, "max_send_sge": most["max_send_sge"],
                 "max_recv_wr": 1, "max_recv_sge": most["max_recv_sge"]},
                {"max_send_wr": most["max_qp_wr"],
                 "max_recv_wr": most["max_qp_wr"]}):
        qp = context.qp(kind, cq, cq, **cap)
        granted = {name: value for name, value in qp.granted.items()
                   if name.startswith("max_")}
        assert granted.items() <= qp.query().items() and len(granted) == 5
        assert all(granted[name] >= cap[name] for name in cap)

        qp.to_init()
        qp.to_rtr(qp)
        qp.to_rts()
        sges = min(granted["max_send_sge"], granted["max_recv_sge"])
        qp.recv(1, Layout(sges, length=64, gap=64))
        qp.send(1, Layout(sges), id=1)
        assert sorted(cq.wait(2)) == [
            Completion(0, length=qp.header + 8 * sges), Completion(1)]
        qp.destroy()


def test_a_refused_send_does_not_break_later_flushes(context):
    qp, _ = connect(context.qp(), context.qp())
    qp.send(id=0)
    with pytest.raises(Refused) as refusal:
        qp.send(layout=Layout(sges=40))
    assert refusal.value.errno == errno.EINVAL
    qp.send(2, id=1)
    qp.modify(State.ERR)
    assert qp.send_cq.wait(3) == completions(3, Status.FLUSH)


def test_an_empty_sge_is_no_data(context):
    a, b = connect(context.qp(), context.qp())
    b.recv(layout=Layout(length=0))
    a.send(layout=Layout(length=0))
    assert a.send_cq.wait() == b.recv_cq.wait() == [Completion(0)]


@pytest.mark.parametrize("told", ["modify", "completion", "event", "query"])
def test_a_late_receive_is_flushed(context, told):
    """Each is a way for the provider to learn of the error state."""
    a, b = connect(context.qp(), context.qp())
    with switched(context.hca, "flush-late-receives", False):
        if told == "modify":
            b.modify(State.ERR)
        else:
            a.send(opcode=Opcode.WRITE, rkey=1)
            assert a.send_cq.wait()[0].status == Status.REM_ACCESS
        if told == "event":
            context.verbs.wait_event(Event.QP_ACCESS_ERR, b.handle)
        if told == "query":
            assert b.query()["state"] == State.ERR
        qp = a if told == "completion" else b
        qp.recv(3)
        assert qp.recv_cq.wait(3) == completions(3, Status.FLUSH)


def test_a_region_can_be_registered_again(hca):
    assert "done" in check(hca, "reregister")


def test_access_flags_are_honoured_or_refused(hca):
    text = check(hca, "flags")
    accepted = {int(flag, 16) for flag in re.findall(r"accepted: (\w+)", text)}
    # Remote reads and atomics, windows, zero-based, huge pages; the optional
    assert accepted == {1 << n for n in (2, 3, 4, 5, 7, *range(20, 30))}
    assert (fields(text)["legacy"], fields(text)["extended"]) == ("0", "0")


@pytest.mark.parametrize("options", INTERFACES.values(), ids=list(INTERFACES))
def test_the_data_path_makes_no_system_call(hca, options):
    check(hca, "quiet", "strace -f -o /tmp/calls", **options)
    calls = re.findall(r"^\d+ +(\w+)", hca.guest.read("/tmp/calls"), re.M)
    assert "ioctl" in calls
    assert calls[calls.index("getppid") + 1] == "getppid"


@pytest.mark.parametrize("value, mtus", [
    ("1K", (1024, 1024)), ("AUTO", (2048, 1024)), ("0", (2048, 2048)),
    ("1500", (2048, 2048))])
def test_the_mtu_cap_lowers_what_a_process_is_told(lab, value, mtus):
    for hca, mtu in zip(lab.hcas, mtus):
        job = hca.guest.run(f"MTHCA_MTU_CAP={value} ibv_devinfo -d {hca.name}")
        info = fields(job.stdout)
        assert (info["active_mtu"].split()[0],
                info["max_mtu"].split()[0]) == (str(mtu), "2048")
        assert job.stderr.count("ignoring MTHCA_MTU_CAP=1500") \
            == (value == "1500")


def pingpong(a, b, options, prepare_server, prepare_client):
    def on(port, prefix):
        return (f"{prefix} exec ibv_rc_pingpong -c -n 50 {options} "
                f"-d {port.hca.name}")

    server, number = serve(b, on(b, prepare_server()) + " -p $PORT")
    client = a.run(on(a, prepare_client()) + f" -p {number} {b.ip}")
    for text in (client.output, server.wait().output):
        assert "50 iters in" in text and "invalid data" not in text


def test_the_mtu_cap_refuses_no_path(lab):
    pingpong(*lab.ports, "-m 2048", *2 * [lambda: "MTHCA_MTU_CAP=256"])


def test_programs_of_both_kinds_talk(lab):
    def under(provider):
        return lambda: lab.guests[0].use_provider(provider) or ""

    for a, b in (lab.ports, lab.ports[::-1]):
        pingpong(a, b, "-e", under("stock"), under(None))


def test_the_kernel_keeps_its_commands_from_libmthca(hca):
    hca.guest.use_provider("stock")
    try:
        found = fields(check(hca, "commands"))
    finally:
        hca.guest.use_provider(None)
    assert (found.pop("write the status"), found.pop("wake a QP")) \
        == ("OK", "EINVAL")
    assert set(found.values()) == {"EOPNOTSUPP"} and len(found) == 7

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A CQ's size: the depth file, the parameters, and getting it wrong."""

import collections
import re

import pytest

from harness.cq_lab import (CQE_BYTES, GENERATIONS, MAX_CQE, PARAMETERS,
                            parameter, quiet_lab, stat)
from harness.cq_script import Owners, completions
from harness.cq_stress import Stress
from harness.family import card
from harness.kmod import request
from harness.waiting import eventually
from lab.hca import cqs

each = pytest.mark.parametrize
KIB = 1024


@pytest.fixture(scope="module")
def lab():
    with quiet_lab(GENERATIONS, cpus=1) as lab:
        yield lab


@pytest.fixture(scope="module")
def owners(lab):
    return Owners(lab)


@pytest.fixture(scope="module", params=GENERATIONS)
def kind(request):
    return request.param


def set_depth(cq, entries):
    """Return why the write was refused, or the empty string."""
    return cq.guest.write(f"{cq.debugfs}/depth", entries, check=False).stderr


def test_the_depth_file_resizes(owners, kind):
    with owners.cq(kind, 20) as cq:
        assert cq.guest.read(f"{cq.debugfs}/depth") == "31"
        cq.advance(29)
        cq.write(7)
        assert not set_depth(cq, 1000)
        assert cq.guest.read(f"{cq.debugfs}/depth") == "1023"
        assert cq.on_card("slots") == 1024
        assert cq.stats().items() >= {
            "requested": "20", "depth": "1023", "ring_bytes": "32768",
            "queued": "7", "attached_depth": "256", "consumed": "29",
            "resizes": "1", "last_migrated": "7"}.items()
        assert "cq_script" in cq.stats()["owner"]
        assert not set_depth(cq, 20)
        cq.assert_whole(32)


def test_the_depth_file_refuses(owners, kind):
    with owners.cq(kind, 100) as cq:
        cq.write(3)
        for text in (99, 15, 0, -1, MAX_CQE + 1, 2**32 + 200, "many", ""):
            assert set_depth(cq, text), text
        assert "Invalid argument" in set_depth(cq, 63)
        assert cq.on_card("resizes") == 0
        assert cq.resize(1000) == 0
        assert "Invalid argument" in set_depth(cq, 100)
        assert cq.resize(10) == 0
        assert not set_depth(cq, 40)
        assert not set_depth(cq, 10)
        cq.assert_whole(16)


def test_a_user_cq_has_no_depth_file(owners, kind):
    with owners.cq(kind, 15, user=True) as cq:
        cq.guest.run(f"test -d {cq.hca.debugfs}/cq -a ! -e {cq.debugfs}")


def test_the_pool_keeps_its_accounts(lab, owners, kind):
    """The core packs users into a shared CQ by cq->cqe."""
    with owners.cq(kind, 100, pool=1, qps=0) as cq:
        cqe, slots = cq.state("cqe"), cq.on_card("slots")
        assert not set_depth(cq, 4 * slots - 1)
        assert (cq.state("cqe"), cq.on_card("slots")) == (cqe, 4 * slots)
        assert "Invalid argument" in set_depth(cq, 100)
        assert not set_depth(cq, cqe)
        with parameter(lab, "cq_autosize", 1):
            cq.call("qp", depth=2 * slots)
            assert (cq.state("cqe"), cq.on_card("slots")) == (cqe, 8 * slots)
            cq.call("destroy_qp")
        assert (cq.state("cqe"), cq.on_card("slots")) == (cqe, slots)


@each("floor, asked, slots", [(0, 1, 2), (16000, 1, 16384), (100, 500, 512),
                              (10**9, 1, MAX_CQE + 1)])
def test_default_depth(lab, owners, kind, floor, asked, slots):
    with parameter(lab, "default_cq_depth", floor), \
            owners.cq(kind, asked, qps=1) as cq:
        cq.assert_size(slots)
        assert int(cq.stats()["ring_bytes"]) == slots * CQE_BYTES
        cq.write(1)
        assert cq.resize(3) == 0
        cq.assert_whole(4)


def test_the_parameters_spare_user_cqs_and_older_ones(lab, owners, kind):
    with owners.cq(kind, 15) as older, \
            parameter(lab, "default_cq_depth", 16000), \
            parameter(lab, "cq_autosize", 1), \
            owners.cq(kind, 15, user=True) as user:
        older.assert_whole(16)
        user.assert_whole(16)


def test_bad_values_of_the_parameters(lab):
    guest, path = lab.guests[0], f"{PARAMETERS}/default_cq_depth"
    for text in (-1, "deep", "16q", 2**32):
        assert guest.write(path, text, check=False).status, text
    assert guest.read(path) == "0"


def test_autosize_follows_the_qps(lab, owners, kind):
    with parameter(lab, "cq_autosize", 1), owners.cq(kind, 20, qps=0) as cq:
        cq.call("qp", qp=0, depth=32)
        assert cq.on_card("slots") == 128
        cq.write(9)
        cq.call("qp", qp=1, depth=32)
        assert cq.on_card("slots") == 256
        resizes = cq.on_card("resizes")
        cq.run(*["destroy_qp qp=1", "qp qp=1 depth=32"] * 5)
        assert cq.on_card("resizes") == resizes, "there is no hysteresis"
        assert cq.resize(20) == 0 and not set_depth(cq, 20)
        assert cq.on_card("slots") == 256, "a resize has left too little room"
        cq.drain()
        cq.run("destroy_qp qp=1", "destroy_qp qp=0")
        assert cq.on_card("slots") == 32


def test_autosize_counts_an_srq_once(lab, owners, kind):
    with parameter(lab, "cq_autosize", 1), owners.cq(kind, 1, qps=0) as cq:
        depth = cq.call("srq", depth=255)["depth"]
        cq.run(*(request("qp", qp=n, srq=1, depth=16) for n in range(4)))
        assert int(cq.stats()["attached_depth"]) == depth + 4 * 16
        assert cq.on_card("slots") == 512


def test_autosize_keeps_to_the_floor_and_the_limit(lab, owners, kind):
    with parameter(lab, "cq_autosize", 1), \
            parameter(lab, "default_cq_depth", 1000), \
            owners.cq(kind, 1, qps=0) as cq:
        mark = cq.guest.mark()
        cq.run(*(request("qp", qp=n, depth=16384) for n in range(5)))
        assert cq.on_card("slots") == MAX_CQE + 1
        assert cq.guest.log(mark).count("may overrun") == 1
        assert cq.health() == "too_many_queues"
        cq.run(*(request("destroy_qp", qp=n) for n in range(5)))
        assert cq.on_card("slots") == 1024


@each("owner", ["kernel", "no-handler", "user"])
def test_an_overrun_is_loud(lab, owners, kind, owner):
    user = owner == "user"
    options = {"handler": 0} if owner == "no-handler" else {}
    with Stress(card(lab, kind), entries=63, qps=1) as bystander, \
            owners.cq(kind, 15, user, **options) as cq:
        mark, overruns = cq.guest.mark(), stat(cq.hca, "cq-overruns")
        cq.post_writes(20)
        eventually(lambda: stat(cq.hca, "cq-overruns"), overruns + 1)
        eventually(lambda: "overr" in cq.guest.log(mark), True)
        assert cq.health() == "overrun"
        eventually(lambda: cq.state("cq_errors"), int(owner != "no-handler"))
        assert cq.resize(63)
        cq.poll(15)
        assert bystander.clean("pass", messages=500)["messages"] == 500
        (line,) = re.findall(".*overr.*", cq.guest.log(mark))
    for part in (rf"CQ (0x0*{cq.cqn:x}|{cq.cqn})\b", r"\b15 entries",
                 "cq_script", r"\b256\b",
                 "ibv_resize_cq" if user else "cq_autosize"):
        assert re.search(part, line), line
    assert cq.cqn not in cqs(cq.hca)


@each("autosize", [0, 1], ids=["explicit", "autosize"])
def test_100_500_100_qps_in_the_kernel(lab, kind, autosize):
    def serve(qps, ring_bytes):
        """Have every request of every QP complete at once, then carry on."""
        assert stress.on_card("slots") * CQE_BYTES == ring_bytes
        before = stress.clean("pass", messages=0)["messages"]
        written = stress.on_card("written")
        stress.call("pause", on=1)
        eventually(lambda: stress.on_card("written") - written, qps * 32)
        stress.call("pause", on=0)
        assert stress.clean("pass", messages=0)["messages"] >= before + qps * 16
        stress.call("pause", on=0)

    with parameter(lab, "cq_autosize", autosize), \
            Stress(card(lab, kind), entries=100 * 32, qps=100) as stress:
        if autosize:
            stress.call("unlimit")
        serve(100, 128 * KIB)
        if not autosize:
            stress.call("resize", entries=500 * 32)
        stress.call("qps", count=500)
        serve(500, 512 * KIB)
        stress.call("qps", count=100)
        if not autosize:
            stress.call("resize", entries=100 * 32)
        serve(100, 128 * KIB)
        stress.clean("pass", messages=0)


def test_100_500_100_qps_in_user_space(owners, kind):
    def serve(qps, ring_bytes, then=()):
        """Fill every queue, and resize while that completes."""
        assert cq.on_card("slots") * CQE_BYTES == ring_bytes
        written = cq.on_card("written")
        cq.run(*(f"{verb} qp={qp} count=16 first=1 signal=1"
                 for qp in range(qps) for verb in ("recv", "send")), *then)
        eventually(lambda: cq.on_card("written") - written, qps * 32)
        queues = collections.defaultdict(list)
        for done in completions(cq.call("poll", count=qps * 32 + 1)):
            assert not done.status and done.immediate in (0, done.number)
            queues[done.qp, bool(done.immediate)].append(done.number)
        assert queues == {(qp, receive): list(range(1, 17))
                          for qp in range(qps) for receive in (False, True)}

    with owners.cq(kind, 100 * 32, user=True, qps=0) as cq:
        cq.run(*(request("qp", qp=n, depth=16) for n in range(100)))
        serve(100, 128 * KIB, then=["resize entries=16000"])
        cq.run(*(request("qp", qp=n, depth=16) for n in range(100, 500)))
        serve(500, 512 * KIB)
        cq.run(*(request("destroy_qp", qp=n) for n in range(100, 500)))
        serve(100, 512 * KIB, then=["resize entries=3200"])
        serve(100, 128 * KIB)


def test_the_sample(lab):
    lab.start_opensm()
    lab.start_ipoib()
    server, client = lab.ports
    sink = server.start(f"exec cq_sink {server.ip} 7471 9")
    sink.expect("listening")
    sent = int(client.run(f"cq_sink_peers {server.ip} 7471 9").stdout)
    lines = sink.wait().stdout.splitlines()
    lab.stop_opensm()
    assert not sink.stderr
    assert lines[-1] == f"{sent} messages, sum {sent * (sent + 1) // 2}"
    assert sent > 10 * 255
    assert (lines[1], lines[9], lines[-2]) == (
        "1 peers, 31 entries", "9 peers, 255 entries", "0 peers, 31 entries")

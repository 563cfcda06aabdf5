# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A resize that fails leaves the CQ whole."""

import itertools
from errno import EINVAL, ENOMEM

import pytest

from harness.cq_lab import (FIXED_SIZES, GENERATIONS, parameter, quiet_lab,
                            stat, switched)
from harness.cq_script import Owners
from harness.cq_stress import Stress
from harness.failing import activate, health, masters_the_bus
from harness.family import card
from harness.kmod import Module, request
from harness.waiting import eventually
from lab import pair
from lab.hca import cqs

each = pytest.mark.parametrize
generations = each("kind", GENERATIONS)
PARAMS = FIXED_SIZES | {"catas_reset_disable": 1}
# A ring of several chunks, which needs a memory region of its own.
SCATTERED = 16383


@pytest.fixture(scope="module", params=[
    {"cpus": 1}, pytest.param({"kernel": "debug"}, marks=pytest.mark.soak)],
    ids=["debian", "debug"])
def owners(request):
    with quiet_lab(params=PARAMS, **request.param) as lab:
        yield Owners(lab)


@generations
@each("user", [False, True], ids=["kernel", "user"])
def test_a_failed_command(owners, kind, user):
    with owners.cq(kind, 15, user) as cq:
        cq.advance(13)
        cq.write(5)
        for status in (0x01, 0x02, 0x03, 0x09, 0x40):
            cq.fault(f"fail,status={status}")
            errno = cq.resize(63)
            assert errno == EINVAL if status == 0x40 else errno
            cq.receive(1)
        cq.assert_whole(16)
        cq.write(3)
        assert cq.resize(63) == 0
        cq.assert_whole(64)


@generations
def test_any_command_of_a_resize_may_fail(owners, kind):
    """Those that make the new ring, that is; a failed tear-down is fatal."""
    with owners.cq(kind, 15) as cq:
        cq.write(5)
        for skip in itertools.count():
            commands = stat(cq.hca, "command-RESIZE_CQ")
            cq.hca.set("command-fault", f"any,action=fail,skip={skip}")
            assert cq.resize(SCATTERED)
            cq.assert_size(16)
            if stat(cq.hca, "command-RESIZE_CQ") > commands:
                break
        assert skip
        cq.assert_whole(16)


@generations
def test_failing_commands_against_a_poller(owners, kind):
    hca = card(owners.lab, kind)
    with Stress(hca, entries=63, qps=2) as stress:
        stress.call("pause", on=0)
        with switched(hca, {"command-fault": "RESIZE_CQ,action=fail,count=0"}):
            faults = stat(hca, "faults-injected")
            stress.start(*["resize entries=255"] * 30).wait()
            assert stat(hca, "faults-injected") == faults + 30
        stress.clean("shake", resizes=60)
        assert stress.clean("pass", messages=100)["messages"] > 100


@generations
@each("hold", ["before", "after"])
def test_the_depth_file_against_destroy(owners, kind, hold):
    with owners.cq(kind, 15) as cq:
        cq.write(5)
        cq.fault(f"hold-{hold}")
        writer = cq.guest.start(f"exec /bin/echo 63 >{cq.debugfs}/depth")
        cq.await_hold()
        destroyer = cq.owner.start("destroy")
        eventually(lambda: [qp for qp in cq.hca.get("qps")
                            if qp["send-cqn"] == cq.cqn], [])
        cq.guest.until("ps -eo stat,comm | grep -q '^D.* sh$'")
        assert destroyer.status is None and cq.cqn in cqs(cq.hca)
        cq.hca.set("release-commands", True)
        writer.wait()
        assert cq.outcome(destroyer) == 0
        assert cq.cqn not in cqs(cq.hca)


@generations
def test_a_depth_file_that_outlives_its_cq(owners, kind):
    with owners.cq(kind, 15) as cq:
        holder = cq.guest.start(
            f"exec 3>{cq.debugfs}/depth 4<{cq.debugfs}/stats; echo open; "
            f"while [ -e {cq.debugfs} ]; do sleep 0.1; done; "
            "! /bin/echo 63 >&3 && ! cat <&4")
        holder.expect("open")
        commands = stat(cq.hca, "command-RESIZE_CQ")
    holder.wait()
    assert stat(cq.hca, "command-RESIZE_CQ") == commands


@generations
def test_a_cq_that_cannot_grow_says_so_once(owners, kind):
    again = ("qp qp=1", "destroy_qp qp=1")
    with parameter(owners.lab, "cq_autosize", 1), \
            owners.cq(kind, 15, qps=0) as cq:
        mark = cq.guest.mark()
        cq.fault("fail,count=0")
        cq.run("qp qp=0", *again)

        # Earlier failures may have used up the log's allowance for a while.
        def said():
            cq.run(*again)
            return "may overrun" in cq.guest.log(mark)

        eventually(said, True)
        cq.run(*again)
        assert cq.on_card("slots") == 16
        assert cq.guest.log(mark).count("may overrun") == 1
        cq.write(5)
        cq.hca.set("command-fault", "")
        cq.call("qp", qp=1)
        assert cq.on_card("slots") == 512
        cq.fault("fail,count=0")
        cq.drain()
        cq.run("destroy_qp qp=1", "destroy_qp qp=0")
        assert cq.on_card("slots") == 512


@generations
def test_a_cq_that_could_not_grow_is_tried_again(owners, kind):
    with parameter(owners.lab, "cq_autosize", 1), \
            owners.cq(kind, 15, qps=0) as cq:
        commands = stat(cq.hca, "command-RESIZE_CQ")
        cq.fault("fail,count=0")
        cq.run("qp qp=0", "qp qp=1")
        cq.write(5)
        eventually(lambda: stat(cq.hca, "command-RESIZE_CQ") > commands + 3)
        assert (cq.on_card("slots"), cq.health()) == (16, "short_of_memory")
        cq.hca.set("command-fault", "")
        eventually(lambda: (cq.on_card("slots"), cq.health()), (512, "good"))
        cq.write(50)
        cq.drain()


def time_out(owners, kind, action):
    """The card is stopped before either ring goes, and nothing is lost."""
    with owners.cq(kind, 15) as cq, switched(cq.hca, {"pause-sends": False}):
        cq.advance(13)
        cq.write(5)
        cq.hca.set("pause-sends", True)
        cq.post_writes(4)
        cq.guest.write(f"{cq.hca.debugfs}/cmd_timeout_ms", 3000)
        cq.fault(action)
        faults = stat(cq.hca, "faults-injected")
        job = cq.start_resize(63)
        eventually(lambda: stat(cq.hca, "faults-injected"), faults + 1)
        cq.hca.set("pause-sends", False)
        cq.settle()
        cq.poll(2)
        assert cq.outcome(job) == 0
        assert not masters_the_bus(cq.hca)
        cq.hca.set("release-commands", True)
        cq.drain()
        cq.guest.write(f"{cq.hca.debugfs}/cmd_timeout_ms", 60000)
        health(cq.hca, "recover")
        activate(owners.lab)
        cq.reconnect()
        cq.assert_whole(64)


@each("kind, action", [
    ("tavor", "drop-after"), ("sinai", "drop-before"),
    *(pytest.param(*case, marks=pytest.mark.soak) for case in (
        ("arbel", "drop-after"), ("arbel-compat", "drop-before")))])
def test_a_command_that_is_never_answered(owners, kind, action):
    time_out(owners, kind, action)


@pytest.mark.soak
def test_a_command_that_is_answered_too_late():
    with quiet_lab(kernel="debug", params=PARAMS) as lab:
        owners = Owners(lab)
        for hca, hold in zip(lab.hcas, ["before", "after"] * 2):
            time_out(owners, hca.kind, f"hold-{hold}")
        lab.guests[0].run("rmmod cq_script")
        lab.unload()
        assert not lab.guests[0].scan_leaks()


@pytest.mark.soak
@generations
def test_any_allocation_of_a_resize_may_fail(boot, kind):
    owners = Owners(boot(pair(kind, kernel="debug", cpus=1, params=PARAMS),
                         up="subnet"))
    owners.lab.guests[0].run(
        "cd /sys/kernel/debug && for f in failslab fail_page_alloc; do "
        "echo N >$f/ignore-gfp-wait; echo 0 >$f/verbose; done && "
        "echo 0 >fail_page_alloc/min-order && "
        "echo N >fail_page_alloc/ignore-gfp-highmem")
    with owners.cq(kind, 15) as cq:
        cq.advance(13)
        cq.write(5)
        refusals = 0
        for nth in itertools.count(1):
            reply = Module.finish(cq.owner.start(
                request("starve", entries=SCATTERED, nth=nth)))
            if reply["status"]:
                assert (reply["status"], reply["reached"]) == (-ENOMEM, 1)
                assert cq.on_card("slots") == 16
                refusals += 1
            else:
                assert cq.resize(15) == 0
            if not reply["reached"]:
                break
        assert refusals
        cq.assert_whole(16)

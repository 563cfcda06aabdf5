# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""No work item, waiter or agent outlives what it belongs to."""

import pytest

from harness.cq_lab import driver_counter, stat, switched
from harness.debug_guest import DEBUG
from harness.failing import activate, bind, send_a_trap, unbind
from harness.fast_reg import Op, Rig, add
from harness.waiting import eventually
from lab import Lab, pair

# Without poison, freed memory still looks as it did.
POISONED = {"cpus": 1, "kernel_args": ("slub_debug=FZP",)}


@pytest.fixture(scope="module", params=[
    pytest.param(POISONED, id="debian"),
    pytest.param(DEBUG, id="debug", marks=pytest.mark.soak)])
def machine(request):
    hosts = pair("sinai", "tavor", params={"fast_reg": 1}, **request.param)
    with Lab(hosts, up="driver") as lab:
        yield lab


@pytest.fixture
def lab(machine):
    activate(machine)
    return machine


@pytest.fixture(params=[1, -1], ids=["mem-free", "tavor"])
def cards(lab, request):
    return lab.hcas[::request.param]


def test_an_invalidation_that_is_posted_while_its_qp_is_destroyed(cards):
    hca = cards[0]
    with Rig(*cards) as rig, switched(hca, {"pause-sends": False}):
        rig.prepare(links=2)
        rig.call("end_on_completion", key=rig.register())
        invalidations = driver_counter(hca, "invalidations")
        hca.set("pause-sends", True)
        rig.post(add(Op.WRITE))

        hca.set("command-fault", "2RST_QP,action=hold-before")
        hca.set("command-fault", "SYNC_TPT,action=delay,ms=1000")
        closing = rig.start("close")
        eventually(lambda: hca.get("held-commands"), ["2RST_QP"])
        hca.set("pause-sends", False)
        eventually(lambda: driver_counter(hca, "invalidations"),
                   invalidations + 1)
        hca.set("release-commands", True)
        closing.wait()

        # This waits its turn behind whatever the destroyed QP has left.
        rig.execute(add(Op.LOCAL_INV, key=rig.register(region=1)), link=1)
        hca.set("command-fault", "")


def test_an_unbind_waits_for_a_slow_sync(cards):
    hca = cards[0]
    with Rig(*cards) as rig:
        rig.prepare(links=1)
        key = rig.register()
        faults = stat(hca, "faults-injected")
        hca.set("command-fault", "SYNC_TPT,action=delay,ms=4000")
        rig.post(add(Op.LOCAL_INV, key=key))
        eventually(lambda: stat(hca, "faults-injected"), faults + 1)
        rig.call("close")
    mark = hca.guest.mark()
    unbind(hca)
    assert "card stopped" not in hca.guest.log(mark)
    assert bind(hca)


def test_a_card_is_moved_to_a_namespace_as_soon_as_it_appears(lab):
    guest, hca = lab.guests[0], lab.hcas[0]
    name = hca.name
    guest.run("rdma system set netns exclusive && ip netns add early")
    for _ in range(3):
        unbind(hca)
        # The move waits for the core to finish, and then overtakes the probe.
        hca.set("command-fault", "INIT_IB,action=hold-before")
        mark = guest.mark()
        probe = guest.start(
            f"echo {hca.pci} >/sys/bus/pci/drivers/ib_mthca/bind")
        eventually(lambda: hca.get("held-commands"), ["INIT_IB"])
        mover = guest.start(f"echo pid $$; exec chrt -f 50 rdma dev set {name} "
                            "netns early")
        pid = mover.expect(r"pid (\d+)\n")[1]
        guest.until(f"grep -q 'State:.D' /proc/{pid}/status")
        hca.set("release-commands", True)
        mover.wait()
        probe.wait()
        guest.run(f"ip netns exec early rdma dev show {name}")
        assert "cannot" not in guest.log(mark)
    guest.run("ip netns delete early")
    guest.until("rdma system set netns shared")


def test_a_card_moves_to_a_namespace_and_back(lab):
    guest, port = lab.guests[0], lab.ports[1]
    inside = "ip netns exec box"
    names = [hca.name for hca in lab.hcas]
    guest.run("rdma system set netns exclusive && ip netns add box && "
              "ip netns attach home 1")
    guest.run(f"rdma dev set {names[0]} netns box && "
              f"{inside} rdma dev set {names[0]} netns home")
    lab.start_opensm()

    for go, where in ((f"rdma dev set {names[1]} netns box", inside),
                      (f"{inside} rdma dev set {names[1]} netns home", "")):
        guest.run(go)
        guest.until(f"{where} sh -c 'grep -q ACTIVE {port.sysfs}/state'")
        send_a_trap(lab, port, where)

    lab.stop_opensm()
    guest.run(f"rdma dev set {names[0]} netns box")
    lab.unload()
    guest.run("ip -all netns delete")
    guest.until("rdma system set netns shared")
    lab.load()

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Completion vectors: their number, names and CPUs, and the fallbacks."""

import contextlib
import errno
import re

import pytest

from harness.cq_lab import GENERATIONS
from harness.failing import activate, suspend
from harness.family import card
from harness.kmod import Module
from lab import Card, Host, Lab, pair

CPUS = 2
EVENTS = 8
LOADS = 3
TRACING = "/sys/kernel/debug/tracing"
CARDS = [Card("arbel", "c0"), Card("tavor", "c0"),
         Card("sinai", "c1", props={"msix-vectors": 3}),
         Card("arbel-compat", "c1", props={"msix-vectors": 2})]


@pytest.fixture(scope="module")
def lab():
    with Lab([Host(CARDS, cpus=CPUS)], up="subnet") as lab:
        lab.stop_opensm()
        yield lab


def handlers(hca, cpus=slice(CPUS)):
    """Map the name of each of a card's handlers to its IRQ and count."""
    found = {}
    for line in hca.guest.read("/proc/interrupts").splitlines():
        irq, *words = line.replace(",", " ").split()
        for word in words:
            name, _, address = word.partition("@pci:")
            if address == hca.pci:
                found[name] = int(irq[:-1]), sum(map(int, words[cpus]))
    return found


def messages(vectors):
    return {f"ib_mthca-{role}" for role in
            ("comp", "async", "cmd", *(f"comp{n}" for n in range(1, vectors)))}


def rig(hca):
    return Module(hca.guest, "verb_costs", device=hca.name)


def raise_events(module, vector):
    """Return the CPU on which a CQ of that vector hears of its completions."""
    module.call("build", vector=vector)
    module.call("activate")
    return module.call("interrupts", count=EVENTS)["cpu"]


@pytest.mark.parametrize("kind", GENERATIONS)
def test_each_cpu_has_a_vector(lab, kind):
    hca = card(lab, kind)
    names = ("ib_mthca-comp", "ib_mthca-comp1")
    assert set(handlers(hca)) == messages(CPUS)
    cpus = []
    with rig(hca) as module:
        assert module.call("describe")["vectors"] == CPUS
        for vector, name in enumerate(names):
            before = handlers(hca)
            cpus.append(raise_events(module, vector))
            after = handlers(hca)
            raised = [after[each][1] - before[each][1] for each in names]
            # Management datagrams use vector 0 too, whenever they come.
            assert raised[vector] >= EVENTS
            assert raised[1] == EVENTS * vector
            assert hca.guest.read(f"/proc/irq/{after[name][0]}/"
                                  "smp_affinity_list") == str(cpus[-1])
        assert module.attempt("build", vector=CPUS)["status"] == -errno.EINVAL
    assert sorted(cpus) == list(range(CPUS))


def test_a_cpu_that_returns_gets_its_vectors_back(lab):
    def cpus():
        return [guest.read(f"/proc/irq/{irq}/effective_affinity_list")
                for irq in irqs]

    guest = lab.guests[0]
    irqs = [handlers(card(lab, kind))[f"ib_mthca-{name}"][0]
            for kind in GENERATIONS for name in ("comp", "comp1")]
    before = cpus()
    guest.write("/sys/devices/system/cpu/cpu1/online", 0)
    assert set(cpus()) == {"0"} != set(before)
    guest.write("/sys/devices/system/cpu/cpu1/online", 1)
    for kind in GENERATIONS:
        with rig(card(lab, kind)) as module:
            # An interrupt moves when it next fires.
            raise_events(module, 1)
            assert raise_events(module, 1) == 1
    assert cpus() == before


@pytest.mark.parametrize("kind, names", [("sinai", messages(1)),
                                         ("arbel-compat", {"ib_mthca"})],
                         ids=["fewer", "intx"])
def test_too_few_messages_leave_one_vector(lab, kind, names):
    hca = card(lab, kind)
    assert set(handlers(hca)) == names
    with rig(hca) as module:
        assert module.call("describe")["vectors"] == 1
        raise_events(module, 0)


def test_cards_are_named_in_bus_order(lab):
    assert [hca.name for hca in lab.hcas] == [f"mthca{n}" for n in range(4)]


@contextlib.contextmanager
def calls(guest, first, last):
    """Collect "enter" for each call of `first`, "leave" as `last` returns."""
    events = []
    guest.run(f"cd {TRACING} && echo 'p:enter {first}' >kprobe_events && "
              f"echo 'r:leave {last}' >>kprobe_events && echo global "
              ">trace_clock && echo 1 >events/kprobes/enable")
    yield events
    events += re.findall(r": (enter|leave): ", guest.read(f"{TRACING}/trace"))
    guest.run(f"cd {TRACING} && echo 0 >events/kprobes/enable")


@pytest.mark.parametrize("first, last", [
    ("pci_enable_device", "pci_enable_device"),
    ("devlink_alloc_ns", "devlink_register")], ids=["bridges", "devlink"])
def test_probes_take_turns_where_the_kernel_would_race(lab, first, last):
    guest, = lab.guests
    with calls(guest, first, last) as events:
        for _ in range(LOADS):
            lab.unload()
            guest.load()
    assert events == ["enter", "leave"] * len(CARDS) * LOADS


def four_cpus(boot, kernel_args, **host):
    return boot(pair("tavor", "arbel", cpus=4, kernel_args=kernel_args, **host))


def interrupts_on(lab, cpus):
    return sum(count for hca in lab.hcas
               for _, count in handlers(hca, cpus).values())


def fire_each_vector(lab):
    """Return their CPUs.  An interrupt moves when it next fires."""
    cpus = []
    for hca in lab.hcas:
        with rig(hca) as module:
            for vector in range(module.call("describe")["vectors"]):
                raise_events(module, vector)
                cpus.append(raise_events(module, vector))
    return cpus


@pytest.mark.parametrize("driver", [
    "ours", pytest.param("stock", marks=pytest.mark.soak)])
def test_isolated_cpus_get_no_interrupt(boot, driver):
    lab = four_cpus(boot, ["isolcpus=managed_irq,domain,1-3", "irqaffinity=0"],
                    driver=driver)
    a, b = lab.ports[0], lab.subnets[0][1]
    a.run(f"ping -f -c 200 {b.ip}")
    assert interrupts_on(lab, slice(1)) > 400
    assert not interrupts_on(lab, slice(1, 4))


def test_vectors_keep_off_isolated_cpus_when_others_leave(boot):
    """Each parameter isolates a CPU of its own."""
    lab = four_cpus(boot, ["isolcpus=managed_irq,1", "irqaffinity=0,1,3"],
                    can_sleep=True)
    guest, = lab.guests
    lab.stop_opensm()
    spread = [0, 3] * 4
    assert fire_each_vector(lab) == spread

    guest.write("/sys/devices/system/cpu/cpu3/online", 0)
    assert set(fire_each_vector(lab)) == {0}
    guest.write("/sys/devices/system/cpu/cpu3/online", 1)
    assert fire_each_vector(lab) == spread

    suspend(lab.hcas[0])
    activate(lab)
    assert fire_each_vector(lab) == spread


def test_comp_vectors_only_lowers_the_number(boot):
    lab = boot([Host([Card("arbel")], cpus=CPUS)], up="boot")
    (guest,), (hca,) = lab.guests, lab.hcas
    for asked, given in ((1, 1), (CPUS + 1, CPUS), (2**32 - 1, CPUS)):
        guest.load(comp_vectors=asked)
        assert set(handlers(hca)) == messages(given)
        guest.unload()


@pytest.mark.soak
def test_messages_that_never_arrive_give_way_to_intx(boot):
    cards = [Card(kind, "c0", props={"suppress-msix": True})
             for kind in GENERATIONS]
    lab = boot([Host(cards, cpus=CPUS)], up="subnet")
    log = lab.guests[0].log()
    for hca in lab.hcas:
        assert f"{hca.pci}: MSI-X does not work; trying INTx" in log
        assert set(handlers(hca)) == {"ib_mthca"}
        with rig(hca) as module:
            assert module.call("describe")["vectors"] == 1
            raise_events(module, 0)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A card that cannot work fails its probe, which names the cause."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.cq_lab import stat, switched
from harness.failing import bind, fail_during, hold, unbind
from lab import Card, Host, Lab

BROKEN = {"BAR 0 is not 1 MiB": ("sinai", {"bar0-size": "2M"}),
          "BAR 2, which has the doorbells, is missing": ("tavor",
                                                         {"bar2-size": 0}),
          "BAR 2 has 1048576 bytes": ("sinai", {"bar2-size": "1M"})}


@pytest.fixture(scope="module")
def lab():
    cards = [Card("sinai", props={"local-memory": True}), Card("tavor"),
             *(Card(kind, props=props) for kind, props in BROKEN.values())]
    with Lab([Host(cards, cpus=1)], up="boot") as lab:
        lab.guests[0].load(check=False)
        yield lab


@pytest.fixture(params=[0, 1], ids=["mem-free", "tavor"])
def unbound(lab, request):
    hca = lab.hcas[request.param]
    unbind(hca)
    yield hca
    assert bind(hca)


def test_a_missing_or_wrongly_sized_bar(lab):
    log = lab.guests[0].log()
    for hca, message in zip(lab.hcas[2:], BROKEN):
        assert f"{hca.pci}: {message}" in log
        hca.guest.run(f"! test -e {hca.sysfs}/driver -o -e {hca.debugfs}")


def refusal(hca, settings):
    mark = hca.guest.mark()
    with switched(hca, settings):
        assert not bind(hca)
    assert not stat(hca, "icm-pages")
    return hca.guest.log(mark)


def test_dead_interrupts(unbound):
    assert "no interrupt arrives" in refusal(unbound,
                                             {"suppress-interrupts": True})


def test_unsupported_firmware(unbound):
    rule = "QUERY_DEV_LIM,action=patch,offset=0x34,value=0"
    assert "unsupported firmware: the number of ports is 0" in refusal(
        unbound, {"command-fault": rule})


def test_a_fatal_error(unbound):
    mark = unbound.guest.mark()
    hold(unbound, "INIT_HCA")
    with ThreadPoolExecutor() as pool:
        probe = pool.submit(bind, unbound)
        fail_during(unbound, "INIT_HCA")
        assert not probe.result()
    assert "card stopped: catastrophic error" in unbound.guest.log(mark)


def test_a_slow_first_reply_is_waited_for(unbound):
    for ms in (150, 1500):
        unbound.set("command-fault", f"NOP,action=delay,ms={ms}")
        mark = unbound.guest.mark()
        assert bind(unbound)
        assert "MSI-X does not work" not in unbound.guest.log(mark)
        unbind(unbound)


def test_local_memory_is_stopped_with_its_own_command(lab):
    hca = lab.hcas[0]
    before = stat(hca, "command-DISABLE_LAM")
    unbind(hca)
    assert stat(hca, "command-DISABLE_LAM") == before + 1
    assert not stat(hca, "command-SYS_DIS")
    assert bind(hca)

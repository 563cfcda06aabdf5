# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A card fails or is reset just when somebody is in the middle of something."""

import contextlib
import json

import pytest

from harness.cq_lab import driver_counter
from harness.failing import (answers, coming_back, fail, fail_during, health,
                             hold, reset_by_the_pci_core, spinning,
                             staying_dead, stop, strike)
from harness.waiting import eventually
from lab import Lab, pair

pytestmark = pytest.mark.early

_SECOND_CPU = "/sys/devices/system/cpu/cpu1/online"
_WORK_CPUS = "/sys/devices/virtual/workqueue/cpumask"


@pytest.fixture(scope="module")
def lab():
    # Poison shows a use of freed memory, and the IOMMU shows DMA to it.
    with Lab(pair("sinai", "tavor", iommu=True,
                  kernel_args=("slub_debug=FZP",))) as lab:
        yield lab


@pytest.fixture(params=[1, -1], ids=["mem-free", "tavor"])
def ports(lab, request):
    """The first is the one whose card fails."""
    answers(*lab.ports)
    return lab.ports[::request.param]


def test_pollers_spin_on_empty_cqs(ports):
    hca = ports[0].hca
    with spinning(hca):
        for _ in range(3):
            strike(hca)


def set_mode(ports, mode):
    for port in ports:
        port.run(f"set -e; ip link set {port.netdev} down; ip link set "
                 f"{port.netdev} type ipoib mode {mode}; ip link set "
                 f"{port.netdev} up")


def test_ipoib_is_accepting_a_connection(ports):
    passive, active = ports
    set_mode(ports, "connected")
    # On a second CPU, IPoIB would be done with its QP before the driver is.
    passive.guest.write(_SECOND_CPU, 0)
    hold(passive.hca, "RST2INIT_QP")
    ping = active.start(f"exec ping -i 0.2 {passive.ip}")
    with coming_back(passive.hca):
        fail_during(passive.hca, "RST2INIT_QP")
    passive.guest.write(_SECOND_CPU, 1)
    ping.stop()
    answers(active, passive)
    # Taking the interfaces down reaps what is left of the connections.
    set_mode(ports, "datagram")
    answers(active, passive)


@contextlib.contextmanager
def slow_work_queues(guest):
    """They get only what a real-time loop leaves of CPU 1."""
    guest.write(_WORK_CPUS, 2)
    loop = guest.start("exec taskset -c 1 chrt -f 1 sh -c "
                       "'echo looping; while :; do :; done'")
    try:
        loop.expect("looping")
        yield
    finally:
        loop.stop()
        guest.write(_WORK_CPUS, 3)


def test_ipoib_goes_down_on_a_stopped_card(ports):
    port, peer = ports
    with staying_dead(port.hca):
        stop(port.hca)
        with slow_work_queues(port.guest):
            port.run(f"taskset -c 0 ip link set {port.netdev} down")
    port.run(f"ip link set {port.netdev} up")
    answers(port, peer)


def test_the_pci_core_resets_the_card(ports):
    hca = ports[0].hca
    resets = driver_counter(hca, "resets")
    with coming_back(hca):
        reset_by_the_pci_core(hca)
    answers(*ports)
    assert driver_counter(hca, "resets") == resets + 1
    assert json.loads(health(hca, "diagnose"))["state"] == "running"


def test_it_does_so_while_the_driver_is_at_it_too(ports):
    hca = ports[0].hca
    with coming_back(hca):
        hold(hca, "INIT_HCA")
        fail(hca)
        eventually(lambda: hca.get("held-commands"), ["INIT_HCA"])
        for _ in range(2):
            reset_by_the_pci_core(hca)
    answers(*ports)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Hosts with other processors: arm64, pages of 64 KiB, and big-endian bytes."""

import pytest

from harness.cq_lab import FIXED_SIZES, driver_counter, stat
from harness.cq_stress import Stress
from harness.failing import answers, strike
from harness.provider import INTERFACES, Survivor, check
from harness.scenarios import SCENARIOS
from harness.victims import LastPolls
from lab import Lab, pair

pytestmark = pytest.mark.soak
# uname -m, and the page size
HOSTS = {"arm64": ("aarch64", 4), "ppc64el": ("ppc64le", 64),
         "s390x": ("s390x", 4)}
# A process on s390x cannot ring a doorbell with a plain store.
KERNEL_ONLY = ("ibstat", "smpquery", "perfquery", "ipoib_ping", "ipoib_tcp")


@pytest.fixture(scope="module")
def lab(request):
    with Lab(pair("tavor", "arbel", arch=request.param, cpus=1,
                  params=FIXED_SIZES)) as lab:
        yield lab


each_host = pytest.mark.parametrize("lab", HOSTS, indirect=True)


@each_host
def test_the_host_is_what_it_is_meant_to_be(lab):
    guest = lab.guests[0]
    machine, page_kib = HOSTS[guest.spec.arch]
    assert guest.out("uname -m") == machine
    assert guest.out("grep -m1 KernelPageSize /proc/self/smaps").split()[1] \
        == str(page_kib)


@each_host
def test_scenarios(lab):
    names = KERNEL_ONLY if lab.guests[0].spec.arch == "s390x" else SCENARIOS
    for name in names:
        print(name)
        SCENARIOS[name](*lab.ports)
        SCENARIOS[name](*reversed(lab.ports))


@each_host
def test_kernel_resizes_under_traffic(lab):
    for hca in lab.hcas:
        before = stat(hca, "resizes-nonempty")
        with Stress(hca, entries=255, qps=4) as stress:
            stress.clean("shake", resizes=300)
            stress.clean("shake", resizes=30, largest=15)
            report = stress.clean("pass", messages=100)
            assert stress.on_card("resizes") == report["resizes"]
        assert stat(hca, "resizes-nonempty") - before >= 30
        assert driver_counter(hca, "cqes_migrated")


@each_host
def test_ipoib_outlives_a_reset(lab):
    for hca in lab.hcas:
        strike(hca)
        answers(*lab.ports)


@pytest.mark.parametrize("lab", ["arm64", "ppc64el"], indirect=True)
def test_our_provider_grows_cqs_and_outlives_a_reset(lab):
    for port, peer in (lab.ports, lab.ports[::-1]):
        for options in INTERFACES.values():
            assert "received: 2560" in check(port.hca, "join", **options)
        program = Survivor(port, peer, sleep=1)
        program.await_completions(len(Survivor.TRUE))
        strike(port.hca)
        answers(port, peer)
        program.answers()
        program.end()


@pytest.mark.parametrize("lab", ["arm64", "ppc64el"], indirect=True)
def test_libmthca_is_told_of_a_reset_and_can_go_on(lab):
    lab.guests[0].use_provider("stock")
    for hca in lab.hcas:
        requests = {"sends": 3, "receives": 3}
        told = LastPolls(hca, sleep=1, batch=1, **requests)
        later = LastPolls(hca, fork=1, **requests)
        told.await_completions(6)
        strike(hca)
        assert told.outcome()[:2] == (6, 0)
        answers(*lab.ports)
        later.go_on()
        later.await_completions(6)
        later.job.stop()
    lab.guests[0].use_provider(None)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The manual's sample connects again after each reset, with nothing tuned."""

import contextlib
import re
import textwrap

import pytest

from harness.debug_guest import forms
from harness.failing import answers, coming_back, fail
from harness.victims import MPI_PACKAGES
from harness.waiting import eventually
from lab import PROVIDERS, Lab, cache, pair

pytestmark = pytest.mark.early

_WORKS = r"^connection {} works, with the keys (.*)"


def test_the_manual_quotes_the_sample():
    page = (cache.CHECKOUT
            / "Documentation/infiniband/mthca/programs.rst").read_text()
    sample = (cache.CHECKOUT / "samples/mthca/reconnect.c").read_text()
    quote, = re.findall(r"code-block:: c\n\n((?:(?:  .*)?\n)+)", page)
    for function in textwrap.dedent(quote).strip().split("\n\nstatic"):
        assert function.split() and (" ".join(function.split())
                                     in " ".join(sample.split()))


@contextlib.contextmanager
def untuned(**host):
    with Lab(pair("sinai", "tavor", guests=2, cpus=1, **host),
             up="driver") as lab:
        lab.start_opensm(tuned=False)
        lab.start_ipoib()
        yield lab


def reconnect_after_each_reset(lab, resets=5):
    """Each card has a client and a server, and both cards fail."""
    servers = [port.start(f"exec reconnect listen {port.ip} 7471")
               for port in lab.ports]
    for server in servers:
        server.expect("listening")
    clients = [port.start(f"exec reconnect connect {peer.ip} 7471")
               for port, peer in (lab.ports, lab.ports[::-1])]
    keys = [client.expect(_WORKS.format(1))[1] for client in clients]

    for number in range(2, resets + 2):
        with coming_back(lab.hcas[0]), coming_back(lab.hcas[1]):
            for hca in lab.hcas:
                fail(hca)
        assert [client.expect(_WORKS.format(number))[1]
                for client in clients] == keys
    assert all(job.status is None for job in clients + servers)
    for job in clients + servers:
        job.stop()
    assert [job.stdout.count("broken") for job in clients] == 2 * [resets]


@pytest.mark.parametrize("provider", PROVIDERS)
@forms("resets", 2, 5)
def test_it_moves_data_through_the_regions_that_it_had(provider, resets):
    with untuned(provider=provider) as lab:
        reconnect_after_each_reset(lab, resets)


def start_ibacm(port):
    job = port.start("mkdir -p /run/lock; exec ibacm -P")
    port.until(f"ib_acme -f i -d {port.ip} | grep -q dlid")
    return job


def ask_ibacm(port, address):
    return port.run(f"ib_acme -f i -d {address}", check=False).output


@pytest.mark.soak
def test_ibacm_carries_on():
    """Its second daemon starts late, so the first has to ask over its QP."""
    with untuned(packages=MPI_PACKAGES) as lab:
        port, peer = lab.ports
        daemon = start_ibacm(port)
        reconnect_after_each_reset(lab)
        start_ibacm(peer)
        for here, there in (lab.ports, lab.ports[::-1]):
            eventually(lambda: f"dlid: {there.lid}\n"
                       in ask_ibacm(here, there.ip))
        assert daemon.status is None


@pytest.mark.soak
def test_under_libmthca_ibacm_answers_and_holds_up_nobody():
    """Its UD QP is lost, so it has no path to give until it is restarted."""
    with untuned(packages=MPI_PACKAGES, provider="stock") as lab:
        daemons = [start_ibacm(port) for port in lab.ports]
        both_ways = (lab.ports, lab.ports[::-1])
        for port, peer in both_ways:
            assert f"dlid: {peer.lid}\n" in ask_ibacm(port, peer.ip)

        reconnect_after_each_reset(lab)
        for port, peer in both_ways:
            answers(port, peer)
            for address in (peer.ip, "10.0.0.77"):
                assert "No data available" in ask_ibacm(port, address)
        assert all(daemon.status is None for daemon in daemons)

        for port, daemon in zip(lab.ports, daemons):
            daemon.stop()
            start_ibacm(port)
        for port, peer in both_ways:
            assert f"dlid: {peer.lid}\n" in ask_ibacm(port, peer.ip)

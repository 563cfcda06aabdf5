# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The clients that ask their peers to send with invalidate, and their servers.

Each guest has a card of each generation.
"""

import contextlib
import re

import pytest

from harness.admission import refused, set_fast_reg
from harness.cq_lab import driver_counter, stat, switched
from harness.ulps import fio, iser, nfs, nvme, srp
from harness.ulps.pairs import GENERATIONS, MIB, ends
from lab import Card, Host, Lab

soak = pytest.mark.soak
SIZE = 4 * MIB
NEWER_PEER = {"send-with-invalidate": True}
# The driver's name for each client, and what sets its server up
CLIENTS = {
    "the NVMe host": lambda *ports: nvme.exported(*ports, SIZE),
    "the NFS client": nfs.exported,
    "the iSER initiator": lambda *ports: iser.exported(*ports, SIZE)}


def start(kinds, first, second, **host):
    """first and second are the guests' parameters."""
    return Lab([Host([Card(old, "c0"), Card(new, "c1")], params=params, cpus=1,
                     **host)
                for (old, new), params in zip(kinds, (first, second))])


def one_generation(quick):
    return pytest.mark.parametrize("generation", [
        pytest.param(each, marks=() if each == quick else soak)
        for each in GENERATIONS])


class TestWithOneHostAtItsDefaults:
    """The first guest has no parameter, and the second has fast_reg=1."""

    @pytest.fixture(scope="class", params=[
        pytest.param(("debian", False), id="debian"),
        pytest.param(("debian", True), id="other-cards", marks=soak),
        *(pytest.param((name, False), id=name, marks=soak)
          for name in ("debian-6.1", "newest"))])
    def lab(self, request):
        kernel, swapped = request.param
        kinds = [("arbel-compat", "sinai"), ("tavor", "arbel")]
        with start(kinds[::-1] if swapped else kinds, {}, {"fast_reg": 1},
                   kernel=kernel) as lab:
            yield lab

    @one_generation("memfree")
    @pytest.mark.parametrize("client", CLIENTS)
    def test_its_client_is_refused(self, lab, generation, client):
        plain, server = ends(lab, generation)
        with CLIENTS[client](plain, server) as connect:
            for peer in ({}, NEWER_PEER):
                with switched(server.hca, peer):
                    assert plain.run(connect, 30, check=False).status
        assert len(re.findall(
            f"{plain.hca.pci}: {client} is refused: .*invalidate.*fast_reg=1",
            plain.guest.log())) == 1

    @one_generation("memfree")
    def test_its_nvme_host_is_let_in_and_out_under_load(self, lab, generation):
        client, server = ends(lab, generation)
        resets = stat(client.hca, "resets")
        with nvme.exported(client, server, SIZE) as connect:
            assert client.run(connect, 30, check=False).status
        assert "nvme_rdma invites_invalidation" in refused(client.hca)

        set_fast_reg(client.hca, 1)
        assert not refused(client.hca)
        with nvme.disk(client, server, SIZE) as path:
            job = fio.start(client, path, SIZE, block=4096)
            set_fast_reg(client.hca, "auto")
            fio.finish(job, SIZE)
            fio.verify(client, path, SIZE, block=4096)
        with nvme.exported(client, server, SIZE) as connect:
            assert client.run(connect, 30, check=False).status
        assert stat(client.hca, "resets") == resets

    @one_generation("tavor")
    def test_its_iser_is_admitted_with_a_global_key(self, lab, generation):
        """The same target does invalidate for the usual initiator."""
        client, server = ends(lab, generation)

        def invalidations(option):
            before = [driver_counter(server.hca, "send_with_inv_as_send"),
                      driver_counter(client.hca, "invalidations")]
            client.run(f"modprobe ib_iser {option}")
            with iser.disk(client, server, SIZE) as path:
                fio.verify(client, path, SIZE)
            client.until("modprobe -r ib_iser")
            assert driver_counter(client.hca, "invalidations") > before[1]
            return driver_counter(server.hca,
                                  "send_with_inv_as_send") - before[0]

        client.until("modprobe -r ib_iser")
        assert not invalidations("always_register=N")
        assert not [line for line in refused(client.hca) if "ib_iser" in line]
        set_fast_reg(client.hca, 1)
        assert invalidations("")
        set_fast_reg(client.hca, "auto")

    @one_generation("tavor")
    @pytest.mark.parametrize("protocol", [nfs, nvme, iser],
                             ids=["nfs", "nvme", "iser"])
    def test_its_server_works(self, lab, generation, protocol):
        server, client = ends(lab, generation)
        before = driver_counter(server.hca, "send_with_inv_as_send")
        with contextlib.ExitStack() as stack:
            path = (f"{stack.enter_context(nfs.mounted(client, server))}/file"
                    if protocol is nfs else
                    stack.enter_context(protocol.disk(client, server, SIZE)))
            fio.verify(client, path, SIZE, block=4096)
        if protocol is not iser:
            assert driver_counter(server.hca, "send_with_inv_as_send") > before

    @one_generation(None)
    def test_a_newer_peer_is_named_as_the_cause(self, lab, generation):
        server, client = ends(lab, generation)
        mark = client.guest.mark()
        with nvme.exported(client, server, SIZE) as connect, \
                switched(server.hca, NEWER_PEER):
            assert client.run(connect, check=False).status
        assert re.search("of nvme_rdma .* peer most likely sends with "
                         "invalidate", client.guest.log(mark))


@soak
def test_srp_gets_a_key_to_all_memory_only_when_told(boot):
    cards = [Card("arbel", "c0"),
             Card("tavor", "c0", props={"hidden-ddr": True})]
    lab = boot([Host(cards, cpus=1)], up="subnet")
    (guest,), (target, initiator) = lab.guests, lab.ports
    with srp.exported(target, initiator, SIZE):
        description = srp.discover(initiator, target)
        assert srp.add_target(initiator, description, check=False).status
        assert "unsafe_global_rkey" not in guest.out("rdma resource show pd")
    assert re.search("ib_srp is refused a key to all memory.*fast_reg=0",
                     guest.log())

    lab.unload()
    guest.load(fast_reg=0)
    lab.start_opensm()
    with srp.disk(initiator, target, SIZE) as name:
        assert srp.has_global_key(initiator)
        fio.verify(initiator, f"/dev/{name}", SIZE)

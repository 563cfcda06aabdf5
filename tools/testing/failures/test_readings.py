# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A card that is unkind wherever a real one might be.

The stock driver has run on real cards, so it must pass too.  That shows that
each switch describes a card that may exist.
"""

import re

import pytest

from harness import family, snapshot
from harness.cq_lab import driver_counter, stat, switched
from harness.failing import answers, bind, strike, unbind
from harness.scenarios import SCENARIOS, both_ways
from harness.ulps import fio, srp
from harness.verbs import SPACES, Server, completions, connect, exchange
from lab import Card, Host, Lab, pair

pytestmark = pytest.mark.early

UNKIND = {
    **dict.fromkeys((
        "tables-wait-for-init-ib", "links-outrun-doorbells",
        "bridge-needs-order", "rings-need-mtt", "events-name-index",
        "eq0-takes-no-completions", "diag-rprt-kills", "strict-raw-sends",
        "ee-tables-take-room", "small-pages-only", "mtt-needs-alignment",
        "empty-write-fails", "resize-accepts-full", "resize-checks-key",
        "cq-fills-spare-slot", "arm-ignores-old-cqes", "arm-ignores-sequence-0",
        "error-cqe-per-doorbell", "receive-error-erratum",
        "start-refuses-msix", "error-outlasts-reset"), True),
    "resize-checks-fit": False, "flush-late-receives": False,
    # All but the three that the stock driver uses
    "silent-messages": 0xfffffff8,
}
DISK_BYTES = 4 << 20
QUICK = "ours:tavor:arbel"


@pytest.fixture(scope="module", params=[
    QUICK, *(pytest.param(name, marks=pytest.mark.soak) for name in (
        "stock:tavor:arbel", "ours:arbel-compat:sinai",
        "stock:arbel-compat:sinai"))])
def lab(request):
    driver, *kinds = request.param.split(":")
    with Lab(pair(*kinds, props=UNKIND, driver=driver)) as lab:
        yield lab


@pytest.fixture(scope="module")
def server(lab):
    return Server(lab.guests[0])


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(lab, name):
    both_ways(name, *lab.ports)


@pytest.mark.parametrize("space, queue", [("kernel", 1), ("user", 2)])
def test_connections_have_scheduling_queues(lab, server, space, queue):
    with server.session(space) as verbs:
        qps = connect(*(verbs.open(hca).qp() for hca in lab.hcas))
        for qp, hca in zip(qps, lab.hcas):
            assert [each["scheduler"] for each in hca.get("qps")
                    if each["qpn"] == qp.qpn] == [queue]


def test_the_kernels_doorbell_records_lie_together(lab):
    records = [qp["send-record"] for qp in lab.hcas[1].get("qps")]
    assert 0 < max(records) < len(records) + len(lab.hcas[1].get("cqs"))


@pytest.mark.parametrize("space", SPACES)
def test_a_chain_that_fills_the_ring_has_an_end(lab, server, space):
    with server.session(space) as verbs:
        a, b = connect(*(verbs.open(hca).qp() for hca in lab.hcas))
        for _ in range(2):
            b.recv(16)
            a.send(16)
            assert a.send_cq.wait(16) == completions(16)
            assert len(b.recv_cq.wait(16)) == 16
        exchange(a, b)


@pytest.mark.parametrize("lab", [QUICK], indirect=True, scope="module")
class TestOurs:
    def test_it_says_what_it_does_without(self, lab):
        log = lab.guests[0].log()
        for hca in lab.hcas:
            assert f"{hca.pci}: MSI-X messages 3 do not arrive" in log
            assert f"{hca.pci}: the firmware does not survive DIAG_RPRT" in log
            assert snapshot.devinfo(hca)["num_comp_vectors"] == "1"
            assert not driver_counter(hca, "resets")
            assert stat(hca, "command-DIAG_RPRT") == 1

    @pytest.mark.parametrize("step", [
        pytest.param(1, id="mem-free", marks=pytest.mark.soak),
        pytest.param(-1, id="tavor")])
    def test_the_srp_target_does_without_empty_writes(self, lab, step):
        initiator, target = lab.ports[::step]
        mark = target.guest.mark()
        with srp.disk(initiator, target, DISK_BYTES) as disk:
            fio.verify(initiator, f"/dev/{disk}", DISK_BYTES)
        log = target.guest.log(mark)
        assert f"{target.hca.pci}: the card fails empty RDMA writes" in log
        assert "reconnect" not in log

    def test_the_cards_come_back_from_a_reset(self, lab):
        for hca in lab.hcas:
            resets = driver_counter(hca, "resets")
            strike(hca)
            assert driver_counter(hca, "resets") == resets + 1
            answers(*lab.ports)
            assert stat(hca, "command-DIAG_RPRT") == 1


class TestProbing:
    @pytest.fixture(scope="class")
    def lab(self):
        with Lab([Host([Card("tavor", "c0"), Card("sinai", "c0")], cpus=2)],
                 up="driver") as lab:
            yield lab

    @pytest.fixture(params=["tavor", "sinai"])
    def hca(self, request, lab):
        return family.card(lab, request.param)

    def probe(self, hca, settings):
        unbind(hca)
        mark = hca.guest.mark()
        with switched(hca, settings):
            assert bind(hca)
        return hca.guest.log(mark)

    def test_a_report_that_hangs_the_firmware(self, hca):
        log = self.probe(hca, {"diag-rprt-hangs": True})
        assert "DIAG_RPRT timed out after 3000 ms" in log
        assert "doing without its counters" in log
        hca.guest.run(f"cd {hca.sysfs}/infiniband/*/hw_counters && "
                      "test -e resets -a ! -e requester_error_cqes")

    @pytest.mark.parametrize("message", range(4))
    def test_any_one_message_can_be_done_without(self, lab, hca, message):
        log = self.probe(hca, {"silent-messages": 1 << message})
        assert f"MSI-X messages {message} do not arrive" in log
        assert sorted(snapshot.interrupts(hca).values()) == [
            str(each) for each in range(4) if each != message]

    def test_too_few_messages_leave_intx(self, hca):
        assert "trying INTx" in self.probe(hca, {"silent-messages": 0b1010})
        assert snapshot.interrupts(hca) == {"ib_mthca": "INTx"}

    def test_the_product_data_can_be_read(self, hca):
        text = hca.guest.out(f"lspci -vv -s {hca.pci}")
        assert re.search("Product Name: MT2.* InfiniHost", text)
        assert f"Serial number: {hca.guid:016X}" in text
        assert "checksum good" in text

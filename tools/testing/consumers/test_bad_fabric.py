# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Lost packets and malformed MADs."""

import pytest

from harness import scenarios
from harness.cq_lab import stat
from harness.debug_guest import EITHER_KERNEL, SEED, forms
from lab import Lab, pair
from lab.values import fields

pytestmark = pytest.mark.early


@pytest.fixture(scope="module", params=EITHER_KERNEL)
def lab(request):
    with Lab(pair("sinai", "tavor", **request.param)) as lab:
        yield lab


@pytest.fixture(params=[1, -1], ids=["to-tavor", "to-mem-free"])
def ports(lab, request):
    return lab.ports[::request.param]


@forms("rounds", 1, 10)
def test_rc_loses_nothing_to_loss_while_its_cq_is_resized(ports, rounds):
    """The receiver checks each message's number and contents."""
    sender, receiver = ports
    before = stat(sender.hca, "retransmissions")
    moved = stat(receiver.hca, "resizes-nonempty")
    sender.lose(10_000)
    try:
        for _ in range(rounds):
            scenarios.resize_cq(sender, receiver)
    finally:
        sender.lose(0)
    assert stat(sender.hca, "retransmissions") > before
    assert stat(receiver.hca, "resizes-nonempty") > moved


@forms("count", 300, 10_000)
def test_malformed_mads(ports, count):
    sender, receiver = ports
    guest, before = sender.guest, stat(receiver.hca, "command-MAD_IFC")
    mark = guest.mark()
    found = fields(guest.out(
        f"bad_mads {sender.hca.name} {receiver.lid} {SEED} {count}", 3000))
    assert int(found["sent"]) > count / 2
    assert found["bad_pkey_sent"] == "0"
    assert stat(receiver.hca, "command-MAD_IFC") - before > count / 20
    assert guest.log(mark).count("ib_mthca ") < 5 + count / 30
    scenarios.smpquery(sender, receiver)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Every scenario, on each card and with each driver.

The stock driver judges the model, and the same scenarios then judge ours.
"""

import itertools

import pytest

from harness.cq_lab import tavor_mode
from harness.scenarios import SCENARIOS, both_ways
from lab import CARDS, DRIVERS, Card, Host, Lab, pair

pytestmark = pytest.mark.early

SETUPS = {
    **{f"{card}-{driver}-{guests}guest": pair(card, guests=guests,
                                              driver=driver)
       for card in CARDS for driver in DRIVERS for guests in (1, 2)},
    **{f"{card}-ours-intx": pair(card, params={"msi_x": 0}) for card in CARDS},
    **{f"{card}-ours-iommu": pair(card, iommu=True) for card in CARDS},
    "tavor-arbel-ours-6.1": pair("tavor", "arbel", kernel="debian-6.1"),
    **{f"tavor-arbel-{driver}-newest": pair("tavor", "arbel", kernel="newest",
                                            driver=driver)
       for driver in DRIVERS},
    **{f"{card}-{peer}-ours": pair(card, peer)
       for card, peer in itertools.combinations(CARDS, 2)},
    **{f"{card}-ours-{peer}-stock": [Host([Card(card, "c0")]),
                                     Host([Card(peer, "c0")], "stock")]
       for card, peer in [*zip(CARDS, CARDS), *zip(CARDS, reversed(CARDS))]},
}
# test_readings.py runs them all on a Tavor with our driver.
MARKS = {
    "sinai-stock-1guest": (), "sinai-ours-intx": (),
    "arbel-ours-arbel-compat-stock": (),
    "tavor-arbel-ours-6.1": pytest.mark.kernels,
    "tavor-arbel-ours-newest": pytest.mark.kernels,
}


@pytest.fixture(scope="module", params=[
    pytest.param(name, marks=MARKS.get(name, pytest.mark.soak))
    for name in SETUPS])
def lab(request):
    with Lab(SETUPS[request.param]) as lab:
        yield lab


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(lab, name):
    a, b = ((tavor_mode(port.hca), port.guest.driver) for port in lab.ports)
    if a == b:
        SCENARIOS[name](*lab.ports)
    else:
        both_ways(name, *lab.ports)

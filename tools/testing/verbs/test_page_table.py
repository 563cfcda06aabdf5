# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""User regions take no more of the card's page table than they need."""

import pytest

from harness import page_table
from harness.cq_lab import GENERATIONS
from harness.family import card
from lab import DRIVERS, Card, Host, Lab

soak = pytest.mark.soak


@pytest.fixture(scope="module", params=[
    "debian", pytest.param("debian-6.1", marks=soak)])
def lab(request):
    cards = [Card(kind, props={"mtt-needs-alignment": True})
             for kind in GENERATIONS]
    host = Host(cards, kernel=request.param, params=page_table.SMALL_TABLE,
                cpus=1)
    with Lab([host], up="boot") as lab:
        yield lab


def loaded(lab, kind, driver="ours"):
    guest, = lab.guests
    guest.run("! test -d /sys/module/ib_mthca || rmmod ib_mthca")
    guest.load(driver, **page_table.SMALL_TABLE)
    return card(lab, kind)


@pytest.mark.parametrize("driver", DRIVERS)
def test_tavor_mode_aligns_ranges_until_the_table_is_full(lab, driver):
    """The card refuses any other, and the program then fails."""
    assert 0.45 <= page_table.filled(loaded(lab, "tavor", driver), 257) <= 0.51


def test_smaller_regions_use_the_gaps_between_aligned_ranges(lab):
    assert page_table.filled_with_gaps(loaded(lab, "tavor"), 257) >= 0.89


@soak
def test_mem_free_ranges_are_not_rounded_to_powers_of_two(lab):
    # The kernel keeps a sixteenth.
    assert 0.89 <= page_table.filled(loaded(lab, "arbel"), 257) <= 15 / 16


@soak
@pytest.mark.parametrize("kind", GENERATIONS)
def test_huge_pages_take_an_entry_for_each_256_kib(lab, kind):
    assert page_table.entries_for_huge_pages(loaded(lab, kind), 64) == 256

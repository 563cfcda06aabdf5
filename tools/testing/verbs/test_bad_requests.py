# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What a process or a kernel consumer gets wrong is refused, and harmless."""

from errno import EFAULT, EINVAL

import pytest

from harness.cq_lab import driver_counter, stat
from harness.debug_guest import DEBUG, HOURS, SEED, forms
from harness.verbs import (Layout, Refused, State, Type, completions, connect,
                           switched)
from lab import Lab, pair
from lab.values import fields

pytest_plugins = ["harness.verbs_fixtures"]
pytestmark = pytest.mark.debug

TRACING = "/sys/kernel/debug/tracing"
CREATING = "create_cq create_srq create_qp"
# The model holds the driver to these, but here they are a process's doing.
USERS_BREACHES = ("bad-record", "qp-state")


@pytest.fixture(scope="module")
def lab():
    hosts = pair("sinai", "tavor", props={"reject-poison": True}, **DEBUG)
    with Lab(hosts, up="subnet", lifetime=8 * HOURS) as lab:
        lab.stop_opensm()
        yield lab
        lab.unload()
        assert not lab.guests[0].scan_leaks()


def raw_verbs(hca, arguments, timeout=180):
    return fields(hca.guest.out(
        f"cd {hca.sysfs}/infiniband_verbs && for file in *; do "
        f"exec raw_verbs /dev/infiniband/$file {arguments}; done", timeout))


def errnos(hca, twist, verbs):
    found = raw_verbs(hca, f"{twist} {verbs}")
    return {int(found[verb]) for verb in verbs.split()}


def test_short_buffers_are_refused_and_not_overrun(hca):
    assert errnos(hca, "short-request", f"{CREATING} resize_cq") == {EINVAL}
    assert errnos(hca, "short-reply",
                  "get_context alloc_pd create_cq create_srq") == {EINVAL}


def test_an_unwritable_reply_leaves_no_object(hca):
    cqs = hca.get("cqs")
    assert errnos(hca, "unwritable-reply",
                  f"get_context alloc_pd {CREATING}") == {EFAULT}
    assert len(hca.get("cqs")) == len(cqs)


def test_another_contexts_pd_is_refused(hca):
    assert errnos(hca, "foreign-pd", "create_cq") == {EINVAL}


def test_a_doorbell_index_past_the_end_maps_nothing(lab):
    hca = lab.hcas[0]
    mark = hca.guest.mark()
    assert errnos(hca, "index-beyond", CREATING) == {EINVAL}
    assert hca.guest.log(mark).count(
        "doorbell index 32768 is above the limit of 32767") == 3


def test_a_query_leaves_no_byte_unset(card):
    rc, ud = card.qp(), card.qp(Type.UD)
    ud.to_init()
    assert rc.query()["unset"] == ud.query()["unset"] == 0


def test_a_wide_psn_is_cut_and_spills_nowhere(card):
    qp = card.qp()
    qp.to_init()
    qp.to_rtr(qp, psn=0xff123456, min_rnr_timer=2)
    qp.to_rts(psn=0xff123456)
    found = qp.query()
    assert (found["psn"], found["min_rnr_timer"]) == (0x123456, 2)


@pytest.mark.parametrize("bad", [{"layout": Layout(sges=40)}, {"opcode": 99}],
                         ids=["sges", "opcode"])
def test_a_rejected_post_leaves_the_chain_whole(card, bad):
    a, b = connect(card.qp(), card.qp())
    with switched(card.hca, "pause-sends"):
        for n in range(2):
            b.recv(id=n)
            a.send(id=n)
            with pytest.raises(Refused):
                b.recv(layout=Layout(sges=40))
            with pytest.raises(Refused):
                a.send(**bad)
    assert a.send_cq.wait(2) == completions(2)
    assert b.recv_cq.wait(2) == completions(2, length=8)


def test_a_deep_qp_needs_no_receive_queue(card):
    qp = card.qp(srq=card.srq(), max_send_wr=2048)
    connect(qp, card.qp())
    qp.modify(State.RESET)
    assert qp.query()["max_recv_wr"] == 0


def test_an_address_handle_can_be_queried(card):
    assert card.ah(dlid=77).granted["dlid"] == 77


def refusals(guest):
    """The tracepoint misses none."""
    found = fields(guest.read(f"{TRACING}/per_cpu/cpu0/stats"))
    return int(found["entries"]) + int(found["overrun"])


@forms("calls", 2500, 1_000_000)
def test_fuzzed_calls(hca, calls):
    """Those that the core refuses by itself do not count."""
    guest = hca.guest
    guest.run(f"echo 1 >{TRACING}/events/mthca/mthca_refusal/enable; "
              f"echo >{TRACING}/trace")
    pages, mark = stat(hca, "icm-pages"), guest.mark()
    outcomes, seed, succeeded = {}, SEED, 0
    while (reached := succeeded + refusals(guest)) < calls:
        batch = min(max(calls - reached, 1000), 50_000)
        for verb, counts in raw_verbs(hca, f"fuzz {seed} {batch}",
                                      HOURS).items():
            good, bad = outcomes.get(verb, (0, 0))
            more_good, more_bad = map(int, counts.split())
            outcomes[verb] = (good + more_good, bad + more_bad)
        succeeded = sum(good for good, _ in outcomes.values())
        seed += 1000
        guest.allow_breaches(*USERS_BREACHES)
        # A wild address may be that of a page which is registered already.
        guest.allow_overlapping_dma()
        guest.check()
    guest.run(f"echo 0 >{TRACING}/events/mthca/mthca_refusal/enable")

    made = sum(map(sum, outcomes.values()))
    print(f"{made} calls, {reached} in the driver, {succeeded} succeeded:",
          outcomes)
    assert 3 * succeeded >= made
    assert len(outcomes) == 21 and all(map(all, outcomes.values())), outcomes
    assert "card stopped" not in guest.log(mark)
    assert not driver_counter(hca, "resets")
    assert stat(hca, "icm-pages") == pages

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The rules of fast registration, on a card whose caches serve stale keys."""

import errno
import re

import pytest

from harness.cq_lab import (GENERATIONS, driver_counter, stat, switched,
                            tavor_mode)
from harness.family import card
from harness.fast_reg import (FENCE, LOCAL_WRITE, MAX_PAGES, PAGE, QPS_ERR,
                              QPS_RESET, REMOTE_READ, REMOTE_WRITE, SIGNALLED,
                              Completion, Done, Op, Rig, Status, add,
                              driver_without)
from harness.kmod import request
from harness.waiting import eventually
from lab import Card, Host, Lab

STALE_KEYS = ("old-pages", "new-pages", "nothing")
NEW = 7
ZERO_BASED, ON_DEMAND = 1 << 5, 1 << 6


def start(kernel_name, kinds):
    cards = [Card(kind, f"c{n // 2}") for n, kind in enumerate(kinds)]
    lab = Lab([Host(cards, kernel=kernel_name,
                    params={"fast_reg": 1, "catas_reset_disable": 1})],
              up="subnet")
    lab.stop_opensm()
    return lab


def rig_for(lab, kind):
    hca = card(lab, kind)
    return Rig(hca, lab.hcas[lab.hcas.index(hca) ^ 1])


def reload(lab, **how):
    lab.guests[0].unload()
    lab.guests[0].load(**how)
    lab.start_opensm()
    lab.stop_opensm()


class TestRules:
    @pytest.fixture(scope="class", params=[
        pytest.param(("debian", ("tavor", "sinai")), id="debian"),
        pytest.param(("debug", ("arbel-compat", "arbel")), id="debug",
                     marks=pytest.mark.soak)])
    def lab(self, request):
        with start(*request.param) as lab:
            yield lab

    @pytest.fixture(scope="class", params=[0, 1], ids=["ddr", "memfree"])
    def loaded(self, lab, request):
        with rig_for(lab, lab.hcas[request.param].kind) as rig:
            yield rig

    @pytest.fixture
    def rig(self, loaded):
        loaded.prepare(links=2)
        return loaded

    @pytest.mark.parametrize("page_size", [PAGE, 16 * PAGE])
    def test_key_reaches_the_mapped_bytes_only(self, rig, page_size):
        key = rig.register(first=5, pages=3, offset=100, page_size=page_size)
        length = 3 * page_size - 100
        rig.call("fill", peer=1, byte=7)
        assert not rig.reaches(key, address=99)
        assert not rig.reaches(key, address=100 + length)
        assert rig.reaches(key, address=100, length=page_size - 90)
        assert rig.runs() == [(4 * page_size, 10, 7),
                              (5 * page_size + 100, page_size - 100, 7)]

    def test_largest_region(self, rig):
        key = rig.register(first=MAX_PAGES - 1, pages=MAX_PAGES)
        rig.call("fill", peer=1, byte=7)
        assert rig.reaches(key, address=MAX_PAGES * PAGE - 2, length=2)
        assert rig.runs() == [(PAGE - 2, 2, 7)]

    def test_mapping_stops_where_the_region_is_full(self, rig):
        rig.call("alloc", region=2, pages=3)
        assert rig.call("map", region=2, first=9, pages=5)["mapped"] == 3

    def test_rights_change_with_each_registration(self, rig):
        for access in (REMOTE_READ, LOCAL_WRITE | REMOTE_WRITE, 0):
            key = rig.map()
            rig.execute(add(Op.REG_MR, access=access))
            assert rig.reaches(key, opcode=Op.READ) == (access == REMOTE_READ)
            assert rig.reaches(key) == bool(access & REMOTE_WRITE)
            rig.execute(add(Op.LOCAL_INV, key=key))

    def test_no_access_flag_is_ignored(self, rig):
        rig.map(offset=100)
        for flag in (ZERO_BASED, ON_DEMAND):
            reply = rig.offer(add(Op.REG_MR, access=LOCAL_WRITE | flag))
            assert reply["status"] == -errno.EINVAL
        key = rig.map()
        rig.execute(add(Op.REG_MR,
                        access=LOCAL_WRITE | REMOTE_WRITE | ZERO_BASED))
        assert rig.reaches(key, address=0)

    def test_next_request_may_use_the_key(self, rig):
        rig.call("fill", byte=3)
        key = rig.map(first=1, pages=2)
        rig.execute(add(Op.REG_MR),
                    add(Op.WRITE, lkey=key, address=0, length=2 * PAGE))
        assert rig.runs(peer=True) == [(0, 2 * PAGE, 3)]

    def test_next_mapping_leaves_the_live_one_alone(self, rig):
        """iSER maps, and only then invalidates and registers."""
        old = rig.register(first=1)
        new = rig.map(first=2)
        rig.call("fill", peer=1, byte=7)
        assert rig.reaches(old) and not rig.reaches(new)
        rig.execute(add(Op.LOCAL_INV, key=old), add(Op.REG_MR))
        assert rig.reaches(new, length=2) and not rig.reaches(old)
        assert rig.runs() == [(PAGE, 1, 7), (2 * PAGE, 2, 7)]

    def test_key_that_is_changed_after_mapping(self, rig):
        """The NVMe host and the NFS client add 1, and do not look again."""
        neighbour = rig.register(region=1)
        rig.map()
        key = rig.call("region", advance=1)["key"]
        rig.execute(add(Op.REG_MR))
        assert rig.reaches(key)
        rig.execute(add(Op.LOCAL_INV, key=key))
        assert not rig.reaches(key) and rig.reaches(neighbour)

    def test_key_with_any_low_byte(self, rig):
        """RDS picks one, and reads the key again after posting."""
        rig.map()
        rig.call("region", advance=77)
        rig.execute(add(Op.REG_MR))
        assert rig.reaches(rig.call("region")["key"])

    def test_key_that_comes_round_finds_the_new_pages(self, rig):
        key = rig.register(first=1)
        rig.call("fill", peer=1, byte=7)
        assert rig.reaches(key)
        rig.run(request("map", first=2), request("region", iova=0))
        rig.execute(add(Op.LOCAL_INV, key=key), add(Op.REG_MR))
        assert rig.reaches(rig.call("region")["key"], length=2)
        assert rig.runs() == [(PAGE, 1, 7), (2 * PAGE, 2, 7)]

    def test_first_registration_waits_for_a_sync(self, rig):
        """The card has seen the entry empty, and may remember it so."""
        rig.map()
        with rig.syncs_held():
            rig.post(add(Op.REG_MR))
            rig.await_sync()
            assert not rig.take()
        assert len(rig.take(1)) == 1

    def test_freeing_a_live_region_revokes_its_key(self, rig):
        key = rig.register()
        assert rig.reaches(key)
        rig.call("free")
        assert not rig.reaches(key)

    @pytest.mark.parametrize("direct", [False, True])
    @pytest.mark.parametrize("reading", STALE_KEYS)
    def test_key_is_dead_once_that_is_reported(self, rig, reading, direct):
        rig.prepare(links=1, direct=direct)
        with switched(rig.hca, {"stale-key": reading}):
            report = rig.call("revoke", rounds=20)
        assert (report["refused"], report["overwritten"]) == (20, 0)

    def test_key_dies_though_nobody_waits(self, rig):
        """As after an SRP initiator's last command."""
        rig.prepare(links=1, direct=True)
        key = rig.register()
        with rig.syncs_held():
            assert rig.reaches(key)
            rig.post(add(Op.LOCAL_INV, key=key, flags=0))
            rig.await_sync()
            assert rig.reaches(key)
        eventually(lambda: rig.reaches(key), False)

    @pytest.mark.parametrize("action", ["hold-before", "hold-after"])
    def test_only_later_completions_of_the_qp_wait(self, rig, action):
        key = rig.register()
        rig.map()
        rig.call("fill", byte=3)
        with rig.syncs_held(action):
            rig.post(add(Op.WRITE, id=1, length=1),
                     add(Op.LOCAL_INV, id=2, key=key), add(Op.REG_MR, id=3))
            rig.post(add(Op.WRITE, id=4, length=2))
            rig.await_sync()
            rig.execute(add(Op.WRITE), link=1)
            assert rig.take(1) == [Completion(1, Status.SUCCESS, Done.WRITE)]
            eventually(lambda: rig.runs(peer=True), [(0, 2, 3)])
            assert rig.reaches(rig.call("region")["key"])
            assert not rig.take()
        assert rig.take(3) == [Completion(2, Status.SUCCESS, Done.LOCAL_INV),
                               Completion(3, Status.SUCCESS, Done.REG_MR),
                               Completion(4, Status.SUCCESS, Done.WRITE)]

    def test_a_key_that_the_card_may_remember_is_not_sent_on(self, rig):
        key = rig.register()
        with rig.syncs_held():
            embargo(rig, key)
            rig.execute(add(Op.WRITE), link=1)
            assert not rig.runs(peer=True)
        assert [each[:2] for each in rig.take(2)] == [(2, Status.SUCCESS),
                                                      (4, Status.SUCCESS)]
        assert rig.runs(peer=True) == [(0, 1, 3)]

    def test_errors_and_a_drain_follow_the_completions_that_wait(self, rig):
        key = rig.register()
        with rig.syncs_held():
            delay_a_completion(rig, key)
            rig.post(add(Op.WRITE, id=3, length=1, key=0), add(Op.WRITE, id=4))
            drain = rig.start("drain")
            eventually(lambda: "error" in [qp["state"] for qp
                                           in rig.hca.get("qps")], True)
            assert not rig.take() and drain.status is None
        drain.wait()
        taken = [each[:2] for each in rig.take()]
        assert taken[0] == (2, Status.SUCCESS) and taken[2:] == FLUSHED[3:]
        assert taken[1] in ((3, Status.REFUSED), (3, Status.FLUSHED))
        assert not rig.reaches(key)

    def test_reset_forgets_the_completions_that_wait(self, rig):
        key = rig.register()
        with rig.syncs_held():
            delay_a_completion(rig, key)
            rig.run(request("state", to=QPS_RESET), "connect")
            rig.execute(add(Op.WRITE))
        rig.execute(add(Op.LOCAL_INV, key=key))
        assert not rig.take()

    def test_sync_in_progress_does_not_count(self, rig):
        keys = [rig.register(region) for region in (0, 1)]
        with rig.syncs_held("hold-after"):
            rig.post(add(Op.LOCAL_INV, key=keys[0]))
            rig.await_sync()
            assert rig.reaches(keys[1])
            rig.post(add(Op.LOCAL_INV, key=keys[1]), link=1)
            rig.hca.set("release-commands", True)
            assert len(rig.take(1)) == 1
            rig.await_sync()
            assert not rig.take(link=1)
        assert len(rig.take(1, link=1)) == 1
        assert not rig.reaches(keys[1])

    def test_waiting_qps_share_a_sync(self, rig):
        rig.prepare(links=4)
        keys = [rig.register(region) for region in range(4)]
        counters = ("invalidations", "invalidation_syncs")
        before = [driver_counter(rig.hca, name) for name in counters]
        on_card = stat(rig.hca, "command-SYNC_TPT")
        with rig.syncs_held():
            for link, key in enumerate(keys):
                rig.post(add(Op.LOCAL_INV, key=key), link=link)
                rig.await_sync()
        assert all(rig.take(1, link=link) for link in range(4))
        assert stat(rig.hca, "command-SYNC_TPT") - on_card == 2
        assert [driver_counter(rig.hca, name) - old
                for name, old in zip(counters, before)] == [4, 2]

    def test_other_work_causes_no_sync(self, rig):
        before = stat(rig.hca, "command-SYNC_TPT")
        rig.execute(*[add(Op.WRITE, length=8)] * 8)
        rig.run("drain", "close")
        assert stat(rig.hca, "command-SYNC_TPT") == before

    def test_error_flushes_what_is_under_embargo(self, rig):
        key = rig.register()
        assert rig.reaches(key)
        with rig.syncs_held():
            embargo(rig, key)
            rig.call("state", to=QPS_ERR)
        assert_flushed(rig)
        assert not rig.reaches(key)

    def test_failed_request_flushes_what_is_under_embargo(self, rig):
        key = rig.register()
        with rig.syncs_held():
            with switched(rig.hca, {"pause-sends": True}):
                rig.post(add(Op.WRITE, id=9, length=1, key=0))
                embargo(rig, key)
            assert [each[:2] for each in rig.take(1)] == [(9, Status.REFUSED)]
        assert_flushed(rig)

    def test_drain_waits_for_what_is_under_embargo(self, rig):
        key = rig.register()
        with rig.syncs_held():
            embargo(rig, key)
            drain = rig.start("drain")
            eventually(lambda: "error" in [qp["state"] for qp
                                           in rig.hca.get("qps")], True)
            assert drain.status is None
        drain.wait()
        assert [each[:2] for each in rig.take()] == FLUSHED

    def test_reset_forgets_what_is_under_embargo(self, rig):
        key = rig.register()
        assert rig.reaches(key)
        with rig.syncs_held():
            embargo(rig, key)
            rig.run(request("state", to=QPS_RESET), "connect")
            rig.execute(add(Op.WRITE))
        rig.post(add(Op.LOCAL_INV, id=7, key=rig.call("region")["key"]))
        assert rig.take(1) == [Completion(7, Status.SUCCESS, Done.LOCAL_INV)]
        assert not rig.reaches(key)
        assert not rig.runs(peer=True) and not rig.take()

    def test_destroy_forgets_what_is_under_embargo(self, rig):
        key = rig.register()
        assert rig.reaches(key)
        with rig.syncs_held():
            embargo(rig, key)
            rig.call("close")
        rig.execute(add(Op.LOCAL_INV, key=rig.call("region")["key"]), link=1)
        assert not rig.reaches(key)
        assert not rig.runs(peer=True) and not rig.take()

    def test_qp_in_error_registers_nothing(self, rig):
        key = rig.map()
        rig.call("state", to=QPS_ERR)
        rig.post(add(Op.REG_MR, id=1))
        assert [each[:2] for each in rig.take(1)] == [(1, Status.FLUSHED)]
        assert not rig.reaches(key)

    def test_full_queue_registers_nothing(self, rig):
        key = rig.map()
        with switched(rig.hca, {"pause-sends": True}):
            reply = rig.offer(*[add(Op.WRITE)] * 32, add(Op.REG_MR, id=1))
        assert (reply["status"], reply["refused"]) == (-errno.ENOMEM, 1)
        assert len(rig.take(32)) == 32
        assert not rig.reaches(key)

    def test_bad_requests_are_named_and_change_nothing(self, rig):
        key = rig.register()
        rig.call("alloc", region=2)
        mark = rig.guest.mark()
        cases = {
            "no region in the QP's PD has key":
                [add(Op.LOCAL_INV, id=1, key=key ^ 1 << 30)],
            "not from ib_alloc_mr": [add(Op.REG_MR, id=1, region=3)],
            "longer than what was mapped": [add(Op.REG_MR, id=1, region=2)],
            "lie differently within a page":
                [request("region", iova=1), add(Op.REG_MR, id=1)],
        }
        if not tavor_mode(rig.hca):
            cases["more than the key's low byte"] = [
                add(Op.REG_MR, id=1, key=key ^ 0x100)]
        for chain in cases.values():
            reply = rig.offer(add(Op.WRITE, id=9), *chain, add(Op.WRITE, id=2))
            assert (reply["status"], reply["refused"]) == (-errno.EINVAL, 1)
            assert [each.id for each in rig.take(1)] == [9]
        log = rig.guest.log(mark)
        assert not [cause for cause in cases if cause not in log]
        assert rig.reaches(key)

    def test_bad_regions_are_refused(self, rig):
        mark = rig.guest.mark()
        for verb, arguments in (("alloc", {"pages": MAX_PAGES + 1}),
                                ("alloc", {"type": 1}),
                                ("map", {"page_size": 2048})):
            assert rig.attempt(verb, **arguments)["status"] == -errno.EINVAL
        assert re.search("513 is above the limit of 512.*type 1.*2048 bytes",
                         rig.guest.log(mark), re.S)

    def test_fence_needs_an_empty_queue(self, rig):
        key = rig.register()
        fenced = add(Op.LOCAL_INV, id=1, key=key, flags=FENCE | SIGNALLED)
        reply = rig.offer(add(Op.WRITE), fenced)
        assert (reply["status"], reply["refused"]) == (-errno.EOPNOTSUPP, 1)
        assert len(rig.take(1)) == 1 and rig.reaches(key)
        rig.execute(fenced)
        assert not rig.reaches(key)

    def test_send_with_invalidate_is_a_counted_send(self, rig):
        before = driver_counter(rig.hca, "send_with_inv_as_send")
        rig.run(request("fill", byte=3), "receive")
        rig.execute(add(Op.SEND_WITH_INV, key=0x1234, length=9))
        assert rig.take(1, peer=1) == [Completion(0, Status.SUCCESS, Done.RECV)]
        assert rig.runs(peer=True) == [(0, 9, 3)]
        assert driver_counter(rig.hca, "send_with_inv_as_send") == before + 1

    def test_masked_atomics_that_equal_plain_ones(self, rig):
        ones = 0x0101010101010101
        rig.call("fill", peer=1, byte=1)
        rig.post(add(Op.MASKED_ADD, id=1, length=8, operand=2 * ones),
                 add(Op.MASKED_SWAP, id=2, length=8, operand=3 * ones,
                     swap=5 * ones, mask=-1, swap_mask=-1))
        assert rig.take(2) == [Completion(1, Status.SUCCESS, Done.MASKED_ADD),
                               Completion(2, Status.SUCCESS, Done.MASKED_SWAP)]
        assert rig.runs() == [(0, 8, 3)]
        assert rig.runs(peer=True)[0] == (0, 8, 5)

    def test_other_masks_are_refused(self, rig):
        for opcode, masks in ((Op.MASKED_ADD, {"mask": 0x80}),
                              (Op.MASKED_SWAP, {"mask": -2, "swap_mask": -1}),
                              (Op.MASKED_SWAP, {"mask": -1, "swap_mask": 1})):
            reply = rig.offer(add(opcode, id=1, length=8, **masks))
            assert (reply["status"], reply["refused"]) == (-errno.EINVAL, 1)

    def test_chains_that_wait_cannot_be_reached(self, rig):
        """In Tavor mode a card might follow a link without its doorbell."""
        with switched(rig.hca, {"links-outrun-doorbells": True}):
            key = rig.register()
            with rig.syncs_held():
                embargo(rig, key)
            assert [each[:2] for each in rig.take(2)] == [
                (2, Status.SUCCESS), (4, Status.SUCCESS)]


FLUSHED = [(n, Status.FLUSHED) for n in (1, 2, 3, 4)]


def map_a_new_region(rig):
    """The card may remember it empty, so its first key waits for a sync."""
    rig.call("alloc", region=NEW)
    rig.map(NEW)


def embargo(rig, key):
    """Keep four requests, some unsignalled, from the card until a SYNC_TPT."""
    rig.call("fill", byte=3)
    map_a_new_region(rig)
    rig.post(add(Op.REG_MR, id=1, region=NEW, flags=0),
             add(Op.LOCAL_INV, id=2, key=key))
    rig.post(add(Op.WRITE, id=3, length=1, flags=0), add(Op.WRITE, id=4))
    rig.await_sync()


def delay_a_completion(rig, key):
    """Have a write be done, whose completion waits for a SYNC_TPT."""
    rig.call("fill", byte=3)
    rig.post(add(Op.LOCAL_INV, id=1, key=key, flags=0),
             add(Op.WRITE, id=2, length=1))
    rig.await_sync()
    eventually(lambda: rig.runs(peer=True), [(0, 1, 3)])
    # Once another request has been acknowledged, so has that one.
    rig.execute(add(Op.WRITE), link=1)


def assert_flushed(rig):
    assert [each[:2] for each in rig.take(4)] == FLUSHED
    rig.call("drain")
    assert not rig.take() and not rig.runs(peer=True)


class TestLosingTheCard:
    @pytest.fixture(scope="class")
    def lab(self):
        with start("debian", GENERATIONS) as lab:
            yield lab

    @pytest.mark.parametrize("kind, death", [
        pytest.param(kind, death, marks=() if quick == kind else
                     pytest.mark.soak)
        for kind in GENERATIONS
        for death, quick in (("sync-fails", "tavor"), ("sync-times-out", None),
                             ("catastrophe", "arbel"))])
    def test_requests_under_embargo_are_flushed(self, lab, kind, death):
        with rig_for(lab, kind) as rig:
            rig.prepare(links=1)
            key = rig.register()
            if death == "sync-times-out":
                rig.guest.write(f"{rig.hca.debugfs}/cmd_timeout_ms", 10_000)
            if death == "sync-fails":
                rig.hca.set("command-fault", "SYNC_TPT,action=fail")
                map_a_new_region(rig)
                rig.post(add(Op.REG_MR, id=1, region=NEW),
                         add(Op.LOCAL_INV, id=2, key=key),
                         add(Op.WRITE, id=3), add(Op.WRITE, id=4))
                assert_flushed(rig)
            else:
                with rig.syncs_held():
                    embargo(rig, key)
                    if death == "catastrophe":
                        rig.hca.set("catastrophic-error", 5)
                    assert_flushed(rig)
            rig.post(add(Op.LOCAL_INV, id=5, key=rig.call("region")["key"]))
            assert [each[:2] for each in rig.take(1)] == [(5, Status.FLUSHED)]
        reload(lab)

    def test_what_was_done_before_stays_done(self, lab):
        """A dead card's keys reach nothing, so no completion need wait."""
        with rig_for(lab, "tavor") as rig:
            rig.prepare(links=2)
            key = rig.register()
            with rig.syncs_held():
                delay_a_completion(rig, key)
                rig.hca.set("catastrophic-error", 5)
                assert [each[:2] for each in rig.take(1)] == [
                    (2, Status.SUCCESS)]
        reload(lab)

    def test_a_direct_cq_hears_of_no_unsignalled_registration(self, lab):
        """SRP may have freed the command that such a completion names."""
        with rig_for(lab, "arbel") as rig:
            rig.run(request("open", direct=1), "alloc")
            key = rig.map()
            with switched(rig.hca, {"pause-sends": True}):
                rig.post(add(Op.REG_MR, id=1, flags=0),
                         add(Op.WRITE, id=2, flags=0),
                         add(Op.LOCAL_INV, id=3, key=key, flags=0))
                rig.map()
                rig.post(add(Op.REG_MR, id=4))
                rig.hca.set("catastrophic-error", 5)
                taken = []
                eventually(lambda: taken.extend(rig.take()) or bool(taken),
                           True)
            assert [each[:2] for each in taken + rig.take()] == [
                (2, Status.FLUSHED), (4, Status.FLUSHED)]
        reload(lab)


def revoke(lab, kind, rounds, direct=False):
    with rig_for(lab, kind) as rig:
        rig.prepare(links=1, direct=direct)
        report = rig.run(request("revoke", rounds=rounds), timeout=3000)
    return report["refused"], report["overwritten"]


@pytest.mark.soak
@pytest.mark.parametrize("direct", [False, True])
def test_ten_thousand_refusals(direct):
    with start("debian", GENERATIONS) as lab:
        for kind in GENERATIONS:
            assert revoke(lab, kind, 10_000, direct) == (10_000, 0)


@pytest.mark.soak
def test_no_refusal_without_the_sync():
    module = driver_without(tpt_sync=rb"\t\tmthca_fw_sync_tpt\(.*\n",
                            loopback=rb'\t.*\{ "invalidation".*\n.*\n')
    with start("debian", GENERATIONS) as lab:
        reload(lab, module=module)
        for kind in GENERATIONS:
            # Fewer rounds than there are keys, which the card would confuse.
            assert revoke(lab, kind, 100) == (0, 100)

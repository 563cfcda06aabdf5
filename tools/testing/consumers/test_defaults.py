# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""With no parameter, CQs have room and fast registration proves itself."""

import errno
import re

import pytest

from harness.admission import admits, pd_owners, refused, set_fast_reg, verdict
from harness.cq_lab import PARAMETERS, driver_counter, quiet_lab, stat, switched
from harness.cq_stress import Stress
from harness.failing import activate
from harness.family import on_tavor
from harness.fast_reg import driver_without
from harness.provider import check
from harness.verbs import Object, Refused, State, completions, connect
from harness.waiting import eventually
from lab import Card, Host
from lab.values import fields

pytest_plugins = ["harness.verbs_fixtures"]

SEND_WITH_INV = 9
SOFTIRQ = 0
soak = pytest.mark.soak
EVERY_CHECK = rb"(?s)\tfor \(check = checks;.*?\n\t}\n"
# The model's switch for each way of failing, and the check that sees it
FLAWS = {"sync-keeps-keys": "invalidation", "nop-completes-early": "nop-order",
         "nop-never-completes": "nop-order", "remap-keeps-rights": "rights",
         "remap-keeps-page-size": "page-size"}
ALWAYS, IF_TOLD, NEVER = (1, "auto"), (1,), ()
# With which fast_reg each module gets a QP: as a client (0), as a server (1)
CONSUMERS = {
    **dict.fromkeys(("9pnet_rdma", "ib_ipoib", "ib_srp", "rds_rdma", "smc"),
                    {0: ALWAYS}),
    **dict.fromkeys(("ib_isert", "ib_srpt", "nvmet_rdma"), {1: ALWAYS}),
    **dict.fromkeys(("ib_iser", "nvme_rdma"), {0: IF_TOLD}),
    "rpcrdma": {0: IF_TOLD, 1: ALWAYS}, "rtrs_core": {0: NEVER},
    "cifs": {0: NEVER}, "ksmbd": {1: NEVER}, "smbdirect": {0: NEVER, 1: NEVER}}


@pytest.fixture(scope="module")
def lab():
    with quiet_lab(("arbel", "tavor"), params={}, cpus=1) as lab:
        yield lab


def reload(lab, **how):
    lab.unload()
    lab.guests[0].load(**how)
    activate(lab)


def test_the_defaults(lab):
    assert lab.guests[0].out(f"cd {PARAMETERS}; cat fast_reg cq_autosize"
                             ).split() == ["auto", "Y"]


def test_a_small_cq_under_many_busy_qps(hca):
    with Stress(hca, entries=15, qps=40) as stress:
        stress.call("unlimit")
        written = stress.on_card("written")
        stress.call("pause", on=1)
        eventually(lambda: stress.on_card("written") - written >= 40 * 16)
        stress.call("pause", on=0)
        assert stress.clean("pass", messages=2000)["messages"] >= 2000
    assert not driver_counter(hca, "cq_overruns")


@on_tavor
def test_a_pooled_cq_takes_the_flush_of_all_its_qps(hca, card):
    """A target reserves room only for the requests that it signals."""
    cq = card.cq(16, pool=1, poll_context=SOFTIRQ)
    qps = [card.qp(send_cq=cq, recv_cq=cq, max_send_wr=500, max_recv_wr=500)
           for _ in range(10)]
    assert cq.granted["cqe"] < 10 * 1000
    with switched(hca, {"pause-sends": True, "error-cqe-per-doorbell": True}):
        for a, b in zip(qps[::2], qps[1::2]):
            for qp in connect(a, b):
                for verb in ("recv", "send"):
                    card.verbs.call(verb, 500, qp=qp.handle, sges=0)
        card.verbs.call("hold", cq=cq.handle, on=1)
        for qp in qps:
            qp.modify(State.ERR)
    card.verbs.call("hold", cq=cq.handle, on=0)
    eventually(cq.tally, (0, 10 * 1000))
    assert not stat(hca, "cq-overruns")


def test_libmthca_has_zero_based_regions_and_no_extensions(hca):
    """No driver has a say in what the legacy query shows."""
    found = fields(check(hca, "flags", rereg=0))
    assert (found["legacy"], found["extended"]) == ("1", "0")


def try_a_region(server, hca):
    """Return the errnos of a fast region, and of a key to all memory."""
    codes = []
    with server.session("kernel") as verbs:
        context = verbs.open(hca)
        for verb, arguments in (("fast_mr", {}), ("pd", {"remote": 1})):
            try:
                Object(context, verb, **arguments)
                codes.append(0)
            except Refused as refusal:
                codes.append(refusal.errno)
    return codes


def test_a_sound_card_passes(server, hca):
    assert try_a_region(server, hca) == [0, 0]
    assert verdict(hca) == "passed"


def test_each_of_the_kernels_consumers_is_admitted_or_refused(hca, card):
    def assert_admissions(setting):
        for module, ends in CONSUMERS.items():
            for server, admitted_with in ends.items():
                assert admits(card, module, server) == (
                    setting in admitted_with), (module, server, setting)

    assert_admissions("auto")
    for setting in (1, "auto"):
        set_fast_reg(hca, setting)
        assert_admissions(setting)
    assert sorted(refused(hca)) == sorted(
        f"{module} {'invites' if ends.get(0) else 'needs'}_invalidation"
        for module, ends in CONSUMERS.items()
        if any("auto" not in settings for settings in ends.values()))


def test_no_consumer_of_debians_kernel_is_missing_from_that_list(lab):
    assert pd_owners("debian") - {"ib_core"} <= CONSUMERS.keys()


@soak
@pytest.mark.parametrize("name", ["debian-6.1", "newest"])
def test_nor_is_one_of_the_other_kernels(name):
    assert pd_owners(name) - {"ib_core"} <= CONSUMERS.keys()


@pytest.fixture
def flawed(lab, request):
    for hca in lab.hcas:
        hca.set(request.param, True)
    yield FLAWS[request.param]
    for hca in lab.hcas:
        hca.set(request.param, False)
    reload(lab)


def assert_caught(lab, server, name):
    for hca in lab.hcas:
        assert verdict(hca) == "untried"
        mark = hca.guest.mark()
        assert try_a_region(server, hca) == [errno.EOPNOTSUPP, errno.EPERM]
        assert verdict(hca) == f"failed {name}"
        assert f'fails the check "{name}"' in hca.guest.log(mark)


@pytest.mark.parametrize("flawed", [
    pytest.param(flaw, marks=soak if n else ()) for n, flaw in enumerate(FLAWS)
], indirect=True)
def test_a_flawed_card_is_refused(lab, server, flawed):
    reload(lab)
    assert_caught(lab, server, flawed)


@soak
@pytest.mark.parametrize("flawed", FLAWS, indirect=True)
def test_no_flaw_is_caught_without_the_checks(lab, server, flawed):
    reload(lab, module=driver_without(loopback=EVERY_CHECK))
    with pytest.raises(AssertionError):
        assert_caught(lab, server, flawed)
    assert verdict(lab.hcas[0]) == "passed"


def test_a_send_with_invalidate_is_a_send_without_fast_reg_too(lab, server):
    """The NVMe target chains it to writes, and frees their pages if refused."""
    reload(lab, fast_reg=0)
    for hca in lab.hcas:
        with server.session("kernel") as verbs:
            context = verbs.open(hca)
            a, b = connect(context.qp(), context.qp())
            b.recv()
            a.send(opcode=SEND_WITH_INV)
            assert b.recv_cq.wait() == completions(1, length=8)
        assert verdict(hca) == "off"
    reload(lab)


def test_fast_reg_is_offered_only_where_it_works(boot):
    hosts = [Host([Card("tavor", props={"hidden-ddr": True}), Card("sinai")],
                  cpus=1)]
    lab = boot(hosts, up="boot")
    guest, (hidden, memfree) = lab.guests[0], lab.hcas

    def offered(hca):
        return "MEM_MGT_EXTENSIONS" in guest.out(f"rdma -d dev show {hca.name}")

    for spelling, shown in (("AUTO", "auto"), ("on", "Y"), ("n", "N")):
        mark = guest.mark()
        guest.load(fast_reg=spelling)
        assert guest.read(f"{PARAMETERS}/fast_reg") == shown
        assert not offered(hidden) and offered(memfree) == (shown != "N")
        assert re.findall(r"(\S+): fast_reg stays off", guest.log(mark)) == (
            [hidden.pci] if shown != "N" else [])
        guest.unload()

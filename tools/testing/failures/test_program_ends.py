# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Under libmthca, no program waits for a card that will not answer."""

import contextlib
import re

import pytest

from harness.cq_lab import stat, switched
from harness.failing import (activate, answers, bind, coming_back,
                             inject_pci_error, reset_by_the_pci_core, strike,
                             suspend, unbind)
from harness.family import on_mem_free, on_tavor
from harness.verbs import Event
from harness.victims import TOOLS, LastPolls, await_failure, start_tools
from harness.waiting import eventually
from lab import Lab, pair
from lab.hca import cqs, written_elsewhere

pytestmark = pytest.mark.early
pytest_plugins = ["harness.verbs_fixtures"]

KERNELS = ["debian", *(pytest.param(name, marks=pytest.mark.soak)
                       for name in ("debian-6.1", "newest"))]
SENDS, RECEIVES = 20, 25


@pytest.fixture(scope="module", params=KERNELS)
def lab(request):
    hosts = pair("sinai", "arbel-compat", props={"aer": True},
                 kernel=request.param, provider="stock", can_sleep=True)
    with Lab(hosts, up="driver") as lab:
        yield lab


@pytest.fixture(autouse=True)
def active_ports(lab):
    activate(lab)


@contextlib.contextmanager
def told_in_order(hca, flushes, late=True):
    """Pollers and sleepers, some with their true completions still to take.

    A sleeper needs many events for them, and loses no flush if it takes one
    at a time.
    """
    others = cqs(hca)
    requests = {"sends": SENDS, "receives": RECEIVES}
    kinds = [{}, {"sleep": 1, "batch": 1 if flushes else 3}]
    prompt = [LastPolls(hca, **options, **requests) for options in kinds]
    lagging = [LastPolls(hca, late=1, **options, **requests)
               for options in late * kinds]
    eventually(lambda: written_elsewhere(hca, others),
               [2 * SENDS] * len(prompt + lagging))
    for each in prompt:
        each.await_completions(2 * SENDS)
    yield
    for each in prompt + lagging:
        if each in lagging:
            each.go_on()
        successes, flushed, events = each.outcome()
        assert (successes, flushed) == (2 * SENDS, flushes)
        assert Event.DEVICE_FATAL in events


def test_a_fatal_error(hca):
    with told_in_order(hca, 0):
        strike(hca)


@on_tavor
def test_a_pci_error(hca):
    with told_in_order(hca, 0), coming_back(hca):
        inject_pci_error(hca)


@on_mem_free
def test_a_reset_by_the_pci_core(hca):
    with told_in_order(hca, 0), coming_back(hca):
        reset_by_the_pci_core(hca)


def test_an_unbind_flushes_and_waits_for_nobody(hca):
    idle = LastPolls(hca, late=1, sends=1, receives=1, batch=1)
    with told_in_order(hca, RECEIVES - SENDS, late=False):
        unbind(hca)
        assert bind(hca)
    idle.go_on()
    assert idle.outcome()[:2] == (2, 0)


def test_a_completion_that_the_card_lost_holds_nobody(lab, hca):
    activate(lab)
    with switched(hca, {"spare-mads": True, "lose-cqes": 1}):
        program = LastPolls(hca, sends=3, receives=3)
        eventually(lambda: hca.get("lose-cqes"), 0)
    strike(hca)
    assert program.outcome().successes == 0


@pytest.mark.parametrize("sleep", [0, 1])
def test_a_cq_that_overruns(hca, sleep):
    overruns = stat(hca, "cq-overruns")
    program = LastPolls(hca, cqe=15, sends=SENDS, receives=SENDS, late=1,
                        sleep=sleep, batch=4)
    eventually(lambda: stat(hca, "cq-overruns"), overruns + 1)
    cqn, = (cqn for cqn, cq in cqs(hca).items() if cq["failed"])
    logged = len(hca.guest.qemu_log.read_text())
    program.go_on()
    successes, flushes, events = program.outcome()
    assert (successes, flushes) == (15, 0) and Event.CQ_ERR in events

    # In Tavor mode the library reports the CQE that failed its poll, too.
    hca.guest.allow_breaches("cq-consumer-ahead")
    assert re.findall("breach (.*)", hca.guest.qemu_log.read_text()[logged:]
                      ) == (hca.kind == "arbel-compat") * [
        f"cq-consumer-ahead: CQ {cqn:#x}: 16 CQEs reported consumed, "
        "15 written"]


def test_the_log_names_ten_programs_and_counts_the_rest(lab):
    hca = lab.hcas[0]
    crowd = hca.guest.start(f"echo $$; exec crowd {hca.name} 30 0")
    pid = crowd.expect(r"(\d+)\ncrowded")[1]
    programs = [LastPolls(hca, sleep=1) for _ in range(12)]
    for wanted in (
            [f"crowd[{pid}] has lost its queues, with 30 CQs",
             *9 * ["last_polls[] has lost its queues, with 1 CQs"],
             "further programs have lost their queues, with 3 CQs"], []):
        mark = hca.guest.mark()
        strike(hca)
        for program in programs:
            program.outcome()
        assert [re.sub(r"(?<=polls\[)\d+", "", line) for line in re.findall(
            r": ([^:\n]* lost .*CQs)", hca.guest.log(mark))] == wanted
    crowd.stop()


def test_a_move_to_another_namespace(lab):
    guest, hca = lab.guests[0], lab.hcas[0]
    guest.run("rdma system set netns exclusive && ip netns add box")
    with told_in_order(hca, RECEIVES - SENDS, late=False):
        guest.run(f"rdma dev set {hca.name} netns box")
    guest.run("ip netns delete box")
    guest.until("rdma system set netns shared")
    guest.until(f"ls {hca.sysfs}/infiniband_verbs/*/dev")
    activate(lab)
    again = LastPolls(hca, sends=1, receives=1)
    again.await_completions(2)
    again.job.stop()


# The newest kernel loses the lab's channel in a suspend.
@pytest.mark.parametrize("lab", KERNELS[:2], indirect=True, scope="module")
class TestUnmodifiedTools:
    """`make bench` times them, each by itself and with an MPI job too."""

    @pytest.fixture(scope="class", autouse=True)
    def ipoib(self, lab):
        lab.start_opensm("--log_file /run/opensm.log")
        lab.start_ipoib()

    @pytest.fixture
    def active_ports(self, lab, ipoib):
        answers(*lab.ports)

    def strike_the_tools(self, port, event):
        jobs = start_tools(port, sorted(TOOLS.keys() - {"mpi"}))
        event(port.hca)
        for job in jobs:
            await_failure(job)

    @on_tavor
    def test_a_fatal_error(self, hca):
        self.strike_the_tools(hca.ports[0], strike)

    def test_a_suspend_flushes(self, lab):
        def suspend_with_watchers(hca):
            with told_in_order(lab.hcas[0], RECEIVES - SENDS), \
                    told_in_order(lab.hcas[1], RECEIVES - SENDS):
                suspend(hca)

        self.strike_the_tools(lab.ports[0], suspend_with_watchers)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Under our provider, a reset is a pulled cable."""

import contextlib
import errno
import signal

import pytest

from harness.cq_lab import stat, switched
from harness.failing import (activate, answers, bind, coming_back, fail_during,
                             hold, inject_pci_error, staying_dead, stop, strike,
                             suspend, unbind)
from harness.family import on_mem_free, on_tavor, peer
from harness.provider import INTERFACES, Survivor, start
from harness.verbs import (Completion, Event, Refused, State, Status, Type,
                           completions, connect, exchange)
from harness.victims import MPI_PACKAGES, start_tools
from harness.waiting import eventually
from lab import Lab, pair
from lab.values import fields

pytestmark = pytest.mark.early
pytest_plugins = ["harness.verbs_fixtures"]

KINDS = [{}, {"sleep": 1}, {"sleep": 1, "late": 1}, {"late": 1, "sessions": 1},
         {"sleep": 1, **INTERFACES["domain"]}]
TOOLS = ["pingpong", "pingpong -e", "ib_write_bw"]


@pytest.fixture(scope="module", params=[
    "debian", *(pytest.param(name, marks=pytest.mark.soak)
                for name in ("debian-6.1", "newest", "debug"))])
def lab(request):
    with Lab(pair("sinai", "tavor", kernel=request.param), up="driver") as lab:
        yield lab


@pytest.fixture
def active(lab):
    activate(lab)


@pytest.fixture
def user(active, server):
    with server.session("user") as verbs:
        yield verbs


@contextlib.contextmanager
def surviving(lab, hca, kinds=KINDS):
    """Programs with work outstanding, which afterwards answer in turn."""
    ports = hca.ports[0], peer(lab, hca).ports[0]
    programs = [Survivor(*ports, **options) for options in kinds]
    for program, options in zip(programs, kinds):
        if "late" in options:
            program.job.expect("^posted")
        else:
            program.await_completions(len(Survivor.TRUE))
            program.call(qpn=program.qpn)
    yield programs
    for program, options in zip(programs, kinds):
        if "late" in options:
            program.job.signal(signal.SIGUSR1)
        program.assert_flushed_exactly()
    activate(lab)
    for program in programs:
        program.job.signal(signal.SIGSTOP)
    for program in programs:
        program.job.signal(signal.SIGCONT)
        program.answers()
        program.end()


def test_flushes_are_exact_and_datagrams_go_on(lab, active, hca):
    with surviving(lab, hca):
        strike(hca)
        strike(hca)


@on_tavor
def test_flushes_do_not_wait_for_the_card(lab, active, hca):
    with surviving(lab, hca, KINDS[:2]) as programs, staying_dead(hca):
        stop(hca)
        for program in programs:
            program.assert_flushed_exactly()


@on_mem_free
def test_a_second_failure_while_a_program_resumes(lab, active, hca):
    with surviving(lab, hca, KINDS[1:2]) as (program,):
        program.job.signal(signal.SIGSTOP)
        strike(hca)
        hold(hca, "SW2HW_SRQ")
        with coming_back(hca):
            program.job.signal(signal.SIGCONT)
            fail_during(hca, "SW2HW_SRQ")


def test_a_connection_breaks_and_can_be_made_again(lab, user, hca):
    card = user.open(hca)
    srq = card.srq()
    a, b = connect(card.qp(), card.qp(srq=srq))
    c, d = connect(card.qp(Type.UC), card.qp(Type.UC))
    srq.recv(3)
    a.send()
    assert a.send_cq.wait() == [Completion(0)]
    d.recv(2)
    strike(hca)

    for qp in (a, b, c, d):
        user.wait_event(Event.QP_FATAL, qp.handle)
        assert qp.query()["state"] == State.ERR
    user.wait_event(Event.LAST_WQE, b.handle)
    a.send(2, id=1, flags=0)
    d.recv(id=2)
    assert a.send_cq.poll() == completions(2, Status.FLUSH, first=1)
    assert d.recv_cq.poll() == completions(3, Status.FLUSH)
    assert b.recv_cq.poll() == [Completion(0, length=8)]

    activate(lab)
    for qp in (a, b, c, d):
        qp.modify(State.RESET)
    exchange(*connect(c, d))
    connect(a, b)
    srq.modify(limit=2)
    strike(hca)
    activate(lab)
    for qp in (a, b):
        qp.modify(State.RESET)
    connect(a, b)
    a.send(2)
    assert sorted(b.recv_cq.wait(2)) == completions(2, length=8, first=1)
    user.wait_event(Event.SRQ_LIMIT, srq.handle)
    assert user.events().count((Event.QP_FATAL, a.handle)) == 2


def test_datagrams_while_the_card_is_away(lab, user, hca):
    card = user.open(hca)
    a, b = connect(card.qp(Type.UD), card.qp(Type.UD))
    b.recv(3)
    a.send()
    assert b.recv_cq.wait() == [Completion(0, length=48)]
    with staying_dead(hca):
        stop(hca)
        user.wait_event(Event.DEVICE_FATAL, 0)
        a.send(2, id=1)
        a.send(id=99, flags=0)
        b.recv(id=3)
        assert a.send_cq.wait(3) == completions(3)
        a.send(id=3)
        b.join(group=5)
        assert b.query()["state"] == State.RTS and not b.recv_cq.poll()
        for verb in (card.cq, lambda: a.modify(State.SQD)):
            with pytest.raises(Refused) as refusal:
                verb()
            assert refusal.value.errno == errno.ENETDOWN

    activate(lab)
    a.send(2, id=4)
    a.destination = {"ah": card.ah(group=5).handle, "dest_qpn": 0xffffff}
    a.send(id=6)
    assert a.send_cq.wait(4) == completions(4, first=3)
    assert b.recv_cq.wait(3) == completions(3, length=48, first=1)


@pytest.mark.parametrize("command", ["SW2HW_CQ", "INIT2RTR_QP"])
def test_a_queue_that_the_card_refuses_is_tried_again(lab, user, hca, command):
    card = user.open(hca)
    a, b = connect(card.qp(Type.UD), card.qp(Type.UD))
    b.recv()
    strike(hca)
    activate(lab)
    with switched(hca, {"command-fault": f"{command},action=fail"}):
        assert not b.recv_cq.poll()
        assert not hca.get("command-fault")
    eventually(lambda: a.send() or a.send_cq.wait() and b.recv_cq.poll(),
               [Completion(0, length=48)])


@on_tavor
def test_it_is_tried_again_for_a_sleeper_too(lab, active, hca):
    with surviving(lab, hca, KINDS[1:2]) as (program,):
        program.job.signal(signal.SIGSTOP)
        strike(hca)
        hca.set("command-fault", "SW2HW_SRQ,action=fail")
        program.job.signal(signal.SIGCONT)
        eventually(lambda: hca.get("command-fault"), "")


@on_mem_free
def test_a_reset_gives_the_card_nothing_of_a_programs(user, hca):
    def commands():
        names = [f"command-{name}" for name
                 in ("SW2HW_MPT", "SW2HW_CQ", "RST2INIT_QP", "WRITE_MGM")]
        before = [stat(hca, name) for name in names]
        strike(hca)
        return [stat(hca, name) - count for name, count in zip(names, before)]

    alone = commands()
    qp = user.open(hca).qp(Type.UD)
    qp.to_init()
    qp.join()
    assert commands() == alone


def test_a_region_is_changed_before_the_card_has_it_again(lab, active, hca):
    # Until a region has been replaced, both have its pages.
    hca.guest.allow_overlapping_dma()
    job = start(hca, "reregister", late=1)
    job.expect("^writable")
    strike(hca)
    activate(lab)
    job.signal(signal.SIGUSR1)
    assert "done" in job.wait().stdout


@pytest.mark.parametrize("late", [0, 1], ids=["alive", "lost"])
def test_the_kernel_trusts_no_command(active, hca, late):
    job = start(hca, "commands", late=late)
    if late:
        job.expect("^made")
        strike(hca)
        job.signal(signal.SIGUSR1)
    ring = "EINVAL" if late else "EALREADY"
    assert fields(job.wait().stdout) == {
        "write the status": "EPERM", "unprotect it": "EACCES", "wake": "OK",
        "wake a QP": "EINVAL", "accept another": "OK", "accept": "OK",
        "resume too soon": "ENETDOWN",
        "resume the QP first": "ENETDOWN" if late else "EALREADY",
        "resume an odd ring": ring, "resume a huge ring": ring}


def test_an_unbind_flushes_everything_and_then_fails_the_poll(lab, active, hca):
    program = Survivor(hca.ports[0], peer(lab, hca).ports[0])
    program.await_completions(len(Survivor.TRUE))
    unbind(hca)
    assert bind(hca)
    assert "the poll has failed" in program.job.wait(check=False).stderr
    program.assert_flushed_exactly()
    assert program.completions("ud") == [(n, Status.FLUSH) for n in range(16)]


@pytest.mark.parametrize("names, cards", [
    pytest.param(TOOLS, 1, id="tools-short"),
    pytest.param(TOOLS, 2, id="tools-full", marks=pytest.mark.soak),
    pytest.param(["mpi"], 2, id="mpi", marks=pytest.mark.soak)])
def test_unmodified_programs_end_on_their_flushes(boot, names, cards):
    """rping does not, as it takes a flush for its peer's disconnection."""
    mpi = {"memory_mib": 2048, "packages": MPI_PACKAGES}
    lab = boot(pair("sinai", "tavor", **(mpi if "mpi" in names else {})))
    for port in lab.ports[:cards]:
        jobs = start_tools(port, names)
        strike(port.hca)
        for job in jobs:
            assert job.wait(check=False).status, job.output
        answers(*lab.ports)


@pytest.mark.parametrize("kernel", [
    "debian", pytest.param("debian-6.1", marks=pytest.mark.soak)])
def test_a_pci_error_and_a_suspend(boot, kernel):
    lab = boot(pair("sinai", "arbel-compat", props={"aer": True}, kernel=kernel,
                    can_sleep=True), up="driver")
    first, second = lab.hcas
    activate(lab)
    with surviving(lab, first, KINDS[:2]), coming_back(first):
        inject_pci_error(first)
    with surviving(lab, first), surviving(lab, second):
        suspend(first)

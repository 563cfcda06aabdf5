# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Checks of single behaviours, on a QP that is connected to itself."""

import contextlib
import importlib
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

from .target import TIMEOUT, Failed, Target, Untried, expect

_DEPTH = 64
_MESSAGE_BYTES = 8
# Values of the verbs' ABI, which releases of pyverbs keep in different modules
_SUCCESS, _RNR_RETRIES_EXCEEDED = 0, 13
_LOCAL_WRITE, _RC, _MTU_256, _SIGNALED, _STATE, _ERROR = 1, 2, 1, 2, 1, 6
# Far longer than a card takes for what a check posts, or sysfs keeps a counter.
_SETTLE_SECONDS = 0.2


def _pyverbs(name: str) -> Any:
    try:
        return importlib.import_module(f"pyverbs.{name}")
    except ImportError:
        raise Untried("pyverbs is not installed") from None


class Loop:
    """An RC QP, with a CQ for each queue."""

    def __init__(self, target: Target, context: Any, foreign_srq: bool) -> None:
        qp = _pyverbs("qp")
        self.send_cq, self.recv_cq = (_pyverbs("cq").CQ(context, 2 * _DEPTH)
                                      for _ in range(2))
        self._pds = [_pyverbs("pd").PD(context) for _ in range(2)]
        self._source, self._sink = (
            _pyverbs("mr").MR(pd, _MESSAGE_BYTES, _LOCAL_WRITE)
            for pd in (self._pds[0], self._pds[foreign_srq]))
        srq = _pyverbs("srq")
        self._srq = srq.SRQ(self._pds[1], srq.SrqInitAttr(
            srq.SrqAttr(max_wr=_DEPTH))) if foreign_srq else None
        self.qp = qp.QP(self._pds[0], qp.QPInitAttr(
            _RC, scq=self.send_cq, rcq=self.recv_cq,
            srq=self._srq, cap=qp.QPCap(_DEPTH, _DEPTH)))

        attr = self.attr = qp.QPAttr(port_num=target.port)
        attr.ah_attr = _pyverbs("addr").AHAttr(dlid=target.lid,
                                               port_num=target.port)
        attr.dest_qp_num = self.qp.qp_num
        attr.path_mtu = _MTU_256
        attr.timeout, attr.retry_cnt, attr.rnr_retry = 20, 6, 1
        attr.min_rnr_timer = 3
        attr.max_rd_atomic = attr.max_dest_rd_atomic = 1
        self.qp.to_rts(attr)

    def post(self, count: int, receives: bool = True) -> None:
        wr = _pyverbs("wr")
        source, sink = ([wr.SGE(mr.buf, _MESSAGE_BYTES, mr.lkey)]
                        for mr in (self._source, self._sink))
        for n in range(count if receives else 0):
            (self._srq or self.qp).post_recv(wr.RecvWR(n, 1, sink))
        for n in range(count):
            self.qp.post_send(wr.SendWR(n, num_sge=1, sg=source,
                                        send_flags=_SIGNALED))

    def fill(self, count: int) -> None:
        """Leave that many CQEs in the receive CQ."""
        self.post(count)
        expect_in_order(self.send_cq, count)
        time.sleep(_SETTLE_SECONDS)


def take(cq: Any, count: int) -> list[tuple[int, int]]:
    """Return the IDs and statuses of the next completions."""
    found: list[tuple[int, int]] = []
    deadline = time.monotonic() + TIMEOUT / 10
    while len(found) < count and time.monotonic() < deadline:
        found += [(wc.wr_id, wc.status) for wc in cq.poll(1)[1]]
    return found


def expect_in_order(cq: Any, count: int) -> None:
    found = take(cq, count)
    expect(found == [(n, _SUCCESS) for n in range(count)] and not cq.poll(1)[0],
           f"{count} requests completed as (ID, status) {found}")


@contextlib.contextmanager
def _loop(target: Target, foreign_srq: bool = False) -> Iterator[Loop]:
    # Or our provider would keep the CQs larger than the checks make them.
    os.environ.update(MTHCA_CQ_AUTOSIZE="0", MTHCA_DEFAULT_CQ_DEPTH="0")
    error = _pyverbs("pyverbs_error").PyverbsError
    try:
        with _pyverbs("device").Context(name=target.device) as context:
            yield Loop(target, context, foreign_srq)
    except error as refusal:
        raise Failed(str(refusal)) from None


def user_resize(target: Target) -> None:
    """Grow and shrink, with CQEs queued at several places in the ring."""
    with _loop(target) as loop:
        for entries in (15, 255, 31, 15, 127, 15, 63, 15):
            loop.fill(11)
            loop.recv_cq.resize(entries)
            expect_in_order(loop.recv_cq, 11)


def shrink_refused(target: Target) -> None:
    with _loop(target) as loop:
        loop.fill(40)
        with contextlib.suppress(_pyverbs("pyverbs_error").PyverbsError):
            loop.recv_cq.resize(15)
            raise Failed("40 CQEs were thought to fit into 15")
        loop.recv_cq.resize(63)
        expect_in_order(loop.recv_cq, 40)


def error_order(target: Target) -> None:
    """A race, so a pass is evidence and no proof."""
    for _ in range(20):
        with _loop(target) as loop:
            loop.post(_DEPTH)
            loop.attr.qp_state = _ERROR
            loop.qp.modify(loop.attr, _STATE)
            written = loop.recv_cq.poll(_DEPTH)[0]
            late = take(loop.recv_cq, _DEPTH - written)
            expect(all(status != _SUCCESS for _, status in late),
                   f"receives succeeded after 2ERR had completed: {late}")


def qp_fields(target: Target) -> None:
    names = ("timeout", "retry_cnt", "rnr_retry", "min_rnr_timer", "path_mtu",
             "dest_qp_num", "port_num")
    with _loop(target) as loop:
        seen = loop.qp.query(_STATE)[0]
        wrong = [name for name in names
                 if getattr(seen, name) != getattr(loop.attr, name)]
        expect(not wrong, f"these were not loaded: {wrong}")


def srq_in_other_pd(target: Target) -> None:
    with _loop(target, foreign_srq=True) as loop:
        loop.fill(3)
        expect_in_order(loop.recv_cq, 3)


def firmware_counters(target: Target) -> None:
    name = "hw_counters/requester_rnr_retries_exhausted"
    try:
        before = int(target.read(name))
    except FileNotFoundError:
        raise Untried("the firmware has no DIAG_RPRT") from None
    with _loop(target) as loop:
        loop.post(1, receives=False)
        found = take(loop.send_cq, 1)
        expect(found == [(0, _RNR_RETRIES_EXCEEDED)], f"the send gave {found}")
    time.sleep(_SETTLE_SECONDS)
    expect(int(target.read(name)) > before, f"{name} did not move")


CHECKS: dict[str, Callable[[Target], None]] = {
    check.__name__: check for check in (
        user_resize, shrink_refused, error_order, qp_fields, srq_in_other_pd,
        firmware_counters)}

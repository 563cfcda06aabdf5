# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A guest's verbs, called one at a time from a test, in either space.

programs/verbs_server runs the calls of user space itself, and passes those of
the kernel to modules/verbs_kernel.c.
"""

import contextlib
import dataclasses
import errno
import re
import select
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from enum import IntEnum, IntFlag
from typing import NamedTuple

from lab import Guest, Hca, Port
from lab.agent import TIMEOUT

from . import cq_lab, kmod
from .waiting import eventually

SPACES = ("user", "kernel")
BUFFER_BYTES = 1 << 20
GRH_BYTES = 40
# A prime, so that no stride in use reads the same bytes over and over.
_PERIOD = 251
PATTERN = (bytes(range(_PERIOD)) * (BUFFER_BYTES // _PERIOD + 1))

Type = IntEnum("Type", {"RC": 2, "UC": 3, "UD": 4})
State = IntEnum("State", "RESET INIT RTR RTS SQD SQE ERR", start=0)
Migration = IntEnum("Migration", "MIGRATED REARM ARMED", start=0)
Opcode = IntEnum("Opcode", {"WRITE": 0, "SEND": 2, "READ": 4})
Status = IntEnum("Status", """SUCCESS LOC_LEN LOC_QP_OP LOC_EEC_OP LOC_PROT
    FLUSH MW_BIND BAD_RESP LOC_ACCESS REM_INV_REQ REM_ACCESS REM_OP RETRY_EXC
    RNR_RETRY_EXC LOC_RDD_VIOL REM_INV_RD_REQ REM_ABORT INV_EECN INV_EEC_STATE
    FATAL RESP_TIMEOUT GENERAL""", start=0)
Event = IntEnum("Event", """CQ_ERR QP_FATAL QP_REQ_ERR QP_ACCESS_ERR COMM_EST
    SQ_DRAINED PATH_MIG PATH_MIG_ERR DEVICE_FATAL PORT_ACTIVE PORT_ERR
    LID_CHANGE PKEY_CHANGE SM_CHANGE SRQ_ERR SRQ_LIMIT LAST_WQE
    CLIENT_REREGISTER GID_CHANGE""", start=0)
Mask = IntFlag("Mask", """STATE CUR_STATE SQD_NOTIFY ACCESS PKEY_INDEX PORT
    QKEY AV MTU TIMEOUT RETRY_CNT RNR_RETRY RQ_PSN MAX_RD_ATOMIC ALT_PATH
    MIN_RNR_TIMER SQ_PSN MAX_DEST_RD_ATOMIC MIGRATION CAP DEST_QPN""")
SIGNALED, INLINE = 2, 8
REMOTE_ACCESS = 2 | 4
MTU_2048 = 4


class Refused(Exception):
    def __init__(self, request: str, reply: kmod.Reply) -> None:
        self.errno = -reply["status"]
        self.reply = reply
        super().__init__(
            f"{request}: {errno.errorcode.get(self.errno)} {reply}")


class Completion(NamedTuple):
    """Only a good receive has a length."""

    id: int
    status: int = Status.SUCCESS
    length: int = 0


def completions(count: int, status: int = Status.SUCCESS, length: int = 0,
                first: int = 0) -> list[Completion]:
    return [Completion(first + n, status, length) for n in range(count)]


@dataclasses.dataclass(frozen=True)
class Layout:
    """Where a series of requests points in a card's buffer.

    Segment i of request n is length bytes at
    offset + (n % slots) * step + i * gap.
    """

    sges: int = 1
    length: int = 8
    gap: int = 0
    step: int = 0
    slots: int = 1
    offset: int = 0

    def spans(self, n: int) -> list[slice]:
        start = self.offset + n % self.slots * self.step
        return [slice(start + i * self.gap, start + i * self.gap + self.length)
                for i in range(self.sges)]


class Server:
    """The link to a guest, which can have one.

    Its CQs size themselves in both spaces, or in neither.
    """

    def __init__(self, guest: Guest) -> None:
        self.guest = guest
        guest.insmod("verbs_kernel")
        autosize = guest.spec.params.get("cq_autosize", 1)
        self._job = guest.start(f"MTHCA_CQ_AUTOSIZE={autosize} "
                                "exec verbs_server /dev/hvc0")
        self.pid = int(self._job.expect(r"serving as (\d+)\n")[1])
        self._received = b""

    def ask(self, line: str) -> kmod.Reply:
        return self.ask_all([line])[0]

    def ask_all(self, lines: Sequence[str]) -> list[kmod.Reply]:
        """Save round trips.  The terminal can hold some hundred replies."""
        self.guest.terminal.sendall("\n".join([*lines, ""]).encode())
        return [self._reply(line) for line in lines]

    def _reply(self, line: str) -> kmod.Reply:
        terminal = self.guest.terminal
        deadline = time.monotonic() + 4 * TIMEOUT
        while not (end := re.search(rb"^status: .*\n", self._received, re.M)):
            ready = select.select([terminal], [], [], 1)[0]
            part = terminal.recv(1 << 16) if ready else b""
            if not part and (ready or self._job.status is not None
                             or time.monotonic() > deadline):
                raise self.guest.failure(
                    f"no answer to `{line}` {self._job.output}")
            self._received += part
        text = self._received[:end.end()].decode()
        self._received = self._received[end.end():]
        return kmod.replies(text)[0]

    def file(self, pattern: str) -> tuple[str, str]:
        """Return the name and the first line of a file in the guest."""
        reply = self.ask(f"file 1 {pattern}")
        return reply["path"], str(reply["line"])

    def logged(self) -> tuple[int, str]:
        """Return how many lines the driver has logged of late, and the last."""
        reply = self.ask("log 1 ;ib_mthca 0000:")
        assert not reply["status"], reply
        return reply["count"], reply.get("last", "").partition(": ")[2]

    @contextlib.contextmanager
    def session(self, space: str) -> Iterator["Verbs"]:
        """All that is made in a session is destroyed at its end."""
        verbs = Verbs(self, space)
        try:
            yield verbs
        finally:
            verbs.call("close")


class Verbs:
    def __init__(self, server: Server, space: str) -> None:
        self.server = server
        self.guest = server.guest
        self.space = space
        self._events: list[tuple[int, int]] = []

    def call(self, verb: str, /, times: int = 1,
             **arguments: int) -> kmod.Reply:
        request = kmod.request(verb, **arguments)
        reply = self.server.ask(f"{self.space} {times} {request}")
        if reply["status"]:
            raise Refused(request, reply)
        return reply

    def open(self, hca: Hca) -> "Context":
        return Context(self, hca)

    def events(self) -> list[tuple[int, int]]:
        """Return each event so far, with its object's handle or its port."""
        try:
            while True:
                reply = self.call("event")
                self._events.append((Event(reply["type"]), reply["source"]))
        except Refused as refusal:
            assert refusal.errno == errno.EAGAIN
        return self._events

    def wait_event(self, event: int, source: int, count: int = 1) -> None:
        eventually(lambda: self.events().count((event, source)) >= count)

    def explained(self, action: Callable[[], object]) -> tuple[int, str]:
        """Return the errno of a refusal, and the one line logged for it."""
        for last_try in (False, True):
            self.server.logged()
            try:
                action()
            except Refused as refusal:
                code = refusal.errno
            else:
                raise AssertionError("it was not refused")
            lines, line = self.server.logged()
            if lines or last_try:
                break
            # Earlier refusals may have used up the log's allowance.
            time.sleep(6)
        assert lines == 1, f"{lines} lines, the last being {line!r}"
        return code, line


class Object:
    """granted is the reply to its creation."""

    def __init__(self, context: "Context", verb: str,
                 **arguments: int) -> None:
        self.context = context
        self.call = context.verbs.call
        self.granted = self.call(verb, card=context.handle, **arguments)
        self.handle: int = self.granted["handle"]

    def destroy(self) -> None:
        self.call("destroy", handle=self.handle)


class Context:
    """An open card, with a PD and a registered buffer."""

    def __init__(self, verbs: Verbs, hca: Hca) -> None:
        self.verbs = verbs
        self.hca = hca
        path, _ = verbs.server.file(f"{hca.sysfs}/infiniband/*/node_type")
        self.name = path.split("/")[-2]
        keys = verbs.call("card", device=int(self.name.removeprefix("mthca")))
        self.handle, self.addr = keys["handle"], keys["addr"]
        self.inline_addr = keys["inline_addr"]
        self.limits = verbs.call("limits", card=self.handle)
        self._pd = {}
        if verbs.space == "kernel":
            keys = Object(self, "pd", remote=1).granted
            self._pd = {"pd": keys["handle"]}
        self.lkey, self.rkey = keys["lkey"], keys["rkey"]

    def port(self, number: int = 1) -> Port:
        return next(port for port in self.hca.ports if port.number == number)

    def lid(self, port: int = 1) -> int:
        return int(self.verbs.server.file(f"{self.port(port).sysfs}/lid")[1], 0)

    def cq(self, cqe: int = 255, **arguments: int) -> "Cq":
        return Cq(self, "cq", cqe=cqe, **arguments)

    def srq(self, max_wr: int = 15, max_sge: int = 1,
            **arguments: int) -> "Srq":
        return Srq(self, "srq", max_wr=max_wr, max_sge=max_sge, **self._pd,
                   **arguments)

    def ah(self, **arguments: int) -> Object:
        return Object(self, "ah", **self._pd, **arguments)

    def qp(self, kind: int = Type.RC, send_cq: "Cq | None" = None,
           recv_cq: "Cq | None" = None, srq: "Srq | None" = None,
           **cap: int) -> "Qp":
        """Create a small QP, by default with a CQ for each queue."""
        cap = {"max_send_wr": 16, "max_recv_wr": 0 if srq else 16,
               "max_send_sge": 1, "max_recv_sge": 0 if srq else 1, **cap}
        return Qp(self, kind, send_cq or self.cq(cap["max_send_wr"] + 1),
                  recv_cq or self.cq(max(cap["max_recv_wr"] + 1, 255)), srq,
                  **self._pd, **cap)

    def fill(self, length: int = BUFFER_BYTES) -> None:
        """Start the buffer with PATTERN."""
        self.verbs.call("fill", card=self.handle, length=length,
                        period=_PERIOD)

    def clear(self, length: int = BUFFER_BYTES) -> None:
        self.verbs.call("fill", card=self.handle, length=length)

    def holds(self, data: bytes | bytearray) -> bool:
        """Whether the buffer starts with data."""
        reply = self.verbs.call("checksum", card=self.handle, length=len(data))
        return bool(reply["adler32"] == zlib.adler32(data))

    def post(self, verb: str, layout: Layout, **arguments: int) -> None:
        """An id of -1 is for a CQ that the kernel's core polls."""
        shape = {name: value for name, value in vars(layout).items()
                 if name != "offset" and value != getattr(_PLAIN, name)}
        inline = arguments.get("flags", 0) & INLINE
        base = self.inline_addr if inline else self.addr
        self.verbs.call(verb, **{"addr": base + layout.offset,
                                 "lkey": 0 if inline else self.lkey, "id": 0,
                                 **shape, **arguments})


# What the guest assumes for an argument that is left out.
_PLAIN = Layout(length=0, slots=0)


class Cq(Object):
    def poll(self) -> list[Completion]:
        found: list[Completion] = []
        while runs := [value for name, value
                       in self.call("poll", cq=self.handle).items()
                       if name.startswith("run")]:
            for run in runs:
                count, first, status, length, _ = map(int, run.split())
                found += completions(count, Status(status), length, first)
        return found

    def wait(self, count: int = 1) -> list[Completion]:
        found: list[Completion] = []

        def enough() -> bool:
            found.extend(self.poll())
            return len(found) >= count

        eventually(enough)
        return found

    def tally(self) -> tuple[int, int]:
        """How many requests the core saw succeed, and how many flushed."""
        reply = self.call("tally", cq=self.handle)
        return reply["succeeded"], reply["flushed"]


class Srq(Object):
    def recv(self, count: int = 1, layout: Layout = Layout(length=64),
             **arguments: int) -> None:
        self.context.post("recv", layout, srq=self.handle, count=count,
                          **arguments)

    def modify(self, **arguments: int) -> None:
        self.call("modify_srq", srq=self.handle, **arguments)

    def query(self) -> kmod.Reply:
        return self.call("query_srq", srq=self.handle)


class Qp(Object):
    def __init__(self, context: Context, kind: int, send_cq: Cq, recv_cq: Cq,
                 srq: Srq | None, **arguments: int) -> None:
        super().__init__(context, "qp", type=kind, send_cq=send_cq.handle,
                         recv_cq=recv_cq.handle, srq=srq.handle if srq else 0,
                         **arguments)
        self.kind, self.send_cq, self.recv_cq = kind, send_cq, recv_cq
        self.qpn: int = self.granted["qpn"]
        self.destination: dict[str, int] = {}

    def modify(self, state: int, mask: int = 0, **attributes: int) -> None:
        self.call("modify", qp=self.handle, state=state,
                  mask=mask | Mask.STATE, **attributes)

    def query(self) -> kmod.Reply:
        return self.call("query", qp=self.handle)

    def to_init(self, port: int = 1, **attributes: int) -> None:
        self.modify(State.INIT, Mask.PKEY_INDEX | Mask.PORT
                    | (Mask.QKEY if self.kind == Type.UD else Mask.ACCESS),
                    port=port, **{"access": REMOTE_ACCESS, **attributes})

    def to_rtr(self, peer: "Qp", port: int = 1, **attributes: int) -> None:
        dlid = peer.context.lid(port)
        mask = 0
        if self.kind == Type.UD:
            self.destination = {
                "ah": self.context.ah(port=port, dlid=dlid).handle,
                "dest_qpn": peer.qpn}
        else:
            mask = Mask.AV | Mask.MTU | Mask.DEST_QPN | Mask.RQ_PSN
        if self.kind == Type.RC:
            mask |= Mask.MAX_DEST_RD_ATOMIC | Mask.MIN_RNR_TIMER
        self.modify(State.RTR, mask, port=port, dlid=dlid, dest_qpn=peer.qpn,
                    **{"mtu": MTU_2048, "max_dest_rd_atomic": 1,
                       "min_rnr_timer": 14, **attributes})

    def to_rts(self, **attributes: int) -> None:
        mask = Mask.SQ_PSN
        if self.kind == Type.RC:
            mask |= (Mask.TIMEOUT | Mask.RETRY_CNT | Mask.RNR_RETRY
                     | Mask.MAX_RD_ATOMIC)
        self.modify(State.RTS, mask,
                    **{"timeout": 22, "retry_cnt": 7, "rnr_retry": 7,
                       "max_rd_atomic": 1, **attributes})

    def send(self, count: int = 1, layout: Layout = Layout(),
             opcode: int = Opcode.SEND, flags: int = SIGNALED,
             **arguments: int) -> None:
        self.context.post("send", layout, qp=self.handle, count=count,
                          opcode=opcode, flags=flags, **self.destination,
                          **arguments)

    def recv(self, count: int = 1, layout: Layout = Layout(length=64),
             **arguments: int) -> None:
        self.context.post("recv", layout, qp=self.handle, count=count,
                          **arguments)

    def join(self, **group: int) -> Object:
        """Attach to a multicast group, by default to a new one."""
        return Object(self.context, "member", qp=self.handle, **group)

    @property
    def header(self) -> int:
        """The bytes that come before a message in a receive buffer."""
        return GRH_BYTES if self.kind == Type.UD else 0


def connect(a: Qp, b: Qp, port: int = 1, **attributes: int) -> tuple[Qp, Qp]:
    """Take two QPs from RESET to RTS.  attributes are for the last step."""
    for qp, peer in ((a, b), (b, a)):
        qp.to_init(port)
        qp.to_rtr(peer, port)
        qp.to_rts(**attributes)
    return a, b


def exchange(sender: Qp, receiver: Qp) -> None:
    """See one message through."""
    receiver.recv(id=77)
    sender.send(id=78)
    assert sender.send_cq.wait() == [Completion(78)]
    assert receiver.recv_cq.wait() == [
        Completion(77, length=receiver.header + Layout().length)]


def switched(hca: Hca, name: str, value: bool = True
             ) -> contextlib.AbstractContextManager[None]:
    return cq_lab.switched(hca, {name: value})

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Instructions and device accesses in posting, polling and interrupts."""

from collections.abc import Mapping

from figures import Row, Values
from harness.cq_lab import stat
from harness.kmod import Module, Reply, request
from lab import Hca, LabError

RC, UD, SRQ = range(3)

# What the kernel's consumers post: the queues to build, and their traffic
_SHAPES: dict[str, tuple[dict[str, int], dict[str, int]]] = {
    "IPoIB datagram": ({"service": UD}, {"sges": 2}),
    "IPoIB connected": ({"service": SRQ, "scatter": 16}, {"sges": 3}),
    "RDS": ({"service": RC, "scatter": 2}, {"sges": 2, "signal_every": 16}),
    "storage target": ({"service": RC}, {"after_write": True}),
}

# Each limit is just above what has been reached, on Arbel and on Tavor.
CONSUMERS = (
    Row("IPoIB datagram", 0.68),
    Row("IPoIB connected", (0.66, 0.67)),
    Row("RDS", (0.63, 0.65)),
    Row("storage target", (0.63, 0.64)),
)
INSTRUCTIONS = (
    Row("post_send", (0.67, 0.69)),
    Row("post_recv", (0.75, 0.76)),
    Row("poll, empty", 0.28),
    Row("poll one send", (0.66, 0.68)),
    Row("poll one receive", (0.58, 0.60)),
    Row("poll 16 sends", (0.50, 0.51)),
    Row("poll 16 receives", (0.39, 0.40)),
    Row("post a UD send", (0.74, 0.75)),
    Row("poll one UD receive", (0.67, 0.68)),
    Row("post an RDMA write", (0.69, 0.72)),
    Row("post a chain of 16 sends", (0.67, 0.72)),
    Row("post a chain of 16 receives", (0.70, 0.72)),
    Row("post_srq_recv", (0.86, 0.87)),
    Row("poll one SRQ receive", (0.63, 0.65)),
    Row("poll sends of 16 QPs", 0.52),
    Row("poll receives of 16 QPs", 0.42),
    Row("post a send of 4 SGEs", (0.67, 0.69)),
    Row("poll one send of 16 posted", (0.64, 0.67)),
    Row("arm", (0.93, 1.15)),
    Row("interrupt, up to the handler", 0.91),
    Row("interrupt, whole", (0.99, 0.98)),
    # The stock driver ignores the flag, so it does less.
    Row("arm, reporting missed events"),
)
ACCESSES = tuple(Row(f"{kind}, {how}", 1)
                 for how in ("polled", "chain of 16", "by interrupt")
                 for kind in ("reads", "writes"))
OVERHEAD = (Row("an empty call"), Row("a call that takes a lock"))


class Rig(Module):
    """The module verb_costs on one card."""

    def __init__(self, hca: Hca) -> None:
        super().__init__(hca.guest, "verb_costs", device=hca.name)
        self.hca = hca

    def run(self, verb: str, **arguments: int) -> Reply:
        reply = self.finish(self.start(request(verb, **arguments)), 1800)
        if reply["status"]:
            raise self.guest.failure(f"{request(verb, **arguments)}: {reply}")
        return reply

    def prepare(self, **arguments: int) -> None:
        self.run("build", **arguments)
        self.run("activate")

    def counted(self, verb: str, **arguments: int) -> Reply:
        """Take the run of three that the fabric's MADs have disturbed least."""
        return min((self._counted(verb, **arguments) for _ in range(3)),
                   key=lambda reply: reply["writes"])

    def _counted(self, verb: str, **arguments: int) -> Reply:
        """Run a request, and add the MMIO accesses of each of its messages."""
        kinds = ("reads", "writes")
        before = [stat(self.hca, f"mmio-{kind}") for kind in kinds]
        reply = self.run(verb, **arguments)
        # Rounding hides the health check's read every few seconds.
        return reply | {
            kind: round((stat(self.hca, f"mmio-{kind}") - count)
                        / reply["messages"], 2 if kind == "writes" else 1)
            for kind, count in zip(kinds, before)}


def _total(rig: Rig, queues: Mapping[str, int],
           traffic: Mapping[str, int]) -> int:
    rig.prepare(**queues)
    return int(rig.run("traffic", **traffic)["total"])


def _measure(rig: Rig) -> Values:
    known = rig.run("calibrate")
    if known["hundred"] - known["empty"] != 100:
        raise LabError(f"the TSC does not count instructions: {known}")

    rig.prepare(service=RC)
    one = rig.counted("exchange")
    chain = rig.counted("exchange", length=16)
    write = rig.run("exchange", write=True)
    selective = rig.run("exchange", write=True, length=16, unsignalled=15)
    gather = rig.run("exchange", sges=4)
    event = rig.counted("interrupts")
    missed = rig.run("interrupts", report_missed=True)
    rig.prepare(service=UD)
    datagram = rig.run("exchange")
    rig.prepare(service=SRQ)
    shared = rig.run("exchange")
    rig.prepare(service=RC, qps=16)
    spread = rig.run("exchange", posts=16)

    return {name: _total(rig, *shape) for name, shape in _SHAPES.items()} | {
        "an empty call": known["empty"],
        "a call that takes a lock": known["lock"],
        "post_send": one["post_send"],
        "post_recv": one["post_recv"],
        "poll, empty": one["poll_empty"],
        "poll one send": one["poll_send"],
        "poll one receive": one["poll_recv"],
        "poll 16 sends": chain["poll_send"],
        "poll 16 receives": chain["poll_recv"],
        "post a UD send": datagram["post_send"],
        "poll one UD receive": datagram["poll_recv"],
        "post an RDMA write": write["post_send"],
        "poll one send of 16 posted": selective["poll_send"],
        "post a send of 4 SGEs": gather["post_send"],
        "post a chain of 16 sends": chain["post_send"],
        "post a chain of 16 receives": chain["post_recv"],
        "post_srq_recv": shared["post_recv"],
        "poll one SRQ receive": shared["poll_recv"],
        "poll sends of 16 QPs": spread["poll_send"],
        "poll receives of 16 QPs": spread["poll_recv"],
        "arm": event["arm"],
        "arm, reporting missed events": missed["arm"],
        "interrupt, up to the handler": event["to_handler"],
        "interrupt, whole": event["interrupt"],
    } | {f"{kind}, {how}": reply[kind]
         for how, reply in (("polled", one), ("chain of 16", chain),
                            ("by interrupt", event))
         for kind in ("reads", "writes")}


def measure(hca: Hca) -> Values:
    rig = Rig(hca)
    values = _measure(rig)
    rig.unload()
    return values

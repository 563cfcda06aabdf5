# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Verbs programs that are at work when their card goes away."""

import re
import signal
from collections.abc import Callable, Sequence
from typing import NamedTuple

from lab import Hca, Job, Port
from lab.servers import serve

from .verbs import Event
from .waiting import eventually

MPI_PACKAGES = ("ibacm", "openmpi-bin", "python3-mpi4py")
_ENDLESS = 2_000_000_000


class Outcome(NamedTuple):
    successes: int
    flushes: int
    events: list[int]


class LastPolls:
    """programs/last_polls.c, which describes the options."""

    def __init__(self, hca: Hca, **options: int) -> None:
        words = " ".join(f"{name}={value}" for name, value in options.items())
        # A guest unmounts the host's folders before it sleeps.
        self.job = hca.guest.start(
            "[ -e /tmp/last_polls ] || cp $(command -v last_polls) /tmp; "
            f"exec /tmp/last_polls {hca.name} {words}")
        self.job.expect("^(posted|forked)")

    def go_on(self) -> None:
        self.job.signal(signal.SIGUSR1)

    def await_completions(self, count: int) -> None:
        self.job.expect(f"^polled {count}$")

    def outcome(self) -> Outcome:
        """Wait for the poll that fails."""
        text = self.job.wait().stdout
        successes, flushes = map(int, re.findall(r"\d+", text)[-2:])
        return Outcome(successes, flushes, [
            Event(int(number)) for number in re.findall(r"event: (\d+)", text)])


def _tool(port: Port, command: str) -> list[Job]:
    command = (f"exec chrt --idle 0 stdbuf -oL {command} -d {port.hca.name} "
               f"-i {port.number}")
    server, number = serve(port, f"{command} -p $PORT")
    return [port.start(f"{command} -p {number} {port.ip}"), server]


def _rping(port: Port) -> list[Job]:
    command = f"exec rping -V -a {port.ip} -p 7174"
    server = port.start(f"{command} -s")
    port.until(f"rdma resource show cm_id | grep -q 'LISTEN.*{port.ip}:7174'")
    return [port.start(f"{command} -c"), server]


def _mpi(port: Port) -> list[Job]:
    return [port.start(
        "exec chrt --idle 0 mpirun --allow-run-as-root --oversubscribe -n 2 "
        "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any "
        f"-x UCX_NET_DEVICES={port.hca.name}:{port.number} "
        "-x UCX_TLS=rc_verbs,ud_verbs "
        "python3 -m mpi4py.bench ringtest -l 1000000")]


# Each has both its ends on one port, and the client comes first.
TOOLS: dict[str, Callable[[Port], list[Job]]] = {
    "pingpong": lambda port: _tool(port, f"ibv_rc_pingpong -n {_ENDLESS}"),
    "pingpong -e":
        lambda port: _tool(port, f"ibv_rc_pingpong -e -n {_ENDLESS}"),
    "ib_write_bw":
        lambda port: _tool(port, "ib_write_bw -F -s 64 -t 4 -D 3000"),
    "rping": _rping,
    "mpi": _mpi,
}


def await_failure(job: Job) -> None:
    """rping's status is 0 if its peer's end overtakes its own error."""
    job.wait(check=False)
    assert job.status or "poll error" in job.stderr, job.output


def start_tool(port: Port, name: str) -> list[Job]:
    """Return the jobs of an unmodified tool, once it moves data."""
    def busy() -> bool:
        assert all(job.status is None for job in jobs), jobs[0].output
        return any(cq["written"] > 200 for cq in port.hca.get("cqs")
                   if cq["cqn"] not in others)

    others = {cq["cqn"] for cq in port.hca.get("cqs")}
    jobs = TOOLS[name](port)
    eventually(busy)
    return jobs


def start_tools(port: Port, names: Sequence[str]) -> list[Job]:
    """Some of them spin, so each is held until the last has started."""
    jobs: list[Job] = []
    for name in names[:-1]:
        for job in start_tool(port, name):
            job.signal(signal.SIGSTOP)
            jobs.append(job)
    last = start_tool(port, names[-1])
    for job in jobs:
        job.signal(signal.SIGCONT)
    return jobs + last

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""One running guest."""

import collections
import os
import re
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from . import build, cache, host, kernel, machine, programs, provider, verdict
from .agent import TIMEOUT, Agent, Job
from .errors import LabError
from .hca import Hca
from .qmp import Monitor
from .spec import DRIVERS, PROVIDERS, Host, require_choice

CORE_MODULES = "ib_uverbs ib_umad rdma_ucm"
BOOT_TIMEOUT = 300.0
# A broken KVM hangs without a word, and a sound one needs a few seconds.
_KVM_BOOT_TIMEOUT = 30.0
# What is built never changes, and QEMU keeps its translations of a program
# only for as long as the guest keeps the pages.
_SHARE_OPTIONS = {"cache": ",cache=loose"}
_FIRST_PAUSES = "0.05 0.05 0.1 0.1 0.2 0.2 0.3"
# A path for which a shell would do nothing but match file names
_PATTERN = re.compile(r"/[\w/.:@+*?-]+")
# Each verbs program would spend a second on loading other cards' providers.
_SET_UP = """set -e
mount -o remount,rw /
mkdir -p /lib/modules
echo {name} >/proc/sys/kernel/hostname
echo 127.0.0.1 localhost {name} >/etc/hosts
find /etc/libibverbs.d -type f ! -name mthca.driver -delete
date -s @{now}
"""


def _assignments(params: Mapping[str, object]) -> str:
    return shlex.join(f"{name}={value}" for name, value in params.items())


class Guest:
    def __init__(self, index: int, spec: Host, out: Path,
                 boot_timeout: float = BOOT_TIMEOUT) -> None:
        self.index = index
        self.name = f"host{index}"
        self.spec = spec
        self.driver = spec.driver
        self.provider = "stock"
        self._wanted_provider = spec.provider
        self.ran_own_build = False
        self.kernel = kernel.get(spec.kernel, spec.arch)
        self.hcas = [Hca(self, n, card) for n, card in enumerate(spec.cards)]
        self.folder = out / self.name
        self.console_log = self.folder / "console.log"
        self.qemu_log = self.folder / "qemu.log"
        self._shares = {"cache": (cache.root(), False),
                        "checkout": (cache.CHECKOUT, False),
                        "out": (out, True)}
        self._process: subprocess.Popen[bytes] | None = None
        self._sockets: dict[str, socket.socket] = {}
        self._resumed = False
        self._boot_timeout = min(
            boot_timeout, _KVM_BOOT_TIMEOUT if spec.kvm else BOOT_TIMEOUT)
        self._marks = 0
        self._judged = 0
        self._breaches_seen: collections.Counter[tuple[str, str]] = (
            collections.Counter())
        self._allowed_reports: list[str] = []
        self._allowed_breaches: set[str] = set()

    # Life cycle

    def launch(self, fabric_arguments: Sequence[str], lifetime: float,
               saved: Path | None = None) -> None:
        """Start QEMU, which dies with this process or after lifetime."""
        self.folder.mkdir()
        self.console_log.write_bytes(
            (saved / "console.log").read_bytes() if saved else b"")
        self._resumed = bool(saved)
        theirs = {}
        for name in ("qmp", "agent", "terminal"):
            self._sockets[name], theirs[name] = socket.socketpair()
        channels = {name: end.fileno() for name, end in theirs.items()}
        argv = machine.command(self.spec, self.folder, self._shares, channels)
        argv += fabric_arguments
        for n, (hca, card) in enumerate(zip(self.hcas, self.spec.cards)):
            argv += machine.card_arguments(card, n, hca.guid, self.spec.arch)
        argv += self.spec.qemu_args
        if saved:
            argv += ["-incoming",
                     f"exec:cat {shlex.quote(str(saved / 'state'))}"]
        (self.folder / "command").write_text(shlex.join(argv) + "\n")
        with self.qemu_log.open("w") as log:
            self._process = subprocess.Popen(
                ["setpriv", "--pdeathsig", "TERM", "timeout", "--foreground",
                 "--verbose", "--kill-after=5", f"{lifetime:f}", *argv],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                pass_fds=tuple(channels.values()), start_new_session=True,
                env=os.environ | {"TMPDIR": str(self.folder)})
        for end in theirs.values():
            end.close()
        self.terminal = self._sockets["terminal"]
        self._monitor = Monitor(self._sockets["qmp"])
        self._agent = Agent(self._sockets["agent"], self.failure)

    def wait_agent(self, count: int = 1) -> None:
        """Wait until the guest takes commands for the count-th time."""
        if count == 1:
            self.qmp("qmp_capabilities")
        if count == 1 and self._resumed:
            while self.qmp("query-status")["status"] == "inmigrate":
                time.sleep(0.02)
            self.qmp("cont")
        greetings = count - self._resumed
        if not self._agent.wait(lambda: self._agent.boots >= greetings,
                                self._boot_timeout):
            raise self.failure(
                "did not boot"
                + (f" within {self._boot_timeout:g} s"
                   if self._agent.connected else "")
                + (" under KVM; emulation needs no KVM" if self.spec.kvm
                   else ""))

    def wait_boot(self, count: int = 1) -> None:
        """Wait until the guest has booted count times, kexec included."""
        self.wait_agent(count)
        self.run(_SET_UP.format(name=self.name, now=int(time.time())))
        if count == 1 and self._resumed:
            self.run("echo 1 >/sys/bus/pci/rescan")
        self.mount_shares()
        self._link_modules(self.kernel.modules)
        self.provider = "stock"
        self._install_provider()
        if self.spec.udev:
            self.run("/usr/lib/systemd/systemd-udevd --daemon")

    def settle(self) -> None:
        """Wait until udev, if it runs, has named the devices that are new."""
        if self.spec.udev:
            self.run("udevadm settle")

    def _mount_points(self) -> dict[str, str]:
        points = {tag: "/out" if tag == "out" else str(path)
                  for tag, (path, _) in self._shares.items()}
        return dict(sorted(points.items(), key=lambda item: item[1]))

    def mount_shares(self) -> None:
        self.run(" && ".join(
            f"{machine.MOUNT_SHARE}{_SHARE_OPTIONS.get(tag, '')} {tag} "
            + shlex.quote(point)
            for tag, point in self._mount_points().items()))

    def unmount_shares(self) -> None:
        """Let go of the host's folders, which would not survive a suspend."""
        self.run(shlex.join(
            ["umount", *reversed(self._mount_points().values())]))

    def close(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait()
            self._monitor.close()
        for channel in self._sockets.values():
            channel.close()

    def failure(self, what: str) -> LabError:
        """Return an error with all that is known about the guest's state."""
        lines = [f"{self.name}: {what}"]
        lines += verdict.kernel_reports(self.console(self._judged))[:5]
        if self._process and not self._agent.connected:
            lines += [f"QEMU exited with status {self._process.wait()}",
                      host.tail(self.qemu_log.read_text(errors="replace"), 5),
                      host.tail(self.console(), 5)]
        try:
            cache.require_space(50, "a guest")
        except LabError as error:
            lines.append(str(error))
        lines.append(f"The console log is {self.console_log}")
        return LabError("\n".join(filter(None, lines)))

    # Commands

    def start(self, command: str, echo: bool = False) -> Job:
        """Start a shell command, building the guest programs that it names."""
        for name in programs.named_in(command):
            programs.build(name, self.kernel.arch)
        folder = programs.search_path(self.kernel.arch)
        prelude = f"PATH=$PATH:{shlex.quote(str(folder))}\n"
        return self._agent.start(
            command, prelude,
            (sys.stdout.buffer, sys.stderr.buffer) if echo else None)

    def run(self, command: str, timeout: float = TIMEOUT,
            check: bool = True) -> Job:
        return self.start(command).wait(timeout, check)

    def out(self, command: str, timeout: float = TIMEOUT) -> str:
        """Run a command and return its standard output, stripped."""
        return self.run(command, timeout).stdout.strip()

    def until(self, condition: str, timeout: float = TIMEOUT) -> None:
        """Repeat a shell command until it succeeds."""
        self.run(self.repeated(condition), timeout)

    def repeated(self, condition: str) -> str:
        # Asking often would starve what is waited for.
        pauses = "" if self.kernel.name == "debug" else _FIRST_PAUSES
        return (f"set -- {pauses}; until {condition}; "
                "do sleep ${1:-0.5}; shift $(($# > 0)); done")

    def exchange(self, target: str = "", text: str = "",
                 sources: str = "") -> Job:
        """Write text to a file, and then read those that match a pattern.

        Either may be left out, and if they are the same, it is opened once.
        This starts no process, so it is several times quicker than a command.
        """
        return self._agent.exchange(target, text, sources)

    def read(self, path: str) -> str:
        """Return what cat would print, stripped."""
        if _PATTERN.fullmatch(path):
            return self.exchange(sources=path).wait().stdout.strip()
        return self.out(f"exec cat {path}")

    def write(self, path: str, value: object, check: bool = True) -> Job:
        """Write a line to a file; a refusal's reason is in the job's stderr."""
        return self.run(f"exec /bin/echo {shlex.quote(str(value))} >{path}",
                        check=check)

    def qmp(self, command: str, /, **arguments: object) -> Any:
        try:
            return self._monitor.execute(command, arguments)
        except OSError as error:
            # If QEMU is on its way out, its last words are the better clue.
            self._agent.wait(lambda: False, 5)
            raise self.failure(f"QEMU did not answer {command}: {error}"
                               ) from error

    # Modules

    def _link_modules(self, tree: Path) -> None:
        self.run(f"ln -sfn {shlex.quote(str(tree))} "
                 f"/lib/modules/{self.kernel.release}")

    def _install_provider(self) -> None:
        """Copy it in, since the shares do not survive a suspend."""
        wanted = self._wanted_provider or self.driver
        if wanted == self.provider:
            return
        entry = "/etc/libibverbs.d/infinihost.driver"
        if wanted == "stock":
            self.run(f"rm {entry}")
        else:
            arch = self.kernel.arch
            self.run(f"cp --remove-destination "
                     f"{shlex.quote(str(provider.library(arch)))} "
                     f"/usr/lib/{arch.triplet}/libibverbs && "
                     f"echo driver infinihost >{entry}")
        self.provider = wanted

    def use_provider(self, name: str | None) -> None:
        """Choose it for the programs to come, as Host.provider does."""
        require_choice("provider", name or self.driver, PROVIDERS)
        self._wanted_provider = name
        self._install_provider()

    def load(self, driver: str | None = None, check: bool = True,
             module: Path | None = None, **params: object) -> Job:
        """Run modprobe ib_mthca, by default as the Host describes it.

        module stands in for the driver's usual build.
        """
        if driver and driver != self.driver:
            require_choice("driver", driver, DRIVERS)
            self.check()
            self.driver = driver
        self._link_modules(build.tree_with(self.kernel, module) if module
                           else build.module_tree(self.kernel, self.driver))
        self._install_provider()
        self.ran_own_build |= self.driver == "ours" and not module
        job = self.run(f"modprobe -a {CORE_MODULES} && "
                       "modprobe --first-time ib_mthca "
                       + _assignments({**self.spec.params, **params}),
                       check=check)
        self.settle()
        for hca in self.hcas if check else ():
            if self.run(f"test -d {hca.sysfs}/infiniband", check=False).status:
                raise self.failure(f"ib_mthca did not take {hca.pci}:\n"
                                   + host.tail(self.console(), 10))
        return job

    def unload(self) -> None:
        self.run("rmmod ib_mthca")
        for hca in self.hcas:
            for port in hca.ports:
                port.netdev = port.netns = port.ip = ""

    def insmod(self, name: str, timeout: float = TIMEOUT, check: bool = True,
               **params: object) -> Job:
        """Build and load a module of tools/testing/modules."""
        path = shlex.quote(str(build.test_module(self.kernel, name)))
        return self.run(f"insmod {path} {_assignments(params)}", timeout,
                        check)

    # Judging

    def console(self, since: int = 0) -> str:
        """Return the console's output, from the start or from a mark()."""
        with self.console_log.open("rb") as log:
            log.seek(since)
            return log.read().decode(errors="replace").replace("\r", "")

    def mark(self, text: str = "mark") -> int:
        """Flush the kernel's log to the console; return the position."""
        self._marks += 1
        line = f"lab {self._marks}: {text[:200]}"
        start = self.console_log.stat().st_size
        self.exchange("/dev/kmsg", f"<2>{line}\n").wait()
        deadline = time.monotonic() + TIMEOUT
        while line not in self.console(start):
            if time.monotonic() > deadline:
                raise self.failure("the console has stopped")
            time.sleep(0.002)
        return self.console_log.stat().st_size

    def log(self, since: int = 0) -> str:
        """Return all that the kernel has logged, or since a mark()."""
        self.mark()
        return self.console(since)

    def await_log(self, pattern: str, since: int,
                  timeout: float = TIMEOUT) -> None:
        """Wait for a message after a mark(), at no cost to the guest."""
        deadline = time.monotonic() + timeout
        while not re.search(pattern, self.console(since)):
            if not self._agent.connected or time.monotonic() > deadline:
                raise self.failure(f"never logged {pattern!r}: "
                                   + self._agent.diagnose())
            time.sleep(0.05)

    def allow_reports(self, *patterns: str) -> None:
        """Let kernel reports that match pass the next check()."""
        self._allowed_reports += patterns

    def allow_overlapping_dma(self) -> None:
        """Let mappings that share a cache line pass the next check()."""
        self.allow_reports("cacheline tracking EEXIST", "Mapped at:",
                           "WARNING: .* add_dma_entry")

    def allow_breaches(self, *names: str) -> None:
        """Let these breaches pass the next check()."""
        self._allowed_breaches.update(names)

    def _new_breaches(self) -> list[str]:
        present = {child["name"] for child
                   in self.qmp("qom-list", path="/machine/peripheral")}
        now = collections.Counter({
            (hca.id, name): count for hca in self.hcas if hca.id in present
            for name, count in hca.get("breaches").items()})
        new, self._breaches_seen = now - self._breaches_seen, now
        allowed = self._allowed_breaches.union(
            verdict.STOCK_BREACHES if self.driver == "stock" else ())
        return [f"{card} counted {count} x {name} (see {self.qemu_log})"
                for (card, name), count in new.items() if name not in allowed]

    def check(self) -> None:
        """Fail on the reports and breaches since the last check."""
        start, self._judged = self._judged, self.mark("check")
        allowed = [*self._allowed_reports,
                   *(verdict.STOCK_REPORTS if self.driver == "stock" else ())]
        problems = [line for line in verdict.kernel_reports(self.console(start))
                    if not any(re.search(pattern, line) for pattern in allowed)]
        problems += self._new_breaches()
        self._allowed_reports.clear()
        self._allowed_breaches.clear()
        if problems:
            raise self.failure("\n".join(
                [f"with the driver {self.driver!r}:", *problems[:20]]))

    def scan_leaks(self) -> str:
        """Return what kmemleak finds; the debug kernel only."""
        # An object is reported once it is 5 s old and two scans agree on it.
        file = "/sys/kernel/debug/kmemleak"
        return self.out(f"echo scan >{file} && sleep 5 && echo scan >{file} "
                        f"&& cat {file}", timeout=600)

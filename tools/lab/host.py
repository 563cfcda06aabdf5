# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Running tools on the host."""

import os
import re
import shlex
import subprocess
import threading
import time
from collections.abc import Sequence
from pathlib import Path

from . import cache
from .errors import LabError

Argv = Sequence[str | Path]
CPUS = len(os.sched_getaffinity(0))
JOBS = f"-j{CPUS}"
_PROGRESS_SECONDS = 20
_ASKING = threading.Lock()  # for sudo's password


def environment() -> dict[str, str]:
    """Return an environment that an outer make has no say in."""
    env = {name: value for name, value in os.environ.items()
           if name not in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL", "KDIR")}
    env["PATH"] = "/usr/sbin:/usr/bin:/sbin:/bin"
    env["LC_ALL"] = "C.UTF-8"
    return env


def tail(text: str, lines: int = 25) -> str:
    return "\n".join(text.splitlines()[-lines:])


def output(argv: Argv, cwd: Path | None = None) -> str:
    """Run a quick command and return what it printed."""
    try:
        done = subprocess.run(argv, cwd=cwd, env=environment(), text=True,
                              stdin=subprocess.DEVNULL, capture_output=True)
    except FileNotFoundError as error:
        raise LabError(f"{argv[0]} is not installed") from error
    if done.returncode:
        raise LabError(f"{shlex.join(map(str, argv))} failed:\n"
                       f"{tail(done.stdout + done.stderr)}")
    return done.stdout


def log_of(title: str) -> Path:
    """Return the file in which step() keeps a command's output."""
    name = re.sub(r"\W+", "-", title)[:80]
    return cache.workspace("logs") / f"{name}.log"


def step(title: str, argv: Argv, cwd: Path | None = None) -> str:
    """Run a slow command, showing progress; return its logged output."""
    cache.say(title)
    log = log_of(title)
    start = time.monotonic()
    with log.open("w") as sink:
        try:
            process = subprocess.Popen(
                argv, cwd=cwd, env=environment(), stdin=subprocess.DEVNULL,
                stdout=sink, stderr=subprocess.STDOUT)
        except FileNotFoundError as error:
            raise LabError(f"{title}: {argv[0]} is not installed") from error
    with process:
        while True:
            try:
                process.wait(_PROGRESS_SECONDS)
                break
            except subprocess.TimeoutExpired:
                last = tail(log.read_text(errors="replace"), 1).strip()
                cache.say(f"  {time.monotonic() - start:4.0f} s  {last[:64]}")
    text = log.read_text(errors="replace")
    if process.returncode:
        cache.require_space(50, title)
        errors = re.findall(r"^.*\b(?:error|ERROR)\b.*$", text, re.M)[:15]
        raise LabError("\n".join([f"{title} failed:", *errors, "...",
                                  tail(text, 15), f"The full log is {log}"]))
    return text


def as_root(argv: Argv, purpose: str) -> Argv:
    """Return argv, behind sudo unless we are root already."""
    if os.geteuid() == 0:
        return argv
    cache.say(f"using sudo to {purpose}")
    try:
        with _ASKING:
            refused = subprocess.run(["sudo", "true"]).returncode
    except FileNotFoundError as error:
        raise LabError(f"sudo is not installed; it is needed to {purpose}"
                       ) from error
    if refused:
        raise LabError(f"sudo was refused; it is needed to {purpose}")
    return ["sudo", *argv]


def _missing(packages: Sequence[str]) -> list[str]:
    listing = output(["dpkg-query", "-W", "-f",
                      "${db:Status-Status} ${Package}\n"]).splitlines()
    return [name for name in packages if f"installed {name}" not in listing]


def install(*packages: str) -> None:
    """Install those of these Debian packages that the host lacks."""
    if not _missing(packages):
        return
    with cache.locked("host-packages"):
        missing = _missing(packages)
        if missing:
            names = " ".join(missing)
            script = ("apt-get update; DEBIAN_FRONTEND=noninteractive apt-get "
                      "-o DPkg::Lock::Timeout=300 install -y "
                      f"--no-install-recommends {names}")
            step(f"installing {names}",
                 as_root(["sh", "-c", script], f"install {names}"))

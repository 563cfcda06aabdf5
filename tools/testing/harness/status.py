# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Running mthca-status in a guest, and doing what it prints."""

import json
import re
import shlex
import shutil
from typing import Any, NamedTuple

from lab import Guest, Lab, build, cache, provider

from . import status_forker

# Its default would take a busy host's guest for a card that hangs.
_PATIENCE = "--timeout 120"
_PYTHON = "env PATH=/usr/bin:/bin PYTHONPATH=/opt python3"
# A guest has no compiler, so what make would build there is taken as built.
IN_CHECKOUT = ('cd /out/checkout; make() { command make -o modules -o provider '
               '"$@"; }\n')
_forking: set[Guest] = set()


class Printed(NamedTuple):
    level: str
    id: str
    text: str
    commands: list[str]


def install(guest: Guest) -> None:
    guest.run(f"cp -r {shlex.quote(str(cache.CHECKOUT))}/tools/mthca_status "
              "/opt && chmod -R a+rX /opt")


def keep_loaded(guest: Guest) -> None:
    """From now on, only a run with a prefix starts a Python of its own."""
    guest.start(f"exec {_PYTHON} -P {shlex.quote(status_forker.__file__)}"
                ).expect("ready")
    _forking.add(guest)


def built_checkout(lab: Lab) -> None:
    """Make the folder of IN_CHECKOUT."""
    path = lab.out / "checkout"
    shutil.copytree(cache.CHECKOUT, path, ignore=shutil.ignore_patterns(
        ".*", "__pycache__", "build", "output", "testing", "*.[cho]"))
    (path / provider.FOLDER / "build").mkdir()
    shutil.copy(provider.library(), path / provider.FOLDER / "build")
    shutil.copy(build.driver(lab.guests[0].kernel), path / build.DRIVER)


def _run(guest: Guest, arguments: str, prefix: str) -> tuple[int, str]:
    arguments = f"{_PATIENCE} {arguments}"
    if guest in _forking and not prefix:
        status, text, errors = json.loads(guest.exchange(
            str(status_forker.REQUESTS), arguments,
            str(status_forker.REPLIES)).wait().stdout)
    else:
        job = guest.run(f"{prefix} {_PYTHON} -m mthca_status {arguments}",
                        check=False)
        status, text, errors = job.status, job.stdout, job.stderr
    assert status in (0, 1) and not errors, text + errors
    return status, text


def facts(guest: Guest, arguments: str = "", prefix: str = "") -> Any:
    status, text = _run(guest, f"--json {arguments}", prefix)
    found = json.loads(text)
    assert status == any(finding["level"] == "problem"
                         for finding in found["findings"])
    return found


class Report:
    """One run's text.  prefix is a command that runs it, such as runuser."""

    def __init__(self, guest: Guest, arguments: str = "",
                 prefix: str = "") -> None:
        status, self.text = _run(guest, arguments, prefix)
        self.guest = guest
        self.words = " ".join(self.text.split())
        self.findings = [
            Printed(level, name, " ".join(body.split()),
                    re.findall(r"^    (.*)", body, re.M))
            for level, name, body in re.findall(
                r"^(Problem|Advice) \[(\S+)\]:(.*\n(?:.+\n)*)", self.text,
                re.M)]
        self.ids = [finding.id for finding in self.findings]
        self.problems = [finding.id for finding in self.findings
                         if finding.level == "Problem"]
        assert status == bool(self.problems), self.text

    def only(self, name: str) -> Printed:
        assert self.ids.count(name) == 1, self.text
        return self.findings[self.ids.index(name)]

    def follow(self, name: str, prelude: str = "") -> None:
        """Run the commands that the first such finding has printed."""
        assert name in self.ids, self.text
        commands = self.findings[self.ids.index(name)].commands
        assert commands, self.text
        self.guest.run(prelude + " &&\n".join(commands), timeout=900)
        self.guest.settle()

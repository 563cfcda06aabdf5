# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Debian packages, fetched through an apt state of the lab's own."""

import functools
import re
import tempfile
from pathlib import Path

from . import cache, host
from .errors import LabError

SUITE = "bookworm"
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def source_lines(kind: str = "deb") -> list[str]:
    """Return the host's own Debian sources as sources.list lines."""
    targets = host.output(["apt-get", "indextargets", "--no-release-info",
                           "--format", "$(REPO_URI) $(RELEASE) $(COMPONENT)"])
    found = re.findall(rf"^\S+ {SUITE}(?:-updates|-security)? main$",
                       targets, re.M)
    if not found:
        raise LabError(f"the lab needs Debian 12: apt has no {SUITE} source")
    return [f"{kind} [signed-by={_KEYRING}] {line}"
            for line in sorted(set(found))]


@functools.cache
def _options() -> list[str]:
    """Refresh the private package lists; return the options to use them."""
    state = cache.root() / "apt"
    options = [f"-oDir::Etc::SourceList={state}/sources.list",
               f"-oDir::Etc::SourceParts={state}/none",
               f"-oDir::State::Lists={state}/lists", f"-oDir::Cache={state}",
               "-oAcquire::Retries=3"]
    with cache.locked("apt"):
        for folder in ("lists/partial", "archives/partial", "none"):
            (state / folder).mkdir(parents=True, exist_ok=True)
        lines = source_lines() + source_lines("deb-src")
        cache.update(state / "sources.list", "\n".join(lines + [""]).encode())
        host.step("reading Debian's package lists",
                  ["apt-get", *options, "--error-on=any", "update"])
    return options


def dependencies(package: str, prefix: str) -> list[str]:
    """Return the packages named prefix... that package depends on."""
    listing = host.output(["apt-cache", *_options(), "depends", package])
    found = re.findall(rf"Depends: ({prefix}\S*)", listing)
    if not found:
        raise LabError(f"{package} depends on no package named {prefix}*")
    return found


def unpack(target: Path, *packages: str) -> None:
    """Unpack binary packages into target without installing them."""
    with tempfile.TemporaryDirectory(dir=target) as downloads:
        host.step(f"downloading {' '.join(packages)}",
                  ["apt-get", *_options(), "download", *packages],
                  cwd=Path(downloads))
        for archive in Path(downloads).glob("*.deb"):
            host.output(["dpkg-deb", "-x", archive, target])


def unpack_source(target: Path, package: str) -> None:
    """Unpack a source package, with Debian's patches applied, as target."""
    host.install("dpkg-dev")
    with tempfile.TemporaryDirectory(dir=target.parent) as downloads:
        host.step(f"downloading the source of {package}",
                  ["apt-get", *_options(), "source", package],
                  cwd=Path(downloads))
        next(Path(downloads).glob(f"{package}-*/")).rename(target)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Debian packages, fetched through apt states of the lab's own."""

import re
import shutil
import tempfile
from pathlib import Path

from . import cache, host
from .errors import LabError

SUITE = "trixie"
BACKPORTS = f"{SUITE}-backports"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
_REFRESHED: set[Path] = set()


def _host_mirrors() -> dict[str, str]:
    """Return the host's Debian sources by label, such as Debian-Security."""
    targets = host.output(["apt-get", "indextargets", "--format",
                           "$(LABEL) $(REPO_URI)", "Origin: Debian"])
    return dict(re.findall(r"^(Debian\S*) (\S+)$", targets, re.M))


def _default_mirror() -> str:
    """Return the source that mmdebstrap uses when it is given none."""
    def build(path: Path) -> None:
        host.step("asking mmdebstrap for Debian's archive",
                  ["mmdebstrap", "--mode=chrootless", "--variant=extract",
                   "--include=base-files", f"--keyring={KEYRING}", SUITE,
                   path / "tree"])
        shutil.copy(path / "tree/etc/apt/sources.list", path)
        shutil.rmtree(path / "tree")

    lines = cache.entry("mirror", [SUITE], build) / "sources.list"
    return str(re.findall(rf"(\S+) {SUITE} main", lines.read_text())[0])


def source_lines(suite: str = SUITE, kind: str = "deb",
                 arch: str = "amd64") -> list[str]:
    """Return the sources.list lines for a Debian release, or its backports."""
    host.install("mmdebstrap", "debian-archive-keyring")
    mirrors = _host_mirrors()
    archive = mirrors.get("Debian") or _default_mirror()
    release = suite.removesuffix("-backports")
    found = [f"{archive} {name}" for name in sorted({release, suite})]
    # The host's mirror of it need not carry other processors.
    if "Debian-Security" in mirrors and arch == "amd64":
        found.append(f"{mirrors['Debian-Security']} {release}-security")
    return [f"{kind} [signed-by={KEYRING}] {line} main" for line in found]


def _options(suite: str, kind: str = "deb", arch: str = "amd64") -> list[str]:
    """Refresh private package lists once; return the options to use them."""
    name = f"apt-{suite}-{kind}-{arch}"
    state = cache.root() / name
    options = [f"-oDir::Etc::SourceList={state}/sources.list",
               f"-oDir::Etc::SourceParts={state}/none",
               f"-oDir::Etc::PreferencesParts={state}/none",
               f"-oDir::State::Lists={state}/lists", f"-oDir::Cache={state}",
               "-oDir::State::Status=/dev/null",
               "-oDir::Cache::pkgcache=pkgcache.bin",
               f"-oAPT::Architecture={arch}", f"-oAPT::Architectures={arch}",
               "-oAcquire::Languages=none",
               "-oAcquire::Retries=3", "-oAPT::Default-Release="
               + (suite if suite == BACKPORTS else "")]
    with cache.locked(name):
        if state not in _REFRESHED:
            for folder in ("lists/partial", "archives/partial", "none"):
                (state / folder).mkdir(parents=True, exist_ok=True)
            cache.update(state / "sources.list", "\n".join(
                [*source_lines(suite, kind, arch), ""]).encode())
            host.step(f"reading the {kind} lists of Debian's {suite}",
                      ["apt-get", *options, "--error-on=any", "update"])
            _REFRESHED.add(state)
    return options


def names(pattern: str, suite: str = SUITE) -> list[str]:
    """Return the packages whose whole name matches pattern."""
    listing = host.output(["apt-cache", *_options(suite), "pkgnames"])
    return re.findall(rf"^(?:{pattern})$", listing, re.M)


def dependencies(package: str, prefix: str, suite: str = SUITE,
                 arch: str = "amd64") -> list[str]:
    """Return the packages named prefix... that package depends on."""
    listing = host.output(["apt-cache", *_options(suite, "deb", arch),
                           "depends", package])
    found = re.findall(rf"Depends: ({prefix}\S*)", listing)
    if not found:
        raise LabError(f"{package} depends on no package named {prefix}*")
    return found


def download(target: Path, *packages: str, suite: str = SUITE,
             arch: str = "amd64") -> list[Path]:
    """Fetch binary packages into the empty folder target."""
    host.step(f"downloading {' '.join(packages)}",
              ["apt-get", *_options(suite, "deb", arch), "download", *packages],
              cwd=target)
    return sorted(target.glob("*.deb"))


def unpack(target: Path, *packages: str, suite: str = SUITE,
           arch: str = "amd64") -> None:
    """Unpack binary packages into target without installing them."""
    with tempfile.TemporaryDirectory(dir=target) as downloads:
        for archive in download(Path(downloads), *packages, suite=suite,
                                arch=arch):
            host.output(["dpkg-deb", "-x", archive, target])


def source_versions(package: str, suite: str) -> list[str]:
    listing = host.output(["apt-cache", *_options(suite, "deb-src"), "showsrc",
                           "--only-source", package])
    return re.findall(r"^Version: (\S+)", listing, re.M)


def download_source(target: Path, package: str, suite: str = SUITE) -> Path:
    """Fetch a source package into target; return its .dsc file."""
    host.step(f"downloading the source of {package}",
              ["apt-get", *_options(suite, "deb-src"), "source",
               "--download-only", "--only-source", package], cwd=target)
    return next(target.glob("*.dsc"))

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The build cache, which every checkout of one user shares."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from .errors import LabError

CHECKOUT = Path(__file__).resolve().parents[2]
MIB = 1 << 20
_STAMP = ".complete"
_KEEP_UNUSED_SECONDS = 14 * 24 * 3600


def root() -> Path:
    """Return the cache's folder, creating it if need be."""
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    path = Path(os.environ.get("MTHCA_LAB_CACHE") or Path(base, "mthca-lab"))
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise LabError(f"cannot create the cache {path}: {error.strerror}; "
                       "set MTHCA_LAB_CACHE to another folder") from error
    return path.resolve()


def say(message: str) -> None:
    print(f"lab: {message}", file=sys.stderr, flush=True)


def digest(*inputs: object) -> str:
    """Hash values, and the contents of those that are paths."""
    state = hashlib.sha256()
    for item in inputs:
        state.update(item.read_bytes() if isinstance(item, Path)
                     else repr(item).encode())
    return state.hexdigest()[:12]


def require_space(mib: int, purpose: str) -> None:
    free = shutil.disk_usage(root()).free // MIB
    if free < mib:
        raise LabError(f"the disk that holds {root()} is full: {purpose} "
                       f"needs {mib} MiB and {free} MiB are free")


@contextlib.contextmanager
def locked(name: str) -> Iterator[None]:
    """Keep other processes out of the part of the cache called name."""
    path = root() / "locks" / name
    path.parent.mkdir(exist_ok=True)
    with path.open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say(f"waiting for another process to finish with {name}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _stamps(kind: str) -> list[Path]:
    return list(root().glob(f"{kind}-{'?' * len(digest())}/{_STAMP}"))


def _evict(kind: str) -> None:
    for stamp in _stamps(kind):
        with contextlib.suppress(FileNotFoundError):
            if stamp.stat().st_mtime < time.time() - _KEEP_UNUSED_SECONDS:
                stamp.unlink()
                shutil.rmtree(stamp.parent)


def entry(name: str, inputs: Iterable[object], build: Callable[[Path], None],
          mib: int = 100) -> Path:
    """Return the folder built from inputs, having build() fill it if needed.

    Build systems record absolute paths, so an entry is built in place and
    counts only once it is stamped.  An unstamped one is started afresh.
    """
    path = root() / f"{name}-{digest(*inputs)}"
    if not (path / _STAMP).exists():
        with locked(path.name):
            if not (path / _STAMP).exists():
                _evict(name)
                require_space(mib, name)
                if path.exists():
                    shutil.rmtree(path)
                path.mkdir()
                build(path)
                (path / _STAMP).touch()
    os.utime(path / _STAMP)
    return path


def seed(path: Path) -> None:
    """Start an entry as a copy of the newest of its kind, if there is one."""
    stamps = _stamps(path.name.rpartition("-")[0])
    if stamps:
        newest = max(stamps, key=lambda stamp: stamp.stat().st_mtime)
        shutil.copytree(newest.parent, path, symlinks=True, dirs_exist_ok=True,
                        ignore=shutil.ignore_patterns(_STAMP))


def workspace(name: str) -> Path:
    """Return a folder for logs and links that is this checkout's own."""
    path = root() / f"checkout-{digest(str(CHECKOUT))}" / name
    path.mkdir(parents=True, exist_ok=True)
    return path


def update(path: Path, content: bytes) -> None:
    """Write a file, unless that would only make it look newer to make."""
    if not path.exists() or path.read_bytes() != content:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def mirror(files: dict[str, bytes], target: Path) -> None:
    """Make target hold these sources, and none that an earlier call gave."""
    manifest = target / ".sources"
    if manifest.exists():
        for name in set(manifest.read_text().splitlines()) - set(files):
            (target / name).unlink(missing_ok=True)
    update(manifest, "\n".join(files).encode())
    for name, content in files.items():
        update(target / name, content)


def sources(folder: Path) -> dict[str, bytes]:
    """Read a folder's source files, leaving out what a build left there."""
    return {str(path.relative_to(folder)): path.read_bytes()
            for path in sorted(folder.rglob("*"))
            if path.is_file() and not path.name.startswith(".")
            and not path.name.endswith(".mod.c")
            and (path.suffix in (".c", ".h", ".inc", ".build", ".mk")
                 or path.name in ("Makefile", "Kbuild", "Kconfig"))}

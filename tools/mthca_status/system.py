# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Reading files, and running the host's tools."""

from __future__ import annotations

import os
import shutil
import subprocess
from pathlib import Path


class Unseen(Exception):
    """Why something could not be found out."""


def read(path: Path) -> str | None:
    try:
        return path.read_bytes().decode(errors="replace").strip()
    except OSError:
        return None


def number(path: Path) -> int | None:
    try:
        return int(read(path) or "", 0)
    except ValueError:
        return None


def names(folder: Path) -> list[str]:
    """A folder that has gone, with its device, is empty."""
    try:
        return sorted(os.listdir(folder))
    except OSError:
        return []


def _search_path() -> str:
    """Only root has the sbin folders on its path, and cron has little."""
    return ":".join(filter(None, [os.environ.get("PATH"),
                                  "/usr/sbin:/usr/bin:/sbin:/bin"]))


def has_tool(name: str) -> bool:
    return bool(shutil.which(name, path=_search_path()))


def run(*argv: str) -> str:
    """Return a tool's output.  This may block, so it is for an Inquiry."""
    try:
        done = subprocess.run(
            argv, capture_output=True, errors="replace",
            env={**os.environ, "PATH": _search_path(), "LC_ALL": "C"})
    except FileNotFoundError:
        raise Unseen(f"{argv[0]} is not installed") from None
    if done.returncode:
        said = done.stderr.strip().rpartition("\n")[2]
        raise Unseen(f"{argv[0]} failed" + (f" ({said})" if said else ""))
    return done.stdout

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The order of the driver's layers."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

# From the bottom up, and the files that "shared" stands for
_LAYERS = ("hw", "shared", "fw", "res", "queue", "verbs/device", "verbs/memory",
           "verbs/cq", "verbs/qp", "verbs", "top")
_SHARED = ("chip", "compat", "excess", "log", "mtu", "params")
_DEFINITION = r"^(?!static)\w[^\n;(]*?\b(mthca_\w+)\([^;{]*\{"


def _layer(name: str) -> int:
    folder, _, file = name.rpartition("/")
    shared = Path(file).stem in _SHARED
    return _LAYERS.index(folder or ("shared" if shared else "top"))


def _uses(files: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    """Yield a file, what it does, and the file that it does it to."""
    code = {name: re.sub(r"/\*.*?\*/", "", content, flags=re.S)
            for name, content in files.items()}
    homes = {function: name for name, text in code.items()
             for function in re.findall(_DEFINITION, text, re.M)}
    for name, text in code.items():
        for header in re.findall(r'^#include "(.*)"', text, re.M):
            beside = os.path.normpath(Path(name).parent / header)
            yield name, "includes", beside if beside in files else header
        # A declaration in a lower header would get past the includes.
        for function in sorted(homes.keys() & re.findall(r"\w+", text)):
            yield name, f"names {function}() of", homes[function]


def upward_uses(files: Mapping[str, str]) -> str:
    """Complain of each use of a higher layer, given the driver's files."""
    return "".join(f"{name} {verb} {other}, of a higher layer\n"
                   for name, verb, other in _uses(files)
                   if _layer(other) > _layer(name))

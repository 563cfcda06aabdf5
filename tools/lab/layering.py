# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The order of the driver's layers."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

# The driver's layers from the bottom up, and the files that "shared" stands for
_LAYERS = ("hw", "shared", "fw", "res", "queue", "verbs", "top")
_SHARED = ("chip", "compat", "excess", "log", "mtu", "params")


def _layer(name: str) -> int:
    folder, _, file = name.rpartition("/")
    shared = Path(file).stem in _SHARED
    return _LAYERS.index(folder or ("shared" if shared else "top"))


def upward_includes(files: Mapping[str, str]) -> str:
    """Complain of each include of a higher layer, given the driver's files."""
    text = ""
    for name, content in files.items():
        for header in re.findall(r'^#include "(.*)"', content, re.M):
            beside = os.path.normpath(Path(name).parent / header)
            found = beside if beside in files else header
            if _layer(found) > _layer(name):
                text += f"{name} includes {found}, of a higher layer\n"
    return text

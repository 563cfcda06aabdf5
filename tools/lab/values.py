# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Values as people type them, and as tools print them."""

import re

from .errors import LabError

_TRUTH = {**dict.fromkeys(("on", "true", "yes", "y", "1"), True),
          **dict.fromkeys(("off", "false", "no", "n", "0"), False)}


def truth(text: str) -> bool:
    if text.lower() not in _TRUTH:
        raise LabError(f"{text!r} is neither on nor off")
    return _TRUTH[text.lower()]


def number(text: str, unit: str = "") -> int:
    """Read 4096, 0x1000 or 4K.  unit is the suffix of one that has none."""
    found = re.fullmatch(r"(0x[\da-f]+|\d+)(?:([kmg])(?:i?b)?)?", text.lower())
    if not found:
        raise LabError(f"{text!r} is not a number such as 4096, 0x1000 or 4K")
    count = int(found[1], 16 if "x" in found[1] else 10)
    return count << 10 * ("", "k", "m", "g").index(found[2] or unit)


def fields(text: str) -> dict[str, str]:
    """Read "name: value" and "name:....value" lines; the first one wins."""
    found = re.findall(r"^\s*([\w ]+):[. \t]*(.*?)\s*?$", text, re.M)
    return dict(reversed(found))

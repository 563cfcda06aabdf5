# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Sphinx's settings for the manual on its own; see tools/lab/docs.py."""

import os
import sys
from pathlib import Path

_linux = Path(os.environ["MTHCA_LINUX_SOURCE"])
sys.path.append(str(_linux / "Documentation/sphinx"))

project = "ib_mthca"
html_show_copyright = False
extensions = ["kerneldoc"]
kerneldoc_bin = str(_linux / "scripts/kernel-doc")
kerneldoc_srctree = str(Path(__file__).resolve().parents[1])
primary_domain = "c"
highlight_language = "none"

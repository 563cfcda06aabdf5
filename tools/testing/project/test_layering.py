# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The linter of the driver's layers notices what it should."""

import pytest

from lab.layering import upward_includes


@pytest.mark.parametrize("name, header, upward", [
    ("res/eq.c", "verbs/cq.h", True), ("res/eq.c", "../verbs/cq.h", True),
    ("verbs/qp.c", "card.h", True), ("log.c", "fw/cmd.h", True),
    ("verbs/qp.c", "cq.h", False), ("fw/cmd.c", "log.h", False)])
def test_an_upward_include_is_noticed(name, header, upward):
    files = {"verbs/cq.h": "", name: f'#include "{header}"\n'}
    assert bool(upward_includes(files)) == upward

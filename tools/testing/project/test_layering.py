# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The linter of the driver's layers notices what it should."""

import pytest

from lab.layering import upward_uses

FILES = {"verbs/cq/cq.h": "",
         "verbs/cq/cq.c": "int mthca_create_cq(int a,\n\tint b)\n{\n}\n"}


@pytest.mark.parametrize("name, header, upward", [
    ("res/eq.c", "verbs/cq/cq.h", True), ("res/eq.c", "../verbs/cq/cq.h", True),
    ("verbs/memory/mr.c", "verbs/cq/cq.h", True),
    ("verbs/qp/qp.c", "verbs/programs.h", True),
    ("verbs/verbs.c", "card.h", True), ("log.c", "fw/cmd.h", True),
    ("verbs/qp/qp.c", "verbs/cq/cq.h", False),
    ("verbs/cq/cq_arm.c", "cq.h", False), ("fw/cmd.c", "log.h", False)])
def test_an_upward_include_is_noticed(name, header, upward):
    assert bool(upward_uses(FILES | {name: f'#include "{header}"\n'})) == upward


@pytest.mark.parametrize("name, text, upward", [
    ("verbs/device/dev.h", "int mthca_create_cq(int a, int b);", True),
    ("verbs/device/dev.h", "/* See mthca_create_cq(). */", False),
    ("verbs/qp/qp.c", "\tmthca_create_cq(1, 2);", False)])
def test_an_upward_call_is_noticed(name, text, upward):
    assert bool(upward_uses(FILES | {name: text})) == upward

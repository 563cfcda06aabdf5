# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The linters have nothing to say."""

import pytest

from lab.lint import LINTERS


@pytest.mark.parametrize("name", LINTERS)
def test_clean(name):
    complaints = LINTERS[name]()
    if complaints:
        pytest.fail(complaints, pytrace=False)

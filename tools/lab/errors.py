# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What the lab raises."""


class LabError(Exception):
    """A failure whose message names the cause; shown without a traceback."""

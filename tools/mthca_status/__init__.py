# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""mthca-status: the state of a host's InfiniHost cards, and what is wrong."""

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Trying a host's own card, with traffic that stays inside it."""

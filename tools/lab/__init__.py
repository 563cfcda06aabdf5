# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Builds and boots guests with emulated InfiniHost cards; see lab.rst."""

from .agent import Job
from .errors import LabError
from .fabric import Lab
from .guest import Guest
from .hca import Hca, Port
from .spec import CARDS, DRIVERS, PROVIDERS, Card, Host, Switch, pair, star

__all__ = ["CARDS", "DRIVERS", "PROVIDERS", "Card", "Guest", "Hca", "Host",
           "Job", "Lab", "LabError", "Port", "Switch", "pair", "star"]

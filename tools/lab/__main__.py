# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
from .cli import main

main()

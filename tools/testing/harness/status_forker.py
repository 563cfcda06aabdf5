# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Runs in a guest, and forks mthca-status for each line of arguments.

Under emulation, Python takes longer to start than the command takes to run.
"""

import json
import os
import shlex
import sys
import tempfile
from pathlib import Path

from mthca_status.cli import main

REQUESTS, REPLIES = Path("/run/status-requests"), Path("/run/status-replies")


def answer(arguments: str) -> str:
    with tempfile.TemporaryFile("w+") as out, \
            tempfile.TemporaryFile("w+") as errors:
        if not (child := os.fork()):
            os.dup2(out.fileno(), 1)
            os.dup2(errors.fileno(), 2)
            sys.argv[1:] = shlex.split(arguments)
            status = main()
            sys.stdout.flush()
            os._exit(status)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        out.seek(0)
        errors.seek(0)
        return json.dumps([status, out.read(), errors.read()])


if __name__ == "__main__":
    os.mkfifo(REQUESTS)
    os.mkfifo(REPLIES)
    print("ready", flush=True)
    while True:
        REPLIES.write_text(answer(REQUESTS.read_text()))

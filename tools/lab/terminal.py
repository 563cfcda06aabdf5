# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""An interactive shell in a guest."""

import contextlib
import os
import select
import shutil
import sys
import termios
import tty
from collections.abc import Iterator

from .errors import LabError
from .guest import Guest


@contextlib.contextmanager
def _raw(descriptor: int) -> Iterator[None]:
    saved = termios.tcgetattr(descriptor)
    tty.setraw(descriptor)
    try:
        yield
    finally:
        termios.tcsetattr(descriptor, termios.TCSADRAIN, saved)


def attach(guest: Guest) -> int:
    """Join our terminal to a shell in guest; return the shell's status."""
    if not sys.stdin.isatty():
        raise LabError("a shell needs a terminal; scripts use `lab run`")
    columns, rows = shutil.get_terminal_size()
    keyboard = sys.stdin.fileno()
    shell = guest.start(f"exec <>/dev/hvc0 >&0 2>&0; stty sane rows {rows} "
                        f"cols {columns}; TERM=xterm exec bash -i")
    with _raw(keyboard):
        while shell.status is None:
            ready = select.select([keyboard, guest.terminal], [], [], 0.1)[0]
            if keyboard in ready:
                guest.terminal.sendall(os.read(keyboard, 4096))
            if guest.terminal in ready:
                text = guest.terminal.recv(4096)
                if not text:
                    break
                sys.stdout.buffer.write(text)
                sys.stdout.buffer.flush()
    return shell.wait(check=False).status or 0

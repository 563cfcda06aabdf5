# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Finding something out in a child that can be abandoned.

Whoever asks a card that hangs sleeps until the command times out, and no signal
ends that.  A thread would keep this process from exiting, and multiprocessing
waits for its children.
"""

from __future__ import annotations

import contextlib
import os
import pickle
import select
import signal
import time
from collections.abc import Callable
from typing import Generic, NoReturn, TypeVar

from .system import Unseen

_T = TypeVar("_T")


def _let_go_of_files(keep: int) -> None:
    """Or the reader of a pipe that we have inherited would wait for us."""
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in {0, 1, 2} - {keep}:
        os.dup2(null, descriptor)
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor > 2 and descriptor != keep:
            with contextlib.suppress(OSError):
                os.close(descriptor)


def _serve(question: Callable[[], object], pipe: int) -> NoReturn:
    try:
        os.setsid()
        _let_go_of_files(pipe)
        try:
            result = question()
        except Exception as error:
            result = Unseen(str(error) or repr(error))
        with open(pipe, "wb") as file:
            pickle.dump(result, file)
    finally:
        os._exit(0)


class Inquiry(Generic[_T]):
    """Starts on construction, so several take no longer than the slowest."""

    def __init__(self, question: Callable[[], _T], seconds: float) -> None:
        self._seconds = seconds
        self._deadline = time.monotonic() + seconds
        self._pipe, theirs = os.pipe()
        self._child = os.fork()
        if not self._child:
            _serve(question, theirs)
        os.close(theirs)

    def _receive(self) -> bytes:
        data = b""
        while select.select([self._pipe], [], [],
                            max(self._deadline - time.monotonic(), 0))[0]:
            more = os.read(self._pipe, 1 << 16)
            if not more:
                return data
            data += more
        # It may not have come as far as having a group.
        for kill in (os.kill, os.killpg):
            with contextlib.suppress(ProcessLookupError):
                kill(self._child, signal.SIGKILL)
        raise Unseen(f"no answer came within {self._seconds:g} s")

    def answer(self) -> _T:
        """Wait for it, once.  Raises Unseen."""
        try:
            result: _T | Unseen = pickle.loads(self._receive())
        except (EOFError, pickle.UnpicklingError):
            raise Unseen("the process that asked has died") from None
        finally:
            os.close(self._pipe)
        if isinstance(result, Unseen):
            raise result
        return result

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A client for QEMU's machine protocol."""

import json
import socket
import threading
from typing import Any

from .errors import LabError

_TIMEOUT = 120


class Monitor:
    def __init__(self, channel: socket.socket) -> None:
        channel.settimeout(_TIMEOUT)
        self._channel = channel
        self._replies = channel.makefile("r")
        self._lock = threading.Lock()
        self.events: list[dict[str, Any]] = []

    def execute(self, command: str, arguments: dict[str, object]) -> Any:
        """Return a command's result; raise OSError if QEMU gives none."""
        request = {"execute": command, "arguments": arguments}
        with self._lock:
            self._channel.sendall(json.dumps(request).encode())
            for line in self._replies:
                reply = json.loads(line)
                if "return" in reply:
                    return reply["return"]
                if "error" in reply:
                    raise LabError(f"QEMU refused {command} {arguments}: "
                                   f"{reply['error']['desc']}")
                if "event" in reply:
                    self.events.append(reply)
        raise ConnectionError("the monitor is closed")

    def close(self) -> None:
        self._replies.close()

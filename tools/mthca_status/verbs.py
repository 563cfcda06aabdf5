# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What a verbs program gets.  This opens the card, so it is for an Inquiry.

libibverbs is asked, since its choice of a provider has too many rules to copy.
Only the structures of its public ABI are used.
"""

from __future__ import annotations

import ctypes
import os
import re
from pathlib import Path
from typing import NamedTuple

from .facts import Card
from .pci import device_folder
from .ports import mtu_bytes
from .system import Unseen, names, read

OURS = "libinfinihost"
_CONFIGURATION = Path("/etc/libibverbs.d")
_POINTER = ctypes.c_void_p
# In pointers from the start of struct ibv_context
_OPS_POLL_CQ = 12
# In 32-bit words: struct ibv_port_attr with room to spare, and its active_mtu
_PORT_ATTR_WORDS, _ACTIVE_MTU = 64, 2


class View(NamedTuple):
    """The files of the library and the provider, and each port's MTU."""

    library: str | None
    provider: str | None
    mtus: dict[int, int | None]


def our_entry() -> str | None:
    """Return the file that tells libibverbs of this driver's provider."""
    for name in names(_CONFIGURATION):
        if re.search(r"^\s*driver\s+(\S*/lib)?infinihost(\s|$)",
                     read(_CONFIGURATION / name) or "", re.M):
            return str(_CONFIGURATION / name)
    return None


def _file_at(address: int | None) -> str | None:
    for start, end, path in re.findall(r"^(\w+)-(\w+) [^/\n]*(/.*)",
                                       read(Path("/proc/self/maps")) or "",
                                       re.M):
        if int(start, 16) <= (address or 0) < int(end, 16):
            return str(path)
    return None


def _library() -> ctypes.CDLL:
    try:
        library = ctypes.CDLL("libibverbs.so.1", use_errno=True)
    except OSError:
        raise Unseen("libibverbs is not installed") from None
    library.ibv_get_device_list.restype = ctypes.POINTER(_POINTER)
    library.ibv_get_device_name.restype = ctypes.c_char_p
    library.ibv_open_device.restype = ctypes.POINTER(_POINTER)
    return library


def _find(library: ctypes.CDLL, name: str) -> ctypes.c_void_p | None:
    count = ctypes.c_int()
    devices = library.ibv_get_device_list(ctypes.byref(count))
    if not devices:
        raise Unseen("libibverbs cannot list the devices "
                     f"({os.strerror(ctypes.get_errno())})")
    for device in map(_POINTER, devices[:count.value]):
        if library.ibv_get_device_name(device) == os.fsencode(name):
            return device
    return None


def _check_node(card: Card) -> None:
    """Without its node, libibverbs would pass over the card in silence."""
    nodes = names(device_folder(card).parent.with_name("infiniband_verbs"))
    if not nodes:
        raise Unseen("ib_uverbs is not loaded")
    node = f"/dev/infiniband/{nodes[0]}"
    if not os.access(node, os.R_OK | os.W_OK):
        raise Unseen(f"{node} needs root" if os.path.exists(node)
                     else f"{node} is missing")


def view(card: Card) -> View:
    """Open and close the card.  No queue is made."""
    # The cap is one job's, and would hide the port's own MTU.
    os.environ.pop("MTHCA_MTU_CAP", None)
    _check_node(card)
    library = _library()
    path = _file_at(ctypes.cast(library.ibv_open_device, _POINTER).value)
    device = _find(library, str(card.device))
    if not device:
        return View(path, None, {})

    context = library.ibv_open_device(device)
    if not context:
        raise Unseen("the card cannot be opened "
                     f"({os.strerror(ctypes.get_errno())})")
    mtus = {}
    for port in map(int, names(device_folder(card) / "ports")):
        attr = (ctypes.c_uint32 * _PORT_ATTR_WORDS)()
        if not library.ibv_query_port(context, port, attr):
            mtus[port] = mtu_bytes(attr[_ACTIVE_MTU])
    provider = _file_at(context[_OPS_POLL_CQ])
    library.ibv_close_device(context)
    return View(path, provider, mtus)

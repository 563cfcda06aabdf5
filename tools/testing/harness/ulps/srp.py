# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The SRP initiator, against the kernel's target."""

import contextlib
from collections.abc import Iterator

from lab import Job, Port

from ..cq_lab import stat
from ..waiting import eventually
from . import fio
from .pairs import cable_pulled

SEGMENTS = 512
_PACKET_BYTES = 2048
_EXPORT = """set -e
modprobe ib_srpt
mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
cd /sys/kernel/config/target
mkdir -p {disk} {group}/lun/lun_0 {acl}/lun_0
echo rd_pages={pages} >{disk}/control
echo 1 >{disk}/enable
ln -s $PWD/{disk} {group}/lun/lun_0/disk
ln -s $PWD/{group}/lun/lun_0 {acl}/lun_0/disk
echo 1 >{group}/enable
"""
_WITHDRAW = """set -e
cd /sys/kernel/config/target
echo 0 >{group}/enable
rm {acl}/lun_0/disk {group}/lun/lun_0/disk
rmdir {acl}/lun_0 {acl} {group}/lun/lun_0 {group} {port} {disk}
"""
_REMOTE_PORT = "/sys/class/srp_remote_ports/port-*"


@contextlib.contextmanager
def exported(target: Port, initiator: Port, size: int) -> Iterator[None]:
    port = f"srpt/0xfe80000000000000{target.guid:016x}"
    names = {"port": port, "group": f"{port}/tpgt_1", "pages": size // 4096,
             "acl": f"{port}/tpgt_1/acls/{initiator.guid:#034x}",
             "disk": "core/rd_mcp_0/disk"}
    target.run(_EXPORT.format(**names))
    try:
        yield
    finally:
        target.run(_WITHDRAW.format(**names))


def discover(port: Port, target: Port, tuned: bool = True) -> str:
    """If tuned, ib_srp reconnects soon, and fails no I/O meanwhile."""
    timers = "reconnect_delay=2 fast_io_fail_tmo=off" if tuned else ""
    port.guest.run(f"modprobe sd_mod && modprobe ib_srp {timers}")
    umad = port.guest.out(f"cd {port.hca.sysfs}/infiniband_mad && "
                          f"grep -lx {port.number} umad*/port").split("/")[0]
    search = f"ibsrpdm -c -d /dev/infiniband/{umad}"
    # The subnet manager takes a while to hear of a new target.
    return port.guest.out(
        f"until {search} | grep -m1 'dgid=.*{target.guid:016x},pkey=ffff'; "
        "do sleep 1; done")


def _add_target_file(initiator: Port) -> str:
    return (f"/sys/class/infiniband_srp/srp-{initiator.hca.name}-"
            f"{initiator.number}/add_target")


def add_target(initiator: Port, description: str, check: bool = True) -> Job:
    return initiator.guest.write(
        _add_target_file(initiator),
        f"{description},max_sect=2048,sg_tablesize={SEGMENTS},"
        "tl_retry_count=2", check)


def log_in(initiator: Port, description: str) -> str:
    """Return the name of the disk that discover() has described."""
    guest = initiator.guest
    add_target(initiator, description)
    guest.until("test -b /dev/sd?")
    # A busy host is no reason to abort a command.
    return guest.out("cd /sys/block && for name in sd?; do "
                     "echo 300 >$name/device/timeout; "
                     "echo 1024 >$name/queue/max_sectors_kb; echo $name; done")


def log_out(initiator: Port) -> None:
    initiator.guest.run(f"for port in {_REMOTE_PORT}; do "
                        "[ ! -e $port ] || echo 1 >$port/delete; done")
    initiator.guest.until(f"! test -e {_REMOTE_PORT}")


@contextlib.contextmanager
def disk(initiator: Port, target: Port, size: int) -> Iterator[str]:
    """Log in to an empty disk, and yield its name."""
    with exported(target, initiator, size):
        try:
            yield log_in(initiator, discover(initiator, target))
        finally:
            log_out(initiator)


@contextlib.contextmanager
def untuned_disk(initiator: Port, target: Port, size: int) -> Iterator[str]:
    """The same, with every setting as Debian ships it."""
    guest = initiator.guest
    with exported(target, initiator, size):
        try:
            guest.write(_add_target_file(initiator),
                        discover(initiator, target, tuned=False))
            guest.until("test -b /dev/sd?")
            assert guest.out(f"cd {_REMOTE_PORT} && cat reconnect_delay "
                             "fast_io_fail_tmo").split() == ["10", "15"]
            yield guest.out("cd /sys/block && echo sd?")
        finally:
            log_out(initiator)


def max_segments(port: Port, name: str) -> int:
    return int(port.guest.read(f"/sys/block/{name}/queue/max_segments"))


def has_global_key(port: Port) -> bool:
    [pd] = [line for line in port.guest.out(
        f"rdma resource show pd dev {port.hca.name}").splitlines()
        if "[ib_srp]" in line]
    return "unsafe_global_rkey" in pd


def _pull_under_fio(initiator: Port, target: Port, name: str,
                    size: int) -> bool:
    """Return whether the pull was seen to interrupt a write."""
    guest = initiator.guest
    mark = guest.mark()
    begun = stat(initiator.hca, "packets-sent") + size // 8 // _PACKET_BYTES
    job = fio.start(initiator, f"/dev/{name}", size)
    eventually(lambda: job.status is not None or
               stat(initiator.hca, "packets-sent") > begun, True)
    with cable_pulled(initiator, target):
        # An initiator that has nothing to send would not notice for minutes.
        probe = guest.start(f"exec dd if=/dev/{name} of=/dev/null count=1 "
                            "iflag=direct")
        guest.until(f"grep -q blocked {_REMOTE_PORT}/state")
        writes = int(guest.read(f"/sys/block/{name}/inflight").split()[1])
    fio.finish(job, size)
    probe.wait()
    assert "reconnect succeeded" in guest.log(mark)
    return writes > 0


def verify_across_a_pull(initiator: Port, target: Port, name: str,
                         size: int) -> None:
    # On a busy host, the pull can come after the last write.
    assert any(_pull_under_fio(initiator, target, name, size)
               for _ in range(5)), "no write was interrupted"

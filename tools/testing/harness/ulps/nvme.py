# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""NVMe over Fabrics, against the kernel's target."""

import contextlib
from collections.abc import Iterator

from lab import Port

_EXPORT = """set -e
modprobe nvmet_rdma
mountpoint -q /sys/kernel/config || mount -t configfs none /sys/kernel/config
truncate -s {size} /run/namespace
cd /sys/kernel/config/nvmet
mkdir -p subsystems/lab/namespaces/1 ports/1
echo 1 >subsystems/lab/attr_allow_any_host
echo -n /run/namespace >subsystems/lab/namespaces/1/device_path
echo 1 >subsystems/lab/namespaces/1/buffered_io
echo 1 >subsystems/lab/namespaces/1/enable
echo rdma >ports/1/addr_trtype
echo ipv4 >ports/1/addr_adrfam
echo {ip} >ports/1/addr_traddr
echo 4420 >ports/1/addr_trsvcid
ln -s $PWD/subsystems/lab ports/1/subsystems/lab
"""
_WITHDRAW = """set -e
cd /sys/kernel/config/nvmet
rm ports/1/subsystems/lab /run/namespace
rmdir ports/1 subsystems/lab/namespaces/1 subsystems/lab
"""


@contextlib.contextmanager
def exported(host: Port, target: Port, size: int) -> Iterator[str]:
    """Yield the command that connects the host."""
    target.run(_EXPORT.format(size=size, ip=target.ip))
    try:
        host.run("modprobe nvme_rdma")
        # Linux's NVMe drivers map small buffers that share a cache line.
        for port in (host, target):
            port.guest.allow_overlapping_dma()
        yield f"nvme connect -t rdma -a {target.ip} -s 4420 -n lab"
    finally:
        target.run(_WITHDRAW)


@contextlib.contextmanager
def disk(host: Port, target: Port, size: int) -> Iterator[str]:
    with exported(host, target, size) as connect:
        host.run(connect)
        try:
            host.until("test -b /dev/nvme?n1")
            yield host.guest.out("echo /dev/nvme?n1")
        finally:
            host.run("nvme disconnect -n lab")

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Hosts that use every protocol at once, and must not notice an interruption.

Each of two hosts is the other's target, so one event tries both roles.  Every
protocol has its default timers.
"""

import contextlib
import shlex
from collections.abc import Iterator, Sequence

from lab import Job, Port
from lab.servers import serve

from . import ipoib, iser, nfs, nvme, rds, srp
from .pairs import CHILD_PKEY, MIB, OTHER_PKEY

DISK_BYTES = 32 * MIB
SRP = "/mnt/srp"
_INTERFACES = f"""set -e
modprobe bonding max_bonds=0
ip link add link $parent name child type ipoib pkey {CHILD_PKEY:#x} \\
    mode connected
ip link add link $parent name slave type ipoib pkey {OTHER_PKEY:#x}
ip link add bond type bond mode active-backup miimon 100
ip link set slave master bond
ip address add 10.1.0.$host/24 dev child
ip address add 10.2.0.$host/24 dev bond
ip link set child mtu 65520 up
ip link set bond up
"""
_SETTINGS = """set -e
mkdir -p /run/cgroup && mount -t cgroup2 none /run/cgroup
echo +rdma >/run/cgroup/cgroup.subtree_control
mkdir /run/cgroup/tenant
echo {name} hca_handle=2 hca_object=77 >/run/cgroup/tenant/rdma.max
printf 'rack 7' >/sys/class/infiniband/{name}/node_desc
head -c 1M /dev/urandom >/run/data
cp $(which rds_check) /usr/bin
"""
# Only built-in commands, as a fork would take longer than the pause.
_TALK = shlex.quote("""exec 3<> <(:)
until [ -e /run/enough ]; do
    printf '%9000s' $((count++)); read -t 0.1 -u 3
done
head -c 256K /dev/urandom""")
WRITE = """set -e
until [ -e /run/enough ]; do
    for folder in {folders}; do
        n=$(((n + 1) % 9))
        dd if=/run/data of=$folder/busy bs=64k count=2 skip=$n \\
            oflag=direct conv=notrunc status=none
        dd if=$folder/busy bs=128k iflag=direct status=none |
            cmp -n 131072 - /run/data 0 $((n * 65536))
    done
    echo round
    sleep 0.3
done
"""


def _host_number(port: Port) -> str:
    return port.ip.split(".")[-1]


def addresses(port: Port) -> list[str]:
    """In datagram mode, in connected mode, and on a bond."""
    return [port.ip, *(f"10.{net}.0.{_host_number(port)}" for net in (1, 2))]


def configure(a: Port, b: Port) -> None:
    for port in (a, b):
        port.run(f"parent={port.netdev} host={_host_number(port)}\n"
                 + _INTERFACES)
        port.run(_SETTINGS.format(name=port.hca.name))
    for address in addresses(b):
        a.until(f"ping -c1 -W1 {address} >/dev/null")
    rds.prepare(a, b, tuned=False)


def identity(port: Port) -> str:
    """All that an administrator has set up, or refers to."""
    return port.guest.out(
        "cd /sys/class && grep . net/*/ifindex net/*/address net/*/mtu "
        "net/*/mode net/bond/bonding/slaves infiniband/*/node_desc "
        "/run/cgroup/tenant/rdma.max && ip -4 -o address && "
        "grep /mnt /proc/mounts && "
        "rdma resource show cm_id | grep -o 'LISTEN.*'")


@contextlib.contextmanager
def _file_system(port: Port, device: str, folder: str) -> Iterator[str]:
    port.run(f"mkfs.ext4 -q -E nodiscard,lazy_journal_init=1 {device} && "
             f"mount -o X-mount.mkdir,commit=600,errors=remount-ro {device} "
             f"{folder}")
    yield folder
    port.run(f"umount {folder}")


@contextlib.contextmanager
def srp_mount(client: Port, server: Port) -> Iterator[str]:
    with srp.untuned_disk(client, server, DISK_BYTES) as name, \
            _file_system(client, f"/dev/{name}", SRP) as folder:
        yield folder


@contextlib.contextmanager
def mounts(client: Port, server: Port) -> Iterator[list[str]]:
    with contextlib.ExitStack() as stack:
        folders = [stack.enter_context(srp_mount(client, server))]
        for name, disk in (("nvme", nvme.disk), ("iser", iser.disk)):
            device = stack.enter_context(disk(client, server, DISK_BYTES))
            folders.append(stack.enter_context(
                _file_system(client, device, f"/mnt/{name}")))
        yield [*folders, stack.enter_context(nfs.mounted(client, server))]


@contextlib.contextmanager
def writing(port: Port, folders: Sequence[str]) -> Iterator[None]:
    """Have data that is not yet written, and I/O that goes on."""
    each = f"set -e; for folder in {' '.join(folders)}; do"
    port.run(f"rm -f /run/enough; head -c 1M /dev/urandom >/run/new; {each} "
             "cp /run/new $folder/unwritten; done")
    job = port.start(WRITE.format(folders=" ".join(folders)))
    job.expect("round")
    yield
    job.expect("(round\n){%d}" % (job.stdout.count("round") + 2))
    port.run("touch /run/enough")
    job.wait()
    port.run(f"sync; echo 1 >/proc/sys/vm/drop_caches; {each} "
             "cmp /run/new $folder/unwritten; done")


@contextlib.contextmanager
def streaming(a: Port, b: Port, to: Sequence[str]) -> Iterator[None]:
    """TCP streams from a to addresses of b."""
    a.run("rm -f /run/enough")
    jobs: list[tuple[Job, Job]] = []
    before = ipoib.received(b)
    for address in to:
        server, number = serve(b, "socat -u TCP-LISTEN:$PORT - | md5sum")
        jobs.append((server, a.start(
            f"bash -c {_TALK} | tee /run/sent{number} | socat -u - "
            f"TCP:{address}:{number} && md5sum </run/sent{number}")))
        b.until(f"grep -qs ':{number:04X} [0-9A-F:]* 01' /proc/net/tcp")
    yield
    a.run("touch /run/enough")
    for server, client in jobs:
        assert server.wait().stdout == client.wait().stdout
    assert ipoib.received(b) > before


@contextlib.contextmanager
def at_work(a: Port, b: Port, folders: Sequence[str]) -> Iterator[None]:
    before = identity(a), identity(b)
    with streaming(a, b, addresses(b)), writing(a, folders), \
            writing(b, folders), rds.going_on(a, b, tuned=False):
        yield
    after = identity(a), identity(b)
    assert after == before, f"{before} became {after}"

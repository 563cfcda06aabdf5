# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The manual's commands work as they are pasted, whatever the names are."""

import contextlib
import re
import shlex
import textwrap

import pytest

from harness.cq_lab import stat
from harness.failing import strike
from lab import Card, Host, Lab, Switch, pair
from lab.cache import CHECKOUT

soak = pytest.mark.soak
PACKAGES = ("ucx-utils", "openmpi-bin", "python3-mpi4py", "libfabric-bin",
            "prometheus-node-exporter", "curl")
# What systemd would have done
NFS_SERVER = """modprobe nfsd && mount -t nfsd nfsd /proc/fs/nfsd
mount -t tmpfs tmpfs /srv && rpc.mountd
rpc.nfsd --no-nfs-version 3 --grace-time 10 2"""
ISCSID = """mkdir -p /run/lock/iscsi && modprobe sd_mod && iscsid
echo InitiatorName=iqn.2026-01.invalid.lab:host >/etc/iscsi/initiatorname.iscsi
"""


def blocks(page, heading=""):
    """Return the commands of a page, or of one of its sections."""
    text = (CHECKOUT / "Documentation/infiniband/mthca" / page).read_text()
    if heading:
        text = re.split(r"\n.+\n=+\n", text.split(f"\n{heading}\n=")[1])[0]
    return [textwrap.dedent(block)
            for block in re.findall(r"::\n\n((?:  .*\n)+)", text)]


def as_second_host(block):
    """Swap the two hosts' addresses."""
    return re.sub(r"(10\.\d\.0\.|fd00::)([12])",
                  lambda found: f"{found[1]}{3 - int(found[2])}", block)


def start(guest, block):
    return guest.start(f"{blocks('cards.rst')[1]}set -e\n{block}")


def paste(guest, block):
    return start(guest, block).wait().stdout.strip()


def on_both(lab, block):
    """A ping at its end is repeated until the link is up."""
    first, second = lab.guests
    setup, _, ping = block.partition("\nping ")
    paste(first, setup)
    paste(second, as_second_host(setup))
    if ping:
        first.until(f"ping {ping.strip()}")


@pytest.fixture(params=[pytest.param(True, id="udev"),
                        pytest.param(False, id="kernel-names", marks=soak)])
def udev(request):
    return request.param


@pytest.fixture
def lab(boot, udev):
    return boot(pair("arbel", "tavor", guests=2, cpus=1, udev=udev),
                up="driver")


@soak
def test_ipoib(lab):
    datagram, connected, partitions, child, offload, find = blocks("ipoib.rst")
    first = lab.guests[0]
    first.write("/etc/opensm/partitions.conf", partitions)
    lab.start_opensm()
    for block in (datagram, connected, child):
        on_both(lab, block)
    first.until("ping -c1 10.1.0.2")
    assert "rx-checksumming: off" in paste(first, offload)
    # Two ports and the child.
    assert len(paste(first, find).split()) == 2 * 3


@soak
def test_srp(lab):
    export, log_in, global_key, log_out = blocks("srp.rst")
    initiator, target = lab.guests
    lab.start_opensm()
    paste(target, export)
    modules, echo, rest = log_in.partition("echo ")
    paste(initiator, modules)
    initiator.until("ibsrpdm -c | grep id_ext", 60)
    assert "LIO-ORG" in paste(initiator, echo + rest)
    assert not initiator.run(global_key, check=False).output
    paste(initiator, log_out)
    initiator.until("! lsblk --scsi | grep LIO-ORG")


@soak
def test_rds(lab):
    setup, receive, send, proof = blocks("rds.rst")
    first, second = lab.guests
    lab.start_opensm()
    on_both(lab, setup)
    first.until("ping -c1 10.0.0.2")
    receiver = second.start(receive)
    second.until("ls -l /proc/$(pgrep -n python3)/fd | grep -q socket")
    paste(first, send)
    assert "b'hello'" in receiver.wait().stdout
    assert "dst-addr 10.0.0.2" in paste(first, proof)


def test_administration(boot, udev):
    guest = boot([Host([Card("tavor")], cpus=1, udev=udev)],
                 up="driver").guests[0]
    which, _, firmware = blocks("cards.rst")
    assert paste(guest, "echo $device $interface").split() == (
        ["ibp1s0"] * 2 if udev else ["mthca0", "ib0"])
    assert "15b3:5a44" in paste(guest, which)
    assert "fw 3.5.0" in paste(guest, firmware)
    assert paste(guest, blocks("cq.rst")[0]) == "4095"

    counters, queues, tables, health = blocks("watching.rst")
    assert paste(guest, counters).count("cq_resizes_refused") == 2
    assert re.search("(?s)ring_bytes.*stride", paste(guest, queues))
    assert "state: running" in paste(guest, health)

    for block in blocks("settings.rst"):
        paste(guest, block)
    assert "name qp size 16384" in paste(guest, tables)
    assert paste(guest, "cd /sys/class/infiniband/$device; "
                 "cat mtu_cap min_cq_depth").split() == ["1024", "16384"]


@pytest.fixture(scope="module", params=["arbel", "tavor"])
def hosts(request):
    """The two hosts of the recipes."""
    with Lab(pair(request.param, guests=2, udev=True, packages=PACKAGES,
                  params={"fast_reg": 1})) as lab:
        yield lab.guests


@contextlib.contextmanager
def through_the_card(guest):
    before = stat(guest.hcas[0], "messages-received")
    yield
    assert stat(guest.hcas[0], "messages-received") >= before + 10


@soak
@pytest.mark.parametrize("heading, port, result", [
    ("UCX", 13337, "Final:"), ("libfabric", 47592, "usec/xfer")])
def test_a_server_and_its_client(hosts, heading, port, result):
    serve, connect = (
        f"device=$device script -qec {shlex.quote(block)} /dev/null"
        for block in blocks("recipes.rst", heading))
    server = start(hosts[1], serve)
    hosts[1].until(f"ss -Htln sport {port} | grep -q .")
    assert result in paste(hosts[0], connect)
    server.wait()


@soak
def test_open_mpi(hosts):
    with through_the_card(hosts[0]):
        assert "100 loops" in paste(hosts[0],
                                    *blocks("recipes.rst", "Open MPI"))


@soak
def test_nfs_version_4(hosts):
    client, server = hosts
    export, mount = blocks("recipes.rst", "NFS version 4")
    server.run(NFS_SERVER)
    paste(server, export)
    paste(client, mount)
    client.run("grep '/mnt nfs4 .*proto=rdma' /proc/mounts && "
               "cp /bin/bash /mnt && umount /mnt")
    server.run("cmp /bin/bash /srv/bash")


@soak
def test_iser(hosts):
    initiator, target = hosts
    export, log_in = blocks("recipes.rst", "iSER")
    paste(target, export)
    initiator.run(ISCSID)
    paste(initiator, log_in)
    initiator.until("lsblk --scsi | grep LIO-ORG")
    assert initiator.out("iscsiadm -m session").startswith("iser:")
    initiator.run("iscsiadm -m node --logout")


@soak
def test_the_node_exporter(hosts):
    exporter = hosts[0].start("exec prometheus-node-exporter")
    hosts[0].until("ss -Htln sport 9100 | grep -q .")
    metrics = paste(hosts[0], *blocks("recipes.rst", "The node exporter"))
    exporter.stop()
    assert re.search(r'state_id\{device="ibp\w+",port="1"\} 4', metrics)
    assert "port_packets_received_total" in metrics
    assert "cq_resizes" not in metrics


@soak
def test_containers(lab):
    shared, exclusive = blocks("recipes.rst", "Containers")
    first, second = lab.guests
    lab.start_opensm()
    lab.start_ipoib()
    first.run("mount -t cgroup2 none /sys/fs/cgroup")
    paste(first, shared)
    first.until("ip netns exec box ping -c1 -W1 10.0.0.2")
    assert "hca_object=1000" in first.read("/sys/fs/cgroup/box/rdma.max")
    assert "hca_id" in paste(second, exclusive)
    assert not second.out("rdma dev")


@soak
def test_bonding(boot, udev):
    switch = Switch(["c0", "c1", "c2"])
    lab = boot([Host([Card("sinai", "c2")], switches=[switch]),
                Host([Card("arbel", "c0", "c1")], udev=udev)], up="subnet")
    peer, guest = lab.guests
    paste(peer, "ip address add 10.0.0.2/24 dev $interface\n"
                "ip link set $interface up")
    paste(guest, *blocks("recipes.rst", "Bonding"))
    answers = "ping -c1 -W1 10.0.0.2"
    guest.until(answers)
    for port in guest.hcas[0].ports:
        port.plug(False)
        port.wait_state("DOWN")
        guest.until(answers)
        port.plug(True)
        port.wait_state("ACTIVE")
    strike(guest.hcas[0])
    guest.until(answers)

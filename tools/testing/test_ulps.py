# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""IPoIB, SRP, RDS, NVMe and NFS between two guests, with fast_reg=1."""

import pytest

from cq_lab import driver_counter, stat
from ulps import fio, ipoib, nfs, nvme, queues, rds, srp
from ulps.pairs import cases, connections, ends, two_guests


@pytest.fixture(scope="module")
def form(request):
    return request.param


@pytest.fixture(scope="module")
def lab(form):
    with two_guests(form, {"fast_reg": 1}, ddr={}, memfree={}) as lab:
        yield lab


@pytest.fixture(scope="module")
def ports(lab, request):
    return ends(lab, request.param)


def check_ipoib(a, b, form, mode):
    before = connections(a)
    with ipoib.in_mode(a, b, mode):
        for address in (b.ip, ipoib.ipv6(b)):
            ipoib.ping(a, address, ipoib.MTUS[mode])
            ipoib.stream(a, b, address, form.stream_bytes)
        ipoib.multicast(a, b)
        assert bool(connections(a) - before) == (mode == "connected")
    assert not stat(a.hca, "checksums-inserted")
    assert not stat(b.hca, "checksums-verified")


@cases("memfree")
def test_ipoib_datagram(ports, form):
    check_ipoib(*ports, form, "datagram")


@cases("tavor")
def test_ipoib_connected(ports, form):
    check_ipoib(*ports, form, "connected")


@cases("tavor")
def test_ipoib_child(ports, form):
    a, b = ports
    with ipoib.children(a, b) as address:
        ipoib.stream(a, b, address, form.stream_bytes)
        assert ipoib.received(b, "child") > form.stream_bytes


@cases("memfree")
def test_ipoib_autosized_and_resized(ports, form):
    a, b = ports
    before = driver_counter(a.hca, "cq_auto_resizes")
    with queues.autosized(a, b), ipoib.in_mode(a, b, "connected"):
        def work():
            ipoib.stream(a, b, b.ip, form.stream_bytes)

        work()
        assert driver_counter(a.hca, "cq_auto_resizes") > before
        queues.under_resizes({a: "ib_ipoib", b: "ib_ipoib"}, form.resizes, work)


@cases("tavor")
def test_srp(ports, form):
    """With registration, across a cable pull, and while CQs change size."""
    a, b = ports
    before = driver_counter(a.hca, "invalidations")
    with queues.autosized(a, b), srp.disk(a, b, form.disk_bytes) as name:
        assert not srp.has_global_key(a)
        assert srp.max_segments(a, name) == srp.SEGMENTS
        queues.assert_roomy(a, "ib_srp")
        srp.verify_across_a_pull(a, b, name, form.disk_bytes)
        assert driver_counter(a.hca, "invalidations") > before
        queues.under_resizes(
            {a: "ib_srp", b: "ib_core"}, form.resizes,
            lambda: fio.verify(a, f"/dev/{name}", form.disk_bytes))


@cases("memfree", ["memfree"])
def test_nfs(ports, form):
    server, client = ports
    before = driver_counter(server.hca, "send_with_inv_as_send")
    with nfs.mounted(client, server) as folder:
        fio.verify(client, f"{folder}/file", form.disk_bytes)
    assert driver_counter(server.hca, "send_with_inv_as_send") > before


# DMA debugging reports only once, and NVMe and RDS give it cause, so they are
# the last.
@cases("memfree", ["memfree"])
def test_nvme(ports, form):
    host, target = ports
    before = driver_counter(target.hca, "send_with_inv_as_send")
    with nvme.disk(host, target, form.disk_bytes) as path:
        fio.verify(host, path, form.disk_bytes, block=4096)
    assert driver_counter(target.hca, "send_with_inv_as_send") > before


@cases("tavor", [], quick=False)
def test_nvme_host_fails_in_tavor_mode(ports, form):
    """It sends a key that names no region, which the card refuses."""
    host, target = ports
    before = stat(host.hca, "bad-keys")
    with nvme.exported(host, target, form.disk_bytes) as connect:
        assert host.run(connect, check=False).status
    assert stat(host.hca, "bad-keys") > before


@cases("memfree")
def test_rds_autosized_and_resized(ports, form):
    a, b = ports

    def work():
        for kind in ("datagrams", "write"):
            rds.exchange(a, b, kind, form.messages)

    # Only a new connection is sized, and RDS keeps one for as long as it can.
    for port in ports:
        port.run("modprobe -r rds_rdma")
    with queues.autosized(a, b):
        rds.exchange(a, b, "datagrams", 3)
        for port in ports:
            queues.assert_roomy(port, "rds_rdma")
        queues.under_resizes({a: "rds_rdma", b: "rds_rdma"}, form.resizes, work)


@cases("tavor")
def test_rds_datagrams(ports, form):
    rds.exchange(*ports, "datagrams", form.messages)


@cases("tavor")
@pytest.mark.parametrize("kind", ["read", "write"])
def test_rds_rdma(ports, form, kind):
    a, b = ports if kind == "read" else reversed(ports)
    before = driver_counter(a.hca, "invalidations")
    rds.exchange(a, b, kind, form.messages)
    assert driver_counter(a.hca, "invalidations") > before


@cases("memfree")
def test_rds_reconnects(ports, form):
    rds.exchange_across_a_pull(*ports)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Storage as it is usually set up: only the server is a full member.

Each subnet's first port is the server, and has opensm.
"""

import contextlib
import errno

import pytest

from harness.admission import refused, set_fast_reg, verdict
from harness.cq_lab import driver_counter, switched
from harness.fast_reg import (LOCAL_WRITE, PAGE, REMOTE_READ, REMOTE_WRITE, Op,
                              Rig, add)
from harness.ulps import fio, rds, srp
from harness.ulps.pairs import MIB, ends
from harness.waiting import eventually
from lab import Card, Host, Lab, pair

soak = pytest.mark.soak
SIZE = 2 * MIB
LIMITED = "Default=0x7fff, ipoib : ALL=limited, SELF=full;"
IN_PART = "fast registration is checked only in part"
CARDS = [Card("arbel", "c0"), Card("tavor", "c0"),
         Card("arbel-compat", "c1"), Card("sinai", "c1")]


@pytest.fixture(scope="module", params=[
    pytest.param({"cpus": 1}, id="debian"),
    pytest.param({"kernel": "debug"}, id="debug", marks=soak)])
def lab(request):
    with Lab([Host(CARDS, **request.param)], up="driver") as lab:
        lab.guests[0].write("/run/partitions", LIMITED)
        yield lab


def start(lab, generation, driver="ours"):
    """Return the client and the server, with a driver that is fresh."""
    lab.unload()
    lab.guests[0].load(driver)
    lab.start_opensm("--Pconfig /run/partitions")
    server, client = ends(lab, generation)
    client.until(f"grep -qx 0x7fff {client.sysfs}/pkeys/0")
    return client, server


def make_full_members(lab):
    lab.stop_opensm()
    lab.start_opensm()


def flawed(port, *flaws):
    return switched(port.hca, dict.fromkeys(flaws, True))


def describe(target):
    """ibsrpdm would also ask its own port, and wait for that in vain."""
    target.guest.run("modprobe -a sd_mod ib_srp")
    guid = target.guest.read("/sys/module/ib_srpt/parameters/srpt_service_guid")
    return (f"id_ext={guid[2:]},ioc_guid={guid[2:]},service_id={guid[2:]},"
            f"dgid=fe80000000000000{target.guid:016x},pkey=ffff")


@contextlib.contextmanager
def disk(initiator, target):
    with srp.exported(target, initiator, SIZE):
        try:
            yield "/dev/" + srp.log_in(initiator, describe(target))
        finally:
            srp.log_out(initiator)


def test_the_stock_driver_reads_the_disk(lab):
    client, server = start(lab, "tavor", "stock")
    with disk(client, server) as path:
        fio.verify(client, path, SIZE)


@pytest.mark.parametrize("generation", [
    "memfree", pytest.param("tavor", marks=soak)])
def test_srp_works_and_a_full_key_finishes_the_check(lab, generation):
    client, server = start(lab, generation)
    mark = client.guest.mark()
    with disk(client, server) as path:
        fio.verify(client, path, SIZE)
        assert verdict(client.hca) == "partial"
        assert not srp.has_global_key(client)
        assert "PkeyViolations:..................0" in client.guest.out(
            f"smpquery -C {client.hca.name} -D portinfo 0 {client.number}")

        job = fio.start(client, path, SIZE)
        make_full_members(lab)
        eventually(lambda: verdict(client.hca), "passed")
        fio.finish(job, SIZE)
    assert client.guest.log(mark).count(IN_PART) == 1


def test_srp_relies_on_nothing_that_was_left_unchecked(lab):
    """Nor does it lose its disk when the card then fails the rest."""
    client, server = start(lab, "tavor")
    with flawed(client, "remap-keeps-rights", "remap-keeps-page-size"):
        with disk(client, server) as path:
            fio.verify(client, path, SIZE)
            make_full_members(lab)
            eventually(lambda: verdict(client.hca), "failed rights")
            fio.verify(client, path, SIZE)
        with disk(client, server) as path:
            fio.verify(client, path, SIZE)


@pytest.mark.parametrize("flaw, check", [
    ("sync-keeps-keys", "invalidation"), ("nop-completes-early", "nop-order"),
    pytest.param("nop-never-completes", "nop-order", marks=soak)])
def test_what_needs_no_reply_is_checked(lab, flaw, check):
    client, server = start(lab, "memfree")
    with flawed(client, flaw), srp.exported(server, client, SIZE):
        assert srp.add_target(client, describe(server), check=False).status
    assert verdict(client.hca) == f"failed {check}"
    assert refused(client.hca) == ["ib_srp global_key"]


def test_a_region_keeps_its_page_size_and_rights_until_they_are_checked(lab):
    def outcomes():
        found = []
        for page_size, access in ((PAGE, LOCAL_WRITE | REMOTE_WRITE),
                                  (2 * PAGE, LOCAL_WRITE | REMOTE_WRITE),
                                  (PAGE, REMOTE_READ)):
            rig.map(page_size=page_size)
            found.append(-rig.offer(add(Op.REG_MR, access=access))["status"])
        return found

    client, server = start(lab, "memfree")
    with Rig(client.hca, server.hca) as rig:
        rig.prepare(links=1)
        assert outcomes() == [0, errno.EINVAL, errno.EINVAL]
        make_full_members(lab)
        eventually(lambda: verdict(client.hca), "passed")
        assert outcomes() == [0, 0, 0]


def test_a_waiver_outlasts_the_setting_that_gave_it(lab):
    """Or a mount would break when fast_reg goes back to auto."""
    client, server = start(lab, "tavor")
    set_fast_reg(client.hca, 1)
    with Rig(client.hca, server.hca) as rig:
        rig.prepare(links=1)
        assert verdict(client.hca) == "waived"
        set_fast_reg(client.hca, "auto")
        key = rig.map()
        rig.execute(add(Op.REG_MR, access=REMOTE_READ))
        assert rig.reaches(key, opcode=Op.READ) and not rig.reaches(key)


def test_a_limited_target_tries_its_empty_writes(lab):
    target, initiator = start(lab, "memfree")
    with flawed(target, "empty-write-fails"), disk(initiator, target) as path:
        fio.verify(initiator, path, SIZE)
    assert "fails empty RDMA writes" in target.guest.log()


@soak
def test_rds_registers_memory_on_a_limited_member(boot):
    lab = boot(pair("arbel", "tavor", guests=2, cpus=1), up="driver")
    lab.guests[0].write("/run/partitions", LIMITED)
    lab.start_opensm("--Pconfig /run/partitions")
    lab.start_ipoib()
    server, client = lab.subnets[0]
    for ports in ((client, server), (server, client)):
        for kind in ("read", "write"):
            rds.exchange(*ports, kind, 12)
    assert verdict(client.hca) == "partial"
    assert driver_counter(client.hca, "invalidations")


@soak
def test_srp_has_small_pages_from_the_start_on_a_host_with_large_ones(boot):
    lab = boot(pair("arbel", "tavor", arch="ppc64el", cpus=1,
                    props={"remap-keeps-page-size": True}), up="driver")
    guest, (server, client) = lab.guests[0], lab.subnets[0]
    guest.write("/run/partitions", LIMITED)
    lab.start_opensm("--Pconfig /run/partitions")
    with disk(client, server) as path:
        guest.run(f"head -c {SIZE} /dev/urandom >/tmp/data && "
                  f"dd if=/tmp/data of={path} bs=256k oflag=direct")
        # The target counts its size in this host's pages, so it is larger.
        read = f"dd if={path} bs=256k count={SIZE >> 18} iflag=direct"
        assert guest.out(f"{read} | md5sum") == guest.out("md5sum </tmp/data")
    assert verdict(client.hca) == "partial"

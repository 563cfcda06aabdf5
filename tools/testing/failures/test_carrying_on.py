# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Across a fatal error or a suspend, all protocols carry on by themselves.

They and opensm have their default timers.
"""

import contextlib
import shlex

import pytest

from harness.cq_lab import driver_counter
from harness.failing import SLEEP, fail, suspend
from harness.ulps import busy_host, in_flight, rds
from harness.ulps.pairs import MIB, PARTITIONS
from harness.waiting import eventually
from lab import Lab, LabError, pair, verdict

pytestmark = pytest.mark.soak
# The subnet manager's log must not be in a folder that a suspend takes away.
OPENSM = "--Pconfig /run/partitions --log_file /run/opensm.log"
CARDS = ("tavor", "mem-free")


def start(kernel):
    return Lab(pair("tavor", "sinai", guests=2, cpus=1, params={"fast_reg": 1},
                    kernel=kernel, can_sleep=True, cold_boot=True), up="driver")


@contextlib.contextmanager
def serving_each_other(lab):
    """Yield the folders that each host has from the other.

    The host with the Tavor also runs the subnet manager.
    """
    a, b = lab.ports
    a.guest.write("/run/partitions", PARTITIONS)
    lab.start_opensm(OPENSM, tuned=False)
    lab.start_ipoib()
    busy_host.configure(a, b)
    with busy_host.mounts(a, b), busy_host.mounts(b, a) as folders:
        yield folders


@pytest.fixture(scope="module")
def hosts(request):
    with start(request.param) as lab, serving_each_other(lab) as folders:
        yield lab, folders


def fatal_error(lab, hca, folders):
    places = [(port, folder) for port in lab.ports for folder in folders]
    pauses = in_flight.survive(hca, places, lambda: fail(hca))
    for (port, folder), seconds in pauses.items():
        role = "initiator" if port.hca is hca else "target"
        print(f"{folder}, {hca.kind} as the {role}: {seconds:.1f} s")


def sleep(lab, hca, folders):
    """The kernel lets the sleeper's own writes finish first."""
    suspend(hca)


@pytest.mark.parametrize("hosts, which, event", [
    pytest.param(name, which, event, id=f"{name}-{card}-{event.__name__}")
    for name, events in (("debian", (fatal_error, sleep)),
                         ("debian-6.1", (fatal_error, sleep)),
                         ("newest", (fatal_error,)))
    for which, card in enumerate(CARDS)
    for event in events], indirect=["hosts"], scope="module")
def test_nobody_types_a_command(hosts, which, event):
    lab, folders = hosts
    hca = lab.hcas[which]
    resets = hca.get("stats")["resets"]
    with busy_host.at_work(*lab.ports, folders):
        event(lab, hca, folders)
    assert hca.get("stats")["resets"] > resets
    assert not driver_counter(hca, "bad_cqes")


_SLEEPER = """set -e
say() {{ echo "<2>sleeper: $1" >/dev/kmsg; }}
trap 'say "status $?"' EXIT
socat TCP-LISTEN:7 EXEC:cat &
rds_check serve {ip} &
until [ -e /run/bedtime ]; do sleep 0.1; done
for folder in {folders}; do cp /run/data $folder/unwritten; done
sh -c {write} >/run/rounds &
writer=$!
until grep -q round /run/rounds; do sleep 0.1; done
{sleep}
rounds=$(($(wc -l </run/rounds) + 2))
until [ $(wc -l </run/rounds) -ge $rounds ]; do kill -0 $writer; sleep 0.1; done
touch /run/enough
wait $writer
sync
echo 1 >/proc/sys/vm/drop_caches
for folder in {folders}; do cmp /run/data $folder/unwritten; done
grep -qx 0 {sysfs}/infiniband/*/hw_counters/bad_cqes
"""
_ECHO = """set -e
exec 3<>/dev/tcp/{ip}/7
for line in before after; do
    echo $line >&3; read -u 3 reply; echo $reply
    until [ -e /run/awake ]; do sleep 0.1; done
done"""


def sleep_on_its_own(port, peer, folders):
    guest, names = port.guest, " ".join(folders)
    guest.unmount_shares()
    mark = guest.mark()
    script = _SLEEPER.format(
        ip=port.ip, folders=names, sleep=SLEEP, sysfs=port.hca.sysfs,
        write=shlex.quote(busy_host.WRITE.format(folders=names)))
    port.run(f"setsid -f sh -c {shlex.quote(script)} >/dev/console 2>&1")
    port.until("grep -q ':0007 ' /proc/net/tcp")
    echo = peer.start(f"bash -c {shlex.quote(_ECHO.format(ip=port.ip))}")
    echo.expect("^before$")
    client = peer.start(f"exec rds_check datagrams {peer.ip} {port.ip} "
                        f"{1 << 30} {MIB // 8}")

    with busy_host.writing(peer, folders), rds.answered_throughout(client):
        port.start("touch /run/bedtime")
        eventually(lambda: guest.qmp("query-status")["status"], "suspended")
        guest.qmp("system_wakeup")
        guest.await_log("sleeper: status", mark, timeout=400)
        assert "sleeper: status 0" in guest.console(mark)
    peer.run("touch /run/awake")
    assert echo.wait().stdout == "before\nafter\n"
    assert "the card is running again" in guest.console(mark)
    assert not verdict.kernel_reports(guest.console())
    assert not port.hca.get("breaches")
    peer.guest.check()


@pytest.mark.parametrize("which", range(2), ids=CARDS)
def test_the_newest_kernel_sleeps(which):
    """It loses the lab's channel in a suspend, so it reports on its console."""
    lab, mounts = start("newest"), contextlib.ExitStack()
    try:
        folders = mounts.enter_context(serving_each_other(lab))
        sleep_on_its_own(lab.ports[which], lab.ports[1 - which], folders)
    finally:
        lab.close()
        with contextlib.suppress(LabError, OSError):
            mounts.close()

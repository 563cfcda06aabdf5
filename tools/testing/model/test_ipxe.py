# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The model's second judge: iPXE, whose own driver has run on real cards."""

import contextlib
import random
import re
import subprocess

import pytest

from harness.ulps import srp
from harness.waiting import eventually
from lab import Card, Host, Lab, apt, cache, machine, qemu

pytestmark = pytest.mark.early

GUID = 0x0002c90200770000
LIFETIME = 600
# It writes a connection's rate unconverted, which is too wide for the field,
# and it asks a card with one port about the second.
RATE = "reserved-bits: INIT2RTR_QP: 0x00000800 at 0x28 of the context"
OWN_BREACHES = {"arbel": {RATE},
                "sinai": {RATE, "bad-parameter: MAD_IFC: port 2"}}
# Real mode: copy the text that follows to the serial port, and halt.
BOOT_CODE = bytes.fromhex("31c08ed8 be177c baf803 fc ac 84c0 7403 ee ebf8"
                          "fa f4 ebfd")
SCRIPT = """#!ipxe
set net0/ip 10.0.0.2
set net0/netmask 255.255.255.0
ifopen net0
:fetch
imgfetch -n second http://10.0.0.1:8000/second || goto again
imgexec second
:boot
sanboot --no-describe {root} || sleep 1
goto boot
:again
sleep 1
goto fetch
"""


def image():
    path = cache.entry("ipxe", [apt.SUITE], lambda to: apt.unpack(to, "ipxe"))
    return next(file for file in path.rglob("ipxe.lkrn")
                if not file.is_symlink())


@contextlib.contextmanager
def ipxe(lab, kind, script):
    """Yield a function that returns the console's text so far."""
    console, errors = lab.out / "ipxe.log", lab.out / "ipxe-qemu.log"
    console.touch()
    (lab.out / "first").write_text(script)
    cable = {"id": "c0", "path": lab.socket("c0"), "listen": False}
    argv = [
        "timeout", str(LIFETIME), qemu.binary(), "-nodefaults", "-no-reboot",
        "-display", "none", "-machine", "q35,graphics=off", "-accel", "tcg",
        "-d", "guest_errors", "-D", errors, "-serial", f"file:{console}",
        *(word for path in qemu.firmware() for word in ("-L", path)),
        "-kernel", image(), "-initrd", lab.out / "first",
        "-object", machine.option("ib-cable", cable),
        *machine.card_arguments(Card(kind, "c0"), 0, GUID)]
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL) as process:
        try:
            yield lambda: console.read_text(errors="replace")
        finally:
            process.terminate()
    breaches = re.findall("breach (.*)", errors.read_text())
    assert set(breaches) <= OWN_BREACHES[kind]


@contextlib.contextmanager
def boot_disk(port, text):
    """Export a disk whose boot sector prints text."""
    sector = (BOOT_CODE + text.encode()).ljust(510, b"\0") + b"\x55\xaa"
    (port.guest.folder / "sector").write_bytes(sector)
    group = ("/sys/kernel/config/target/srpt/"
             f"0xfe80000000000000{port.guid:016x}/tpgt_1")
    acl = f"{group}/acls/{GUID + 1:#034x}"
    # The BIOS cannot read a disk of less than one cylinder.
    with srp.disk(port, port, 16 << 20) as disk:
        port.run(f"dd if=/out/host0/sector of=/dev/{disk} oflag=direct && "
                 f"mkdir -p {acl}/lun_0 && "
                 f"ln -s {group}/lun/lun_0 {acl}/lun_0/disk")
        try:
            yield
        finally:
            port.run(f"rm {acl}/lun_0/disk && rmdir {acl}/lun_0 {acl}")


@pytest.mark.parametrize("kind", [
    "arbel", pytest.param("sinai", marks=pytest.mark.soak)])
def test_it_fetches_over_ipoib_and_boots_from_srp(kind):
    words = [random.randbytes(32).hex() for _ in range(200)]
    text = random.randbytes(200).hex()
    with Lab([Host([Card("sinai", "c0")], cpus=1)], up="driver",
             outside=["c0"]) as lab:
        port, = lab.ports
        node = f"{port.hca.guid:016x}"
        root = (f"ib_srp::::fe80000000000000{port.guid:016x}::{node}::"
                f"{node}:{node}")
        (lab.out / "second").write_text(
            "#!ipxe\n" + "".join(f"echo {word}\n" for word in words))
        with ipxe(lab, kind, SCRIPT.format(root=root)) as console:
            lab.start_opensm()
            lab.start_ipoib()
            port.start("exec python3 -m http.server -b 10.0.0.1 -d /out 8000")
            eventually(lambda: re.findall("[0-9a-f]{64}", console())[:200],
                       words)
            with boot_disk(port, text):
                eventually(lambda: text in console(), True)

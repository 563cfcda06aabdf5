# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""mthca-status on hosts that need a guest of their own."""

import pytest

from harness import status
from harness.status import Report
from lab import pair

pytestmark = pytest.mark.soak
# Each makes an image with the InfiniBand drivers, and as little else as it can.
MAKERS = {
    "initramfs-tools": """cd /etc/initramfs-tools
        echo ib_mthca >>modules
        printf '%s\\n' MODULES=list COMPRESSLEVEL=1 >conf.d/small
        echo CONFIG_RD_GZIP=y >/boot/config-$(uname -r)
        update-initramfs -c -k $(uname -r)""",
    "dracut": """rm /usr/sbin/update-initramfs /usr/bin/lsinitramfs
        printf '%s\\n' 'drivers+=" =drivers/infiniband/hw/mthca "' \\
            'dracutmodules+=" kernel-modules "' kernel_only=yes hostonly=no \\
            compress=cat >/etc/dracut.conf.d/small.conf
        dracut /boot/initramfs-$(uname -r).img $(uname -r)"""}
WRITABLE_MODULES = """cd /lib/modules
    stock=$(readlink $(uname -r)) && rm $(uname -r)
    mkdir -p $(uname -r)/kernel/drivers && cd $(uname -r)
    cp -r $stock/kernel/drivers/infiniband kernel/drivers
    cp $stock/modules.* . && depmod"""


@pytest.mark.parametrize("maker", MAKERS)
def test_the_stock_module_is_replaced_everywhere(boot, maker):
    lab = boot(pair("sinai", driver="stock",
                    packages=["initramfs-tools", "dracut-core"]), up="driver")
    guest = lab.guests[0]
    status.install(guest)
    status.built_checkout(lab)
    guest.run(f"set -e; {WRITABLE_MODULES}\n{MAKERS[maker]}", timeout=900)

    report = Report(guest)
    assert "is not installed for" in report.only("stock-module").text
    report.follow("stock-module", status.IN_CHECKOUT)
    guest.check()
    guest.driver = "ours"
    lab.start_opensm()

    guest.run("chmod 600 /boot/init*")
    report = Report(guest, prefix="runuser -u nobody --")
    assert not report.problems and "installed: ib_mthca" in report.words
    assert "Not seen: the modules in /boot/init" in report.text
    assert "it needs root" in report.words

    report = Report(guest)
    assert report.problems == ["stock-initramfs"], report.text
    report.follow("stock-initramfs")
    report = Report(guest)
    assert not report.problems and "updates/" in report.words.split(
        "initramfs:")[1].split("memlock:")[0], report.text


def test_a_narrow_slot_is_only_advice(boot):
    lab = boot(pair("arbel", props={"lost-lanes": 4},
                    qemu_args=["-global", "pcie-root-port.x-width=4"]),
               up="subnet")
    status.install(lab.guests[0])
    report = Report(lab.guests[0])
    assert not report.problems and report.ids.count("narrow-slot") == 2

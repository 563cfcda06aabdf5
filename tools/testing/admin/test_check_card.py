# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""scripts/check-card, as the owner of a card would run it."""

import re

import pytest

from lab import cache, pair

SCRIPT = f"{cache.CHECKOUT}/scripts/check-card -o /out/report"
PAGE = cache.CHECKOUT / "Documentation/infiniband/mthca/hardware.rst"


@pytest.mark.soak
def test_the_report_tells_what_each_card_did(boot):
    lab = boot(pair("sinai", "tavor"), up="boot")
    guest = lab.guests[0]
    assert "drives no such card" in guest.run(SCRIPT, check=False).stderr
    lab.load()
    for port in lab.ports:
        port.wait_state("INIT")
    refusal = guest.run(SCRIPT, check=False)
    assert "is active" in refusal.stderr
    assert "opensm --daemon" in refusal.stdout
    lab.start_opensm()
    lab.stop_opensm()
    page = PAGE.read_text()
    assumptions = page.count("\n   * - ") - page.count("* - Assumption")

    for hca, other in (lab.hcas, reversed(lab.hcas)):
        received = other.get("stats")["packets-received"]
        output = guest.out(f"{SCRIPT} -d {hca.name}", timeout=900)
        # The core itself asks the subnet manager a few times.  A check would
        # send at least 50 packets.
        assert other.get("stats")["packets-received"] - received < 20
        report = (lab.out / "report").read_text()
        assert output.count(": passed") == 16, output
        firmware = guest.read(f"{hca.sysfs}/infiniband/*/fw_ver")
        assert re.findall(r"firmware: +(\S+),", report) == [firmware]
        verdicts = re.findall(r"^    (.*)", report.split("without proof")[1],
                              re.M)
        assert len(verdicts) == assumptions
        assert ("BAR 4 begins, as the proven drivers expect\n    pingpong_rc"
                in report) == (hca.kind == "tavor")
    print(report)

    guest.run("mount -t securityfs none /sys/kernel/security && "
              "echo confidentiality >/sys/kernel/security/lockdown")
    output = guest.out(f"{SCRIPT} -d {hca.name}", timeout=900)
    assert output.count(": passed") == 15, output
    assert "kernel_resize: untried: the kernel's lockdown" in output

    hca.set("command-fault", "RESIZE_CQ,action=fail,count=0")
    job = guest.run(f"PATH=/nowhere PYTHONPATH={cache.CHECKOUT}/tools "
                    f"/usr/bin/python3 -m card_check -o /out/report "
                    f"-d {hca.name}", timeout=900, check=False)
    report = (lab.out / "report").read_text()
    assert job.status == 1
    assert "    shrink_refused FAILED" in report
    assert "untried: ibv_rc_pingpong is not installed" in report

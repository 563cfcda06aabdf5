# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The lab notices what it is there to notice, and says what went wrong."""

import re
import subprocess

import pytest

from harness.debug_guest import forms
from lab import Card, Host, Lab, LabError, cache, host, kunit, pair


@pytest.fixture(scope="module")
def debug_guest():
    with Lab([Host(kernel="debug")], up="boot") as lab:
        yield lab.guests[0]


# A KASAN report turns lockdep off, so the order matters.
@pytest.mark.debug
@pytest.mark.parametrize("mistake, report", [
    ("lock-order", "circular locking"), ("warn", "WARNING: CPU"),
    ("overflow", "BUG: KASAN"), ("shift", "UBSAN:"), ("unmap", "DMA-API:"),
])
def test_kernel_report_fails_the_check(debug_guest, mistake, report):
    debug_guest.insmod("misbehave", mistake=mistake)
    debug_guest.run("rmmod misbehave")
    with pytest.raises(LabError, match=report):
        debug_guest.check()


@pytest.mark.debug
def test_an_excused_dma_report_hides_no_later_one(debug_guest):
    for _ in range(2):
        debug_guest.insmod("misbehave", mistake="unmap")
        debug_guest.run("rmmod misbehave")
        with pytest.raises(LabError, match="DMA-API:"):
            debug_guest.check()


@pytest.mark.soak
def test_leak_is_found(debug_guest):
    debug_guest.insmod("misbehave", mistake="leak")
    debug_guest.allow_reports("kmemleak")
    assert '(size 1024):\n  comm "insmod"' in debug_guest.scan_leaks()
    debug_guest.run("rmmod misbehave")


def test_overdue_command_is_named(boot):
    guest, = boot([Host()], up="boot").guests
    with pytest.raises(LabError, match=r"(?s)`sleep 999`.*running.*console"):
        guest.run("sleep 999", timeout=0.1)


def test_a_slow_kernel_needs_its_mark():
    with pytest.raises(LabError, match="needs pytest.mark.debug"):
        Lab([Host(kernel="debug")])


def test_dead_guest_is_named():
    with pytest.raises(LabError, match=r"(?s)died.*Kernel panic.*console\.log"):
        with Lab([Host()], up="boot") as lab:
            lab.guests[0].run("echo c >/proc/sysrq-trigger")


@forms("rounds", 100, 300)
def test_the_kernel_patches_code_that_another_cpu_is_running(rounds):
    with Lab([Host()], up="boot") as lab:
        guest = lab.guests[0]
        key = "/proc/sys/kernel/sched_schedstats"
        switching = guest.start("exec taskset -c 1 sh -c "
                                "'yes | dd bs=64k of=/dev/null'")
        guest.run(f"taskset -c 0 sh -c 'for _ in $(seq {rounds}); do "
                  f"echo 1 >{key} && echo 0 >{key} || exit; done'")
        assert switching.status is None


def test_an_access_finds_its_register_while_another_cpu_moves_bars():
    with Lab(pair("sinai"), up="boot") as lab:
        guest = lab.guests[0]
        first, second = (hca.sysfs for hca in lab.hcas)
        for card in (first, second):
            guest.write(f"{card}/enable", 1)
        counts = guest.out(
            f"read_during_remap {first}/config {second}/resource0 1000")
        reads, wrong = map(int, counts.split())
        assert reads and not wrong


def test_qemu_refusal_is_passed_on():
    with pytest.raises(LabError, match="no-such-property"):
        Lab([Host([Card(props={"no-such-property": 1})])], up="boot")


def run(*arguments):
    return subprocess.run([cache.CHECKOUT / "scripts/lab", "run", *arguments],
                          capture_output=True, text=True)


def test_run_passes_on_output_and_status():
    done = run("--up=boot", "--card=Sinai", "--memory=1G", "--",
               "lspci -n -d 15b3:; exit 7")
    assert (done.returncode, done.stdout.count("15b3:6274")) == (7, 2), done


def test_a_guest_is_like_a_real_host_and_can_break_its_hardware():
    done = run("--ports=2", "--udev", "--cpus=1", "--timeout=180", "--", """
        set -e
        grep -qw cx16 /proc/cpuinfo
        modprobe -a bonding dns_resolver iscsi_tcp vfio-pci
        ping -c 1 -I ibp1s0d1 10.0.1.2 >&2
        lab pull c1
        cd /sys/class/infiniband/ibp1s0/ports
        until grep -q DOWN 2/state; do sleep 0.1; done
        cat 1/state
        lab set hca1 command-fault=RESIZE_CQ,action=fail
        lab get hca1 command-fault
        lab set hca1 command-fault=
        lab get hca1 command-fault
        lab set C0 drop-ppm=1K
        lab get c0 drop-ppm
        lab pull c2""")
    state, rule, no_rule, ppm = done.stdout.splitlines()
    assert (state, no_rule, ppm) == ("4: ACTIVE", '""', "1024"), done
    assert "RESIZE_CQ,action=fail" in rule
    assert done.returncode == 1 and "'c2'; there are c0, c1" in done.stderr


@pytest.mark.soak
def test_open_mpi_starts():
    done = run("--package=openmpi-bin,python3-mpi4py", "--", "mpirun",
               "--allow-run-as-root", "--oversubscribe", "-n", "2",
               "python3", "-m", "mpi4py.bench", "helloworld")
    assert (done.returncode, done.stdout.count("Hello")) == (0, 2), done


def test_a_guest_that_never_boots_is_given_up():
    """As under a KVM that is there, but does not work."""
    with pytest.raises(LabError, match="did not boot within 1 s"):
        Lab([Host(qemu_args=["-S"])], boot_timeout=1)


@pytest.mark.parametrize("arguments, complaint", [
    (["--ports=2", "--card=sinai"], "a sinai has only one port"),
    (["--memory=much"], "'much' is not a number"),
    (["--package=no-such-package"], "has no package 'no-such-package'"),
])
def test_a_wrong_option_is_named(arguments, complaint):
    done = run(*arguments, "--up=boot", "--", "true")
    assert done.returncode and complaint in done.stderr, done


def test_the_suite_ends_with_its_totals():
    done = subprocess.run(
        [cache.CHECKOUT / "scripts/python", "-m", "lab.suite", "test", "-n1",
         f"{__file__}::test_missing_tool_is_named"],
        capture_output=True, text=True)
    assert re.search(r"\ntest_lab.py +1 of 1 .* ok\n+1 passed, 0 failed\n$",
                     done.stdout), done


def test_missing_tool_is_named():
    with pytest.raises(LabError, match="no-such-tool is not installed"):
        host.output(["no-such-tool"])


def test_full_disk_is_named():
    with pytest.raises(LabError, match="is full: everything needs"):
        cache.entry("everything", [], print, mib=1 << 40)


@pytest.mark.parametrize("cases, passed, failed", [
    ("    1..2\n    ok 1 a\n    ok 2 b\nok 1 s", 2, 0),
    ("    1..2\n    ok 1 a\n    not ok 2 b\nnot ok 1 s", 1, 1),
    ("    1..2\n    ok 1 a # SKIP\n    ok 2 b\nok 1 s", 1, 1),
    ("    1..1\n        ok 1 p # SKIP\n        ok 2 q\n    ok 1 a\nok 1 s",
     0, 1),
    ("    1..3\n    ok 1 a", 1, 2),
    ("    1..0\nok 1 s", 0, 1),
])
def test_kunit_cases_are_counted(cases, passed, failed):
    suite = kunit.parse("s", f"KTAP version 1\n1..1\n{cases}\n")
    assert (suite.passed, suite.failed) == (passed, failed)

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""mthca-status finds what is wrong, and the remedy that it prints mends it."""

import contextlib
import re
import subprocess
import sys

import pytest

from harness import status
from harness.admission import admits
from harness.cq_lab import MAX_CQE, parameter, stat, switched
from harness.cq_script import Cq, Owners, Program
from harness.failing import coming_back, fail, hold, unbind
from harness.kmod import Module, request
from harness.status import Report, facts
from harness.ulps import nvme
from harness.verbs import Server
from harness.waiting import eventually
from lab import Card, Host, Lab, build, cache, provider
from mthca_status import facts as known
from mthca_status.diagnosis import diagnose
from mthca_status.finding import LEVELS

pytestmark = pytest.mark.early

NOBODY = "runuser -u nobody --"
PAGE = cache.CHECKOUT / "Documentation/man/mthca-status.8"


@pytest.fixture(scope="module")
def lab():
    """opensm runs on the Arbel, and the Tavor has no fast registration."""
    cards = [Card("arbel", "c0"),
             Card("tavor", "c0", props={"hidden-ddr": True})]
    with Lab([Host(cards, udev=True, provider="ours", cpus=1)]) as lab:
        status.install(lab.guests[0])
        status.keep_loaded(lab.guests[0])
        yield lab


@pytest.fixture
def guest(lab):
    await_ports(lab)
    return lab.guests[0]


@pytest.fixture
def arbel(lab):
    return lab.hcas[0]


@pytest.fixture
def tavor(lab):
    return lab.hcas[1]


def await_ports(lab):
    for port in lab.ports:
        port.wait_state("ACTIVE")


def mended(lab, arguments="", prefix=""):
    await_ports(lab)
    report = Report(lab.guests[0], arguments, prefix)
    assert not report.problems, report.text
    return report


def troubled(guest, problem, arguments="", prefix=""):
    report = Report(guest, arguments, prefix)
    assert report.problems == [problem], report.text
    return report


@contextlib.contextmanager
def without_opensm(lab):
    lab.stop_opensm()
    try:
        yield
    finally:
        lab.start_opensm()


def test_a_healthy_host(lab, guest, arbel, tavor):
    """Each card has an uncabled port, and udev has renamed them."""
    report = mended(lab)
    assert report.ids == ["memlock-low", "tavor-mtu"]
    assert "Not seen" not in report.text
    assert report.text.endswith("the advice needs no action.\n")
    lid = arbel.ports[0].lid
    assert re.search(
        rf"ibp1s0 at {arbel.pci} chip: MT25208 \(Arbel\) firmware: 5.3.0, "
        r"board MT_\d+ PCI link: PCI Express x8, 2.5 GT/s driver: ib_mthca "
        "state: running resets: 0 last failure: none provider: libinfinihost "
        r".*? port 1: ACTIVE, 10 Gb/sec \(4X SDR\), MTU 2048, "
        rf"LID {lid}, ibp1s0 port 2: DOWN \(Polling\), ibp1s0d1 "
        rf"consumers: ib_ipoib ibp2s0 at {tavor.pci} chip: MT23108 ",
        report.words), report.text


def test_a_user_gets_json_and_is_told_what_needs_root(guest, tavor):
    found = facts(guest, tavor.name, f"{NOBODY} env MTHCA_MTU_CAP=256")
    card, = found["cards"]
    assert (card["pci"], card["firmware"], card["consumers"]) == (
        tavor.pci, "3.5.0", ["ib_ipoib"])
    assert card["health"]["state"] == "running"
    assert card["provider"].endswith(provider.library().name)
    assert card["ports"][0]["mtu"] == 2048
    assert f"the path MTU of {tavor.name} port 1: it needs root" \
        in found["unseen"]
    assert {finding["level"] for finding in found["findings"]} == {"advice"}

    section = PAGE.read_text().split(".SH JSON")[1].split(".SH")[0]
    assert {*found, *card, *found["loaded"], *found["findings"][0]} <= set(
        re.findall(r"\w+", " ".join(re.findall(r"^\.B.*", section, re.M))))


def test_it_asks_the_cards_nothing_but_queries(lab, guest):
    def commands():
        before = [hca.get("stats") for hca in lab.hcas]
        Report(guest)
        return {name for hca, old in zip(lab.hcas, before)
                for name, count in hca.get("stats").items()
                if name.startswith("command-") and count != old[name]}

    # IPoIB may still be joining its groups.
    eventually(commands, {"command-MAD_IFC"})


@pytest.mark.parametrize("arguments", [
    "mlx4_0", "--ignore everything", "--timeout nan"])
def test_a_bad_argument(arguments):
    done = subprocess.run(
        [sys.executable, "-m", "mthca_status", *arguments.split()],
        cwd=cache.CHECKOUT / "tools", capture_output=True, text=True)
    assert done.returncode == 2 and not done.stdout
    assert "mthca-status: error:" in done.stderr


def test_the_manual_has_each_finding_at_its_level():
    sections = dict(re.findall(r"^\.SH (\w+)\n((?:(?!\.SH).*\n)*)",
                               PAGE.read_text().replace("\\-", "-"), re.M))
    assert LEVELS == {
        name: level
        for level, title in (("problem", "PROBLEMS"), ("advice", "ADVICE"))
        for name in re.findall(r"^\.TP\n\.B (\S+)", sections[title], re.M)}


def test_a_parked_card_is_a_problem():
    """The lab's platform gives a card back at once, so these facts are made."""
    card = known.Card("0000:01:00.0", "MT25204 (Sinai)", 2048, "PCI Express",
                      None, "ib_mthca", "mthca0",
                      health=known.Health("parked", 0, 0, "PCI error", 1))
    finding, = diagnose(known.Host("6.12", "root", None, None, cards=[card]))
    assert (finding.id, finding.level) == ("parked", "problem")
    assert "PCI error" in finding.what


def test_a_low_memlock_limit(lab, guest):
    guest.write("/etc/security/limits.d/00.conf", "nobody - memlock 64")
    report = troubled(guest, "memlock-tiny", prefix=NOBODY)
    assert "64 KiB" in report.only("memlock-tiny").text
    report.follow("memlock-tiny")
    assert "memlock-low" not in mended(lab, prefix=NOBODY).ids


def test_a_refused_nvme_host(lab, guest, arbel):
    port = arbel.ports[0]
    with nvme.exported(port, port, 1 << 20) as connect:
        assert port.run(connect, check=False).status
        report = troubled(guest, "refused")
        assert "nvme_rdma is refused on ibp1s0" in report.only("refused").text
        report.follow("refused")
        port.run(connect)
        assert "nvme_rdma" in mended(lab).text
        port.run("nvme disconnect -n lab")


@pytest.mark.soak
def test_a_refused_srp_initiator(lab, guest, tavor):
    guest.run("modprobe ib_srp")
    report = troubled(guest, "refused")
    assert f"ib_srp is refused on {tavor.name}" in report.only("refused").text
    report.follow("refused")
    assert "ib_srp" in mended(lab, tavor.pci).text
    guest.run("modprobe -r ib_srp")


@pytest.mark.soak
def test_a_consumer_that_nothing_admits(lab, guest, arbel):
    name = arbel.name
    # That module finds a card by the kernel's name for it.
    guest.run(f"modprobe cifs && rdma dev set {name} name mthca0")
    with Server(guest).session("kernel") as verbs:
        assert not admits(verbs.open(arbel), "cifs", server=0)
    assert "cifs is refused" in mended(lab).only("unsupported-consumer").text
    guest.run(f"modprobe -r cifs && rdma dev set mthca0 name {name}")
    assert "unsupported-consumer" not in mended(lab).ids


def test_a_narrow_link(lab, guest, arbel):
    """Reseating it is no command, so the test does that to the model."""
    with switched(arbel, {"lost-lanes": 3}):
        report = troubled(guest, "narrow-link")
        assert "4 of the card's 8 lanes" in report.only("narrow-link").text
        mended(lab, "--ignore narrow-link")
    mended(lab)


def test_no_cable_and_no_subnet_manager(lab, guest, arbel):
    with without_opensm(lab):
        guest.until("! grep -q '[2367abef]$' "
                    f"{arbel.ports[0].sysfs}/cap_mask")
        assert "has lost the subnet" in troubled(
            guest, "no-subnet-manager").words

        lab.ports[0].plug(False)
        for port in lab.ports:
            port.wait_state("DOWN")
        assert Report(guest).problems == 2 * ["no-link"]

        lab.ports[0].plug(True)
        for port in lab.ports:
            port.wait_state("INIT")
        report = Report(guest)
        assert report.problems == 2 * ["no-subnet-manager"]
        report.follow("no-subnet-manager")
        mended(lab)
        guest.run("kill -KILL $(pidof opensm)")
        guest.until("! pidof opensm")


def test_a_tavor_at_2048(lab, guest):
    mended(lab).follow("tavor-mtu")
    lab.stop_opensm()
    lab.start_opensm()
    eventually(lambda: "path MTU 1024" in (report := mended(lab)).text
               and "tavor-mtu" not in report.ids)


def overrun(cq):
    before = stat(cq.hca, "cq-overruns")
    cq.post_writes(20)
    eventually(lambda: stat(cq.hca, "cq-overruns"), before + 1)
    eventually(lambda: cq.state("cq_errors"), 1)


def test_a_programs_cq_that_has_overrun(lab, guest, arbel):
    guest.use_provider("stock")
    program = Program(arbel)
    cq = Cq(arbel, program)
    cq.create(15, qps=2)
    overrun(cq)
    report = troubled(guest, "cq-dead", prefix=NOBODY)
    assert f"CQ {cq.cqn} of cq_script[" in report.only("cq-dead").text
    assert "provider: libmthca" in report.words
    report.follow("cq-dead")
    program.job.wait(check=False)
    guest.use_provider("ours")
    mended(lab)


def test_a_kernel_cq_that_cannot_grow(lab, guest, arbel):
    with contextlib.closing(Owners(lab)) as owners, \
            owners.cq("arbel", 15, qps=0) as cq:
        # The guest has memory to spare, so the card stands in for its lack.
        arbel.set("command-fault", "RESIZE_CQ,action=fail,count=0")
        cq.call("qp", qp=0, depth=64)
        report = troubled(guest, "cq-cannot-grow")
        assert f"CQ {cq.cqn} of cq_script on ibp1s0 may overrun: it holds 15 " \
            "entries, its queues need 128, and it has failed" in report.words
        report.follow("cq-cannot-grow")
        arbel.set("command-fault", "")
        eventually(lambda: cq.state("cqe"), 255)
        mended(lab)

        cq.run(*(request("qp", qp=n, depth=16384) for n in range(1, 5)))
        assert f"holds {MAX_CQE} entries" in troubled(
            guest, "cq-cannot-grow").words
        cq.call("destroy_qp", qp=4)
        mended(lab)


@pytest.mark.soak
def test_a_kernel_cq_that_has_overrun(lab, guest, tavor):
    with parameter(lab, "cq_autosize", 0), \
            Module(guest, "cq_script", device=tavor.name) as module:
        cq = Cq(tavor, module)
        cq.create(15, qps=2)
        overrun(cq)
        report = troubled(guest, "cq-dead")
        assert f"CQ {cq.cqn} of cq_script on" in report.only("cq-dead").text
        report.follow("cq-dead")
        mended(lab)


def test_a_card_that_is_reset_and_then_given_up(lab, guest, tavor):
    """devlink's dump would still have the first of the two failures."""
    with coming_back(tavor):
        hold(tavor, "SYS_EN")
        tavor.set("catastrophic-error", 3)
        eventually(lambda: tavor.get("held-commands"), ["SYS_EN"])
        report = Report(guest, tavor.pci)
        assert not report.problems
        assert "host bus error" in report.only("resetting").text
        tavor.set("release-commands", True)

    guest.write(f"{tavor.debugfs}/reset_backoff", 6)
    mark, before = guest.mark(), int(guest.out("date +%s"))
    fail(tavor)
    guest.await_log("giving up after 6", mark)
    report = troubled(guest, "given-up", tavor.pci, NOBODY)
    assert "resets: 1, 6 in a row" in report.words
    assert "internal parity error" in report.only("given-up").text
    report.follow("given-up")

    await_ports(lab)
    found = facts(guest)
    assert "problem" not in [each["level"] for each in found["findings"]]
    well, health = (card["health"] for card in found["cards"])
    assert before - 1 <= health.pop("last_failure_time") <= int(
        guest.out("date +%s"))
    assert health == {
        "state": "running", "resets": 2, "resets_in_a_row": 0,
        "last_failure": "catastrophic error: internal parity error"}
    assert well["last_failure"] is None


def leaves_a_sleeper(guest, hca):
    """A job ends only when nobody holds its output, as a pipeline does."""
    report = Report(guest, f"--timeout 1 {hca.pci}",
                    """bash -c 'set -o pipefail; "$@" 3>&1 | cat' -""")
    assert "no-answer" in report.problems, report.text
    assert "no answer came within 1 s" in report.words
    return not guest.run("pgrep -f mthca_statu[s] -r D,R", check=False).status


def test_a_card_that_hangs(lab, guest, arbel, tavor):
    with coming_back(tavor):
        # Whatever waited for a command would outlast the test's patience.
        guest.write(f"{tavor.debugfs}/cmd_timeout_ms", 3600 * 1000)
        tavor.set("firmware-hung", True)
        eventually(lambda: leaves_a_sleeper(guest, tavor))
        assert guest.read(f"{tavor.sysfs}/health/state") == "running"
        assert facts(guest, arbel.pci)["cards"][0]["answers"]
        guest.write(f"{tavor.debugfs}/cmd_timeout_ms", 60 * 1000)
        fail(tavor)
    guest.until("! pgrep -f mthca_statu[s] -r D,R,S")
    mended(lab)


def test_a_card_without_the_driver(lab, guest, tavor):
    unbind(tavor)
    report = troubled(guest, "unbound", tavor.pci)

    override = f"{tavor.sysfs}/driver_override"
    guest.run(f"modprobe pci-stub && echo pci-stub >{override} && "
              f"echo {tavor.pci} >/sys/bus/pci/drivers_probe")
    other = Report(guest, tavor.pci)
    assert not other.problems and "pci-stub" in other.only("other-driver").text
    guest.run(f"rmmod pci-stub && echo >{override}")

    # It comes back with a terminal's command for its name.
    tavor.set("command-fault",
              "QUERY_ADAPTER,action=patch,offset=0xf0,value=0x4a325b1b")
    report.follow("unbound")
    assert "\033[2J" in guest.read(f"{tavor.sysfs}/infiniband/*/board_id")
    assert "board ?[2J" in mended(lab).text


@pytest.mark.soak
def test_a_card_that_is_being_probed(lab, guest, tavor):
    unbind(tavor)
    hold(tavor, "SYS_EN")
    probe = guest.start(Report(guest, tavor.pci).only("unbound").commands[0])
    eventually(lambda: tavor.get("held-commands"), ["SYS_EN"])
    report = Report(guest, tavor.pci)
    tavor.set("release-commands", True)
    probe.wait()
    guest.settle()
    assert "no-device" in report.ids and not report.problems
    assert "no-device" not in mended(lab).ids


def test_a_provider_for_another_rdma_core(lab, guest):
    library = provider.library()
    release = guest.out("readlink /usr/lib/*/libibverbs.so.1").split(".", 4)[4]
    ending = f".{release}\0".encode()
    (lab.out / "older.so").write_bytes(library.read_bytes().replace(
        ending, re.sub(rb"\d", b"1", ending)))
    guest.run(f"cp /out/older.so /usr/lib/*/libibverbs/{library.name}")
    report = troubled(guest, "provider-mismatch")
    assert release in report.only("provider-mismatch").text
    assert "provider: libmthca" in report.words

    status.built_checkout(lab)
    report.follow("provider-mismatch", status.IN_CHECKOUT)
    assert "provider: libinfinihost" in mended(lab).words


@pytest.mark.soak
def test_no_provider(lab, guest):
    guest.run("mv /etc/libibverbs.d /etc/away")
    report = mended(lab)
    guest.run("mv /etc/away /etc/libibverbs.d")
    assert "no-provider" in report.ids and "provider: none" in report.words


def test_the_stock_module_and_no_module(lab, guest):
    def install(driver):
        guest.run(f"ln -sfn {build.module_tree(guest.kernel, driver)} "
                  f"/lib/modules/{guest.kernel.release}")

    install("stock")
    assert "next boot" in mended(lab).only("other-build").text
    lab.unload()
    report = Report(guest)
    assert report.problems == 2 * ["unbound"]
    guest.driver = "stock"
    report.follow("unbound")
    lab.start_opensm()

    install("ours")
    report = troubled(guest, "stock-module")
    assert re.search(r"loaded: stock ib_mthca .* provider: libmthca .* "
                     r"port 1: ACTIVE, .* MTU 2048", report.words)
    with without_opensm(lab):
        report.follow("stock-module")
        guest.check()
        guest.driver = "ours"
    mended(lab)


@pytest.mark.soak
def test_no_card(lab, guest):
    with without_opensm(lab):
        for hca in lab.hcas:
            guest.write(f"{hca.sysfs}/remove", 1)
        troubled(guest, "no-card").follow("no-card")
        for hca in lab.hcas:
            guest.until(f"test -d {hca.sysfs}/health")
        guest.settle()
    mended(lab)


@pytest.mark.soak
def test_a_card_that_hangs_under_the_stock_module(lab, guest, tavor):
    """This comes last, since that module never gets over it."""
    lab.unload()
    guest.load("stock")
    tavor.set("firmware-hung", True)
    eventually(lambda: leaves_a_sleeper(guest, tavor))

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Each card has settings of its own, in sysfs and in devlink."""

import json
import re

import pytest

from harness import failing, family
from harness.cq_lab import (GENERATIONS, MAX_CQE, parameter, quiet_lab, stat,
                            switched)
from harness.cq_script import Owners
from harness.debug_guest import DEBUG
from harness.ulps import ipoib
from lab import Card, Host, Lab
from lab.hca import cqs

each = pytest.mark.parametrize
HOSTS = [pytest.param({"cpus": 1}, id="debian"),
         pytest.param(DEBUG, id="debug", marks=pytest.mark.debug),
         *(pytest.param({"kernel": name, "cpus": 1}, id=name,
                        marks=pytest.mark.kernels)
           for name in ("debian-6.1", "newest"))]


@pytest.fixture(scope="module", params=HOSTS)
def lab(request):
    with quiet_lab(GENERATIONS, params={}, **request.param) as lab:
        yield lab


def devlink(hca, command, arguments="", check=True):
    return hca.guest.run(f"devlink -j {command} pci/{hca.pci} {arguments}",
                         check=check)


def shown(hca, command, arguments=""):
    (by_card,) = json.loads(devlink(hca, command, arguments).stdout).values()
    return by_card[f"pci/{hca.pci}"]


def values(hca, name):
    return {each["cmode"]: each["value"] for each
            in shown(hca, "dev param show", f"name {name}")[0]["values"]}


def setting(hca, name):
    return values(hca, name)[mode_of(name)]


def mode_of(name):
    return "runtime" if name == "cq_autosize" else "driverinit"


def shows_as_typed(hca):
    return hca.guest.kernel.name == "debian-6.1"


def change(hca, name, value, check=True, mode=None):
    return devlink(hca, "dev param set", f"name {name} value {value} "
                   f"cmode {mode or mode_of(name)}", check)


def reload(hca, **settings):
    for name, value in settings.items():
        change(hca, name, value)
    devlink(hca, "dev reload")


def tables(hca):
    return {table["name"]: table for table in shown(hca, "resource show")}


def attribute(hca, name):
    return f"{hca.sysfs}/infiniband/{hca.name}/{name}"


def set_floor(hca, value, check=True):
    return hca.guest.write(attribute(hca, "min_cq_depth"), value, check)


def slots(hca):
    return {cqn: cq["slots"] for cqn, cq in cqs(hca).items()}


def test_a_card_starts_with_the_modules_floor(lab):
    with parameter(lab, "default_cq_depth", "16k"):
        assert {hca.guest.read(attribute(hca, "min_cq_depth"))
                for hca in lab.hcas} == {"16384"}


@each("kind", GENERATIONS)
def test_the_floor_moves_running_cqs_of_one_card(lab, kind):
    hca, owners = family.card(lab, kind), Owners(lab)
    other = family.peer(lab, hca)
    with owners.cq(kind, 20) as cq:
        before, others = slots(hca), slots(other)
        cq.write(7)
        set_floor(hca, "4K")
        assert min(slots(hca).values()) == 8192
        assert slots(other) == others
        cq.write(5)
        # Its QPs need more than the 20 entries that its owner asked for.
        set_floor(hca, 0)
        assert slots(hca) == before
        assert before[cq.cqn] > 256
        cq.drain()
    owners.close()


def test_cqs_that_cannot_follow_are_named(lab):
    hca = lab.hcas[1]
    before, mark = slots(hca), hca.guest.mark()
    with switched(hca, {"command-fault": "RESIZE_CQ,action=fail"}):
        assert set_floor(hca, 9000, check=False).status
    left = {cqn for cqn, size in slots(hca).items() if size < 9000}
    named = re.findall(r"min_cq_depth: CQ (\d+) of \S+ cannot",
                       hca.guest.log(mark))
    assert len(left) == 1 and set(map(int, named)) == left
    set_floor(hca, 0)
    assert slots(hca) == before


def test_a_bad_floor_is_refused(lab):
    hca = lab.hcas[0]
    for text in (-1, "deep", "4KK", MAX_CQE + 1, "4G", "16E", ""):
        assert set_floor(hca, text, check=False).status, text
    assert hca.guest.read(attribute(hca, "min_cq_depth")) == "0"


def test_autosize_is_switched_for_one_card(lab):
    hca, other = lab.hcas
    owners = Owners(lab)
    change(hca, "cq_autosize", "false")
    assert (setting(hca, "cq_autosize"), setting(other, "cq_autosize")) == (
        False, True)
    with owners.cq(hca.kind, 20) as cq:
        assert cq.on_card("slots") == 32
        change(hca, "cq_autosize", "true")
        assert cq.on_card("slots") == 512
    owners.close()


@each("name, value, reason", [
    ("mtu_cap", 1500, "mtu_cap must be"), ("fast_reg", "maybe", "fast_reg"),
    ("num_qp", 3000, "power of two"), ("log_mtts_per_seg", 6, "from 1 to 5"),
    ("num_cq", 1 << 30, "limit"), ("num_qp", 1 << 24, "limit"),
    ("num_mtt", 1 << 21, "limit"), ("log_mtts_per_seg", 2, "limit")])
def test_a_bad_value_is_refused_with_its_reason(lab, name, value, reason):
    hca = family.card(lab, "tavor")
    before = setting(hca, name)
    assert reason in change(hca, name, value, check=False).stderr
    assert setting(hca, name) == before


def test_tables_show_their_use(lab):
    hca, owners = lab.hcas[0], Owners(lab)
    before = tables(hca)
    assert before.keys() == {"qp", "srq", "cq", "mcg", "mpt", "mtt", "udav"}
    assert before["qp"]["size"] == 65536
    with owners.cq(hca.kind, 20):
        assert [tables(hca)[name]["occ"] - before[name]["occ"]
                for name in ("qp", "cq")] == [2, 1]
    owners.close()


def test_diagnose_shows_the_state_and_the_back_off(lab):
    hca = lab.hcas[1]
    assert json.loads(failing.health(hca, "diagnose")) == {
        "state": "running", "resets_in_a_row": 0, "backoff_seconds": 0}
    hca.guest.write(f"{hca.debugfs}/reset_backoff", 2)
    assert json.loads(failing.health(hca, "diagnose"))["backoff_seconds"] > 0
    with failing.staying_dead(hca):
        failing.stop(hca)
        assert "given_up" in failing.health(hca, "diagnose")
    assert "running" in failing.health(hca, "diagnose")


@each("kind", GENERATIONS)
def test_a_reload_applies_to_one_card(lab, kind):
    hca = family.card(lab, kind)
    other = family.peer(lab, hca)
    resets = stat(other, "resets")
    set_floor(hca, 3000)
    reload(hca, mtu_cap="1K", fast_reg="N", num_qp=4096)
    assert [hca.guest.read(attribute(hca, name)) for name
            in ("mtu_cap", "fast_reg", "min_cq_depth")] == [
                "1024", "off", "3000"]
    assert setting(hca, "mtu_cap") == ("1K" if shows_as_typed(hca) else "1024")
    assert tables(hca)["qp"]["size"] == 4096
    assert stat(other, "resets") == resets
    assert tables(other)["qp"]["size"] == 65536
    reload(hca, mtu_cap=4096, fast_reg="AUTO", num_qp=65536)
    assert hca.guest.read(attribute(hca, "mtu_cap")) == "2048"


def test_tables_that_do_not_fit_together_stop_nothing(lab):
    """Each of these fits the card's memory if other tables are smaller."""
    hca = family.card(lab, "tavor")
    before = tables(hca), stat(hca, "resets")
    change(hca, "num_qp", 1 << 18)
    change(hca, "rdb_per_qp", 16)
    refusal = devlink(hca, "dev reload", check=False)
    assert re.search("limit|exceed", refusal.stderr)
    assert (tables(hca), stat(hca, "resets")) == before
    assert setting(hca, "num_qp") == 1 << (18 if shows_as_typed(hca) else 16)

    reload(hca, num_qp=1 << 17, rdb_per_qp=4, num_mtt=1 << 18)
    assert tables(hca)["qp"]["size"] == 1 << 17
    reload(hca, num_qp=1 << 16, num_mtt=1 << 20)


def test_a_card_that_cannot_start_gets_its_old_settings(lab):
    hca = family.card(lab, "tavor")
    change(hca, "num_qp", 4096)
    with switched(hca, {"command-fault": "INIT_HCA,action=fail"}):
        refusal = devlink(hca, "dev reload", check=False)
    assert "keeps its old" in refusal.stderr
    assert setting(hca, "num_qp") == (4096 if shows_as_typed(hca) else 65536)
    assert tables(hca)["qp"]["size"] == 65536
    change(hca, "num_qp", 65536)
    failing.activate(lab)
    hca.ports[0].wait_state("ACTIVE")


def test_fast_reg_is_switched_on_a_running_card(lab):
    hca, other = lab.hcas
    resets = stat(hca, "resets")
    for typed, value in (("on", "1"), ("AUTO", "auto"), ("1", "1")):
        change(hca, "fast_reg", typed, mode="runtime")
        assert values(hca, "fast_reg")["runtime"] == value
    assert values(other, "fast_reg")["runtime"] == "auto"

    mark = hca.guest.mark()
    refusal = change(hca, "fast_reg", 0, check=False, mode="runtime")
    assert refusal.status
    assert "driverinit" in refusal.stderr + hca.guest.log(mark)
    assert stat(hca, "resets") == resets

    reload(hca)
    kept = "auto" if shows_as_typed(hca) else "1"
    assert values(hca, "fast_reg")["runtime"] == kept
    reload(hca, fast_reg="auto")
    assert values(hca, "fast_reg")["runtime"] == "auto"


def test_the_module_takes_values_as_people_type_them(lab):
    guest = lab.guests[0]
    for cap, caps in (("1K", [1024, 1024]), ("AUTO", [1024, 2048]),
                      (4096, [2048, 2048])):
        lab.unload()
        guest.load(mtu_cap=cap, default_cq_depth="1k", num_qp="8K")
        assert [[int(guest.read(attribute(hca, name))) for hca in lab.hcas]
                for name in ("mtu_cap", "min_cq_depth")] == [caps, [1024] * 2]
        assert setting(lab.hcas[0], "num_qp") == 8192


@each("name, size", [("num_mpt", 32),
                     pytest.param("num_mtt", 16, marks=pytest.mark.soak)])
def test_a_table_too_small_for_the_drivers_own_rings(boot, name, size):
    """Each CPU has event queues.  A probe shows that the refusal is true."""
    lab = boot([Host([Card("arbel")], cpus=4)], up="driver")
    (guest,), (hca,) = lab.guests, lab.hcas
    resets = stat(hca, "resets")
    refusal = change(hca, name, size, check=False)
    if not refusal.status:
        refusal = devlink(hca, "dev reload", check=False)
    assert "no room for the driver's own" in refusal.stderr
    assert stat(hca, "resets") == resets

    guest.unload()
    guest.load(check=False, **{name: size})
    assert f"raise {name}" in guest.log()
    assert guest.run(f"test -d {hca.sysfs}/infiniband", check=False).status


def test_under_lockdown_one_card_reloads_while_another_is_busy():
    with Lab(family.alike(cpus=1)) as lab:
        guest = lab.guests[0]
        (idle, _), (a, b) = lab.subnets
        guest.run("mount -t securityfs none /sys/kernel/security && "
                  "echo integrity >/sys/kernel/security/lockdown")
        depth = f"{b.hca.debugfs}/cq/{min(cqs(b.hca))}/depth"
        assert "not permitted" in guest.write(depth, 9000, check=False).stderr

        with failing.traffic(a, b):
            messages = stat(b.hca, "messages-received")
            set_floor(b.hca, "16K")
            reload(idle.hca, mtu_cap="auto", num_cq=1024)
            assert guest.read(attribute(idle.hca, "mtu_cap")) == "1024"
            assert guest.read(attribute(b.hca, "mtu_cap")) == "2048"
            # The process's CQ is its own business.
            assert sum(size < 16384 for size in slots(b.hca).values()) == 1
            set_floor(b.hca, 0)
            ipoib.stream(a, b, b.ip, 1 << 20)
            assert stat(b.hca, "messages-received") > messages
        assert not stat(b.hca, "cq-overruns")

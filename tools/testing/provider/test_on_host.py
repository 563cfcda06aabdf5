# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The provider's rings and builders against the fake kernel and card in host/.

The sequences are random, from the seed in MTHCA_SEED.
"""

import subprocess

import pytest

from harness.debug_guest import SEED
from lab import cache, host, provider, toolchain

FOLDER = "tools/testing/provider/host"

REFUSALS = {"opcode of another service", "unknown opcode", "no handle",
            "too many SGEs", "negative num_sge", "long SGE", "long inline",
            "atomic's length", "atomic's SGEs", "full queue"}
CHAINS = {"long send chain", "long session", "long receive chain",
          "long SRQ chain"}
RINGS = {"growth", "shrink", "refused resize", "poll in resize", "flush",
         "completion while armed"}
RESETS = RINGS | {"reset in poll session", "reset in send session",
                  "reset during resume", "lost datagram", "wake",
                  "receive after reset", "SRQ receive after reset"}
# Each part's rounds, and the cases without which it would prove too little
PARTS = {
    "builders": (24, REFUSALS | CHAINS),
    "laps": (1, {"wrapped counts"}),
    "rings": (20, RINGS),
    "resets": (30, RESETS),
    "refused_resumes": (20, RESETS | {"refused resume"}),
    "nonsense": (20, {"completion from nonsense"}),
    "threads": (1, {"poll beside a thread", "growth", "shrink"}),
    "failures": (1, {"growth"}),
}

both_generations = pytest.mark.parametrize("generation", ["tavor", "memfree"])


@pytest.fixture(scope="module")
def run():
    """Run a part, with only the given variables of the provider's."""
    files = provider.sources() | {
        f"{FOLDER}/{name}": content
        for name, content in cache.sources(cache.CHECKOUT / FOLDER).items()}
    program = provider.make("on the host", files, [], "on_host",
                            FOLDER) / "on_host"
    inherited = {name: value for name, value in host.environment().items()
                 if not name.startswith(("MTHCA_", "VERBS_"))}

    def run_part(part, generation="memfree", rounds=1, **variables):
        done = subprocess.run(
            toolchain.command([program, part, generation, str(rounds)]),
            env=inherited | variables | {"MTHCA_SEED": str(SEED)}, text=True,
            stdin=subprocess.DEVNULL, capture_output=True)
        assert not done.returncode, f"MTHCA_SEED={SEED}\n{done.stderr}"
        return set(done.stdout.splitlines()), done.stderr

    return run_part


@both_generations
@pytest.mark.parametrize("part", PARTS)
def test_properties(run, part, generation):
    rounds, cases = PARTS[part]
    if part == "rings" and generation == "tavor":
        cases = cases | {"compressed error"}
    seen, _ = run(part, generation, rounds)
    assert cases <= seen, f"MTHCA_SEED={SEED}"


@both_generations
@pytest.mark.parametrize("part", ["rings", "resets"])
def test_cqs_that_do_not_size_themselves(run, part, generation):
    """The card then waits for room, so the rings are often full."""
    seen, _ = run(part, generation, 15, MTHCA_CQ_AUTOSIZE="0")
    assert PARTS[part][1] | {"full CQ"} <= seen, f"MTHCA_SEED={SEED}"


def test_the_two_ways_into_a_lock_exclude_each_other(run):
    run("locks")


DEFAULTS = {"depth": 1, "fits": 1, "mtu": 2048}
# What each variable shows in, and that for each value.  None is a bad value.
SETTINGS = {
    "MTHCA_DEFAULT_CQ_DEPTH": ("depth", {
        "": 1, "100": 127, "16K": 32767, " 1k\t": 2047, "0x10": 31,
        "1G": 131071, "4G": None, "-1": None, "16KB": None, "1 K": None,
        "99999999999999999999": None}),
    "MTHCA_CQ_AUTOSIZE": ("fits", {
        "0": 0, " Off ": 0, "YES": 1, "2": None, "no way": None}),
    "MTHCA_MTU_CAP": ("mtu", {
        "0": 2048, "AUTO": 1024, " auto ": 1024, "0x100": 256, "1K": 1024,
        "4096": 2048, "128": None, "1000": None, "8K": None, "autos": None}),
}


@pytest.mark.parametrize("name", SETTINGS)
def test_environment(run, name):
    shown_in, values = SETTINGS[name]
    for value, result in values.items():
        seen, errors = run("settings", **{name: value})
        wanted = DEFAULTS | ({} if result is None else {shown_in: result})
        assert {f"{key} {wanted[key]}" for key in wanted} <= seen, value
        if result is None:
            assert errors.count(f"ignoring {name}={value},") == 1
        else:
            assert not errors, value

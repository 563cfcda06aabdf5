# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What the make targets for tests, coverage and benchmarks run."""

import os
import subprocess
import sys
from collections.abc import Sequence

from . import build, cache, cli, coverage, host, kernel
from .spec import require_choice

_BENCH = cache.CHECKOUT / "tools/testing/bench"
# Which tests each target runs, and the kernels to have ready for them
_SUITES = {
    "test": ("not (soak or debug or kernels)", ["debian"]),
    "test-debug": ("debug and not soak", ["debug"]),
    "test-kernels": ("kernels and not soak", ["debian-6.1", "newest"]),
    "soak": ("soak", ["debian"]),
}
_WORKERS_PER_CPU = 4
_WORKER_BYTES = 1536 << 20


def _workers(suite: str) -> int:
    """Quick tests spend much of their time waiting for resets and timers."""
    if suite != "test":
        return host.CPUS
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(1, min(_WORKERS_PER_CPU * host.CPUS, memory // _WORKER_BYTES))


def _python(*arguments: str) -> int:
    return subprocess.run([sys.executable, *arguments],
                          cwd=cache.CHECKOUT).returncode


def _pytest(suite: str, options: Sequence[str]) -> int:
    marks, kernels = _SUITES[suite]
    host.install("python3-pytest", "python3-pytest-xdist")
    build.prepare(*kernels, also=[kernel.source] if suite == "test" else [])
    # A file's tests share guests, so a file stays on one worker.
    return _python("-m", "pytest", "-qq", "-m", marks, "--dist=loadfile",
                   f"-n{_workers(suite)}", "-p", "harness.totals", *options)


def _bench(names: Sequence[str]) -> int:
    # The driver's whole operations are the headline.
    known = sorted((path.stem.removeprefix("bench_")
                    for path in _BENCH.glob("bench_*.py")),
                   key=lambda name: (name != "driver", name))
    for name in names:
        require_choice("benchmark", name, known)
    build.prepare("debian")
    failed = []
    for name in names or known:
        print(f"\n== {name} ==", flush=True)
        if _python(str(_BENCH / f"bench_{name}.py")):
            failed.append(name)
    if failed:
        cache.say(f"benchmarks that failed: {', '.join(failed)}")
    return bool(failed)


def main(suite: str, *arguments: str) -> int:
    require_choice("suite", suite, (*_SUITES, "coverage", "bench"))
    if suite == "coverage":
        coverage.report()
        return 0
    if suite == "bench":
        return _bench(arguments)
    return _pytest(suite, arguments)


if __name__ == "__main__":
    sys.exit(cli.guarded(lambda: main(*sys.argv[1:])))

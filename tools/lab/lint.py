# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The linters.  Each returns its complaints; none means clean."""

import re
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import build, cache, cli, host, kernel, provider, qemu, toolchain
from .errors import LabError
from .layering import upward_uses
from .spec import require_choice

_MODEL = "tools/infinihost/"
# Files per run of a linter, whose start costs as much as a file does
_BATCH = 20
# The rules of checkpatch that cannot hold for a file, by the first match.
# Verbs return positive errors, and libc has no Kconfig and its own names.
_NOT_FOR = {
    # It stands in for Linux's own macros, which have these traits.
    "providers/mthca/kernel.h":
        "CAMELCASE,IS_ENABLED_CONFIG,MACRO_ARG_REUSE,MACRO_ARG_UNUSED",
    "providers/": "USE_NEGATIVE_ERRNO,ARCH_DEFINES,CAMELCASE",
    "": ""}


def _files(pattern: str) -> list[str]:
    """Return the checkout's files whose relative names match."""
    names = (str(path.relative_to(cache.CHECKOUT))
             for path in cache.CHECKOUT.rglob("*") if path.is_file())
    return sorted(name for name in names if re.search(pattern, name)
                  and not re.search(r"(^|/)\.(?!ci/)|\.mod\.c$", name))


def _scripts(interpreter: str) -> list[str]:
    def first_line(name: str) -> bytes:
        with (cache.CHECKOUT / name).open("rb") as file:
            return file.readline()

    return [name for name in _files("")
            if re.match(rf"#!.*\b{interpreter}\b".encode(), first_line(name))]


def _python_files() -> list[str]:
    return sorted({*_files(r"\.py$"), *_scripts("python3?")})


def _complaints(argv: host.Argv) -> str:
    done = subprocess.run(toolchain.command(argv, cache.CHECKOUT),
                          env=host.environment(), stdin=subprocess.DEVNULL,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          text=True)
    if not done.returncode:
        return ""
    return done.stdout or f"{argv[0]} exited with status {done.returncode}\n"


def _each_file(argv: Sequence[str], names: list[str], *inputs: object) -> str:
    """Run a linter that judges files singly, on those not yet seen to pass."""
    passed = cache.root() / "linted"
    passed.mkdir(exist_ok=True)
    linter = cache.digest(str(toolchain.root()), argv, *inputs)
    stamps = {name: passed / cache.digest(linter, name, cache.CHECKOUT / name)
              for name in names}
    due = [name for name in names if not stamps[name].exists()]

    def check(start: int) -> str:
        batch = due[start:start + _BATCH]
        text = _complaints([*argv, *batch])
        if not text:
            for name in batch:
                stamps[name].touch()
        return text

    with ThreadPoolExecutor(host.CPUS) as pool:
        return "".join(pool.map(check, range(0, len(due), _BATCH)))


def _checkpatch(tree: Path, options: Sequence[str], names: list[str]) -> str:
    return _each_file(["perl", f"{tree}/scripts/checkpatch.pl", "--no-tree",
                       "--terse", "--no-summary", *options, "--file"], names)


def checkpatch() -> str:
    names, text = _files(rf"^(?!{_MODEL}).*\.[ch]$"), ""
    for start, types in _NOT_FOR.items():
        ignored = ["--ignore", types] if types else []
        text += _checkpatch(kernel.source(),
                            ["--strict", "--show-types", *ignored],
                            [name for name in names if name.startswith(start)])
        names = [name for name in names if not name.startswith(start)]
    return text


def checkpatch_qemu() -> str:
    return _checkpatch(qemu.source(), ["--strict"],
                       _files(rf"^{_MODEL}.*\.[ch]$"))


def compilers() -> str:
    """Run sparse on the driver, and collect the warnings of its W=1 build."""
    try:
        result = build.kbuild(kernel.get("debian"), build.DRIVER,
                              build.driver_sources(),
                              ["-k", "C=2", "CF=-D__CHECK_ENDIAN__"])
    except LabError as error:
        return f"{error}\n"
    text = (result / "output").read_text()
    if not re.search(r"^ +CHECK ", text, re.M):
        return f"sparse did not run:\n{text}"
    return "".join(re.findall(r"^.*(?:: warning|: error|^WARNING):.*\n", text,
                              re.M))


def provider_compilers() -> str:
    """Build the provider with warnings as errors, and run sparse on it."""
    try:
        provider.make("lint", provider.sources(),
                      ["-k", "CFLAGS=-O2 -Werror", "objects", "sparse"])
    except LabError as error:
        return f"{error}\n"
    return ""


def layers() -> str:
    top = f"{build.DRIVER}/"
    return upward_uses({
        name.removeprefix(top): (cache.CHECKOUT / name).read_text()
        for name in _files(rf"^{top}.*\.[ch]$")})


def shellcheck() -> str:
    return _each_file(["shellcheck", "--format=gcc"], _scripts("(ba|da)?sh"))


def flake8() -> str:
    return _each_file(["flake8", "--jobs=1"], _python_files(),
                      cache.CHECKOUT / "setup.cfg")


def mypy() -> str:
    typed = [name for name in _python_files()
             if not re.search(r"/(test_\w+|conftest)\.py$", name)]
    return _complaints(["mypy", "--scripts-are-modules",
                        "--cache-dir", cache.workspace("mypy"), *typed])


LINTERS: dict[str, Callable[[], str]] = {
    linter.__name__: linter for linter in
    (checkpatch, checkpatch_qemu, compilers, provider_compilers, layers,
     shellcheck, flake8, mypy)}


def main(names: Sequence[str]) -> int:
    for name in names:
        require_choice("linter", name, list(LINTERS))
    failed = False
    for name in names or LINTERS:
        text = LINTERS[name]()
        print(f"{text}{name}: {'FAILED' if text else 'clean'}", flush=True)
        failed |= bool(text)
    return failed


if __name__ == "__main__":
    sys.exit(cli.guarded(lambda: main(sys.argv[1:])))

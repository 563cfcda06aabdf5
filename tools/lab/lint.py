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


def _checkpatch(tree: Path, options: Sequence[str], names: list[str]) -> str:
    """Run a tree's checkpatch, which is slow, on files not yet seen to pass."""
    argv = ["perl", str(tree / "scripts/checkpatch.pl"), "--no-tree", "--terse",
            "--no-summary", *options, "--file"]
    passed = cache.root() / "checkpatch"
    passed.mkdir(exist_ok=True)

    def check(name: str) -> str:
        stamp = passed / cache.digest(argv, name, cache.CHECKOUT / name)
        text = "" if stamp.exists() else _complaints([*argv, name])
        if not text:
            stamp.touch()
        return text

    with ThreadPoolExecutor(host.CPUS) as pool:
        return "".join(pool.map(check, names))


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
    """Build the driver with W=1 and sparse."""
    # With warnings as errors, an incremental build cannot forget one.
    arguments = ["-k", "W=1", "KCFLAGS=-Werror", "KDOC_WERROR=1", "C=2",
                 "CF=-D__CHECK_ENDIAN__"]
    try:
        result = build.kbuild(kernel.get("debian"), build.DRIVER,
                              build.sources(build.DRIVER), arguments, "lint")
    except LabError as error:
        return f"{error}\n"
    text = (result / "output").read_text()
    if not re.search(r"^ +CHECK ", text, re.M):
        return f"sparse did not run:\n{text}"
    return "".join(re.findall(r"^(?:drivers|include)/.* (?:warning|error):.*\n",
                              text, re.M))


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
    return _complaints(["shellcheck", "--format=gcc", *_scripts("(ba|da)?sh")])


def flake8() -> str:
    return _complaints(["flake8", *_python_files()])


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

# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The command line of scripts/lab."""

import argparse
import contextlib
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from . import (arch, build, cache, control, kernel, programs, provider, qemu,
               rootfs, terminal, values)
from .errors import LabError
from .fabric import STAGES, Lab
from .spec import (CARDS, DRIVERS, PROVIDERS, Card, Host, Switch,
                   require_choice)

_STATUS_LAB_FAILED = 125
_STATUS_INTERRUPTED = 130
_BOOT_ALLOWANCE = 900

_PARTS: dict[str, Callable[[str], object]] = {
    "qemu": lambda _: qemu.binary(),
    "root": lambda _: rootfs.image(),
    "kernel": lambda name: kernel.get(name).kdir,
    "source": lambda _: kernel.source(),
    "driver": lambda name: build.driver(kernel.get(name)),
    "provider": lambda _: provider.library(),
}


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, value


def _names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return int(text)


def _mebibytes(text: str) -> int:
    try:
        return _positive(str(values.number(text, "m") // cache.MIB))
    except LabError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _add_lab_options(parser: argparse.ArgumentParser, timeout: int) -> None:
    add = parser.add_argument
    add("--card", action="append", type=str.lower, choices=CARDS,
        help="kind of card (arbel); repeat it for unlike cards")
    add("--driver", action="append", type=str.lower, choices=DRIVERS,
        help="driver (ours); repeat it for unlike guests")
    add("--provider", action="append", type=str.lower, choices=PROVIDERS,
        help="provider of libibverbs (as the driver); repeat it likewise")
    add("--kernel", action="append", type=str.lower, choices=kernel.NAMES,
        help="kernel (debian); repeat it for unlike guests")
    add("--arch", type=str.lower, choices=list(arch.ALL), default=Host.arch,
        help="the guests' processor (%(default)s)")
    add("--hosts", type=_positive, default=1, metavar="N",
        help="guests, among which the cards are dealt out (1)")
    add("--ports", type=_positive, choices=(1, 2), default=1,
        help="ports of each card that get a cable (1)")
    add("--switch", action="store_true",
        help="put all cards on one switch instead of cabling them in pairs")
    add("--pcap", type=Path, metavar="FILE",
        help="record all packets, for Wireshark")
    add("--param", action="append", type=_assignment, default=[],
        metavar="NAME=VALUE", help="module parameter of ib_mthca")
    add("--prop", action="append", type=_assignment, default=[],
        metavar="NAME=VALUE", help="property of each emulated card")
    add("--kernel-arg", action="append", default=[], metavar="WORD",
        help="addition to the kernel's command line")
    add("--package", action="extend", type=_names, default=[], metavar="NAME",
        help="Debian package to add to the guests")
    add("--udev", action="store_true",
        help="run udev, which names devices as on a real host")
    add("--cpus", type=_positive, default=Host.cpus, metavar="N",
        help="CPUs per guest (%(default)s)")
    add("--memory", type=_mebibytes, default=Host.memory_mib, metavar="MIB",
        help="memory per guest (%(default)s)")
    add("--iommu", action="store_true", help="put the cards behind an IOMMU")
    add("--icount", action="store_true",
        help="make the guest's TSC count instructions")
    add("--kvm", action="store_true", help="use KVM instead of emulation")
    add("--cold-boot", action="store_true",
        help="boot through the BIOS instead of resuming a saved guest")
    add("--up", choices=STAGES, default=STAGES[-1],
        help="how far to bring the guests up (%(default)s)")
    add("--timeout", type=_positive, default=timeout, metavar="SECONDS",
        help="time limit of the boot, and of the command (%(default)s)")


def _spread(flag: str, values: Sequence[str], count: int) -> list[str]:
    """Give each of count things a value; the last one given repeats."""
    if len(values) > count:
        raise LabError(f"{flag} is given {len(values)} times, but --hosts "
                       f"is {count}")
    return [*values, *[values[-1]] * (count - len(values))]


def _hosts(args: argparse.Namespace) -> list[Host]:
    kinds = args.card or [Card.kind]
    kinds = _spread("--card", kinds, max(2, args.hosts, len(kinds)))
    if args.ports == 2 and "sinai" in kinds:
        raise LabError("--ports is 2, and a sinai has only one port")
    wiring = [[f"c{(n if args.switch else n // 2) * args.ports + port}"
               for port in range(args.ports)] for n in range(len(kinds))]
    cables = [cable for ports in wiring for cable in ports]
    cards = [Card(kind, ports[0], ports[1] if ports[1:] else None,
                  dict(args.prop)) for kind, ports in zip(kinds, wiring)]
    drivers = _spread("--driver", args.driver or [Host.driver], args.hosts)
    kernels = _spread("--kernel", args.kernel or [Host.kernel], args.hosts)
    providers = _spread("--provider", args.provider or drivers, args.hosts)
    return [Host(cards[n::args.hosts], drivers[n], dict(args.param), kernels[n],
                 cpus=args.cpus, memory_mib=args.memory, icount=args.icount,
                 iommu=args.iommu, kvm=args.kvm, cold_boot=args.cold_boot,
                 kernel_args=args.kernel_arg, packages=args.package,
                 udev=args.udev, arch=args.arch, provider=providers[n],
                 switches=[Switch(cables)] if args.switch and not n else [])
            for n in range(args.hosts)]


@contextlib.contextmanager
def _boot(args: argparse.Namespace) -> Iterator[Lab]:
    with Lab(_hosts(args), args.up, args.timeout + _BOOT_ALLOWANCE, args.pcap,
             boot_timeout=args.timeout) as lab:
        for guest in lab.guests:
            control.offer(guest)
        cache.say(f"logs, and the guests' /out, are in {lab.out}")
        yield lab


def _run(args: argparse.Namespace) -> int:
    words = args.command
    command = words[0] if len(words) == 1 else shlex.join(words)
    with _boot(args) as lab:
        jobs = [guest.start(f"export LAB_HOST={guest.index}; {command}",
                            echo=True) for guest in lab.guests]
        statuses = [job.wait(args.timeout, check=False).status for job in jobs]
    return next(filter(None, statuses), 0)


def _shell(args: argparse.Namespace) -> int:
    for name in sorted(programs.names()):
        try:
            programs.build(name, arch.ALL[args.arch])
        except LabError as error:
            cache.say(str(error))
    with _boot(args) as lab:
        return terminal.attach(lab.guests[0])


def _build(args: argparse.Namespace) -> int:
    for part in args.parts:
        require_choice("part", part, list(_PARTS))
    for part in args.parts or _PARTS:
        print(_PARTS[part](args.kernel), flush=True)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="scripts/lab",
        description="Boot guests with emulated InfiniHost cards.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, action: Callable[[argparse.Namespace], int],
                text: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=text, description=text)
        sub.set_defaults(action=action)
        return sub

    sub = command("run", _run, "run a command in every guest")
    _add_lab_options(sub, timeout=600)
    sub.add_argument("command", nargs="+", metavar="COMMAND",
                     help="after --; a single word is a shell script")
    sub = command("shell", _shell, "open a shell in the first guest")
    _add_lab_options(sub, timeout=8 * 3600)
    sub = command("build", _build, "build parts and print where they are")
    sub.add_argument("--kernel", choices=kernel.NAMES, default=Host.kernel)
    sub.add_argument("parts", nargs="*", metavar="PART",
                     help=f"any of {', '.join(_PARTS)} (all)")
    return parser


def guarded(action: Callable[[], int]) -> int:
    """Run a program's main function, turning failures into messages."""
    try:
        return action()
    except (LabError, OSError) as error:
        cache.say(str(error))
        return _STATUS_LAB_FAILED
    except KeyboardInterrupt:
        return _STATUS_INTERRUPTED


def main() -> None:
    args = _parser().parse_args()
    sys.exit(guarded(lambda: int(args.action(args))))

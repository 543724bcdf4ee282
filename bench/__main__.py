"""Prints the tables of docs/internals/benchmarks.md. Exits with 1 if a target is missed."""

import argparse
import sys
from collections.abc import Callable, Iterator

from bare.abi import CALLER, Access, Call, Standard
from harness.assets import ROOT

from . import firmware, images, linux
from .boot import boot
from .exec import execution
from .forwarding import forwarding
from .row import SLACK, Row
from .run import launcher
from .samples import samples
from .share import share
from .stat import stat_rows
from .suspend import suspend

UNKNOWN_IDS = {"unknown ID": 0x8200_1234, "unknown ID in our own range": 0x8300_FF7F}


def calls() -> Iterator[Row]:
    names = {"SMCCC_VERSION": Standard.SMCCC_VERSION, "PSCI_VERSION": Standard.PSCI_VERSION}
    functions = names | UNKNOWN_IDS
    ours, theirs = (
        firmware.round_trips(chain, [[function] for function in functions.values()])
        for chain in (firmware.pmuboot(), firmware.trusted_firmware())
    )
    for name, own, peer in zip(functions, ours, theirs, strict=True):
        yield Row(f"SMC round trip, {name}", own, 50, f"TF-A {peer}")
    for state, released in (("armed", False), ("released", True)):
        call = [Call.SET_ACCESS, Access.FULL, CALLER]
        [own] = firmware.round_trips(firmware.pmuboot(), [call], released)
        yield Row(f"SET_ACCESS on the calling core, latch {state}", own, 100)


def sizes() -> Iterator[Row]:
    for board, limit, bl31 in [
        ("qemu-a53", 16_384, firmware.trusted_firmware().monitor),
        ("rpi3", 4_096, images.rpi3_bl31()),
    ]:
        own = images.size(board, "resident_bytes")
        yield Row(f"Resident bytes, `{board}`", own, limit, f"TF-A {images.bl31_bytes(bl31):,}")
    for board in ("omap3", "am335x", "rpi1"):
        yield Row(f"Run-once stage bytes, `{board}`", images.size(board, "image_bytes"), 4_096)
    pages = ROOT.glob("docs/**/*.md")
    yield Row("Bytes of the manual", sum(page.stat().st_size for page in pages), 110_000)


def reads() -> Iterator[Row]:
    costs = linux.cycle_reads()
    own = costs.pop("pmuboot")
    peers = "; ".join(f"{name} {cost:,}" for name, cost in costs.items())
    yield Row("One cycle read from user space", own, min(costs.values()) - 1, peers)
    yield Row("Monitor entries in a million reads", firmware.entries_for_reads(1_000_000), 0)


def scaling() -> Iterator[Row]:
    two, four, eight = (firmware.all_cores_call(cores) for cores in (2, 4, 8))
    name = f"SET_ACCESS on all of 8 cores (2 cores: {two:,}; 4 cores: {four:,})"
    yield Row(name, eight, round(four + 2 * (four - two) * SLACK))
    small, large = (images.milliseconds_to_wrap(size) for size in (10_000_000, 100_000_000))
    name = f"`pmuboot image` on 100 MB, host milliseconds (10 MB: {small:.1f})"
    yield Row(name, round(large), round(10 * small * SLACK))


GROUPS: dict[str, Callable[[], Iterator[Row]]] = {
    group.__name__: group
    for group in (
        *(launcher, samples, stat_rows, execution),
        *(reads, calls, forwarding, suspend, boot, sizes, share, scaling),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--only", action="append", choices=GROUPS, help="measure this group alone")
    parser.add_argument("--profile", action="store_true", help="show start-up by function instead")
    arguments = parser.parse_args()
    if arguments.profile:
        profile = firmware.start_up(firmware.pmuboot(), firmware.compact_device_tree())
        for symbol, count in profile.most_common():
            print(f"{count:8,} {symbol}")
        return

    print("| Emulated instructions, unless named | pmuboot | Peer | At most | Target |")
    print("|---|--:|---|--:|---|")
    missed = []
    for name in arguments.only or GROUPS:
        for row in GROUPS[name]():
            print(row, flush=True)
            missed += [row.name] * row.missed
    if missed:
        sys.exit("missed: " + "; ".join(missed))


if __name__ == "__main__":
    main()

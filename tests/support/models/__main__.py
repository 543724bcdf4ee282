"""Read a scenario as JSON from standard input, run it, and print a report as JSON."""

import json
import sys

from .client import Scenario
from .rpi1 import Rpi1
from .ti import Am335x, Omap3

BOARDS: dict[str, type[Omap3 | Am335x | Rpi1]] = {"omap3": Omap3, "am335x": Am335x, "rpi1": Rpi1}


def main() -> None:
    scenario = Scenario(**json.load(sys.stdin))
    board = BOARDS[scenario.board](scenario)
    machine = board.machine
    machine.until = scenario.until
    for name, address in scenario.record.items():
        machine.record(name, address, last=name == "end")
    machine.watch(scenario.watch)
    report = machine.run(board.load(), scenario.seconds)
    report["dump"] = [machine.uc.mem_read(*extent).hex() for extent in scenario.dump]
    if scenario.linux and report["stop"] == "end":
        tree = report["visits"]["end"]["r"][2]
        length = int.from_bytes(machine.uc.mem_read(tree + 4, 4), "big")
        report["tree"] = machine.uc.mem_read(tree, length).hex()
    json.dump(report, sys.stdout)


main()

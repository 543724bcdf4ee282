"""Runs on the board: the scripts that its arguments name, and then checks of the package."""

import sys
import time

import pmuboot


def run(path, attempts=3):
    """A kernel thread may fall into a short sample."""
    try:
        with open(path) as script:
            exec(script.read(), {})
    except pmuboot.Error as error:
        if error.code != pmuboot.Error.DISTURBED or attempts == 1:
            raise
        run(path, attempts - 1)


def raised(kind, call):
    try:
        call()
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__}")


def within(sample, body):
    with sample:
        body()
    return sample


for path in sys.argv[1:]:
    run(path)

pmu = pmuboot.Pmu("instructions:u", "cycles:u")
assert pmu.core.startswith("Cortex-A")
few, many = (pmu.repeat(lambda terms=terms: sum(range(terms)), 10) for terms in (1000, 3000))
assert (many.accepted, many.rejected, list(many.events)) == (10, 0, ["instructions:u", "cycles:u"])
assert 2.5 < many.events["instructions:u"].median / few.events["instructions:u"].median < 3.5

with pmu.measure() as sample:
    sum(range(100_000))
    sample.update()
    half = sample.events["instructions:u"]
    sum(range(100_000))
assert 1.9 < sample.events["instructions:u"] / half < 2.1

assert str(raised(pmuboot.Error, lambda: pmuboot.Pmu("r08", "typo"))).startswith("typo: unknown")
raised(TypeError, lambda: pmuboot.Pmu(["instructions"]))
raised(ValueError, lambda: pmu.repeat(print, 0))
raised(ZeroDivisionError, lambda: pmu.repeat(lambda: 1 / 0))
raised(ZeroDivisionError, lambda: within(sample, lambda: 1 / 0))
raised(ValueError, lambda: sample.cycles)


def nap():
    time.sleep(0.01)


if pmu.source == "registers":
    assert raised(pmuboot.Error, lambda: within(sample, nap)).code == pmuboot.Error.DISTURBED
    assert within(pmuboot.Pmu(keep_disturbed=True).measure(), nap).cycles > 1_000_000
else:
    assert within(sample, nap).cycles < 1_000_000
print(f"{pmu.source}: {pmu.covers}")

"""Under `--share`, the library's samples are right or rejected, whatever perf borrows."""

import pytest

from harness.assets import ARM64
from harness.commands import image
from harness.virt import Virt
from library import ERROR, OK, SOURCES, linux_program, reports

TARGETS = {"aarch64": "aarch64-unknown-linux-gnu", "armv7": "armv7-unknown-linux-gnueabihf"}
LOOP = 100_000
SPOILED = {"event beside event"}


@pytest.fixture(scope="module", params=["full", "read"])
def linux(request):
    files = {f"/bin/{name}": linux_program(it, SOURCES / "loans.c") for name, it in TARGETS.items()}
    options = ["--share", f"--access={request.param}", "--event=instructions"]
    kernel = image("armv8-el2", "--next", ARM64.image, *options)
    with Virt(cores=1, icount=True, newer=True).boot(ARM64, files, image=kernel) as linux:
        yield linux


@pytest.mark.parametrize("program", TARGETS)
def test_only_a_loan_that_spoils_a_sample_rejects_it(linux, program):
    report = reports(linux.check(program))
    assert len(report) == 6 and set(report) > SPOILED
    for name, numbers in report.items():
        results, counts = numbers[:3], numbers[3:]
        during = ERROR["CONTENDED"] if name in SPOILED else OK
        assert results == [during, during, OK], name
        for result, count in zip(results, counts, strict=True):
            # The loop, and at most two system calls and a timer interrupt.
            assert result != OK or LOOP < count < 1.4 * LOOP, (name, counts)

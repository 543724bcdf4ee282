"""Cycle and event counts from the ARM PMU, on Linux.

pmu = pmuboot.Pmu("instructions")
with pmu.measure() as sample:
    work()
print(sample.cycles, sample.events["instructions"])
"""

from __future__ import annotations

import ctypes as c
from collections.abc import Callable
from typing import NamedTuple

from . import _library

__all__ = ["Error", "Pmu", "Sample", "Statistics", "Summary"]


class Error(OSError):
    """Why there is no count. Its `code` is one of pmuboot.h's results, such as these."""

    NO_PMU = 1
    NO_ACCESS = 2
    MIGRATED = 7
    DISTURBED = 14

    code: int


def _error(code: int, message: str) -> Error:
    error = Error(message)
    error.code = code
    return error


def _loaded() -> c.PyDLL:
    library = _library.load()
    if library is None:
        raise _error(Error.NO_PMU, "no PMU: pmuboot counts only on Arm cores, under Linux")
    return library


def _check(result: int, subject: str = "") -> None:
    if result:
        raise _error(result, subject + _loaded().pmuboot_strerror(result).decode())


class Statistics(NamedTuple):
    """The spread of one count over many runs. Each is a value that occurred."""

    min: int
    median: int
    p99: int
    max: int


class Summary(NamedTuple):
    """What `Pmu.repeat` found, less the cost of measuring."""

    cycles: Statistics
    events: dict[str, Statistics]
    accepted: int
    """Runs that nothing spoiled, the disturbed ones among them."""
    rejected: int
    disturbed: int
    """Runs in which the thread was switched out. They are left out if any run was clean."""


class Sample:
    """Counts the body of a `with`, and raises `Error` at its end if the counts would be wrong."""

    def __init__(self, pmu: Pmu) -> None:
        self._events = pmu.events
        self._span = _library.Span(pmu=c.pointer(pmu._handle))
        self._counted = False
        address = c.py_object(c.addressof(self._span))
        self._start: Callable[[], int] = _loaded().pmuboot_python_bind(address, 0)
        self._stop: Callable[[], int] = _loaded().pmuboot_python_bind(address, 1)

    def __enter__(self) -> Sample:
        self._counted = False
        if result := self._start():
            _check(result)
        return self

    def __exit__(self, kind: object, exception: object, traceback: object) -> None:
        result = self._stop()
        if kind is None:
            _check(result)
            self._counted = True

    def update(self) -> None:
        """Takes the counts so far. Call it every 50 ms or so in a long sample."""
        span, self._counted = self._span, False
        _check(_loaded().pmuboot_update(span.pmu, span.measurement, c.byref(span.sample)))
        self._counted = True

    @property
    def cycles(self) -> int:
        return int(self._counts().cycles)

    @property
    def events(self) -> dict[str, int]:
        """Each event's count, under the name that `Pmu` was given."""
        counts = self._counts().events
        return {name: counts[index] for index, name in enumerate(self._events)}

    def _counts(self) -> _library.Sample:
        if not self._counted:
            raise ValueError("this sample has no counts: its `with` has not ended, or it failed")
        counts: _library.Sample = self._span.sample
        return counts


class Pmu:
    """Counts cycles, and up to 8 events such as "instructions:u" or "L1D_CACHE_REFILL".

    With `keep_disturbed`, a count of the whole core is given whatever else ran on it.
    """

    events: tuple[str, ...]
    source: str
    """Where the counts come from: "registers" or "perf"."""
    covers: str
    """Whose work they cover, such as "this thread, in user mode only"."""
    core: str
    """The core that names the events, such as "Cortex-A72"."""

    def __init__(self, *events: str, keep_disturbed: bool = False) -> None:
        if not all(isinstance(event, str) and "\0" not in event for event in events):
            raise TypeError('give each event as a name of its own: Pmu("instructions", "branches")')
        library, self.events, self._handle = _loaded(), events, _library.Pmu()
        _check(library.pmuboot_open(self._handle))
        _check(library.pmuboot_keep_disturbed(self._handle, int(keep_disturbed)))
        names = (c.c_char_p * len(events))(*(event.encode() for event in events))
        # One more each time, so that an error can name its event.
        for count, event in enumerate(events, 1):
            _check(library.pmuboot_select(self._handle, names, c.c_size_t(count)), f"{event}: ")

        source, core = _library.Source(), c.create_string_buffer(_library.CORE_NAME_BYTES)
        _check(library.pmuboot_get_source(self._handle, c.byref(source)))
        _check(library.pmuboot_core_name(self._handle, core))
        self.source, self.covers = source.name.decode(), source.covers.decode()
        self.core = core.value.decode()

    def measure(self) -> Sample:
        """A context manager for one sample."""
        return Sample(self)

    def repeat(self, work: Callable[[], object], runs: int = 100) -> Summary:
        """Calls `work` once to warm up, then measures it `runs` times, the call included."""
        if runs < 1:
            raise ValueError("`runs` must be at least 1")
        library, found = _loaded(), _library.Summary()
        scratch = (c.c_uint64 * (runs * (1 + len(self.events))))()
        call = library.pmuboot_python_call, c.py_object(work), c.c_size_t(runs)
        room = scratch, c.c_size_t(len(scratch))
        _check(library.pmuboot_repeat(self._handle, *call, *room, c.byref(found)))
        events = {name: Statistics(*found.events[index]) for index, name in enumerate(self.events)}
        cycles = Statistics(*found.cycles)
        return Summary(cycles, events, found.accepted, found.rejected, found.disturbed)

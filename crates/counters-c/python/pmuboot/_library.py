"""pmuboot.h and calls.c, for ctypes."""

import ctypes as c
import functools
import os
import sys
from typing import Optional

MAX_EVENTS = 8
CORE_NAME_BYTES = 32

Pmu = c.c_uint64 * 16


class Sample(c.Structure):
    _fields_ = (("cycles", c.c_uint64), ("events", c.c_uint64 * MAX_EVENTS), ("core", c.c_int32))


class Span(c.Structure):
    _fields_ = (("pmu", c.POINTER(Pmu)), ("measurement", c.c_uint64 * 56), ("sample", Sample))


class Source(c.Structure):
    _fields_ = (
        ("kind", c.c_uint32),
        ("coverage", c.c_uint32),
        ("name", c.c_char_p),
        ("covers", c.c_char_p),
    )


class Summary(c.Structure):
    _fields_ = (
        ("cycles", c.c_uint64 * 4),
        ("events", c.c_uint64 * 4 * MAX_EVENTS),
        ("overhead", Sample),
        ("accepted", c.c_size_t),
        ("rejected", c.c_size_t),
        ("rejection", c.c_int),
        ("disturbed", c.c_uint32),
    )


@functools.cache
def load() -> Optional[c.PyDLL]:
    """The library for this interpreter, if it runs on Arm Linux."""
    machine = os.uname().machine if sys.platform == "linux" else ""
    if not machine.startswith(("arm", "aarch64")):
        return None
    # A 32-bit system may have a 64-bit kernel, so the machine's name alone does not tell.
    name = "aarch64" if sys.maxsize > 2**32 else "armv6" if machine == "armv6l" else "armv7"
    library = c.PyDLL(os.path.join(os.path.dirname(__file__), f"libpmuboot-{name}.so"))
    library.pmuboot_strerror.restype = c.c_char_p
    library.pmuboot_python_bind.restype = c.py_object
    return library

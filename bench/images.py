"""The sizes of images, and the time that it takes to make one."""

import json
import random
import resource
import struct

from bare.elf import Elf
from bare.setups import A53
from harness.assets import fetched, scratch
from harness.commands import image, pmuboot, run


def size(board: str, field: str) -> int:
    return int(json.loads(pmuboot("inspect", image(board), "--json").stdout)[field])


def bl31_bytes(bl31: Elf) -> int:
    """The code, data, stacks and translation tables of TF-A's monitor."""
    return bl31.symbols["__BL31_END__"] - bl31.symbols["__BL31_START__"]


def rpi3_bl31() -> Elf:
    build = scratch("tf-a")
    make = ["env", "LDFLAGS=--no-warn-rwx-segments", "make", "-C", fetched("tf-a/source")]
    run(*make, "PLAT=rpi3", "CROSS_COMPILE=aarch64-linux-gnu-", f"BUILD_BASE={build}", "bl31")
    return Elf(build / "rpi3/release/bl31/bl31.elf")


def _child_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def milliseconds_to_wrap(kernel_bytes: int) -> float:
    """The least processor time of five runs of `pmuboot image` on a kernel of this size."""
    content = bytearray(A53.guest.read_bytes())
    content += random.Random(0).randbytes(kernel_bytes - len(content))
    struct.pack_into("<Q", content, 16, kernel_bytes)  # the header's image_size
    kernel, output = scratch("Image"), scratch("wrapped")
    kernel.write_bytes(content)
    times = []
    for _ in range(5):
        before = _child_seconds()
        pmuboot("image", "--board", "armv8-el2", "--next", kernel, "-o", output)
        times.append(_child_seconds() - before)
        output.unlink()
    return 1000 * min(times)

"""`pmuctl run` in a KVM guest, itself in QEMU, where the PMU is made of the host's perf events."""

import re
import struct

from harness.assets import ARM64, ROOT, file_with, guest, scratch
from harness.commands import run
from harness.devicetree import DeviceTree
from harness.initramfs import initramfs
from harness.pmuctl import QUICK
from harness.readers import KINDS, SIGILL, readers
from harness.virt import Virt

INITRD = 0x4400_0000
COMMANDS = {
    f"{how} {program} {kind}": KINDS[kind]
    for how, program in [("pmuctl run", "kinds-arm64"), ("pmuctl run --trap", "kinds-thumb")]
    for kind in KINDS
}
CONTROLS = ["kinds-arm64 reads", "kinds-thumb reads"]


def guest_files():
    """With no terminal, the guest answers through its kernel's log."""
    script = "#!/bin/busybox sh\n/bin/busybox --install -s /bin\n"
    script += "export PATH=/bin; mkdir -p /proc /sys /dev\n"
    script += "mount -t proc none /proc; mount -t sysfs none /sys; mount -t devtmpfs none /dev\n"
    for command in [*COMMANDS, *CONTROLS]:
        script += f'echo "<0>{command}:" $({command} 2>&1; echo $?) >/dev/kmsg\n'
    initrd = initramfs(ARM64, readers(ARM64) | {"/init": script + "poweroff -f\n"})
    blob = scratch("guest.dtb")
    run("dtc", "-q", "-o", blob, ROOT / "tests/support/guests/run/guest.dts")
    tree = DeviceTree(blob)
    console = "earlycon=pl011,0x9000000 keep_bootcon loglevel=1"
    tree.choose(f"{console} panic=-1 cryptomgr.notests kpti=0 {QUICK}", initrd, INITRD)
    return {"/kernel": ARM64.image, "/tree": tree.path, "/initrd": initrd}


def host_kernel():
    """KVM sets all of PMUSERENR for a guest, and relies on MDCR_EL2.TPM, which QEMU then skips
    for reads of a counter. With EN alone, QEMU traps as a real core does.

    The guest's kernel is unmodified.
    """
    image, changed = bytearray(ARM64.image.read_bytes()), 0
    for write in re.finditer(rb"[\x00-\x1e]\x9e\x1b\xd5", bytes(image)):
        mov_15, mov_1 = (
            struct.pack("<I", 0xD280_0000 | bits << 5 | write[0][0]) for bits in (15, 1)
        )
        if (at := image.rfind(mov_15, write.start() - 32, write.start())) >= 0:
            image[at : at + 4] = mov_1
            changed += 1
    assert changed
    return file_with(image)


def test_every_kind_of_program_counts_right_in_a_guest():
    files = guest_files() | {"/bin/host": guest("run/host")}
    with Virt(cores=1, icount=True).boot(ARM64, files, image=host_kernel(), append=QUICK) as linux:
        log = linux.check("host /kernel /tree /initrd")
    answers = dict(re.findall(r"\] (.*kinds.*): (.*?)\s*$", log, re.MULTILINE))
    for command, counts in COMMANDS.items():
        assert [int(word) for word in answers[command].split()] == [*counts, 0], log
    assert [int(answers[control].split()[-1]) for control in CONTROLS] == [SIGILL] * 2

"""Linux refuses a hibernation image that was made at another exception level."""

import pytest

from harness import uefi
from harness.assets import ARM64, guest
from harness.commands import image
from harness.virt import Virt


def wrapped(with_monitor, files):
    kernel = image("armv8-el2", "--next", ARM64.image) if with_monitor else None
    return Virt(cores=1, memory="256M").boot(files=files, image=kernel)


def under_uefi(with_monitor, files):
    loader = uefi.grub_files(f"if chainloader /{uefi.PROGRAM}; then boot; fi")
    program = {uefi.PROGRAM: image("uefi")} if with_monitor else {}
    disk = uefi.Disk({**loader, **program, **uefi.linux_files(files=files)})
    return uefi.Uefi(edk2=None, cores=1).boot(disk)


@pytest.mark.parametrize("boot", [wrapped, under_uefi])
def test_a_kernel_that_hibernated_at_el2_is_not_resumed_at_el1(boot):
    """Linux compares the two machines' amounts of RAM, so the other way round is refused too."""
    files = {"/bin/snapshot": guest("linux/snapshot")}
    with boot(False, files) as linux:
        header = linux.check("snapshot save >/header; gzip </header | base64")
    with boot(True, files) as linux:
        assert linux.probe() == ["counting"]
        assert linux.check(f"echo '{header}' | base64 -d | gunzip | snapshot offer") == "refused"
        assert linux.kernel_log("Image mismatch: memory size")
        assert linux.check("snapshot save >/header; snapshot offer </header") == "taken"
        assert linux.probe() == ["counting"]

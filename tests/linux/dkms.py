"""The Debian package's module under Debian's DKMS and dpkg, from install to removal: `make dkms`.

They run on a copy-on-write view of the host, which claims to be arm64 and cross-compiles.
"""

import shutil

from harness.assets import ARM64, CACHE, DIST, Kernel, fetched
from harness.commands import run

OLDEST = Kernel("arm64-oldest", "arm64", ARM64.cross_compile)

ENTER = """
root=$1/root
for part in usr etc var; do
    mkdir -p "$root/$part" "$1/upper/$part" "$1/work/$part"
    layers=lowerdir=/$part,upperdir=$1/upper/$part,workdir=$1/work/$part
    mount -t overlay -o "userxattr,$layers" overlay "$root/$part"
done
for lent in /dev /proc "$2"; do mkdir -p "$root$lent"; mount --rbind "$lent" "$root$lent"; done
exec /usr/sbin/chroot "$root" env -i PATH=/shims:/usr/sbin:/usr/bin CROSS_COMPILE="$3" sh -ec "$4"
"""


def release(kernel):
    return kernel.headers.resolve().name.removeprefix("linux-headers-")


class System:
    def __init__(self, folder):
        self.folder, root = folder, folder / "root"
        for name in "shims", "tmp", "boot", "dpkg":
            (root / name).mkdir(parents=True)
        for name in "bin", "sbin", "lib", "lib64":
            (root / name).symlink_to(f"usr/{name}")
        uname = f"case $1 in -m) echo aarch64;; -r) echo {release(OLDEST)};; *) echo Linux;; esac"
        for name, script in {
            "uname": uname,
            "strip": f'exec {ARM64.cross_compile}strip "$@"',
            f"{ARM64.cross_compile}gcc-10": f'exec {ARM64.cross_compile}gcc "$@"',
            "pmuboot": "",
        }.items():
            (root / "shims" / name).write_text(f"#!/bin/sh\n{script}\n")
            (root / "shims" / name).chmod(0o755)
        shutil.copy(next(DIST.glob("pmuboot_*_arm64.deb")), root / "tmp/pmuboot.deb")
        dkms = fetched("dkms")
        self.sh(f"rm -rf /lib/modules /var/lib/dkms; cp -r {dkms}/usr {dkms}/etc /")
        self.sh("mkdir /var/lib/dkms")

    def sh(self, script):
        unshare = ["unshare", "--map-root-user", "--mount", "--net", "sh", "-ec", ENTER, "sh"]
        return run(*unshare, self.folder, CACHE, ARM64.cross_compile, script).stdout

    def dpkg(self, action):
        self.sh(f"dpkg --admindir=/dpkg --force-architecture,depends {action}")

    def add_kernel(self, name, headers):
        """What the packages of a kernel and of its headers do."""
        self.sh(f"""
            mkdir -p /lib/modules/{name}; ln -s {headers.resolve()} /lib/modules/{name}/build
            depmod {name}; /etc/kernel/postinst.d/dkms {name}
        """)

    def modules(self):
        """For each kernel that has the module, the kernel that it was built for."""
        found = self.sh("""
            for name in $(ls /lib/modules); do
                ! magic=$(modinfo -k $name -F vermagic pmuboot) || echo $name ${magic%% *}
            done
        """)
        return dict(line.split() for line in found.splitlines())


def test_the_module_follows_kernels_and_upgrades_and_goes_with_the_package(tmp_path):
    system, old, new = System(tmp_path), release(OLDEST), release(ARM64)
    system.add_kernel(old, OLDEST.headers)
    system.dpkg("--install /tmp/pmuboot.deb")
    assert system.modules() == {}
    system.sh("dkms install /usr/src/pmuboot-*")
    assert old.startswith("5.10.") and system.modules() == {old: old}

    system.add_kernel(new, ARM64.headers)
    too_old = f"-k 4.19.94-ti-r42 --kernelsourcedir {OLDEST.headers.resolve()}"
    refusal = system.sh(
        f"! dkms build pmuboot/$(ls /usr/src | sed -n s/^pmuboot-//p) {too_old} 2>&1"
    )
    assert "BUILD_EXCLUSIVE" in refusal
    assert system.modules() == {old: old, new: new}

    # The new kernel has not been booted yet, and must not lose its module.
    system.dpkg("--install /tmp/pmuboot.deb")
    assert system.modules() == {old: old, new: new}

    system.dpkg("--remove pmuboot")
    assert system.modules() == {}
    assert system.sh(f"/etc/kernel/postinst.d/dkms {new} >&2; dkms status") == ""

# shellcheck shell=bash
# Debian 13's U-Boot, which finds scripts by other code than Debian 12's and keeps track of what they load.

TEST_STEPS+=(boot_script_assets)

boot_script_assets() {
    asset u-boot-trixie "U-Boot from Debian 13" u_boot_trixie
}

u_boot_trixie() {
    use_archive trixie arm64
    unpack root u-boot-qemu
    mv root/usr/lib/u-boot/qemu_arm64 .
    rm -r root
}

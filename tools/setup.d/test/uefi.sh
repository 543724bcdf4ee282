# shellcheck shell=bash
# Debian's UEFI firmware and boot loaders. tests/support/harness/uefi.py knows the same paths.

TEST_STEPS+=(uefi_assets)
# Only `make uefi-debian` needs a whole system.
if [ -n "${PMUBOOT_DEBIAN_SYSTEM:-}" ]; then
    TEST+=(e2fsprogs)
    TEST_STEPS+=(debian_assets)
fi

uefi_assets() {
    asset uefi/bookworm "EDK2, GRUB and systemd-boot" uefi_programs bookworm
    # Its EDK2 turns E2H on where the core has it, and its GRUB has another way to start Linux.
    asset uefi/trixie "EDK2, GRUB and systemd-boot from Debian 13" uefi_programs trixie
    asset uefi/efivarfs "the kernels' efivarfs" efivarfs_modules
}

uefi_programs() {
    use_archive "$1" arm64
    unpack root qemu-efi-aarch64 grub-efi-arm64-signed systemd-boot-efi
    cp -L root/usr/share/AAVMF/AAVMF_CODE.fd code.fd
    cp -L root/usr/share/AAVMF/AAVMF_VARS.fd vars.fd
    cp root/usr/lib/grub/arm64-efi-signed/grubaa64.efi.signed grubaa64.efi
    cp root/usr/lib/systemd/boot/efi/systemd-bootaa64.efi .
    rm -r root
}

# Leaves KERNEL.ko for each arm64 kernel, whose other modules the tests do without.
efivarfs_modules() {
    local suite kernel image
    for suite in bookworm bookworm-backports; do
        kernel=arm64${suite#bookworm}
        image=$(readlink "$CACHE/linux/$kernel/vmlinuz")
        use_archive "$suite" arm64
        logged archive apt-get "${APT[@]}" download "linux-image-${image##*/vmlinuz-}"
        dpkg-deb --fsys-tarfile ./*.deb | tar -xO --wildcards '*/efivarfs.ko*' | xz -dcf >"$kernel.ko"
        rm ./*.deb
    done
}

debian_assets() {
    asset uefi/debian "the packages of a small Debian system" debian_packages
}

# Leaves the system's packages in base/, and a later kernel in upgrade/. The cloud kernels are the smallest.
debian_packages() {
    local packages later
    mkdir base upgrade
    use_archive bookworm arm64
    mapfile -t packages < <(apt-get "${APT[@]}" --simulate --no-install-recommends install '?essential' \
        usr-is-merged mawk apt mount tiny-initramfs linux-image-cloud-arm64 grub-efi-arm64 shim-signed \
        systemd efibootmgr |
        awk '$1 == "Inst" { print $2 }')
    (cd base && logged archive apt-get "${APT[@]}" download "${packages[@]}")
    use_archive bookworm-backports arm64
    later=$(dependency linux-image-cloud-arm64 '^linux-image-')
    (cd upgrade && logged archive apt-get "${APT[@]}" download "$later")
}

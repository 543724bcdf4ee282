# shellcheck shell=bash
# What the tests boot and measure against. tests/support/harness/assets.py knows the same paths.

# The calling make's variables and job server are not meant for the builds here.
SUBMAKE=(env -u MAKEFLAGS -u MFLAGS make -j "${JOBS:-$(nproc)}")

# asset PATH WHAT RECIPE ARGUMENT...: runs RECIPE in an empty $CACHE/PATH, unless it once finished.
asset() {
    local directory=$CACHE/$1 what=$2
    shift 2
    [ ! -e "$directory/.complete" ] || return 0
    say "fetching $what into $directory"
    rm -rf "$directory"
    mkdir -p "$directory"
    pushd "$directory" >/dev/null || exit
    "$@"
    touch .complete
    popd >/dev/null || exit
}

bench_assets() {
    arm64_linux
    asset libcpucycles "libcpucycles from Debian 13" libcpucycles
    asset u-boot "U-Boot" u_boot
    asset tf-a "and building Trusted Firmware-A" trusted_firmware
    newer_qemu_asset
    exec_assets
}

test_assets() {
    asset u-boot "U-Boot" u_boot
    arm64_linux
    asset linux/armhf "Linux for ARMv7" linux bookworm armhf armmp
    asset linux/arm64-backports "Linux for arm64 from backports" linux bookworm-backports arm64 arm64
    asset linux/armhf-backports "Linux for ARMv7 from backports" linux bookworm-backports armhf armmp
    asset linux/armel "Linux for the Raspberry Pi 1" linux bookworm armel rpi
    asset busybox/armhf "BusyBox for ARMv7" busybox armhf
    asset busybox/armel "BusyBox for ARMv6" busybox armel
    newer_qemu_asset
    asset perf "perf for arm64" linux_perf
}

newer_qemu_asset() {
    asset qemu-trixie "QEMU from Debian 13" newer_qemu
}

arm64_linux() {
    asset linux/arm64 "Linux for arm64" linux bookworm arm64 arm64
    asset busybox/arm64 "BusyBox for arm64" busybox arm64
}

psci_checker_assets() {
    local config=$HERE/../../tests/support/guests/linux/psci-checker.config
    asset linux/source "Linux's source" kernel_source
    cmp -s "$config" "$CACHE/linux/psci-checker/options" || rm -f "$CACHE/linux/psci-checker/.complete"
    asset linux/psci-checker "and building a kernel with the PSCI checker (minutes)" small_kernel "$config"
}

# linux SUITE ARCH FLAVOUR: leaves vmlinuz, config, dtbs/ and headers/.
linux() {
    local image release common kbuild
    use_archive "$1" "$2"
    image=$(dependency "linux-image-$3" '^linux-image-')
    release=${image#linux-image-}
    common=$(dependency "linux-headers-$release" '^linux-headers-.*-common')
    kbuild=$(dependency "linux-headers-$release" '^linux-kbuild-')
    unpack root "$image" "linux-headers-$release" "$common"
    # Kbuild's helpers run on the host.
    use_archive "$1" "$HOST_ARCH"
    unpack root "$kbuild"

    ln -s "root/boot/vmlinuz-$release" vmlinuz
    ln -s "root/boot/config-$release" config
    ln -s "root/usr/lib/linux-image-$release" dtbs
    ln -s "root/usr/src/linux-headers-$release" headers
    sed -i "s| /usr/src/| $PWD/root/usr/src/|" headers/Makefile
    # With it there, Kbuild would want pahole to write BTF for our module.
    rm -f headers/vmlinux
}

busybox() {
    use_archive bookworm "$1"
    unpack . busybox-static
    ln -s bin/busybox busybox
}

# Leaves one directory for each board.
u_boot() {
    use_archive bookworm arm64
    unpack root u-boot-qemu u-boot-rpi
    use_archive bookworm armhf
    unpack root u-boot-sunxi u-boot-omap
    mv root/usr/lib/u-boot/* .
    rm -r root
}

# with_libraries DIRECTORY PACKAGE: unpacks PACKAGE and every library that it needs, libc6 included.
with_libraries() {
    local libraries
    mapfile -t libraries < <(apt-get "${APT[@]}" --simulate --no-install-recommends install "$2" |
        awk '$1 == "Inst" && $2 ~ /^z?lib/ { print $2 }')
    unpack "$1" "$2" "${libraries[@]}"
}

# Unlike Debian 12's own QEMU it has raspi4b, counts a Cortex-A8's cycles and honours MDCR_EL2.TPMCR.
newer_qemu() {
    local arch libraries
    use_archive trixie "$HOST_ARCH"
    with_libraries root qemu-system-arm
    unpack root qemu-system-common
    libraries=$PWD/root/usr/lib/$(gcc -print-multiarch)
    # Its C library is newer than the host's, and works only with its own loader.
    for arch in arm aarch64; do
        printf '#!/bin/bash\nQEMU_MODULE_DIR=%q exec %q --library-path %q %q "$@"\n' "$libraries/qemu" \
            "$libraries"/ld-linux-*.so.* "$libraries" "$PWD/root/usr/bin/qemu-system-$arch" >"qemu-system-$arch"
        chmod +x "qemu-system-$arch"
        logged qemu "./qemu-system-$arch" --version
    done
}

# Leaves bin/perf, and in lib/ the libraries that it loads.
linux_perf() {
    use_archive bookworm arm64
    with_libraries root linux-perf
    mkdir bin lib
    mv root/usr/bin/perf bin
    copy_needed bin/perf
    rm -r root
}

# copy_needed FILE: copies the libraries that FILE needs, and theirs, from root/ to lib/.
copy_needed() {
    local name
    for name in $(aarch64-linux-gnu-objdump -p "$1" | awk '$1 == "NEEDED" { print $2 }'); do
        [ ! -e "lib/$name" ] || continue
        cp "$(find root -path "*/aarch64-linux-gnu/$name" -print -quit)" lib
        copy_needed "lib/$name"
    done
}

libcpucycles() {
    use_archive trixie arm64
    unpack . libcpucycles1 libcpucycles-dev cpucycles
}

# Leaves fiptool, and for each GIC the stages and a flash.bin that goes on to Debian's U-Boot.
trusted_firmware() {
    local gic built
    use_archive bookworm source
    logged archive apt-get "${APT[@]}" source --download-only arm-trusted-firmware
    logged tf-a dpkg-source --no-check -x ./*.dsc source
    rm arm-trusted-firmware_*
    local make=("${SUBMAKE[@]}" -C source)
    logged tf-a "${make[@]}" fiptool
    cp source/tools/fiptool/fiptool .

    for gic in gicv2 gicv3; do
        logged tf-a env LDFLAGS=--no-warn-rwx-segments "${make[@]}" PLAT=qemu CROSS_COMPILE=aarch64-linux-gnu- \
            "QEMU_USE_GIC_DRIVER=QEMU_${gic^^}" "BUILD_BASE=$PWD/build/$gic" bl1 bl2 bl31
        built=build/$gic/qemu/release
        mkdir "$gic"
        cp "$built"/bl{1,2,31}.bin "$built/bl31/bl31.elf" "$gic"
        ./fiptool create --tb-fw "$gic/bl2.bin" --soc-fw "$gic/bl31.bin" \
            --nt-fw "$CACHE/u-boot/qemu_arm64/u-boot.bin" "$gic/fip.bin"
        cp "$gic/bl1.bin" "$gic/flash.bin"
        dd if="$gic/fip.bin" of="$gic/flash.bin" bs=256K seek=1 status=none
    done
    rm -r build
}

kernel_source() {
    local package
    use_archive bookworm "$HOST_ARCH"
    package=$(dependency linux-source '^linux-source-')
    unpack root "$package"
    tar -xf "root/usr/src/$package.tar.xz" --strip-components=1 --no-same-owner
    rm -r root
}

# small_kernel OPTIONS: leaves the vmlinuz of an arm64 tinyconfig with these options added.
small_kernel() {
    local make=("${SUBMAKE[@]}" -C "$CACHE/linux/source" "O=$PWD/build" ARCH=arm64 CROSS_COMPILE=aarch64-linux-gnu-)
    logged kernel "${make[@]}" tinyconfig
    cat "$1" >>build/.config
    logged kernel "${make[@]}" olddefconfig
    logged kernel "${make[@]}" Image
    cp build/arch/arm64/boot/Image vmlinuz
    cp build/.config config
    cp "$1" options
    rm -r build
}

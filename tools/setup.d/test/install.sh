# shellcheck shell=bash
# What `pmuboot install` must last through: Debian's own hooks, which the tests run in a scratch root.

TEST+=(util-linux pacman-package-manager strace systemd)
TEST_STEPS+=(install_assets)

install_assets() {
    asset boot-hooks "Debian's boot hooks" boot_hooks
}

# Leaves one directory for each package.
boot_hooks() {
    local package state=$CACHE/apt/bookworm-arm64
    use_archive bookworm arm64
    for package in linux-base u-boot-menu flash-kernel; do
        unpack "$package" "$package"
    done
    # The Pi's firmware is in another component, whose index the other assets should not see.
    sed 's/ main$/ non-free-firmware/' "$state/sources.list" >sources.list
    mkdir -p lists/partial
    local APT=("${APT[@]}" -o "Dir::Etc::SourceList=$PWD/sources.list" -o "Dir::State::Lists=$PWD/lists"
        -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=)
    logged archive apt-get "${APT[@]}" --error-on=any update
    unpack raspi-firmware raspi-firmware
    rm -r sources.list lists
}

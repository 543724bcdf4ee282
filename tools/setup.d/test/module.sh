# shellcheck shell=bash
# For `make dkms`: DKMS, and the headers of the oldest kernel that the module serves.

dkms_assets() {
    asset linux/arm64-oldest "Linux 5.10 for arm64" linux bullseye arm64 arm64
    asset dkms "DKMS" dkms_package
}

# Unpacked and not installed, since it would hook the host's own kernel upgrades.
dkms_package() {
    use_archive bookworm "$HOST_ARCH"
    unpack . dkms
}

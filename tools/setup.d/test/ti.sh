# shellcheck shell=bash
# For TI's boards: ext4 cards, and flash-kernel's templates for armhf, among them the BeagleBone's.

TEST+=(e2fsprogs)
TEST_STEPS+=(ti_assets)

ti_assets() {
    asset ti-hooks "flash-kernel for ARMv7" ti_hooks
}

ti_hooks() {
    use_archive bookworm armhf
    unpack . flash-kernel
}

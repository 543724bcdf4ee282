# shellcheck shell=bash
# What the tests of `pmuboot exec` need.

# For callgrind_annotate, which must be able to read a profile.
TEST+=(valgrind)
TEST_STEPS+=(exec_assets)

exec_assets() {
    asset zstd "zstd for arm64" arm64_zstd
}

# Leaves the packages as they unpack, in root/.
arm64_zstd() {
    use_archive bookworm arm64
    unpack root zstd zlib1g liblz4-1 liblzma5
}

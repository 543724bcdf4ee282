# shellcheck shell=bash
# What the tests of the shared library and the Python package need.

TEST+=(pkgconf)
TEST_STEPS+=(library_assets)

library_assets() {
    asset python-arm64 "Python for arm64" arm64_python
    asset valgrind "Valgrind for arm64" arm64_valgrind
}

# Leaves a root file system with just enough for `import pmuboot`.
arm64_python() {
    local library=usr/lib/python3.11
    use_archive bookworm arm64
    unpack all python3.11-minimal libpython3.11-{minimal,stdlib} libc6 libffi8 libexpat1 zlib1g
    mkdir -p "root/$library/lib-dynload" root/usr/bin root/lib
    mv all/usr/bin/python3.11 root/usr/bin/python3
    mv "all/$library"/{collections,ctypes,encodings,re} "root/$library"
    mv "all/$library"/{__future__,contextlib,copyreg,enum,functools,keyword,operator,os}.py \
        "all/$library"/{reprlib,struct,types,typing,warnings}.py "root/$library"
    mv "all/$library"/lib-dynload/_ctypes.* "root/$library/lib-dynload"
    cp -L all/lib/aarch64-linux-gnu/{ld-linux-aarch64.so.1,libc.so.6,libm.so.6,libz.so.1,libexpat.so.1} \
        all/usr/lib/aarch64-linux-gnu/libffi.so.8 root/lib
    rm -r all
}

# Leaves Valgrind's core, with no tool on top.
arm64_valgrind() {
    use_archive bookworm arm64
    unpack all valgrind
    mv all/usr/libexec/valgrind/none-arm64-linux .
    rm -r all
}

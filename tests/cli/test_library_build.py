"""The shipped header and static libraries, as compilers and linkers see them."""

import re

import pytest

from harness.assets import ARM64, ARMEL, ARMHF, DIST, scratch, shipped
from harness.commands import run
from library import COMPILERS, archive, bare_program, binutil, compile_c, pkg_config

READER = "unsigned long reader(void);\nunsigned long reader(void) { return pmuboot_cycles(); }\n"
RAW_READ = {
    "aarch64": [r"isb", r"mrs x0, pmccntr_el0"],
    "armv7": [r"isb sy", r"mrc 15, 0, r0, cr9, cr13, \{0\}"],
    # This barrier takes a register that holds zero.
    "armv6": [
        r"mov r\d, #0",
        r"mcr 15, 0, r\d, cr7, cr5, \{4\}",
        r"mrc 15, 0, r0, cr15, cr12, \{1\}",
    ],
}


def architecture(target):
    return next((name for name in RAW_READ if target.startswith(name)), "armv6")


def source(text, name="reader.c"):
    path = scratch(name)
    path.write_text(text)
    return path


def instructions(objdump, path, function):
    listing = run(objdump, f"--disassemble={function}", "--no-show-raw-insn", path).stdout
    return [" ".join(line.split()) for line in re.findall(r"^ *\w+:\t(.*)", listing, re.MULTILINE)]


def assert_raw_read(code, arch):
    assert re.search("\n".join(RAW_READ[arch]), "\n".join(code)), code


def test_every_shipped_library_is_tested():
    assert {path.name for path in (DIST / "lib").iterdir()} == set(COMPILERS)


@pytest.mark.parametrize("target", COMPILERS)
def test_the_raw_read_is_a_barrier_and_one_instruction_from_c89_and_rust(target):
    reader = source("#include <pmuboot.h>\n" + READER)
    from_c = compile_c(target, "-std=c89", "-pedantic", "-ffreestanding", "-c", reader)
    for path, function in (from_c, "reader"), (archive(target), "pmuboot_read_cycles"):
        code = instructions(binutil(target, "objdump"), path, function)
        # Padding, and the frame that Rust's bare-metal targets give every function.
        code = [line for line in code if not re.match(r"nop|push \{fp, lr\}|mov fp, sp", line)]
        assert_raw_read(code, architecture(target))
        assert code[len(RAW_READ[architecture(target)]) :] in (["ret"], ["bx lr"], ["pop {fp, pc}"])


@pytest.mark.parametrize(
    "flags",
    ["-U__GNUC__", "-D__TI_COMPILER_VERSION__=20002007", "-DPMUBOOT_NO_INLINE_ASM", "-mthumb"],
)
def test_without_usable_inline_assembly_the_raw_read_is_a_call(flags):
    target, reader = "armv6-none-eabi", source("#include <pmuboot.h>\n" + READER)
    program = compile_c(target, flags, "-ffreestanding", "-c", reader)
    assert "U pmuboot_read_cycles" in run(binutil(target, "nm"), program).stdout


@pytest.mark.parametrize("flags", ["-std=c++98", "-std=c++20 -D__aarch64__ -D__ARM_ARCH=8"])
def test_the_header_is_cpp_with_c_linkage(flags):
    text = "#include <pmuboot.h>\nint opener(pmuboot_pmu *pmu) { return pmuboot_open(pmu); }\n"
    strict = ["-pedantic", "-Wall", "-Wextra", "-Werror", "-I", shipped("include")]
    assembly = run("g++", *flags.split(), *strict, "-S", "-o-", source(text, "opener.cc")).stdout
    assert re.search(r"\bpmuboot_open\b", assembly)


@pytest.mark.parametrize(
    ("kernel", "arch"), [(ARM64, "aarch64"), (ARMHF, "armv7"), (ARMEL, "armv6")], ids=str
)
def test_the_header_compiles_in_a_linux_module(kernel, arch):
    reader = source("#include <linux/module.h>\n#include <pmuboot.h>\n" + READER)
    (reader.parent / "Kbuild").write_text(
        f"obj-m := reader.o\nccflags-y := -Werror -I{shipped('include')}\n"
    )
    variables = [f"M={reader.parent}", f"CROSS_COMPILE={kernel.cross_compile}"]
    variables += [f"ARCH={'arm64' if kernel.is_64_bit else 'arm'}"]
    run("make", "-C", kernel.headers, *variables, "reader.o")
    objdump = f"{kernel.cross_compile}objdump"
    assert_raw_read(instructions(objdump, reader.with_suffix(".o"), "reader"), arch)


@pytest.mark.parametrize("target", COMPILERS)
def test_a_library_links_cleanly_and_exports_only_what_the_header_declares(target):
    if "linux" in target:
        # Dynamically, into a position-independent program; the Linux tests link statically.
        compile_c(target, shipped("examples/measure.c"), archive(target))
    else:
        bare_program(target, "privileged.c", 0)
        assert " U " not in run(binutil(target, "nm"), archive(target)).stdout

    listing = run(binutil(target, "nm"), "-g", "--defined-only", archive(target)).stdout
    exported = set(re.findall(r"^\w+ \w (\S+)", listing, re.MULTILINE))
    header = shipped("include/pmuboot.h").read_text()
    declared = set(re.findall(r"^(?!static)\w[\w *]*\b(pmuboot_\w+)\(", header, re.MULTILINE))
    if not re.match(r"(aarch64-unknown|armv7a)-none", target):
        declared = {name for name in declared if not re.match("pmuboot_(smc|mmio)_", name)}
    if "linux" in target:
        declared -= {"pmuboot_enable", "pmuboot_open_privileged"}
    assert exported == declared


@pytest.mark.parametrize("target", [name for name in COMPILERS if "linux" in name])
def test_pkg_config_links_a_shared_library_that_exports_what_the_archive_does(target):
    def exported(*arguments):
        listing = run(binutil(target, "nm"), "-g", "--defined-only", *arguments).stdout
        return set(re.findall(r"^\w+ \w (\S+)", listing, re.MULTILINE))

    program = compile_c(target, shipped("examples/measure.c"), *pkg_config(target))
    assert "[libpmuboot.so]" in run("readelf", "-d", program).stdout
    shared = shipped(f"lib/{target}/libpmuboot.so")
    assert exported("-D", shared) == exported(archive(target))
    minors = re.findall(r"GLIBC_2\.(\d+)", run("readelf", "-V", shared).stdout)
    assert max(map(int, minors)) == 18
    if architecture(target) == "armv6":
        assert "Tag_CPU_arch: v6\n" in run("readelf", "-A", shared).stdout


@pytest.mark.parametrize("target", [name for name in COMPILERS if architecture(name) == "armv6"])
def test_armv6_code_has_no_armv7_instruction(target):
    def armv7_instructions(target):
        listing = run(binutil(target, "objdump"), "-d", "-marmv7", archive(target)).stdout
        return re.findall(r"\t(isb|dsb|dmb|movw|movt|[su]bfx|bf[ic]|rbit|mls|[su]div)", listing)

    assert armv7_instructions(target) == []
    assert armv7_instructions("armv7a-none-eabi") != []


@pytest.mark.parametrize("target", ["armv7r-none-eabi", "armv7r-none-eabihf"])
def test_cortex_r_code_has_nothing_that_an_r4_lacks(target):
    """The R5 that runs the tests can divide in ARM state; the R4 cannot."""
    listing = run(binutil(target, "objdump"), "-d", archive(target)).stdout
    assert "\tmrc\t" in listing
    assert re.findall(r"\t[0-9a-f]{8} \t([su]div|smc)", listing) == []

# The counter library for C: its header, examples, and dist/lib/TARGET/libpmuboot.a. Each Linux target also
# has libpmuboot.so and pmuboot.pc.

LIBRARY_TARGETS := aarch64-unknown-linux-gnu armv7-unknown-linux-gnueabihf \
	arm-unknown-linux-gnueabihf arm-unknown-linux-gnueabi aarch64-unknown-none-softfloat \
	armv7a-none-eabi armv7a-none-eabihf armv7r-none-eabi armv7r-none-eabihf armv6-none-eabi
LIBRARY_SOURCES := dist/include/pmuboot.h dist/examples/measure.c dist/examples/compare.c
LIBRARY := $(LIBRARY_SOURCES) $(foreach target,$(LIBRARY_TARGETS),$(addprefix dist/lib/$(target)/, \
	libpmuboot.a $(if $(findstring -linux-,$(target)),libpmuboot.so pmuboot.pc)))
DIST += $(LIBRARY)

library_cargo = $(call firmware_cargo,$(1),$(2)) -p pmuboot-counters -p pmuboot-counters-c
LIBRARY_AARCH64 = $(filter aarch64-%,$(LIBRARY_TARGETS))
LIBRARY_AARCH32 = $(filter-out aarch64-%,$(LIBRARY_TARGETS))
binutils = $(if $(filter aarch64-%,$*),aarch64-linux-gnu,arm-linux-gnueabihf)

.PHONY: library header library-archives lint-library
library: $(LIBRARY)

# The header is kept in the tree, so that a build needs no cbindgen. A test fails if it is stale.
header:
	WRITE_HEADER=1 cargo test $(LOCKED) -p pmuboot-counters-c --test header

$(LIBRARY_SOURCES): dist/%: crates/counters-c/%
	install -D -m 644 $< $@

library-archives:
	$(if $(LIBRARY_AARCH64),$(call library_cargo,build,$(LIBRARY_AARCH64)))
	$(if $(LIBRARY_AARCH32),$(call library_cargo,build,$(LIBRARY_AARCH32)))

$(LIBRARY_TARGETS:%=target/firmware/%/firmware/libpmuboot_counters_c.a): library-archives ;

# Rust's archive also defines memcpy, division and a panic handler. Linking it into one object, and
# hiding all but our own names, keeps those from clashing with the user's C library or other Rust code.
dist/lib/%/libpmuboot.a: target/firmware/%/firmware/libpmuboot_counters_c.a
	@mkdir -p $(@D) && rm -f $@
	$(binutils)-ld -r --gc-sections --gc-keep-exported -u pmuboot_open -o $(<D)/pmuboot.o $<
	$(binutils)-objcopy --wildcard --keep-global-symbol='pmuboot_*' --strip-debug \
		--remove-section='.llvm*' $(<D)/pmuboot.o
	$(binutils)-ar rcsD $@ $(<D)/pmuboot.o

# $(call shared_library,ARCHIVE): the compiler's flags. Debian's start files are for ARMv7, and nothing here
# needs them.
shared_library = -shared -nostdlib -s -Wl,-Bsymbolic,--gc-sections,-z,text,-z,now,-z,noexecstack \
	-Wl,--whole-archive $(1) -Wl,--no-whole-archive,--as-needed -lgcc_s -lc

# No structure changes its size, so the soname has no version.
dist/lib/%/libpmuboot.so: dist/lib/%/libpmuboot.a
	$(if $(filter %-gnueabi,$*),arm-linux-gnueabi,$(binutils))-gcc -o $@ -Wl,-soname,libpmuboot.so,-z,defs \
		$(call shared_library,$<)

# Its paths are relative to itself, so the folder can be unpacked anywhere.
dist/lib/%/pmuboot.pc: packaging/pmuboot.pc.in Cargo.toml
	@mkdir -p $(@D)
	sed 's|@PREFIX@|$${pcfiledir}/../..|; s|@TARGET@|$*|; s|@VERSION@|$(VERSION)|' $< > $@

LINT += lint-library
lint-library:
	$(call library_cargo,clippy,$(LIBRARY_TARGETS)) -- -D warnings
	$(call firmware_cargo,clippy,aarch64-linux-android) -p pmuboot-counters -- -D warnings
	cargo clippy $(LOCKED) -p pmuboot-counters --features criterion --examples -- -D warnings

# The Rust examples are built as pmuctl is, so that `std` is built once for all.
LIBRARY_EXAMPLES := $(addprefix target/guests/library/,first measure criterion)
GUESTS += $(LIBRARY_EXAMPLES)
$(LIBRARY_EXAMPLES) &: FORCE
	$(subst -p pmuctl,-p pmuboot-counters --examples --features criterion,$(call pmuctl_cargo,build,aarch64))
	install -D --compare -t target/guests/library \
		$(addprefix target/$(PMUCTL_TARGET_aarch64)/firmware/examples/,$(notdir $(LIBRARY_EXAMPLES)))

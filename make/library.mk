# The counter library for C: its header, an example, and dist/lib/TARGET/libpmuboot.a.

LIBRARY_TARGETS := aarch64-unknown-linux-gnu armv7-unknown-linux-gnueabihf \
	arm-unknown-linux-gnueabihf arm-unknown-linux-gnueabi aarch64-unknown-none-softfloat \
	armv7a-none-eabi armv7a-none-eabihf armv7r-none-eabi armv7r-none-eabihf armv6-none-eabi
LIBRARY := dist/include/pmuboot.h dist/examples/measure.c $(LIBRARY_TARGETS:%=dist/lib/%/libpmuboot.a)
DIST += $(LIBRARY)

# The firmware's flags and folder, so that `core` is built once for both.
library_cargo = CARGO_ENCODED_RUSTFLAGS=-Zlocation-detail=none $(CROSS_CARGO) $(1) $(LOCKED) \
	--profile firmware -Zbuild-std=core,alloc --target-dir target/firmware \
	-p pmuboot-counters -p pmuboot-counters-c $(LIBRARY_TARGETS:%=--target %)
binutils = $(if $(filter aarch64-%,$*),aarch64-linux-gnu,arm-linux-gnueabihf)

.PHONY: library library-archives lint-library
library: $(LIBRARY)

dist/include/pmuboot.h dist/examples/measure.c: dist/%: crates/counters-c/%
	install -D -m 644 $< $@

library-archives:
	$(call library_cargo,build)

$(LIBRARY_TARGETS:%=target/firmware/%/firmware/libpmuboot_counters_c.a): library-archives ;

# Rust's archive also defines memcpy, division and a panic handler. Linking it into one object, and
# hiding all but our own names, keeps those from clashing with the user's C library or other Rust code.
dist/lib/%/libpmuboot.a: target/firmware/%/firmware/libpmuboot_counters_c.a
	@mkdir -p $(@D) && rm -f $@
	$(binutils)-ld -r --gc-sections --gc-keep-exported -u pmuboot_open -o $(<D)/pmuboot.o $<
	$(binutils)-objcopy --wildcard --keep-global-symbol='pmuboot_*' --strip-debug \
		--remove-section='.llvm*' $(<D)/pmuboot.o
	$(binutils)-ar rcsD $@ $(<D)/pmuboot.o

LINT += lint-library
lint-library:
	$(call library_cargo,clippy) -- -D warnings

# The Rust example is built as pmuctl is, so that `std` is built once for both.
GUESTS += target/guests/library/measure
target/guests/library/measure: FORCE
	$(subst -p pmuctl,-p pmuboot-counters --example measure,$(call pmuctl_cargo,build,aarch64))
	install -D --compare target/$(PMUCTL_TARGET_aarch64)/firmware/examples/measure $@

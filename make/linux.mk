# What runs on the target's Linux: pmuctl and the module's source, and the guests of their tests.

PMUCTL_ARCHES := aarch64 armv7 armv6
DIST += $(PMUCTL_ARCHES:%=dist/%/pmuctl) dist/pmuctl-man dist/pmuctl-completions dist/linux-module

PMUCTL_TARGET_aarch64 := aarch64-unknown-linux-gnu
PMUCTL_TARGET_armv7 := armv7-unknown-linux-gnueabihf
PMUCTL_TARGET_armv6 := arm-unknown-linux-gnueabi
PMUCTL_CC_aarch64 := aarch64-linux-gnu-gcc
PMUCTL_CC_armv7 := arm-linux-gnueabihf-gcc
# Debian's hard-float C library is built for ARMv7. The soft-float one runs on any ARMv6 system.
PMUCTL_CC_armv6 := arm-linux-gnueabi-gcc
PMUCTL_LINK_aarch64 := -C link-arg=-Wl,--fix-cortex-a53-835769

# $(call pmuctl_cargo,VERB,ARCH). The firmware profile suits a static program too: small, and no unwinding.
pmuctl_cargo = RUSTFLAGS="-C target-feature=+crt-static -C strip=symbols -C linker=$(PMUCTL_CC_$(2)) \
	--remap-path-prefix=$(or $(CARGO_HOME),$(HOME)/.cargo)=cargo --remap-path-prefix=$$(rustc --print sysroot)=rust" \
	$(CROSS_CARGO) $(1) $(LOCKED) -p pmuctl --profile firmware --target $(PMUCTL_TARGET_$(2)) \
	-Zbuild-std=std,panic_abort -Zbuild-std-features=

dist/%/pmuctl: FORCE
	$(call pmuctl_cargo,rustc,$*) -- $(PMUCTL_LINK_$*)
	install -D --compare target/$(PMUCTL_TARGET_$*)/firmware/pmuctl $@

dist/pmuctl-man dist/pmuctl-completions &: $(shell find linux/pmuctl/src -name '*.rs') Cargo.toml
	rm -rf dist/pmuctl-man dist/pmuctl-completions
	PMUCTL_MANUAL=dist cargo run $(LOCKED) -p pmuctl --features manual

dist/linux-module: $(addprefix linux/module/,Kbuild Makefile dkms.conf) \
		$(filter-out %.mod.c,$(wildcard linux/module/*.[ch]))
	rm -rf $@
	install -D -m 644 -t $@ $^

LINT += $(PMUCTL_ARCHES:%=lint-pmuctl-%)
lint-pmuctl-%: FORCE
	$(call pmuctl_cargo,clippy,$*) -- -D warnings

PMUCTL_GUESTS := $(addprefix target/guests/pmuctl/,meddle-arm64 meddle-armhf cpucycles)
GUESTS += $(PMUCTL_GUESTS)
# Tests count whole runs of these. From GCC 13 on, a static program sorts its unwind tables as it
# starts, in 85,000 instructions, unless the two weak calls are left unresolved.
PMUCTL_GUEST_CFLAGS := -std=gnu2x -O2 -Wall -Wextra -Werror -static -s \
	-Wl,--wrap=__register_frame_info,--wrap=__deregister_frame_info
LIBCPUCYCLES := $(CACHE)/libcpucycles/usr

target/guests/pmuctl/meddle-%: tests/support/guests/pmuctl/meddle.c tests/support/guests/linux/pmu.h
	@mkdir -p $(@D)
	$(if $(filter arm64,$*),$(PMUCTL_CC_aarch64),$(PMUCTL_CC_armv7)) $(PMUCTL_GUEST_CFLAGS) -o $@ $<

target/guests/pmuctl/cpucycles: tests/support/guests/pmuctl/cpucycles.c
	@mkdir -p $(@D)
	$(PMUCTL_CC_aarch64) $(PMUCTL_GUEST_CFLAGS) -I $(LIBCPUCYCLES)/include -o $@ $< \
		$(LIBCPUCYCLES)/lib/aarch64-linux-gnu/libcpucycles.a

.PHONY: pmuctl-guests
pmuctl-guests: $(PMUCTL_GUESTS)

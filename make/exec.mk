# The plugin's lint, and the Criterion benchmark that the tests of `pmuboot exec` gate.

LINT += lint-plugin
.PHONY: lint-plugin
lint-plugin:
	$(call firmware_cargo,clippy,aarch64-unknown-none-softfloat) -p pmuboot-profile --features plugin -- -D warnings

# Built as pmuctl is, so that `std` is built once for all, but the linker is told last to keep its symbols.
GUESTS += target/guests/exec/gated
target/guests/exec/gated: FORCE
	$(subst -p pmuctl,-p pmuboot-profile --example gated --features criterion,$(call pmuctl_cargo,rustc,aarch64)) \
		-- -C link-arg=-Wl,--strip-debug
	install -D --compare target/$(PMUCTL_TARGET_aarch64)/firmware/examples/gated $@

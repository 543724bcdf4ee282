# The command for boards themselves, and the Debian packages.

PACKAGE_ARCHES := arm64 armhf
PACKAGE_PROGRAMS_arm64 := aarch64
PACKAGE_PROGRAMS_armhf := armv7
STATIC_COMMANDS := $(foreach arch,$(PACKAGE_ARCHES),dist/$(PACKAGE_PROGRAMS_$(arch))/pmuboot)
PACKAGES := $(PACKAGE_ARCHES:%=dist/pmuboot_$(VERSION)_%.deb)
DIST += $(STATIC_COMMANDS) $(PACKAGES)

.PHONY: packages
packages: $(PACKAGES)

# Built as pmuctl is, so that `std` is built once for both. PMUBOOT_REBUILD names no board, so the firmware is
# that of dist/pmuboot; it is that file's digest, so that cargo embeds the firmware again when it has changed.
$(STATIC_COMMANDS): dist/%/pmuboot: dist/pmuboot FORCE
	PMUBOOT_REBUILD=$$(sha256sum < $< | head -c 16) $(subst -p pmuctl,-p pmuboot,$(call pmuctl_cargo,build,$*))
	install -D --compare target/$(PMUCTL_TARGET_$*)/firmware/pmuboot $@

# $(call package_files,PROGRAMS)
package_files = dist/$(1)/pmuboot dist/$(1)/pmuctl $(addprefix dist/lib/$(PMUCTL_TARGET_$(1))/libpmuboot.,a so)
$(foreach arch,$(PACKAGE_ARCHES),$(eval \
	dist/pmuboot_$(VERSION)_$(arch).deb: $(call package_files,$(PACKAGE_PROGRAMS_$(arch)))))

$(PACKAGES): dist/pmuboot_$(VERSION)_%.deb: $(LIBRARY_SOURCES) dist/linux-module dist/overlays dist/man dist/completions \
		$(filter dist/pmuctl-%,$(DIST)) README.md \
		$(shell find docs -type f) $(wildcard packaging/* packaging/debian/*)
	packaging/build-deb $(VERSION) $* $@

LINT += lint-packages
.PHONY: lint-packages
lint-packages:
	shellcheck packaging/build-deb $(wildcard packaging/debian/p*) crates/install/src/distros/hook.sh

# Each file in make/ adds its own targets to these lists:
#   DIST    files or folders under dist/ that ship
#   GUESTS  test programs under target/guests/
#   LINT    phony lint targets
DIST :=
GUESTS :=
LINT :=

VERSION := $(shell sed -n 's/^version = "\(.*\)"$$/\1/p' Cargo.toml | head -n 1)
CACHE := $(or $(PMUBOOT_CACHE),$(HOME)/.cache/pmuboot)
VENV := $(CACHE)/venv/bin
LOCKED := $(if $(CI),--locked)
# -Zbuild-std compiles `core` for targets that the toolchain has no binaries for.
CROSS_CARGO := RUSTC_BOOTSTRAP=1 cargo
# $(call firmware_cargo,VERB,TARGETS): cargo with the firmware's flags and folder, so that `core` is built once for
# all. One `build` takes targets of one width.
firmware_cargo = cargo run $(LOCKED) --quiet -p pmuboot-build -- cargo $(1) $(firstword $(2)) $(LOCKED) \
	$(addprefix --target ,$(wordlist 2,$(words $(2)),$(2)))

BOARD ?= qemu-a53

.DEFAULT_GOAL := help
.DELETE_ON_ERROR:
# Cargo is parallel already, and its runs would only queue for one lock.
.NOTPARALLEL:
.PHONY: help run check test test-install dist guests lint clean FORCE

help:
	@echo 'make run           install what it needs, then boot Linux under pmuboot in QEMU'
	@echo '                   (BOARD=$(BOARD) ARGS="--event cpu_cycles")'
	@echo 'make dist          build everything that ships, into dist/'
	@echo 'make check         the lints (make lint), and the tests that need no emulator'
	@echo 'make test          install what it needs, then run the tests (PYTEST_ARGS="-k rpi3")'
	@echo 'make clean         remove target/ and dist/'
	@echo
	@echo 'The long runs:'
	@echo 'make test-install  check `cargo install` and `cargo package` from a fresh clone'
	@echo 'make bench         measure pmuboot against its peers'
	@echo 'make boot-scripts  upgrade a kernel under every kind of boot script'
	@echo 'make uefi-debian   install, upgrade and uninstall on a whole Debian system under UEFI'
	@echo 'make dkms          build, upgrade and remove the module with DKMS'
	@echo 'make soak          boot the longest chain 50 times'
	@echo 'make stress        make a million random SMCs on each monitor'
	@echo 'make psci-checker  build a kernel, and run its PSCI checker'

-include make/*.mk

run:
	tools/setup run
	$(MAKE) --no-print-directory dist/pmuboot
	dist/pmuboot run --board $(BOARD) $(ARGS)

# A second make, because the fragments look at what tools/setup has installed.
test:
	tools/setup test
	$(MAKE) --no-print-directory dist/SHA256SUMS guests
	cargo test $(LOCKED) --workspace
	$(VENV)/pytest tests -n auto --maxprocesses 4 --dist loadscope $(PYTEST_ARGS)

check: lint
	cargo test $(LOCKED) --workspace
	$(VENV)/pytest tests/source

test-install:
	tools/setup test
	$(MAKE) --no-print-directory dist/pmuboot
	$(VENV)/pytest tests/cli/fresh_clone.py

guests: $(GUESTS)

lint:
	tools/setup lint
	$(MAKE) --no-print-directory $(LINT)
	cargo fmt --all --check
	cargo clippy $(LOCKED) --workspace --all-targets -- -D warnings
	cargo run $(LOCKED) --quiet -p pmuboot-build -- clippy
	$(VENV)/ruff check .
	$(VENV)/ruff format --check .
	$(VENV)/mypy
	grep -rlE '^#!.*\b(ba)?sh$$' .ci linux tools tests $(wildcard bench) | xargs shellcheck -x

clean:
	rm -rf target dist

# The host command and what it generates.

DIST += dist/pmuboot dist/images dist/completions dist/man
LINT += lint-demo

.PHONY: lint-demo
lint-demo:
	$(call firmware_cargo,clippy,aarch64-unknown-none-softfloat armv7a-none-eabi) \
		-p pmuboot-demo --features bare -- -D warnings

dist/pmuboot: FORCE
	cargo build $(LOCKED) --release -p pmuboot
	install -D --compare target/release/pmuboot $@

dist/images dist/completions dist/man: dist/pmuboot
	rm -rf $@
	dist/pmuboot generate $(@F) $@

# The release: the same files give the same tarball, whoever packs it and when.

RELEASE := pmuboot-$(VERSION)
STAGING := target/release-files/$(RELEASE)
checksums = find $(1) -type f -print0 | LC_ALL=C sort -zu | xargs -0 sha256sum

dist:
	tools/setup dist
	$(MAKE) --no-print-directory dist/SHA256SUMS

dist/SHA256SUMS: $(DIST)
	rm -rf $(STAGING) dist/pmuboot-*.tar.gz $(filter-out $(PACKAGES),$(wildcard dist/*.deb))
	mkdir -p $(STAGING)
	cd dist && cp -R --parents $(DIST:dist/%=%) "$(CURDIR)/$(STAGING)"
	cp -R $(wildcard README.md docs LICENSE-*) $(STAGING)
	cd $(STAGING) && $(call checksums,*) > ../SHA256SUMS && mv ../SHA256SUMS .
	tar --create --sort=name --mtime=@$(or $(SOURCE_DATE_EPOCH),946684800) --owner=0 --group=0 \
		--numeric-owner --mode=go=u-w --use-compress-program='gzip -n' \
		--file=dist/$(RELEASE).tar.gz -C $(dir $(STAGING)) $(RELEASE)
	cd dist && $(call checksums,$(DIST:dist/%=%) $(RELEASE).tar.gz) > SHA256SUMS

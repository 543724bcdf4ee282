# The module under Debian's DKMS. It builds the module five times, so `make test` leaves it out.

.PHONY: dkms
dkms:
	tools/setup dkms
	$(MAKE) --no-print-directory dist/pmuboot_$(VERSION)_arm64.deb
	$(VENV)/pytest tests/linux/dkms.py $(PYTEST_ARGS)

# A kernel upgrade under every kind of boot script, of which `make test` takes two.

.PHONY: boot-scripts
boot-scripts:
	tools/setup test
	$(MAKE) --no-print-directory dist/pmuboot linux-guests
	EVERY_SCRIPT=1 $(VENV)/pytest tests/linux/test_script_linux.py $(PYTEST_ARGS)

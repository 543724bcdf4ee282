# The manual's page of commands, which is made from their help.

GUESTS += target/debug/pmuctl

target/debug/pmuctl: FORCE
	cargo build $(LOCKED) -p pmuctl --features manual

.PHONY: reference
reference: dist/pmuboot target/debug/pmuctl
	tools/setup lint
	$(VENV)/python tests/support/reference.py > target/commands.md
	mv target/commands.md docs/reference/commands.md

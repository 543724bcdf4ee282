# pmuboot against its peers: see docs/internals/benchmarks.md.

.PHONY: bench
bench:
	tools/setup bench
	$(MAKE) --no-print-directory dist/SHA256SUMS guests
	PYTHONPATH=tests/support $(VENV)/python -m bench $(BENCH_ARGS)

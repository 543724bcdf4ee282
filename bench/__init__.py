"""Measures pmuboot against its peers. docs/internals/benchmarks.md has the method."""

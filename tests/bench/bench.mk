# make bench       measure the table of docs/performance.md; BENCH_FLAGS=--help lists the choices
# make bench-wide  measure the other work on that page
.PHONY: bench bench-wide

bench: BENCH := run
bench-wide: BENCH := wide
bench bench-wide: setup
	@$(MAKE) $(SUBMAKE_FLAGS) all $(BUILD)/tests/bench/limits $(call environment,bench)
	PYTHONPATH=tests WASTE_BUILD=$(BUILD) $(call python,bench) -m bench.$(BENCH) $(BENCH_FLAGS)

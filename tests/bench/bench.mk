# make bench   measure every line of docs/performance.md; BENCH_FLAGS=--help lists the choices
.PHONY: bench

bench: setup
	@$(MAKE) $(SUBMAKE_FLAGS) all $(BUILD)/tests/bench/limits $(call environment,bench)
	PYTHONPATH=tests WASTE_BUILD=$(BUILD) $(call python,bench) -m bench.run $(BENCH_FLAGS)

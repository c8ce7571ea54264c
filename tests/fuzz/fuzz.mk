# make fuzz   runs each of FUZZ_TARGETS for FUZZ_SECONDS under ASan and UBSan; needs Clang
#
# An input that fails is left in build/fuzz/failed/. Once fixed, it belongs in findings/TARGET/.

FUZZ_TARGETS ?= container safetensors records tokenizer options schema replies database
FUZZ_SECONDS ?= 60
FUZZ_CC ?= clang
FUZZ_BUILD := build/fuzz
FUZZ_SEEDS := $(FUZZ_BUILD)/seeds
FUZZ_RUNS := $(addprefix fuzz-,$(FUZZ_TARGETS))
FUZZ_SOURCES := $(call sources,tests/fuzz tests/fuzz/targets)

.PHONY: fuzz fuzzer $(FUZZ_RUNS)

# Without the mutator it needs no libFuzzer, and tests/test_fuzz_seeds.py replays inputs with it.
$(BUILD)/tests/fuzz/replay: $(call objects,$(filter-out %/mutate.c,$(FUZZ_SOURCES)))
$(BUILD)/tests/fuzz/fuzzer: $(call objects,$(FUZZ_SOURCES))
$(BUILD)/tests/fuzz/replay $(BUILD)/tests/fuzz/fuzzer: $(EXT_OBJECTS) $(ENGINE_OBJECTS)
	$(CC) $^ $(ALL_LDFLAGS) $(LIBRARIES) -lsqlite3 -o $@

test-sql: $(BUILD)/tests/fuzz/replay

ifeq ($(BUILD),$(FUZZ_BUILD))
# The kernels have no branches worth steering by, and counting their loops would take the time.
$(filter-out $(BUILD)/engine/kernels/%,$(ENGINE_OBJECTS)) $(EXT_OBJECTS): \
	ALL_CFLAGS += -fsanitize=fuzzer-no-link
# With every check inlined into their unrolled loops, Clang takes minutes over each kernel set.
$(call objects,$(KERNEL_SET_SOURCES)): ALL_CFLAGS += -fno-sanitize=undefined \
	-mllvm -asan-instrumentation-with-call-threshold=0
# stb_image 2.27 shifts too far on a corrupt JPEG, and does not use the result.
$(BUILD)/engine/model/vision/decode.o: ALL_CFLAGS += -fno-sanitize=shift
$(BUILD)/tests/fuzz/main.o: ALL_CFLAGS += -DWITH_LIBFUZZER
$(BUILD)/tests/fuzz/fuzzer: ALL_LDFLAGS += -fsanitize=fuzzer
endif

fuzzer: setup
	@$(PACKAGES) install fuzz
	@$(MAKE) --no-print-directory $(FUZZ_BUILD)/tests/fuzz/fuzzer BUILD=$(FUZZ_BUILD) \
	    CC='$(FUZZ_CC)' SANITIZE=address,undefined CFLAGS='-O1 -gline-tables-only'

$(FUZZ_SEEDS): tests/fuzz/seeds.py $(TEST_MODELS) | $(EXTENSION)
	@$(RM) -r $@ $@.partial
	PYTHONPATH=tests $(call python,test) -m fuzz.seeds $@.partial $(TEST_MODELS)
	@mv $@.partial $@

fuzz: $(FUZZ_RUNS)

# The corpus grows from run to run. A shallow mutation keeps more inputs acceptable.
$(FUZZ_RUNS): fuzz-%: fuzzer $(FUZZ_SEEDS)
	@mkdir -p $(FUZZ_BUILD)/corpus/$* $(FUZZ_BUILD)/failed
	@FUZZ_TARGET=$* FUZZ_SEEDS=$(abspath $(FUZZ_SEEDS)) $(FUZZ_BUILD)/tests/fuzz/fuzzer \
	    -max_total_time=$(FUZZ_SECONDS) -max_len=8192 -len_control=0 -mutate_depth=2 -timeout=60 \
	    -artifact_prefix=$(FUZZ_BUILD)/failed/$*- $(FUZZ_BUILD)/corpus/$* \
	    $(FUZZ_SEEDS)/$* $(wildcard tests/fuzz/findings/$*) > $(FUZZ_BUILD)/$*.log 2>&1 || \
	    { grep -v '^#[0-9]' $(FUZZ_BUILD)/$*.log | tail -n 120; exit 1; }
	@echo "$*: $$(grep DONE $(FUZZ_BUILD)/$*.log)"

# make test-faults  hosts that link the library, fail its calls and use it from many threads
# make sweep        the whole of the fault injection, of which test-faults runs a sample
# make soak         SOAK="SECONDS [CORES]", by default for half an hour
#
# They need Linux, for /proc and the linker's --wrap.

.PHONY: test-faults sweep soak

ifeq ($(SYSTEM),linux)
FAULTS := $(BUILD)/tests/faults
FAULT_TESTS := $(addprefix $(FAULTS)/,sweep lifetime soak)
WRAPPED := $(shell sed -n 's/^WRAP.\([a-z_]*\),.*/\1/p' tests/faults/intercept.c)
SOAK ?= 1800

$(FAULT_TESTS): %: %.o $(FAULTS)/host.o $(FAULTS)/intercept.o $(BUILD)/libwaste.a
	$(CC) $(filter %.o,$^) $(BUILD)/libwaste.a $(WRAPPED:%=-Wl,--wrap=%) $(ALL_LDFLAGS) -lsqlite3 -lm -o $@

$(FAULTS)/sweep: $(FAULTS)/points.o $(FAULTS)/scenarios.o
$(FAULTS)/lifetime: | $(EXTENSION)
$(FAULTS)/lifetime.o: ALL_CFLAGS += -DEXTENSION='"$(EXTENSION)"'

test-faults: $(FAULT_TESTS) $(TEST_MODELS)
	@for test in $(FAULT_TESTS); do $$test || exit; done

sweep: $(FAULTS)/sweep $(TEST_MODELS)
	$< paths

soak: $(FAULTS)/soak $(TEST_MODELS)
	$< $(SOAK)
endif

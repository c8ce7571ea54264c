# make        the extension, the static library and the command, in build/
# make demo   download a small model and answer a SELECT
# make test   run the tests
# make bench  measure speed
#
# SANITIZE=address,undefined or SANITIZE=thread builds into a folder of its own.

comma := ,
BUILD ?= build$(if $(SANITIZE),/$(subst $(comma),-,$(SANITIZE)))
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
SOURCE_FLAGS := -std=gnu11 -D_GNU_SOURCE -Iengine -I$(BUILD)
# Without contraction, a float expression gives the same bits wherever it is inlined.
ALL_CFLAGS = $(SOURCE_FLAGS) $(WARNINGS) -fPIC -fvisibility=hidden -ffp-contract=off \
	-fno-math-errno -pthread -MMD -MP $(SANITIZE_FLAGS) $(CPPFLAGS) $(CFLAGS)
ALL_LDFLAGS = -pthread $(SANITIZE_FLAGS) $(LDFLAGS)

sources = $(sort $(wildcard $(addsuffix /*.c,$(1))))
objects = $(patsubst %.c,$(BUILD)/%.o,$(1))

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PHONY: all clean

include engine/os/os.mk engine/kernels/kernels.mk

ENGINE_SOURCES := $(call sources,engine/* engine/model/* engine/text/* $(SYSTEM_FOLDERS)) \
	$(KERNEL_SET_SOURCES)
ENGINE_OBJECTS := $(call objects,$(ENGINE_SOURCES))

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) -c $< -o $@

# With every internal name visible, for the tests.
$(BUILD)/engine.a: $(ENGINE_OBJECTS)
	$(RM) $@
	$(AR) qcs $@ $^

$(BUILD)/tests/%$(EXE): tests/%.c $(BUILD)/engine.a
	@mkdir -p $(@D)
	$(CC) $(ALL_CFLAGS) $< $(BUILD)/engine.a $(ALL_LDFLAGS) $(LIBRARIES) -o $@

clean:
	$(RM) -r build

-include ext/ext.mk $(if $(filter windows,$(SYSTEM)),,ext/cli/cli.mk) ext/install.mk
-include tests/tests.mk tests/bench/bench.mk tests/fuzz/fuzz.mk tests/cross/cross.mk
-include tests/faults/faults.mk
-include $(shell find $(BUILD) -name '*.d' -not -path '*/site-packages/*' -type f 2>/dev/null)

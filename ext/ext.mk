# The loadable extension and the static library. On Linux both are one object, in which the engine,
# the extension and their libraries are already linked and every name but the public ones is local.

OBJCOPY ?= objcopy
SOURCE_FLAGS += -Iext
EXT_OBJECTS := $(call objects,$(call sources,ext ext/core ext/rows ext/sessions))
MIGRATIONS := $(sort $(wildcard sql/[0-9]*.sql))

all: $(EXTENSION) $(BUILD)/libwaste.a

# A string literal for each file. The folder is a prerequisite so that a removal is noticed.
$(BUILD)/migrations.inc: $(MIGRATIONS) sql
	@mkdir -p $(@D)
	for file in $(MIGRATIONS); do sed 's/[\\"]/\\&/g; s/.*/"&\\n"/' $$file; echo ,; done > $@

$(BUILD)/ext/core/schema.o: $(BUILD)/migrations.inc

ifeq ($(SYSTEM),linux)
LINKED := $(BUILD)/waste.o
else
LINKED := $(ENGINE_OBJECTS) $(EXT_OBJECTS)
endif

$(BUILD)/waste.o: $(ENGINE_OBJECTS) $(EXT_OBJECTS)
	$(CC) -r -nostdlib $^ $(LDFLAGS) $(filter-out -lm,$(LIBRARIES)) -o $@
	$(OBJCOPY) --wildcard -G 'waste_*' -G sqlite3_waste_init $@

# Never unloaded: the budget and the models belong to the process, not to one connection.
$(BUILD)/waste0.so: $(LINKED)
	$(CC) -shared -Wl,-z,defs,-z,nodelete,--exclude-libs,ALL $< $(ALL_LDFLAGS) -lm -o $@

$(BUILD)/waste0.dylib: $(LINKED)
	$(CC) -dynamiclib -Wl,-install_name,@rpath/$(@F) $^ $(ALL_LDFLAGS) $(LIBRARIES) -o $@

$(BUILD)/waste0.dll: ext/waste0.def $(LINKED)
	$(CC) -shared $^ $(ALL_LDFLAGS) $(LIBRARIES) -o $@

$(BUILD)/libwaste.a: $(LINKED)
	$(RM) $@
	$(AR) qcs $@ $^

# The `waste` command: libwaste.a, the system's SQLite, and whichever optional libraries are here.

# `make WITHOUT="libcurl libedit"` leaves out libraries that are installed.
found = $(filter-out $(WITHOUT),$(shell pkg-config --exists $(1) 2>/dev/null && echo $(1)))
CLI_PACKAGES := $(foreach package,libcurl libcrypto libmicrohttpd libedit,$(call found,$(package)))
with = $(if $(filter-out $(CLI_PACKAGES),$(1)),,$(2))

CLI_FOLDERS := ext/cli ext/cli/core $(call with,libcurl libcrypto,ext/cli/pull) \
	$(call with,libmicrohttpd libcrypto,ext/cli/serve)
CLI_OBJECTS := $(call objects,$(call sources,$(CLI_FOLDERS)))
CLI_FLAGS := $(call with,libcurl libcrypto,-DWITH_PULL) $(call with,libedit,-DWITH_EDITING) \
	$(call with,libmicrohttpd libcrypto,-DWITH_SERVE) \
	$(if $(CLI_PACKAGES),$(shell pkg-config --cflags $(CLI_PACKAGES)))
CLI_LIBRARIES := -lsqlite3 $(if $(CLI_PACKAGES),$(shell pkg-config --libs $(CLI_PACKAGES)))

all: $(BUILD)/waste
lint-c: $(CLI_OBJECTS:.o=.tidied)

$(BUILD)/ext/cli/%: ALL_CFLAGS += $(CLI_FLAGS)

# Its name changes when a library comes or goes, which rebuilds the command.
CLI_STAMP := $(BUILD)/ext/cli/with$(subst $() ,,$(addprefix -,$(CLI_PACKAGES)))
$(CLI_OBJECTS): $(CLI_STAMP)
$(CLI_STAMP):
	@mkdir -p $(@D) && $(RM) $(@D)/with* && touch $@

# libwaste.a hides the engine's buffers, errors and JSON, so the command has copies from engine.a.
$(BUILD)/waste: $(CLI_OBJECTS) $(BUILD)/libwaste.a $(BUILD)/engine.a
	$(CC) $^ $(ALL_LDFLAGS) $(LIBRARIES) $(CLI_LIBRARIES) -o $@

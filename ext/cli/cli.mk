# The `waste` command: libwaste.a and the system's SQLite. It loads its other libraries when it
# needs them, so only their headers matter here. WITHOUT="libcurl libedit" leaves some out.

found = $(filter-out $(WITHOUT),$(shell pkg-config --atleast-version=$(2) $(1) 2>/dev/null && echo $(1)))
CLI_PACKAGES := $(strip $(call found,libcurl,7.85) $(call found,libcrypto,3) \
	$(call found,libmicrohttpd,0.9.74) $(call found,libedit,3))
with = $(if $(filter-out $(CLI_PACKAGES),$(1)),,$(2))
package_flags = $(if $(CLI_PACKAGES),$(shell pkg-config $(1) $(CLI_PACKAGES)))

CLI_FOLDERS := ext/cli ext/cli/core $(call with,libcurl libcrypto,ext/cli/pull) \
	$(call with,libmicrohttpd libcrypto,ext/cli/serve)
CLI_OBJECTS := $(call objects,$(call sources,$(CLI_FOLDERS)))
CLI_FLAGS := $(addprefix -DWITH_,$(CLI_PACKAGES)) $(call package_flags,--cflags)
CLI_LIBRARIES := -lsqlite3 -ldl \
	$(patsubst -L%,-Wl$(comma)-rpath$(comma)%,$(call package_flags,--libs-only-L))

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

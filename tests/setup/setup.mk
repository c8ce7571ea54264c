# make setup  install the system packages that are missing
# make demo   set up, build, download a small model and answer a SELECT
#
# A target that installs packages goes on in a second make, which can then find them.

.PHONY: setup demo

PACKAGES = CC='$(CC)' CPPFLAGS='$(CPPFLAGS)' sh tests/setup/packages.sh
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell getconf _NPROCESSORS_ONLN))

setup:
	@$(PACKAGES) install build command run

# Names every missing package before the compiler stumbles on the first.
$(call objects,$(ENGINE_SOURCES) $(call sources,ext ext/*)): | $(BUILD)/packages-checked
$(BUILD)/packages-checked:
	@$(PACKAGES) check build
	@mkdir -p $(@D) && touch $@

DEMO_REPOSITORY := HuggingFaceTB/SmolLM2-135M-Instruct
DEMO_MODEL := build/models/$(notdir $(DEMO_REPOSITORY))

# Pulled once, so that the demo then works offline. The weights are the last file to arrive.
$(DEMO_MODEL)/model.safetensors: | $(BUILD)/waste
	@$(BUILD)/waste pull $(DEMO_REPOSITORY) $(DEMO_MODEL) >/dev/null

demo: setup
	@echo Building
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all $(DEMO_MODEL)/model.safetensors
	@printf '%s\n' ".load $(BUILD)/waste0" "SELECT waste_attach('$(DEMO_MODEL)');" \
	    "SELECT waste_generate('What is the capital of Italy?');" | sqlite3 -bail -echo

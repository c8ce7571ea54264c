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
DEMO_FILES := $(addprefix $(DEMO_MODEL)/, \
	config.json generation_config.json tokenizer.json tokenizer_config.json model.safetensors)

$(DEMO_FILES):
	@echo "Downloading $(DEMO_REPOSITORY): $(@F)"
	@curl --fail --location --progress-bar --retry 3 --continue-at - --create-dirs \
	    --output $@.partial https://huggingface.co/$(DEMO_REPOSITORY)/resolve/main/$(@F)
	@mv $@.partial $@

demo: setup
	@echo Building
	@$(MAKE) $(SUBMAKE_FLAGS) --silent all $(DEMO_FILES)
	@printf '%s\n' ".load $(BUILD)/waste0" "SELECT waste_attach('$(DEMO_MODEL)');" \
	    "SELECT waste_generate('What is the capital of Italy?');" | sqlite3 -bail -echo

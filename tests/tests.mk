# make test      the C tests, then the SQL tests; PYTEST_FLAGS="-m slow" runs the long ones
# make oracle    rewrite the goldens, and compare with transformers, tokenizers and tiktoken
# make lint      clang-format, clang-tidy, ruff and mypy
# make format    reformat everything
# make coverage  the lines that `make test` runs
#
# Python packages go into environments under build/. TEST_PYTHON names one to use instead.

include tests/setup/setup.mk

.PHONY: test test-c test-sql oracle lint lint-python lint-c lint-tools format coverage

# The Python with a dependency group of pyproject.toml, and the file that says it is ready.
python = $(or $(TEST_PYTHON),build/venv/$(1)/bin/python)
environment = $(if $(TEST_PYTHON),,build/venv/$(1)/ready)

.PRECIOUS: build/venv/%/ready
build/venv/%/ready: pyproject.toml
	@$(PACKAGES) install python
	python3 -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet 'pip>=25.1'
	$(@D)/bin/python -m pip install --quiet --group $*
	@touch $@

TEST_MODELS := build/models/tiny
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%$(EXE), \
	$(filter-out $(LEFT_OUT),$(wildcard tests/unit/*_test.c)))
# Programs that the Python tests run, to reach what SQL does not show.
PROBES := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_probe.c))
C_FILES := $(shell find engine ext tests -name '*.[ch]')

$(TEST_MODELS): $(wildcard tests/support/*.py tests/support/*/*.py) | $(call environment,test)
	@$(RM) -r $@ $@.partial
	PYTHONPATH=tests $(call python,test) -m support.models $@.partial
	@mv $@.partial $@

test: setup
	@$(MAKE) $(SUBMAKE_FLAGS) all $(UNIT_TESTS) $(PROBES) $(FAULT_TESTS) $(TEST_MODELS)
	@$(MAKE) --no-print-directory -j1 test-c test-faults test-sql

test-c: $(UNIT_TESTS) $(TEST_MODELS)
	@passed=0; failed=0; for test in $(UNIT_TESTS); do \
	    if WASTE_TEST_MODELS=$(TEST_MODELS) $(EMULATOR) $$test; then passed=$$((passed + 1)); \
	    else failed=$$((failed + 1)); echo "FAILED $$test"; fi; \
	done; echo "C: $$passed passed, $$failed failed"; test $$failed = 0

# Python and the shell are not instrumented, so they need GCC's runtime loaded ahead of them. It
# must find the C++ runtime there too, or the first exception of a Python module aborts.
runtime = $(shell $(CC) -print-file-name=$(1))
SANITIZED_HOST = $(if $(findstring address,$(SANITIZE)),ASAN_OPTIONS=detect_leaks=0 \
	LD_PRELOAD='$(call runtime,libasan.so) $(call runtime,libstdc++.so.6)')

test-sql: all $(PROBES) $(call environment,test)
	$(SANITIZED_HOST) WASTE_BUILD=$(BUILD) $(call python,test) -m pytest $(PYTEST_FLAGS)

oracle: all $(PROBES) $(call environment,oracle)
	PYTHONPATH=tests $(call python,oracle) -m oracle.write_goldens
	WASTE_BUILD=$(BUILD) $(call python,oracle) -m pytest $(PYTEST_FLAGS) \
	    tests/test_families.py $(wildcard tests/oracle/test_*.py)

lint: lint-tools
	@$(MAKE) $(SUBMAKE_FLAGS) --keep-going lint-python lint-c

lint-tools: setup
	@$(PACKAGES) install lint

lint-python: $(call environment,lint)
	$(call python,lint) -m ruff format --check
	$(call python,lint) -m ruff check
	$(call python,lint) -m mypy

# A file is checked again when its object changes, which covers the headers that it includes.
TIDIED := $(patsubst %.c,$(BUILD)/%.tidied,$(ENGINE_SOURCES) $(call sources,ext ext/*))
$(BUILD)/%.tidied: %.c $(BUILD)/%.o .clang-tidy
	clang-tidy --quiet $< -- $(filter-out -MMD -MP,$(ALL_CFLAGS))
	@touch $@

lint-c: $(TIDIED)
	@clang-format --dry-run --Werror $(C_FILES)

format: lint-tools $(call environment,lint)
	@clang-format -i $(C_FILES)
	$(call python,lint) -m ruff check --fix-only --quiet
	$(call python,lint) -m ruff format

# Atomic counters would make the kernels' inner loops crawl. Counts there are approximate.
build/coverage/engine/kernels/%: ALL_CFLAGS += -O2 -fprofile-update=single

coverage: $(call environment,lint)
	@mkdir -p build/coverage && find build/coverage -name '*.gcda' -delete
	$(MAKE) test BUILD=build/coverage LDFLAGS=--coverage \
	    CFLAGS='-O1 -g --coverage -fprofile-update=atomic'
	$(call python,lint) -m gcovr --filter engine/ --filter ext/ --txt - \
	    --gcov-ignore-parse-errors all \
	    --html-single-page --html-details build/coverage/index.html build/coverage

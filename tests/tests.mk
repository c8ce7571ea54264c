# make test      the C tests, then the SQL tests; PYTEST_FLAGS="-m slow" runs the long ones
# make oracle    compare with transformers, tokenizers and tiktoken, and rewrite the goldens
# make lint      clang-format, clang-tidy, ruff and mypy
# make format    reformat everything
# make coverage  the lines that `make test` runs
#
# Python packages go into environments under build/. TEST_PYTHON names one to use instead.

.PHONY: test test-c test-sql oracle lint format coverage

# The environment with a dependency group of pyproject.toml, and the file that says it is ready.
python = $(or $(TEST_PYTHON),build/venv/$(1)/bin/python)
environment = $(if $(TEST_PYTHON),,build/venv/$(1)/ready)

build/venv/%/ready: pyproject.toml
	python3 -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet 'pip>=25.1'
	$(@D)/bin/python -m pip install --quiet --group $*
	touch $@

TEST_MODELS := build/models/tiny
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
C_FILES = $(shell find engine ext tests -name '*.[ch]')
PYTEST = WASTE_BUILD=$(BUILD) $(call python,$(1)) -m pytest $(PYTEST_FLAGS)

$(TEST_MODELS): $(wildcard tests/support/*.py tests/support/*/*.py) | $(call environment,test)
	$(RM) -r $@ $@.partial
	PYTHONPATH=tests $(call python,test) -m support.models $@.partial
	mv $@.partial $@

test: test-c test-sql

test-c: $(UNIT_TESTS) $(TEST_MODELS)
	@passed=0; failed=0; for test in $(UNIT_TESTS); do \
	    if WASTE_TEST_MODELS=$(TEST_MODELS) $$test; then passed=$$((passed + 1)); \
	    else failed=$$((failed + 1)); echo "FAILED $$test"; fi; \
	done; echo "C: $$passed passed, $$failed failed"; test $$failed = 0

test-sql: all $(call environment,test)
	$(call PYTEST,test)

oracle: all $(call environment,oracle)
	$(call PYTEST,oracle) tests/oracle

lint: $(call environment,lint)
	clang-format --dry-run --Werror $(C_FILES)
	$(call python,lint) -m ruff format --check
	$(call python,lint) -m ruff check
	$(call python,lint) -m mypy

format: $(call environment,lint)
	clang-format -i $(C_FILES)
	$(call python,lint) -m ruff check --fix-only --quiet
	$(call python,lint) -m ruff format

# Formatters and linters.

# $(call find_files,TESTS) lists the project's own files that pass the tests of find(1).
find_files = $(sort $(shell find $(wildcard .ci debian deps examples packaging patches src tests) \
	\( -name node_modules -o -name corpus -o -path debian/freshet-server -o -path debian/freshet-sentinel \
	-o -path debian/freshet-preflight \) -prune -o -type f \( $(1) \) -print))
scripts_for = $(shell grep -lsE '^.!.*\b$(1)$$' $(call find_files,-perm -u+x ! -name redis-server) /dev/null)

C_FILES = $(call find_files,-name '*.[ch]')
SHELL_FILES = $(sort $(call scripts_for,(ba)?sh) $(call find_files,-name '*.sh'))
PYTHON_FILES = $(sort $(call scripts_for,python3) $(call find_files,-name '*.py'))

lint: ## clang-format, clang-tidy, shellcheck, flake8, mypy and the layer check
	@$(INSTALL_PACKAGES) $(BUILD_PACKAGES) test lint
	+@$(SUBMAKE) --keep-going --output-sync lint-format lint-layers lint-shell lint-python lint-tidy

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

.SECONDEXPANSION:
lint-layers: $$(TEST_OBJECTS)
	@.ci/check-layers
	@.ci/check-cycles $(TEST_BUILD)

lint-shell:
	@shellcheck --external-sources --source-path=SCRIPTDIR $(SHELL_FILES)

lint-python:
	@/usr/bin/python3 -m flake8 $(PYTHON_FILES)
	@/usr/bin/python3 -m mypy $(PYTHON_FILES)

# clang-tidy also reports clang's own -Wall -Wextra. A file is checked again only when it or a header has changed.
TIDY_SOURCES := $(SOURCES) $(wildcard tests/*/*.c examples/*.c)
lint-tidy: $(TIDY_SOURCES:%.c=build/tidy/%.ok)

build/tidy/%.ok: %.c .clang-tidy
	@mkdir -p $(@D)
	@$(CC) $(OWN_CPPFLAGS) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	@clang-tidy --quiet $< -- $(OWN_CPPFLAGS) $(OWN_CFLAGS) -fno-caret-diagnostics
	@touch $@

format: ## reformat the C files
	clang-format -i $(C_FILES)

.PHONY: lint lint-format lint-layers lint-shell lint-python lint-tidy format
-include $(TIDY_SOURCES:%.c=build/tidy/%.d)

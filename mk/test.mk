# Unit tests, fuzz corpus replay, the server suite, and the flavours that run them.

# Linking with LTO would compile the library again for each test program, so those get objects of their own.
ifeq ($(filter -flto%,$(CFLAGS)),)
TEST_BUILD := $(BUILD)
else
TEST_BUILD := $(BUILD)/no-lto
$(TEST_BUILD)/%.o: %.c $(BUILD)/compile-flags
	@mkdir -p $(@D)
	$(call step,CC  )$(COMPILE) -fno-lto -MMD -MP -c -o $@ $<
endif

TEST_OBJECTS := $(SOURCES:%.c=$(TEST_BUILD)/%.o)

TEST_SOURCES := $(sort $(wildcard tests/unit/*.c tests/fuzz/*.c))
UNIT_TESTS := $(patsubst %.c,$(TEST_BUILD)/%,$(filter %_test.c,$(TEST_SOURCES)))
FUZZ_TESTS := $(patsubst %.c,$(TEST_BUILD)/%,$(filter %_fuzz.c,$(TEST_SOURCES)))

# The server without its main, and the tests' support code. A program takes from it only what it needs; the main of
# tests/fuzz/replay.c serves the fuzz targets that are linked without libFuzzer.
LIBRARY := $(TEST_BUILD)/libfreshet.a
LIBRARY_SOURCES := $(filter-out %/main.c %_test.c %_fuzz.c,$(SOURCES) $(TEST_SOURCES))

$(LIBRARY): $(LIBRARY_SOURCES:%.c=$(TEST_BUILD)/%.o) $(BUILD)/link-flags
	$(call step,AR  )rm -f $@ && $(AR) rcsT $@ $(filter %.o,$^)

$(UNIT_TESTS) $(FUZZ_TESTS): %: %.o $(LIBRARY)
	$(call step,LINK)$(LINK) -fno-lto -o $@ $^ $(LIBS) -lcmocka

$(TEST_SOURCES:%.c=$(TEST_BUILD)/%.o): | test-packages
test-packages:
	@$(CHECK_PACKAGES) test

RUN_TESTS = tests/run --server $(abspath $(SERVER)) $(TESTFLAGS)

test: ## install what is missing, build, and run the tests (TESTFLAGS='--junit results.xml')
	@$(INSTALL_PACKAGES) $(BUILD_PACKAGES) optional test
	+@$(SUBMAKE) check

check: $(SERVER) $(UNIT_TESTS) $(FUZZ_TESTS) ## the same, but never install
	@$(RUN_TESTS) $(UNIT_TESTS) $(FUZZ_TESTS) tests/server tests/cases

test-unit: $(SERVER) $(UNIT_TESTS) ## only the unit tests
	@$(RUN_TESTS) $(UNIT_TESTS)

test-fuzz: $(SERVER) $(FUZZ_TESTS) ## only replay the fuzz corpus
	@$(RUN_TESTS) $(FUZZ_TESTS)

# $(call flavour,NAME) runs make again, building into build/NAME.
flavour = $(SUBMAKE) BUILD=build/$(1) SERVER=build/$(1)/redis-server
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
# An object keeps the pointer to its value straight after its key, where the leak checker would not look.
export LSAN_OPTIONS ?= use_unaligned=1
export ASAN_OPTIONS ?= allocator_may_return_null=1

test-sanitizers: ## the tests under ASan and UBSan
	+@$(call flavour,asan) MALLOC=libc CFLAGS='$(SANITIZE)' test

# Forked children leave by _exit, and write their counts only if __gcov_dump is linked in.
coverage: ## line coverage of src/ under the tests; fails below 90%
	@$(INSTALL_PACKAGES) coverage
	@[ ! -d build/coverage ] || find build/coverage -name '*.gcda' -delete
	+@$(call flavour,coverage) CFLAGS='-O0 -g --coverage -fprofile-update=atomic' LDFLAGS=-Wl,-u,__gcov_dump test
	gcovr --filter src/ --fail-under-line 90 --html-details build/coverage/index.html --txt - build/coverage/src

FUZZ_SECONDS ?= 60
FUZZ_NAMES := $(patsubst tests/fuzz/%_fuzz.c,%,$(filter %_fuzz.c,$(TEST_SOURCES)))

fuzz: $(FUZZ_NAMES:%=fuzz-%) ## run every fuzz target for FUZZ_SECONDS; fuzz-NAME runs one

fuzzers:
	@$(INSTALL_PACKAGES) build test fuzz
	+@$(call flavour,fuzz) CC=clang MALLOC=libc CFLAGS='$(SANITIZE) -fsanitize=fuzzer-no-link' LDFLAGS=-fsanitize=fuzzer \
		$(patsubst %,build/fuzz/tests/fuzz/%_fuzz,$(or $(filter $(FUZZ_NAMES),$(MAKECMDGOALS:fuzz-%=%)),$(FUZZ_NAMES)))

# New inputs and findings go to build/fuzz, so the corpus in the tree stays small.
$(FUZZ_NAMES:%=fuzz-%): fuzz-%: fuzzers
	@mkdir -p build/fuzz/corpus/$*
	build/fuzz/tests/fuzz/$*_fuzz -max_total_time=$(FUZZ_SECONDS) -timeout=20 -artifact_prefix=build/fuzz/$*- \
		$(FUZZFLAGS) build/fuzz/corpus/$* tests/fuzz/corpus/$*

.PHONY: test check test-packages test-unit test-fuzz test-sanitizers coverage fuzz fuzzers $(FUZZ_NAMES:%=fuzz-%)
-include $(patsubst %.c,$(TEST_BUILD)/%.d,$(SOURCES) $(TEST_SOURCES))

# The tests with I/O threads, and under ThreadSanitizer.

THREADED := $(TESTFLAGS) --io-threads 3

test-threads: ## the server suite, the long crash test and the TLS tests, with I/O threads
	+@$(SUBMAKE) TESTFLAGS='$(THREADED)' check
	+@$(SUBMAKE) TESTFLAGS='$(THREADED)' test-crashes
	+@$(SUBMAKE) TESTFLAGS='$(THREADED)' test-tls

# Those in which connections change hands, replies are held, or other threads work.
TSAN_TESTS ?= $(addprefix tests/server/,io_threads.test modules.test clients.test connections.test unread.test tls.test \
	script_debugger.test crashes.test replication/confirm.test)

test-tsan: ## TSAN_TESTS with I/O threads, under ThreadSanitizer
	+@$(call flavour,tsan) MALLOC=libc CFLAGS='-Og -g1 -fsanitize=thread' all
	@TSAN_OPTIONS=allocator_may_return_null=1:atexit_sleep_ms=0 \
		tests/run --server $(abspath build/tsan/redis-server) $(THREADED) $(TSAN_TESTS)

.PHONY: test-threads test-tsan

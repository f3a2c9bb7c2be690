# Suites that take longer than `make test`, or need a stock Redis.

test-interop: $(SERVER) ## with Debian's Redis as master, replica and Sentinel (STOCK_SERVER=PATH picks another)
	@$(RUN_TESTS) tests/interop

SEEDS ?= 50

test-equality: $(SERVER) ## the random equality tests, with each of the seeds 1 to SEEDS
	@for seed in $$(seq $(SEEDS)); do \
		$(RUN_TESTS) --seed $$seed tests/server/equality.test tests/server/vocabulary.test || exit; \
	done

.PHONY: test-interop test-equality

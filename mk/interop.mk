# Suites that take longer than `make test`, or need a stock Redis.

test-interop: $(SERVER) ## with Debian's Redis as master, replica and Sentinel (STOCK_SERVER=PATH picks another)
	@$(RUN_TESTS) tests/interop

# Debian 12 has no Redis 8.8, the reference for the newer stream commands. tests/interop/streams.test looks here for one.
redis-8.8: build/redis-8.8/bin/redis-server ## install Redis 8.8 under build/, from conda-forge (needs micromamba)

build/redis-8.8/bin/redis-server:
	micromamba create --yes --quiet --prefix $(abspath build/redis-8.8) --channel conda-forge redis-server=8.8.0

SEEDS ?= 50

test-equality: $(SERVER) ## the random equality tests, with each of the seeds 1 to SEEDS
	@for seed in $$(seq $(SEEDS)); do \
		$(RUN_TESTS) --seed $$seed tests/server/equality.test tests/server/vocabulary.test || exit; \
	done

.PHONY: test-interop redis-8.8 test-equality

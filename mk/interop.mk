# Suites that take longer than `make test`, or need a stock Redis.

test-interop: $(SERVER) ## with Debian's Redis as master, replica and Sentinel (STOCK_SERVER=PATH picks another)
	@$(RUN_TESTS) tests/interop

test-tls: $(SERVER) ## the cases and the replication and handover tests, also with Debian's Redis, under TLS
	@$(RUN_TESTS) --tls tests/cases tests/server/replication tests/server/sentinel/handover.test \
		tests/interop/replication.test

# Debian 12 has none of these. Tests look for them under build/. Redis 6.2 has 5.0's files, bus and replication.
PEER_BUILDS := redis-6.2 redis-8.8 valkey-9.1
peers: $(PEER_BUILDS:%=build/%/bin) build/redisearch ## install Redis 6.2, Redis 8.8 and Valkey 9.1 under build/, from conda-forge (needs micromamba)

# Unpacked, since installing it would bring Debian's Redis and start it.
build/redisearch:
	mkdir -p $@.part && cd $@.part && apt-get download -qq redis-redisearch && dpkg-deb --extract *.deb . && rm *.deb
	mv $@.part $@

build/%/bin:
	micromamba create --yes --quiet --prefix $(abspath build/$*) --channel conda-forge $(subst -,-server=,$*)

SEEDS ?= 50

test-cold: $(SERVER) ## the stream, model, equality and crash tests with every closed block compressed and on disk
	@$(RUN_TESTS) --cold tests/cases/stream* tests/cases/history.cases tests/server/stream*.test \
		$(addprefix tests/server/,$(addsuffix .test,history queues queue_model equality crashes migrate_streams))

test-equality: $(SERVER) ## the random equality and queue tests, with each of the seeds 1 to SEEDS
	@for seed in $$(seq $(SEEDS)); do \
		$(RUN_TESTS) --seed $$seed tests/server/equality.test tests/server/vocabulary.test tests/server/queue_model.test || exit; \
	done

test-compare: $(SERVER) ## a million random commands against Redis 8.8, and a replica below 8.8 and Valkey
	@for seed in $$(seq 10); do \
		STEPS=25000 $(RUN_TESTS) --seed $$seed tests/interop/later_commands.test || exit; \
	done

.PHONY: test-cold test-compare test-interop test-tls peers test-equality

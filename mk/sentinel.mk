# Sentinel's long runs. Outside `make test`, for their length and because they measure time.

SIMULATION_SEEDS ?= 1500
SENTINEL_SIMULATION = $(filter %/sentinel_simulation_test,$(UNIT_TESTS))

test-sentinel: ## about 10,000 simulated failovers, 100 real ones under load, and CPU beside Redis 8.8 (needs `make peers`)
	+@$(SUBMAKE) all $(SENTINEL_SIMULATION)
	@SIMULATION_SEEDS=$(SIMULATION_SEEDS) $(RUN_TESTS) --verbose --timeout 900 $(SENTINEL_SIMULATION) tests/soak/sentinel.test

.PHONY: test-sentinel

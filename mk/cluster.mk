# A cluster to try things on, and the cluster tests that are too long for `make test`.

CLUSTER_PORT ?= 7000
SIM_NODES ?= 1000

cluster: ## run three masters and three replicas, on ports from CLUSTER_PORT (7000), until Ctrl-C
	@$(INSTALL_PACKAGES) $(BUILD_PACKAGES) optional test
	+@$(SUBMAKE) all
	@examples/cluster $(abspath $(SERVER)) $(CLUSTER_PORT)

test-cluster: ## the simulation with SEEDS seeds and with SIM_NODES (1000) nodes, and 20 real nodes under failures and big moves
	@$(INSTALL_PACKAGES) $(BUILD_PACKAGES) optional test
	+@$(SUBMAKE) all $(TEST_BUILD)/tests/unit/cluster_sim_test
	SIM_SEEDS=$(SEEDS) SIM_NODES=$(SIM_NODES) $(TEST_BUILD)/tests/unit/cluster_sim_test
	@$(RUN_TESTS) --verbose --jobs 1 --timeout 900 tests/soak/cluster.test

.PHONY: cluster test-cluster

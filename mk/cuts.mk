# The long run of failovers in network namespaces. `make test` plays a few rounds.

CUT_ROUNDS ?= 200

test-cuts: ## 200 rounds of partitions, kills and wipes under Sentinel, and 50 in a cluster (CUT_ROUNDS)
	@$(INSTALL_PACKAGES) $(BUILD_PACKAGES) optional test
	+@$(SUBMAKE) all
	@tests/cuts/play $(SERVER) --rounds $(CUT_ROUNDS)
	@tests/cuts/play $(SERVER) --rounds $$((($(CUT_ROUNDS) + 3) / 4)) --cluster

.PHONY: test-cuts

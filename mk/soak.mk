# A long run under maxmemory. Outside `make test`, for its length.

SOAK_SECONDS ?= 600

soak: ## mixed load under maxmemory for SOAK_SECONDS (600); fails if memory creeps or leaks
	@$(INSTALL_PACKAGES) $(BUILD_PACKAGES) test
	+@$(SUBMAKE) all
	@SOAK_SECONDS=$(SOAK_SECONDS) $(RUN_TESTS) --verbose --timeout $$(($(SOAK_SECONDS) + 120)) tests/soak/soak.test

.PHONY: soak

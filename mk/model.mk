# The model of confirmed writes.

test-model: ## check the takeover's model with spin (MODELFLAGS=--long for the larger searches)
	@$(INSTALL_PACKAGES) model
	@tests/model/check $(MODELFLAGS)

.PHONY: test-model

# The alert rules and the dashboard of examples/monitoring.

test-alerts: ## check the alert rules with promtool, and see them fire in a real Prometheus
	@$(INSTALL_PACKAGES) $(BUILD_PACKAGES) test alerts
	+@$(SUBMAKE) all
	@tests/run --server $(SERVER) $(TESTFLAGS) tests/monitoring/alerts.test

.PHONY: test-alerts

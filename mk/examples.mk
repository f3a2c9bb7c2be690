# The reference consumer, which the scenario tests and the demo run. All flavours share one build of it.

CONSUMER := build/examples/consumer

$(CONSUMER): examples/consumer.c | test-packages
	@mkdir -p $(@D)
	$(call step,CC  )$(CC) -Wall -Wextra $(if $(WERROR),-Werror) -O2 -g -o $@ $< -lhiredis

examples: $(CONSUMER) ## build the reference consumer

check: $(CONSUMER)

demo: ## show what heavy trimming and a failover lose, without and with the settings that prevent it
	@$(INSTALL_PACKAGES) $(BUILD_PACKAGES) optional test
	+@$(SUBMAKE) all examples
	@examples/demo $(abspath $(SERVER)) $(CONSUMER)
	@echo
	@examples/failover_demo.py $(abspath $(SERVER))

.PHONY: examples demo

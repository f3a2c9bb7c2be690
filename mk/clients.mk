# Real client libraries against the server. Outside `make test`, since most of them come from npm.

NODE_MODULES := tests/clients/node_modules/.package-lock.json

test-clients: ## small real jobs with redis-py, Celery, ioredis, node-redis, BullMQ, Keyv, Socket.IO and Sidekiq, also in a cluster
	@$(INSTALL_PACKAGES) $(BUILD_PACKAGES) test clients
	+@$(SUBMAKE) all $(NODE_MODULES)
	@$(RUN_TESTS) tests/clients/clients.test tests/clients/cluster.test

$(NODE_MODULES): tests/clients/package-lock.json
	cd tests/clients && npm ci --ignore-scripts --omit=optional --no-audit --no-fund

.PHONY: test-clients

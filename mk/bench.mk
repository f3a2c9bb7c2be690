# The benchmark; docs/performance.md describes it.

bench: ## run the benchmark beside what `make peers` has installed (PEERS='PATH ...' BENCHFLAGS='--only xadd* --rounds 5')
	+@$(SUBMAKE) all
	tests/bench/run --save build/bench.json $(BENCHFLAGS) Freshet=$(SERVER) $(PEERS)

.PHONY: bench

# The two history fixes; see patches/README.md.

test-patches: ## revert each of patches/ in a scratch copy, and see its test fail
	+@MAKE='$(SUBMAKE)' patches/tool check

refresh-patches: ## fit patches/ to the present source
	@patches/tool refresh

.PHONY: test-patches refresh-patches

# The long forms of the crash and disk-fault tests. `make test` runs short ones.

CRASHES ?= 1000

test-crashes: $(SERVER) ## CRASHES kills and power cuts under load, and every kind of disk fault at every operation
	@CRASHES=$(CRASHES) DISK_FAULTS='once lasting die' $(RUN_TESTS) tests/server/crashes.test tests/server/disk_faults.test

.PHONY: test-crashes

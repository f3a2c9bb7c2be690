#include "exec/gates.h"

#include <stdio.h>

#define ERR_SNAPSHOT_FAILED                                                                                            \
    "MISCONF Redis is configured to save RDB snapshots, but it is currently not able to persist on disk. Commands "    \
    "that may modify the data set are disabled, because this instance is configured to report errors during writes "   \
    "if RDB snapshotting fails (stop-writes-on-bgsave-error option). Please check the Redis logs for details about "   \
    "the RDB error."

unsigned gates_closed;

static char aof_refusal[160];

void gate_set(gate which, bool closed) {
    gates_closed = closed ? gates_closed | which : gates_closed & ~(unsigned)which;
    if (db_expiry_mode != EXPIRY_IGNORE) db_expiry_mode = gate_expiry_mode();
}

void gate_set_aof_error(int error) {
    snprintf(aof_refusal, sizeof aof_refusal, "MISCONF Errors writing to the AOF file: %s", strerror(error));
    gate_set(GATE_AOF_FAILED, error != 0);
}

bool gate_snapshot_stops_writes(void) {
    return gate_is_closed(GATE_SNAPSHOT_FAILED) && settings.stop_writes_on_bgsave_error && settings.save_count &&
           !settings.save_is_implied;
}

const char *gate_disk_refusal(void) {
    if (role_is_replica()) return NULL;
    if (gate_snapshot_stops_writes()) return ERR_SNAPSHOT_FAILED;
    return gate_is_closed(GATE_AOF_FAILED) ? aof_refusal : NULL;
}

const char *gate_write_refusal(void) {
    if (role_is_replica()) {
        return settings.replica_read_only ? "READONLY You can't write against a read only replica." : NULL;
    }
    if (gate_disk_refusal()) return gate_disk_refusal();
    return gate_is_closed(GATE_TOO_FEW_REPLICAS) ? "NOREPLICAS Not enough good replicas to write." : NULL;
}

#include "cmd/streams/stream_slices.h"

#include "base/clock.h"
#include "exec/pause.h"
#include "repl/replicas.h"

enum { FAR_BEHIND_BYTES = 16 << 20, SHARE_OF_LIMIT = 4, LOOK_AGAIN_MS = 5 };

static bool a_replica_is_far_behind(void) {
    const output_limit *limit = &settings.client_output_buffer_limit[CLASS_REPLICA];
    int64_t most = FAR_BEHIND_BYTES;
    if (limit->hard_bytes) most = min_i64(most, limit->hard_bytes / SHARE_OF_LIMIT);
    if (limit->soft_bytes) most = min_i64(most, limit->soft_bytes / SHARE_OF_LIMIT);
    return replicas_most_unsent() > (size_t)most;
}

int64_t stream_slices_go_on(void) {
    if (likely(!blocking_has_unfinished())) return NEVER;
    if (pause_is_on() || a_replica_is_far_behind()) return clock_now() + LOOK_AGAIN_MS;
    blocking_go_on();
    return clock_now();
}

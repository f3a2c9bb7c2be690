/* For redeliver-on-close: which connections have read as a consumer, and when the last of them closed. Only a master
 * keeps this, and only in memory, so a restart or a promotion closes all. */
#pragma once

#include "broker/ref.h"

typedef struct {
    bool is_connected;
    int64_t closed_at;
    /* For broker/retry: the lapse that it has acted on, and how far through the consumer's entries it has got. */
    int64_t lapsed_at;
    stream_id next;
    bool is_settled;
} lease;

/* The consumer's, made if need be. */
lease *lease_of(const stream_ref *ref, stream_group *g, const stream_consumer *consumer);
/* The connection has read as that consumer. The stream is visited `grace_ms` after the last such closes. */
void lease_take(const stream_ref *ref, stream_group *g, const stream_consumer *consumer, client *c, int64_t grace_ms);
void lease_forget(const stream_group *g, const stream_consumer *consumer);

/* Whether the group has any that are not void. */
bool leases_are_kept(const stream_group *g);
/* When this server stops being a master. */
void leases_void_all(void);

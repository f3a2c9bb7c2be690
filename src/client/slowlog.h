/* The slow log. */
#pragma once

#include "client/client.h"

typedef struct {
    chain link;
    uint64_t id;
    int64_t at_seconds, duration_us;
    slice *argv; /* shortened, as slowlog-entry-* say */
    size_t argc;
    char *address, *client_name;
} slowlog_entry;

void slowlog_setup(void);

static inline bool slowlog_wants(int64_t duration_us) {
    return settings.slowlog_log_slower_than >= 0 && duration_us >= settings.slowlog_log_slower_than;
}
/* Keeps a command of `source`. The caller has hidden its secret words. */
void slowlog_add(const client *source, const slice *argv, size_t argc, int64_t duration_us);

size_t slowlog_length(void);
/* From newest to oldest: pass NULL for the first. NULL past the end. */
const slowlog_entry *slowlog_next(const slowlog_entry *newer);
void slowlog_reset(void);

/* The slow log. */
#pragma once

#include "exec/call.h"

typedef struct {
    chain link;
    uint64_t id;
    int64_t at_seconds, duration_us;
    slice *argv; /* shortened: at most 32 words of about 128 bytes */
    size_t argc;
    char *address, *client_name;
} slowlog_entry;

void slowlog_setup(void);

/* Keeps the command if it took at least slowlog-log-slower-than. */
void slowlog_consider(const call *c, int64_t duration_us);

size_t slowlog_length(void);
/* From newest to oldest: pass NULL for the first. NULL past the end. */
const slowlog_entry *slowlog_next(const slowlog_entry *newer);
void slowlog_reset(void);

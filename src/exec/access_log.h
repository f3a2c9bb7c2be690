/* The ACL log: recent denials, newest first. One that repeats within a minute is counted in its earlier entry. */
#pragma once

#include "client/client.h"
#include "exec/access.h"

typedef struct {
    chain link;
    uint64_t id, count;
    int64_t created_at, updated_at;
    denial_reason reason;
    const char *context; /* "toplevel", "multi" or "lua" */
    buf object, user_name, client_line;
} access_log_entry;

extern int64_t access_log_max_len;
/* By reason, since CONFIG RESETSTAT. */
extern uint64_t access_denials[DENIED_CERTIFICATE + 1];

/* `c` is the client that was denied, which may be a script's. Long names are cut. */
void access_log_add(const client *c, denial_reason reason, slice object, slice user_name);
/* Drops the oldest entries until at most that many are left. */
void access_log_trim(size_t most);

/* Through access_log_entry.link, oldest first. */
const chain *access_log_entries(void);
size_t access_log_count(void);

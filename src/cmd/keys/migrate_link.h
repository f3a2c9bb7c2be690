/* MIGRATE's connections to its targets: cached, and used with blocking calls that time out. */
#pragma once

#include "base/buf.h"
#include "resp/reader.h"
#include "wire/wire.h"

typedef struct {
    char *host;
    int port;
    wire wire;
    int64_t used_at_us;
    int64_t timeout_ms; /* the longest silence */
    int64_t selected_db;
    buf input;
    size_t consumed;
} migrate_link;

/* A cached connection that is still open, or a new one. On failure it returns NULL and appends the error reply. */
migrate_link *migrate_link_get(slice host, int port, int64_t timeout_ms, buf *problem);
void migrate_link_close(migrate_link *link);

bool migrate_link_send(migrate_link *link, slice bytes);
/* The next reply, whose text is valid until the link is used again. */
bool migrate_link_read(migrate_link *link, resp_item *reply);

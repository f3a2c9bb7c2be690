/* MIGRATE as in 5.0: each value goes as one RESTORE, and the server waits for the target meanwhile. */
#pragma once

#include "base/buf.h"
#include "db/db.h"

/* What a MIGRATE asks for, but for its keys. */
typedef struct {
    slice host;
    int port;
    slice credentials[2];
    size_t credential_count;
    int64_t db, timeout_ms;
    bool copy, replace;
} migrate_terms;

/* The keys must exist. The first error goes into `problem`, as a whole reply. */
void migrate_whole(const migrate_terms *terms, database *db, const slice *keys, size_t count, buf *problem);

/* For any way of sending. */
/* AUTH; `words` has room for three. Returns how many there are, or 0 if none is needed. */
size_t migrate_auth_words(const migrate_terms *terms, slice *words);
/* As RESTORE takes it. */
int64_t migrate_ttl_of(const database *db, const object *o);
/* Deletes a key that the target has confirmed. */
void migrate_remove(database *db, slice key);
#define MIGRATE_TARGET_ERROR "ERR Target instance replied with error: "

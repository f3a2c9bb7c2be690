/* The directory in which Redis 7 and later keep an append-only file in several parts. */
#pragma once

#include "base/buf.h"

/* All zero is empty. */
typedef struct {
    char **paths; /* in the order of replay */
    size_t count;
} aof_parts;

/* Reads a manifest. On failure it gives the cause in `problem`. Free `parts` either way. */
bool aof_parts_read(aof_parts *parts, const char *manifest_path, buf *problem);
void aof_parts_free(aof_parts *parts);

/* These concern `appenddirname`, and the files in it that are named after `appendfilename`. */
bool aof_directory_exists(void);
const char *aof_directory_manifest(buf *path);
/* Renames it, so that Redis 7 cannot come back to stale data. Logs what happened. */
bool aof_directory_retire(void);

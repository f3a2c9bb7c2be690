/* The snapshot file: saving it in the foreground and the background, save points, and loading it. */
#pragma once

#include "persist/replication.h"

/* One that a replica or a restart is about to read stays in the page cache. */
typedef enum { SNAPSHOT_FOR_LATER, SNAPSHOT_READ_SOON } snapshot_use;

/* Both log the cause of a failure. Saving cancels a background save. */
bool snapshots_save(snapshot_use use);
/* On failure the live data is untouched. */
bool snapshots_load(const char *path, const rdb_load_options *options, rdb_summary *summary);
/* Loads `dbfilename` at start-up, and tells replication where it was taken. */
bool snapshots_load_at_start(void);

/* Asks for a background save as soon as no child is running. */
void snapshots_schedule(void);
/* Stops a background save, if one is running. */
void snapshots_cancel(void);
/* The data as it is now needs no saving. */
void snapshots_mark_clean(void);
int64_t snapshots_last_save_time(void);

void snapshots_tick(void);
void snapshots_info(buf *out);

typedef struct {
    uint64_t saved_in_foreground, last_loaded_keys, last_expired_keys;
} snapshot_counters;
extern snapshot_counters snapshots_stats;

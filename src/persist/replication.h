/* What persistence and replication need from each other. The wiring connects the two. */
#pragma once

#include "os/file.h"
#include "rdb/snapshot.h"

/* Any member may be NULL. */
typedef struct {
    /* Asked as each snapshot is begun, perhaps in the child. False if this server has no position. */
    bool (*position)(rdb_position *position);
    /* The snapshot that was loaded at start-up had a position. */
    void (*position_loaded)(const rdb_position *position);
    /* Called every few milliseconds during a long load, so that links can be kept alive. */
    void (*loading)(void);
} persist_replication_hooks;

void persist_set_replication_hooks(persist_replication_hooks hooks);

/* Starts a background save; no child may be running. False, with the cause logged, if the fork failed. Otherwise
 * `ended`, unless NULL, is called once; if the save `succeeded`, `dbfilename` is its file. */
bool persist_start_snapshot(void (*ended)(bool succeeded));

/* Writes a whole snapshot, with position and scripts, to a blocking descriptor. For a child process. */
bool persist_write_snapshot(int fd);

/* Replaces the data with a master's snapshot, received into `draft`, answering -LOADING meanwhile. If it is sound, it
 * cancels any child, installs the data, commits, and starts the snapshot and the AOF afresh. If not, it logs
 * the cause and returns false with nothing changed. Either way the draft is used up. Never call it during a yield. */
bool persist_adopt_snapshot(file_draft *draft, rdb_summary *summary);

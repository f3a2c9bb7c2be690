/* Snapshots and the append-only file, as the rest of the server sees them. */
#pragma once

#include "exec/feature.h"

extern const feature persist_feature;

/* Loads the data at start-up, answering -LOADING meanwhile, and opens the AOF. False, with the cause logged, if the
 * server must not start. */
bool persist_load(void);

/* After FLUSHALL: stops a background save, and with save points, saves. */
void persist_after_flushall(void);

/* DEBUG RELOAD and DEBUG LOADAOF. They return NULL or the error reply. */
const char *persist_reload_snapshot(bool saves_first);
const char *persist_reload_aof(void);

size_t persist_buffer_bytes(void);

/* If the program's name is that of a check tool, runs it and exits. */
void persist_run_check_tool(int argc, char **argv);

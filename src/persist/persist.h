/* Snapshots and the append-only file, as the rest of the server sees them. */
#pragma once

#include "base/buf.h"

/* Registers SAVE, BGSAVE, BGREWRITEAOF and LASTSAVE, and the hooks of their settings. */
void persist_setup(void);

/* Loads the data at start-up, answering -LOADING meanwhile, and opens the AOF. False, with the cause logged, if the
 * server must not start. */
bool persist_load(void);

/* Writes the AOF buffer, and syncs it as the policy demands. Call it before any output leaves: if `appendfsync always`
 * cannot be honoured, it closes the connections whose replies would confirm a write. */
void persist_flush(void);

/* Save points, automatic rewrites, finished children, recovery from faults. Call it `hz` times a second. */
void persist_tick(void);

typedef enum { SHUTDOWN_AS_CONFIGURED, SHUTDOWN_SAVE, SHUTDOWN_NOSAVE } shutdown_saving;
/* Stops a child, syncs the AOF and saves. False if the server must keep running. */
bool persist_shutdown(shutdown_saving saving);

/* After FLUSHALL: stops a background save, and with save points, saves. */
void persist_after_flushall(void);

/* DEBUG RELOAD and DEBUG LOADAOF. They return NULL or the error reply. */
const char *persist_reload_snapshot(void);
const char *persist_reload_aof(void);

/* The lines of INFO persistence, each ending in CRLF. */
void persist_info(buf *out);
void persist_reset_stats(void);
size_t persist_buffer_bytes(void);

/* If the program's name is that of a check tool, runs it and exits. */
void persist_run_check_tool(int argc, char **argv);

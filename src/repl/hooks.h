/* What replication needs from persistence and from connections, which stand on its row, and what it offers them. */
#pragma once

#include "client/client.h"
#include "os/file.h"
#include "wire/wire.h"

enum { REPL_ID_DIGITS = 40 };

/* A point in a master's command stream, and the database that the stream has selected there. */
typedef struct {
    char id[REPL_ID_DIGITS + 1];
    uint64_t offset;
    int db;
} repl_position;

/* What a master's snapshot says of its sender. */
typedef struct {
    int db; /* selected by the stream that follows, or -1 */
    int major_version;
} repl_snapshot_origin;

typedef struct {
    /* Starts a background save to dbfilename. If it returns true, `done` is called once, later. */
    bool (*save_in_background)(void (*done)(bool ok));
    /* Writes a whole snapshot. It is called in a child process. */
    bool (*write_snapshot)(int fd);
    /* Replaces all data with the snapshot in `draft`, which it uses up. On failure it logs the cause and changes
     * nothing. It serves the event loop meanwhile. */
    bool (*load_snapshot)(file_draft *draft, repl_snapshot_origin *origin);
    /* Makes a client of a connected socket, with `unread` as its first input. */
    client *(*adopt_socket)(wire *w, uint32_t flags, slice unread);
    /* The count of bytes received, to which snapshots add. */
    uint64_t *input_bytes;
} repl_hooks;

/* Set once, at start-up. */
extern repl_hooks repl_wired;

/* The position that the data has now, for a snapshot to record. False if this server takes no part in replication. */
bool repl_current_position(repl_position *position);
/* The position recorded in the snapshot that was loaded at start-up. A replica asks its master to go on from there. */
void repl_resume(const repl_position *position);
/* Call it often during a load, so that the master does not take this replica for dead. */
void repl_report_progress(void);

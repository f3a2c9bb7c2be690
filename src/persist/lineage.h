/* Which of the snapshot and the append-only file holds the later data.
 *
 * Each snapshot notes the log that stood beside it, by its size and last bytes, and whether its data came after that
 * log's. So the choice survives a copy of the folder, and a clock that is set back. Only for another server's snapshot,
 * or a log that is not the noted one, is there nothing to go by but times. */
#pragma once

#include "base/buf.h"

typedef enum {
    LINEAGE_AS_CONFIGURED,
    LINEAGE_SNAPSHOT_IS_LATER,      /* although `appendonly` is on */
    LINEAGE_LOG_IS_LATER,           /* although it is off */
    LINEAGE_SNAPSHOT_MAY_HAVE_MORE, /* than the log, which is loaded as configured */
    LINEAGE_UNRELATED               /* each has writes that the other lacks */
} lineage_verdict;

/* Once, at start-up. `log_is_free` is false if another server holds the log. */
lineage_verdict lineage_judge(bool log_is_free);

/* The data holds all that the log has now. */
void lineage_log_is_ours(void);
/* After a change of `dir`, or none. */
void lineage_follow_dir(void);

/* Keeps a log that the data did not come from under another name. */
void lineage_before_replacing_log(void);
/* Gives a file that is about to be replaced the further name NAME.superseded, in place of an earlier one. Logs the
 * outcome. */
bool lineage_keep_copy(const char *name);

/* Replaces the content of `note` with what a snapshot that begins now says of the log. */
void lineage_write_note(buf *note);

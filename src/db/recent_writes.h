/* The mark of the latest write to each key, so that a read need not wait for writes to other keys. Keys share places
 * by their hash, which can only make a read wait more. */
#pragma once

#include "db/journal.h"

extern commit_mark *recent_writes;

void recent_writes_start(void);
void recent_writes_stop(void);
static inline bool recent_writes_are_kept(void) { return recent_writes != NULL; }

/* For the journal: the running command has changed this key, or any key. */
void recent_writes_note(slice key);
void recent_writes_note_all(void);

commit_mark recent_writes_mark(slice key);

#include "db/recent_writes.h"

#include "base/mem.h"

enum { PLACES = 1 << 15 };

commit_mark *recent_writes;
static commit_mark of_all_keys;

void recent_writes_start(void) {
    recent_writes = mem_zalloc(PLACES * sizeof *recent_writes);
    of_all_keys = journal.mark;
    journal_listen_for(SIGNAL_RECENT, true);
}

void recent_writes_stop(void) {
    journal_listen_for(SIGNAL_RECENT, false);
    mem_free(recent_writes);
    recent_writes = NULL;
}

/* A command takes its mark only with its first effect, which may never come. */
void recent_writes_note(slice key) { recent_writes[db_hash(key) % PLACES] = journal.committed_mark + 1; }
void recent_writes_note_all(void) { of_all_keys = journal.committed_mark + 1; }

commit_mark recent_writes_mark(slice key) {
    commit_mark noted = recent_writes[db_hash(key) % PLACES];
    if (noted < of_all_keys) noted = of_all_keys;
    return noted < journal.mark ? noted : journal.mark;
}

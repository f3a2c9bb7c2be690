#include "cmd/keys/notes.h"

#include "rdb/notes.h"

bool notes_replay(call *c) {
    found_notes found;
    if (!notes_in_echo(c->argv[1], &found)) return false;
    bool of_value = found.type != TYPE_LIMIT;
    object *o = of_value ? db_write(c->db, found.key) : NULL;
    const char *problem = notes_apply(&found, o, &live_keyspace);
    if (problem) {
        call_failf(c, "ERR Unsupported %s", problem);
        return true;
    }
    if (of_value && !o) {
        call_fail(c, ERR_NO_SUCH_KEY);
        return true;
    }
    if (o) db_noted(c->db, o);
    journal_record(c->db, found.key, o && notes_of_type(found.type)->trip_watches ? SIGNAL_WATCH : 0, 0, NULL, 1);
    reply_ok(c->reply);
    return true;
}

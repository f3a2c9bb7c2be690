#include "cmd/keys/migrate_whole.h"

#include "base/clock.h"
#include "base/log.h"
#include "cluster/cluster.h"
#include "cmd/keys/migrate_link.h"
#include "db/journal.h"
#include "exec/payload_wait.h"
#include "rdb/payload.h"

enum { SEND_BATCH = 64 << 10 };

typedef struct {
    const migrate_terms *terms;
    migrate_link *link;
    buf commands, *problem;
} migration;

size_t migrate_auth_words(const migrate_terms *terms, slice *words) {
    words[0] = SLICE("AUTH");
    memcpy(words + 1, terms->credentials, sizeof terms->credentials);
    return terms->credential_count ? 1 + terms->credential_count : 0;
}

int64_t migrate_ttl_of(const database *db, const object *o) {
    int64_t expiry = db_expiry(db, o);
    return expiry == NO_EXPIRY ? 0 : max_i64(expiry, clock_now() + 1) - clock_now();
}

void migrate_remove(database *db, slice key) {
    object *o = db_find_raw(db, key);
    if (!o) return;
    db_delete(db, o);
    journal_changed(db, key, EVENT_GENERIC, "del", 1);
    journal_effect_words(db, WORDS(SLICE("DEL"), key));
    if (settings.cluster_enabled) cluster_note_departure();
}

static bool fail_link(migration *m, const char *doing) {
    if (!m->problem->len) buf_printf(m->problem, "IOERR error or timeout %s to target instance", doing);
    if (wire_has_problem(&m->link->wire)) log_notice("MIGRATE failed %s: %s", doing, wire_error(&m->link->wire));
    migrate_link_close(m->link);
    m->link = NULL;
    return false;
}

static bool send_commands(migration *m) {
    bool sent = migrate_link_send(m->link, buf_slice(&m->commands));
    m->commands.len = 0;
    return sent || fail_link(m, "writing");
}

/* Whether the target's next answer is a success. */
static bool target_agrees(migration *m) {
    resp_item reply;
    if (!migrate_link_read(m->link, &reply)) return fail_link(m, "reading");
    if (reply.kind == RESP_STATUS) return true;
    if (!m->problem->len) {
        buf_add_text(m->problem, MIGRATE_TARGET_ERROR);
        buf_add_slice(m->problem, reply.kind == RESP_ERROR ? reply.text : SLICE("the reply is not a status"));
    }
    return false;
}

/* Each answer is awaited, so that no key can land in the wrong database. */
static bool prepare_target(migration *m) {
    slice auth[3];
    size_t auth_count = migrate_auth_words(m->terms, auth);
    if (auth_count) {
        resp_add_command(&m->commands, auth, auth_count);
        if (!send_commands(m) || !target_agrees(m)) return false;
    }
    if (m->terms->db >= 0 && m->terms->db == m->link->selected_db) return true;
    resp_add_array(&m->commands, 2);
    resp_add_bulk(&m->commands, SLICE("SELECT"));
    resp_add_bulk_int(&m->commands, m->terms->db);
    if (!send_commands(m) || !target_agrees(m)) return false;
    m->link->selected_db = m->terms->db;
    return true;
}

static void add_restore(migration *m, const database *db, slice key) {
    const object *o = db_find_raw(db, key);
    buf payload = payload_of(o);
    resp_add_array(&m->commands, m->terms->replace ? 5 : 4);
    resp_add_bulk(&m->commands, settings.cluster_enabled ? SLICE("RESTORE-ASKING") : SLICE("RESTORE"));
    resp_add_bulk(&m->commands, key);
    resp_add_bulk_int(&m->commands, migrate_ttl_of(db, o));
    resp_add_bulk(&m->commands, buf_slice(&payload));
    if (m->terms->replace) resp_add_bulk(&m->commands, SLICE("REPLACE"));
    buf_free(&payload);
}

static bool read_values(const database *db, const slice *keys, size_t count, buf *problem) {
    fetch_begin(false);
    for (size_t i = 0; i < count; i++) payloads_announce_value(db_find_raw(db, keys[i]));
    if (fetch_end() == FETCH_DONE) return true;
    buf_add_text(problem, payloads_error());
    return false;
}

void migrate_whole(const migrate_terms *terms, database *db, const slice *keys, size_t count, buf *problem) {
    migration m = {terms, migrate_link_get(terms->host, terms->port, terms->timeout_ms, problem), .problem = problem};
    bool is_sound = m.link && read_values(db, keys, count, problem) && prepare_target(&m);
    for (size_t i = 0; is_sound && i < count; i++) {
        add_restore(&m, db, keys[i]);
        if (m.commands.len >= SEND_BATCH || i + 1 == count) is_sound = send_commands(&m);
    }
    for (size_t i = 0; is_sound && i < count && m.link; i++) {
        if (target_agrees(&m) && !terms->copy) migrate_remove(db, keys[i]);
    }
    buf_free(&m.commands);
}

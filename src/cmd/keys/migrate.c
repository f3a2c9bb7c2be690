#include "cmd/keys/migrate.h"

#include "base/log.h"
#include "base/mem.h"
#include "cluster/cluster.h"
#include "cmd/keys/migrate_link.h"
#include "rdb/payload.h"

enum { KEY_WORD = 3, FIRST_OPTION_AT = 6, DEFAULT_TIMEOUT_MS = 1000, SEND_BATCH = 64 << 10 };

typedef struct {
    bool copy, replace;
    const slice *credentials, *keys;
    size_t credential_count, key_count;
    int64_t db, timeout_ms;

    slice *present; /* those of the keys that exist */
    size_t present_count;
    migrate_link *link;
    buf problem; /* the first error, which is the reply */
} migration;

static size_t credentials_after(slice option) { return slice_is(option, "auth2") ? 2 : slice_is(option, "auth"); }

void migrate_find_keys(const slice *argv, size_t argc, key_visitor *visitor) {
    size_t first = KEY_WORD, end = KEY_WORD + 1;
    for (size_t at = FIRST_OPTION_AT; at < argc && !argv[KEY_WORD].len; at += 1 + credentials_after(argv[at])) {
        if (!slice_is(argv[at], "keys")) continue;
        first = at + 1;
        end = argc;
        break;
    }
    for (size_t at = first; at < end; at++) key_visit(visitor, at, KEY_TAKEN_FROM);
}

void migrate_hide_secrets(slice *argv, size_t argc) {
    command_hide_after(argv, argc, FIRST_OPTION_AT, "auth2", 2);
    command_hide_after(argv, argc, FIRST_OPTION_AT, "auth", 1);
}

static bool parse_arguments(call *c, migration *m) {
    *m = (migration){.keys = &c->argv[KEY_WORD], .key_count = 1};
    for (size_t at = FIRST_OPTION_AT; at < c->argc; at++) {
        if (arg_is(c, at, "copy")) {
            m->copy = true;
        } else if (arg_is(c, at, "replace")) {
            m->replace = true;
        } else if (credentials_after(c->argv[at]) && at + credentials_after(c->argv[at]) < c->argc) {
            m->credentials = &c->argv[at + 1];
            m->credential_count = credentials_after(c->argv[at]);
            at += m->credential_count;
        } else if (!arg_is(c, at, "keys")) {
            return call_fail(c, ERR_SYNTAX);
        } else if (c->argv[KEY_WORD].len) {
            return call_fail(c, "ERR When using MIGRATE KEYS option, the key argument must be set to the empty string");
        } else {
            m->keys = c->argv + at + 1;
            m->key_count = c->argc - at - 1;
            break;
        }
    }
    if (!arg_int(c, 5, &m->timeout_ms) || !arg_int(c, 4, &m->db)) return false;
    if (m->timeout_ms <= 0) m->timeout_ms = DEFAULT_TIMEOUT_MS;
    return true;
}

static bool fail_link(migration *m, const char *doing) {
    if (!m->problem.len) buf_printf(&m->problem, "IOERR error or timeout %s to target instance", doing);
    if (wire_has_problem(&m->link->wire)) log_notice("MIGRATE failed %s: %s", doing, wire_error(&m->link->wire));
    migrate_link_close(m->link);
    m->link = NULL;
    return false;
}

/* Sends and empties `commands`. */
static bool send_commands(migration *m, buf *commands) {
    bool sent = migrate_link_send(m->link, buf_slice(commands));
    commands->len = 0;
    return sent || fail_link(m, "writing");
}

/* Whether the target's next answer is a success. */
static bool target_agrees(migration *m) {
    resp_item reply;
    if (!migrate_link_read(m->link, &reply)) return fail_link(m, "reading");
    if (reply.kind == RESP_STATUS) return true;
    if (!m->problem.len) {
        buf_add_text(&m->problem, "ERR Target instance replied with error: ");
        buf_add_slice(&m->problem, reply.kind == RESP_ERROR ? reply.text : SLICE("the reply is not a status"));
    }
    return false;
}

/* Each answer is awaited, so that no key can land in the wrong database. */
static bool prepare_target(migration *m, buf *commands) {
    if (m->credentials) {
        resp_add_array(commands, 1 + m->credential_count);
        resp_add_bulk(commands, SLICE("AUTH"));
        for (size_t i = 0; i < m->credential_count; i++) resp_add_bulk(commands, m->credentials[i]);
        if (!send_commands(m, commands) || !target_agrees(m)) return false;
    }
    if (m->db >= 0 && m->db == m->link->selected_db) return true;
    resp_add_array(commands, 2);
    resp_add_bulk(commands, SLICE("SELECT"));
    resp_add_bulk_int(commands, m->db);
    if (!send_commands(m, commands) || !target_agrees(m)) return false;
    m->link->selected_db = m->db;
    return true;
}

static void add_restore(const call *c, const migration *m, slice key, buf *commands) {
    const object *o = db_find_raw(c->db, key);
    int64_t expiry = db_expiry(c->db, o);
    buf payload = payload_of(o);
    resp_add_array(commands, m->replace ? 5 : 4);
    resp_add_bulk(commands, settings.cluster_enabled ? SLICE("RESTORE-ASKING") : SLICE("RESTORE"));
    resp_add_bulk(commands, key);
    resp_add_bulk_int(commands, expiry == NO_EXPIRY ? 0 : max_i64(expiry, c->now + 1) - c->now);
    resp_add_bulk(commands, buf_slice(&payload));
    if (m->replace) resp_add_bulk(commands, SLICE("REPLACE"));
    buf_free(&payload);
}

static bool send_keys(const call *c, migration *m, buf *commands) {
    for (size_t i = 0; i < m->present_count; i++) {
        add_restore(c, m, m->present[i], commands);
        if (commands->len >= SEND_BATCH && !send_commands(m, commands)) return false;
    }
    return send_commands(m, commands);
}

/* A key goes only once the target has confirmed it. */
static void remove_confirmed(call *c, migration *m) {
    for (size_t i = 0; i < m->present_count && m->link; i++) {
        slice key = m->present[i];
        object *o = target_agrees(m) && !m->copy ? db_find_raw(c->db, key) : NULL;
        if (!o) continue;
        db_delete(c->db, o);
        journal_changed(c->db, key, EVENT_GENERIC, "del", 1);
        journal_effect_words(c->db, WORDS(SLICE("DEL"), key));
        if (settings.cluster_enabled) cluster_note_departure();
    }
}

static void transfer(call *c, migration *m) {
    uint64_t port;
    if (!num_parse_u64(c->argv[2], &port) || port > UINT16_MAX) {
        buf_add_text(&m->problem, "ERR Can't connect to target node: invalid port");
        return;
    }
    m->link = migrate_link_get(c->argv[1], (int)port, m->timeout_ms, &m->problem);
    buf commands = {0};
    if (m->link && prepare_target(m, &commands) && send_keys(c, m, &commands)) remove_confirmed(c, m);
    buf_free(&commands);
}

void migrate_command(call *c) {
    migration m;
    if (!parse_arguments(c, &m)) return;
    m.present = mem_realloc_array(NULL, m.key_count, sizeof *m.present);
    for (size_t i = 0; i < m.key_count; i++) {
        if (db_read(c->db, m.keys[i])) m.present[m.present_count++] = m.keys[i];
    }
    if (m.present_count) transfer(c, &m);
    if (m.problem.len) {
        reply_error_slice(c->reply, buf_slice(&m.problem));
    } else {
        reply_status(c->reply, m.present_count ? SLICE("OK") : SLICE("NOKEY"));
    }
    mem_free(m.present);
    buf_free(&m.problem);
}

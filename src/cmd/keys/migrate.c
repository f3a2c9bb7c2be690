#include "cmd/keys/migrate.h"

#include "base/arena.h"
#include "cmd/keys/stream_departure.h"
#include "exec/blocking.h"

enum { KEY_WORD = 3, FIRST_OPTION_AT = 6, DEFAULT_TIMEOUT_MS = 1000 };

typedef struct {
    slice *items;
    size_t count;
} key_list;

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

/* Sets the range of the words that are keys. */
static bool parse_arguments(call *c, migrate_terms *terms, size_t *first, size_t *end) {
    *terms = (migrate_terms){.host = c->argv[1], .credentials = {SLICE(""), SLICE("")}};
    for (size_t at = FIRST_OPTION_AT; at < c->argc; at++) {
        if (arg_is(c, at, "copy")) {
            terms->copy = true;
        } else if (arg_is(c, at, "replace")) {
            terms->replace = true;
        } else if (credentials_after(c->argv[at]) && at + credentials_after(c->argv[at]) < c->argc) {
            terms->credential_count = credentials_after(c->argv[at]);
            memcpy(terms->credentials, c->argv + at + 1, terms->credential_count * sizeof(slice));
            at += terms->credential_count;
        } else if (!arg_is(c, at, "keys")) {
            return call_fail(c, ERR_SYNTAX);
        } else if (c->argv[KEY_WORD].len) {
            return call_fail(c, "ERR When using MIGRATE KEYS option, the key argument must be set to the empty string");
        } else {
            *first = at + 1;
            *end = c->argc;
            break;
        }
    }
    if (!arg_int(c, 5, &terms->timeout_ms) || !arg_int(c, 4, &terms->db)) return false;
    if (terms->timeout_ms <= 0) terms->timeout_ms = DEFAULT_TIMEOUT_MS;
    return true;
}

/* Sorts the keys that exist by the way that they are to go. */
static bool choose_keys(call *c, size_t first, size_t end, key_list *whole, key_list *in_pieces) {
    whole->items = arena_array(slice, end - first);
    in_pieces->items = arena_array(slice, end - first);
    for (size_t at = first; at < end; at++) {
        const object *o = db_read(c->db, c->argv[at]);
        if (!o) continue;
        if (stream_is_departing(c->db, c->argv[at])) {
            return call_failf(c, "ERR the key '%.*s' is already being migrated", SLICE_ARGS(c->argv[at]));
        }
        key_list *list = stream_departs_in_pieces(o) && call_may_block(c) ? in_pieces : whole;
        list->items[list->count++] = c->argv[at];
    }
    return true;
}

static bool parse_port(call *c, int *port) {
    uint64_t number = 0;
    bool is_port = num_parse_u64(c->argv[2], &number) && number <= UINT16_MAX;
    *port = (int)number;
    return is_port || call_fail(c, "ERR Can't connect to target node: invalid port");
}

void migrate_command(call *c) {
    migrate_terms terms;
    size_t first = KEY_WORD, end = KEY_WORD + 1;
    key_list whole = {0}, in_pieces = {0};
    if (!parse_arguments(c, &terms, &first, &end) || !choose_keys(c, first, end, &whole, &in_pieces)) return;
    if (!whole.count && !in_pieces.count) {
        reply_status(c->reply, SLICE("NOKEY"));
        return;
    }
    if (!parse_port(c, &terms.port)) return;
    buf problem = {0};
    if (whole.count) migrate_whole(&terms, c->db, whole.items, whole.count, &problem);
    if (problem.len) {
        reply_error_slice(c->reply, buf_slice(&problem));
    } else if (in_pieces.count) {
        stream_depart(c, &terms, in_pieces.items, in_pieces.count, whole.count > 0);
    } else {
        reply_ok(c->reply);
    }
    buf_free(&problem);
}

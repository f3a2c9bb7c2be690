#include "cmd/keys/stream_arrival.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/random.h"
#include "base/slot.h"
#include "broker/visit.h"
#include "cmd/keys/expiry.h"
#include "db/due.h"
#include "exec/blocking.h"
#include "exec/exec.h"
#include "rdb/notes.h"
#include "repl/replicas.h"
#include "resp/request.h"
#include "stream/stream.h"

#define ERR_BUSY_KEY "BUSYKEY Target key name already exists."

enum { LANDING_TTL_MS = 120000, NAME_DIGITS = 16 };

typedef struct {
    chain link;
    uint64_t client_id;
    database *db;
    buf key, landing_key, unread;
    request_progress progress;
    bool replace;
    const stream *committed; /* only to compare */
} arrival;

static chain arrivals;

static arrival *arrival_of(const client *c) {
    chain_each (link, &arrivals) {
        if (container_of(link, arrival, link)->client_id == c->id) return container_of(link, arrival, link);
    }
    return NULL;
}

static stream *stream_with(const object *o, unsigned transit) {
    stream *s = o && o->type == TYPE_STREAM ? object_value(o) : NULL;
    return s && (s->transit & transit) ? s : NULL;
}

/* The landing key is left to its next visit, which deletes it when that may be done. */
static void end_arrival(arrival *a) {
    if (!a) return;
    stream *s = stream_with(db_find_raw(a->db, buf_slice(&a->landing_key)), STREAM_ARRIVING);
    if (s) {
        s->transit = 0;
        due_by(a->db, buf_slice(&a->landing_key), 0);
    }
    chain_remove(&a->link);
    buf_free(&a->key);
    buf_free(&a->landing_key);
    buf_free(&a->unread);
    mem_free(a);
}

void stream_arrivals_tick(void) {
    chain_each (link, &arrivals) {
        arrival *a = container_of(link, arrival, link);
        if (!client_by_id(a->client_id)) end_arrival(a);
    }
}

/* As from a log: no rule applies, and no monitor, subscriber or reader hears of it. */
static bool apply(call *c, const request *r) {
    static client loader;
    if (!loader.flags) client_init(&loader, NULL, CLIENT_AOF | CLIENT_AUTHENTICATED);
    loader.db = c->db;
    uint64_t errors = loader.reply.errors;
    exec_nested_quietly(&loader, r);
    slice answer = buf_slice(&loader.reply.out);
    loader.reply.out.len = 0;
    return loader.reply.errors == errors ||
           call_failf(c, "ERR Bad data format: %.*s", SLICE_ARGS(((slice){answer.ptr + 1, answer.len - 3})));
}

static bool apply_words(call *c, const slice *words, size_t count) {
    return apply(c,
                 &(request){words, count, .command = command_resolve(command_find_for_replay(words[0]), words, count)});
}

static void name_landing_key(arrival *a, slice key) {
    char digits[NUM_INT_SIZE], random[NAME_DIGITS + 1];
    slice tag = SLICE("0");
    for (uint64_t n = 0, slot = slot_of(key); settings.cluster_enabled && slot_of(tag) != slot; n++) {
        tag = (slice){digits, (size_t)(num_format_u64(digits, n) - digits)};
    }
    random_hex(random, NAME_DIGITS);
    buf_printf(&a->landing_key, STREAM_LANDING_PREFIX "{%.*s}%s", SLICE_ARGS(tag), random);
}

static void keep_alive(call *c, object *landing) {
    if (db_expiry(c->db, landing) > c->now + LANDING_TTL_MS / 2) return;
    db_set_expiry(c->db, landing, c->now + LANDING_TTL_MS);
    expiry_describe(c->db, object_key(landing), c->now + LANDING_TTL_MS);
}

static bool begin(call *c) {
    if (!slice_equal(c->argv[3], ARRIVAL_VERSION)) return call_fail(c, "ERR unknown version of RESTORE-STREAM");
    bool replace = arg_is(c, 4, "replace");
    if (!replace && !arg_is(c, 4, "new")) return call_fail(c, ERR_SYNTAX);
    if (!replace && db_write(c->db, c->argv[1])) return call_fail(c, ERR_BUSY_KEY);
    arrival *a = mem_alloc(sizeof *a);
    *a = (arrival){.client_id = c->client->id, .db = c->db, .replace = replace};
    chain_append(&arrivals, &a->link);
    buf_add_slice(&a->key, c->argv[1]);
    name_landing_key(a, c->argv[1]);
    slice name = buf_slice(&a->landing_key);
    if (!apply_words(c, WORDS(SLICE("XGROUP"), SLICE("CREATE"), name, SLICE(""), SLICE("0"), SLICE("MKSTREAM"))) ||
        !apply_words(c, WORDS(SLICE("XGROUP"), SLICE("DESTROY"), name, SLICE("")))) {
        return false;
    }
    object *landing = db_find_raw(c->db, name);
    ((stream *)object_value(landing))->transit = STREAM_ARRIVING;
    keep_alive(c, landing);
    reply_bulk(c->reply, name);
    return true;
}

typedef struct {
    key_visitor visitor;
    const slice *argv;
    slice allowed;
    bool strays;
} key_check;

static void check_key(key_visitor *visitor, size_t at, unsigned access) {
    (void)access;
    key_check *check = container_of(visitor, key_check, visitor);
    check->strays |= !slice_equal(check->argv[at], check->allowed);
}

/* The caller has been permitted one key, so nothing may reach another. */
static bool only_builds(const request *r, slice landing_key) {
    static const char *const builders[] = {"xadd",           "xclaim",     "xdel",  "xgroup|create",
                                           "xgroup|destroy", "xreadgroup", "xsetid"};
    if (!r->command || !command_arity_fits(r->command, r->argc)) return false;
    found_notes notes;
    if (strcmp(r->command->full_name, "echo") == 0) {
        return notes_in_echo(r->argv[1], &notes) && notes.type == TYPE_STREAM && slice_equal(notes.key, landing_key);
    }
    size_t i = 0;
    while (i < countof(builders) && strcmp(r->command->full_name, builders[i]) != 0) i++;
    key_check check = {{check_key}, r->argv, landing_key, false};
    command_visit_keys(r->command, r->argv, r->argc, &check.visitor);
    return i < countof(builders) && !check.strays;
}

static bool take_piece(call *c, arrival *a) {
    if (a->unread.len > (uint64_t)settings.client_query_buffer_limit || !buf_try_grow(&a->unread, c->argv[3].len)) {
        return call_fail(c, "ERR an entry is larger than client-query-buffer-limit");
    }
    buf_add_slice(&a->unread, c->argv[3]);
    request_args args = {0};
    size_t used = 0;
    bool is_sound = true;
    while (is_sound && used < a->unread.len) {
        request r = {.raw.ptr = a->unread.data + used};
        args.count = 0;
        request_status status =
            request_parse(slice_from(buf_slice(&a->unread), used), &REQUEST_UNLIMITED, &a->progress, &args, &r.raw.len);
        if (status == REQUEST_INCOMPLETE) break;
        if (status == REQUEST_ARRAY && args.count) {
            r.argv = args.items;
            r.argc = args.count;
            r.command = command_resolve(command_find_for_replay(r.argv[0]), r.argv, r.argc);
        }
        is_sound = only_builds(&r, buf_slice(&a->landing_key)) ? apply(c, &r) : call_fail(c, "ERR Bad data format");
        used += r.raw.len;
    }
    request_args_free(&args);
    if (!is_sound) return false;
    buf_drop_front(&a->unread, used);
    reply_int(c->reply, (int64_t)replicas_most_unsent());
    return true;
}

static bool commit(call *c, arrival *a, stream *s) {
    slice key = c->argv[1];
    int64_t length, ttl;
    if (!arg_int(c, 3, &length) || !arg_int(c, 4, &ttl)) return false;
    if (ttl < 0) return call_fail(c, "ERR Invalid TTL value, must be >= 0");
    if (a->unread.len || s->length != (uint64_t)length) return call_fail(c, "ERR the stream has not arrived whole");
    if (db_write(c->db, key) && !a->replace) return call_fail(c, ERR_BUSY_KEY);
    if (!apply_words(c, WORDS(SLICE("RENAME"), buf_slice(&a->landing_key), key))) return false;
    int64_t expiry = ttl ? saturating_add(c->now, ttl) : NO_EXPIRY;
    db_set_expiry(c->db, db_find_raw(c->db, key), expiry);
    ttl ? expiry_describe(c->db, key, expiry) : journal_effect_words(c->db, WORDS(SLICE("PERSIST"), key));
    journal_changed(c->db, key, EVENT_GENERIC, "restore", 1);
    s->transit = STREAM_UNTOUCHED;
    a->committed = s;
    reply_ok(c->reply);
    return true;
}

/* The source has not heard of the COMMIT in time, and keeps its copy. */
static void take_back(call *c, const arrival *a) {
    object *o = a && a->committed ? db_write(c->db, c->argv[1]) : NULL;
    if (!o || stream_with(o, STREAM_UNTOUCHED) != a->committed) return;
    db_delete(c->db, o);
    journal_changed(c->db, c->argv[1], EVENT_GENERIC, "del", 1);
    journal_effect_words(c->db, WORDS(SLICE("DEL"), c->argv[1]));
}

static bool go_on(call *c, arrival *a, bool is_piece) {
    bool is_ours = a && a->db == c->db && slice_equal(buf_slice(&a->key), c->argv[1]);
    object *landing = is_ours ? db_write(c->db, buf_slice(&a->landing_key)) : NULL;
    stream *s = stream_with(landing, STREAM_ARRIVING);
    if (!s) return call_fail(c, "ERR no such stream is arriving");
    keep_alive(c, landing);
    return is_piece ? take_piece(c, a) : commit(c, a, s);
}

/* After any failure the arrival is over, so that pieces which follow cannot leave a gap. */
void restore_stream_command(call *c) {
    arrival *a = arrival_of(c->client);
    bool is_piece = c->argc == 4 && arg_is(c, 2, "piece"), goes_on = false;
    if (!call_may_block(c)) {
        call_fail(c, "ERR RESTORE-STREAM is not allowed in a transaction");
    } else if (c->argc == 5 && arg_is(c, 2, "begin")) {
        end_arrival(a);
        goes_on = begin(c);
    } else if (is_piece || (c->argc == 5 && arg_is(c, 2, "commit"))) {
        goes_on = go_on(c, a, is_piece);
    } else if (c->argc == 3 && arg_is(c, 2, "abort")) {
        take_back(c, a);
        reply_ok(c->reply);
    } else {
        call_fail(c, ERR_SYNTAX);
    }
    if (!goes_on) end_arrival(arrival_of(c->client));
}

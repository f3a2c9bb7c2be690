/* DUMP and RESTORE. */
#include "cmd/keys/dump.h"

#include "base/checked.h"
#include "base/panic.h"
#include "cmd/keys/expiry.h"
#include "cmd/keys/family.h"
#include "cmd/keys/migrate.h"
#include "cmd/keys/stream_arrival.h"
#include "db/usage.h"
#include "exec/call.h"
#include "exec/payload_wait.h"
#include "rdb/format.h"
#include "rdb/payload.h"
#include "rdb/rewrite_commands.h"
#include "resp/request.h"

enum { DEFAULT_LONGEST_WORD = 512 << 20 };

static void dump_command(call *c) {
    const object *o = db_read(c->db, c->argv[1]);
    if (!o) {
        reply_null(c->reply);
        return;
    }
    if (!payloads_need_value(c, o)) return;
    buf payload = payload_of(o);
    reply_bulk(c->reply, buf_slice(&payload));
    buf_free(&payload);
}

typedef struct {
    bool replace, absolute;
    int64_t idle_seconds, frequency; /* -1 if not given */
    const slice *usage;              /* the words of whichever of them was, or NULL */
    int64_t expiry;
} restore_options;

static bool parse_options(call *c, restore_options *options) {
    *options = (restore_options){.idle_seconds = -1, .frequency = -1};
    for (size_t at = 4; at < c->argc; at++) {
        bool has_value = at + 1 < c->argc;
        if (arg_is(c, at, "replace")) {
            options->replace = true;
        } else if (arg_is(c, at, "absttl")) {
            options->absolute = true;
        } else if (arg_is(c, at, "idletime") && has_value && options->frequency < 0) {
            options->usage = &c->argv[at++];
            if (!arg_int(c, at, &options->idle_seconds)) return false;
            if (options->idle_seconds < 0) return call_fail(c, "ERR Invalid IDLETIME value, must be >= 0");
        } else if (arg_is(c, at, "freq") && has_value && options->idle_seconds < 0) {
            options->usage = &c->argv[at++];
            if (!arg_int(c, at, &options->frequency)) return false;
            if (options->frequency < 0 || options->frequency > UINT8_MAX) {
                return call_fail(c, "ERR Invalid FREQ value, must be >= 0 and <= 255");
            }
        } else {
            return call_fail(c, ERR_SYNTAX);
        }
    }
    return true;
}

static bool parse_expiry(call *c, restore_options *options) {
    int64_t ttl;
    if (!arg_int(c, 2, &ttl)) return false;
    if (ttl < 0) return call_fail(c, "ERR Invalid TTL value, must be >= 0");
    options->expiry = ttl == 0 ? NO_EXPIRY : options->absolute ? ttl : saturating_add(c->now, ttl);
    return true;
}

static void describe_as_restore(const database *db, const object *o, slice payload, const slice *usage) {
    buf *effect = journal_begin_effect(db, TO_AOF | TO_REPLICAS);
    bool expires = db_expiry(db, o) != NO_EXPIRY;
    resp_add_array(effect, 5 + (size_t)expires + (usage ? 2 : 0));
    resp_add_bulk(effect, SLICE("RESTORE"));
    resp_add_bulk(effect, object_key(o));
    resp_add_bulk_int(effect, expires ? max_i64(db_expiry(db, o), 1) : 0);
    resp_add_bulk(effect, payload);
    resp_add_bulk(effect, SLICE("REPLACE"));
    if (expires) resp_add_bulk(effect, SLICE("ABSTTL"));
    for (size_t i = 0; usage && i < 2; i++) resp_add_bulk(effect, usage[i]);
}

static void describe_as_commands(const database *db, const object *o) {
    rdb_out out = rdb_out_to(NULL, NULL);
    request_args args = {0};
    journal_effect_words(db, WORDS(SLICE("DEL"), object_key(o)));
    rewrite_value(&out, o);
    for (slice rest = buf_slice(&out.pending); rest.len; args.count = 0) {
        size_t size = 0;
        require(request_parse(rest, &REQUEST_UNLIMITED, &(request_progress){0}, &args, &size) == REQUEST_ARRAY);
        buf_add(journal_begin_effect(db, TO_AOF | TO_REPLICAS), rest.ptr, size);
        rest = slice_from(rest, size);
    }
    if (db_expiry(db, o) != NO_EXPIRY) expiry_describe(db, object_key(o), db_expiry(db, o));
    request_args_free(&args);
    rdb_out_finish(&out);
}

/* The payload is always written anew: one that a client gave may be in a later format, or have flaws that only we
 * overlook. A replica would drop the link over a word above its limit, which is taken to be ours or 5.0's default. */
void dump_describe_value(const database *db, const object *o, const slice *usage) {
    buf payload = payload_of(o);
    bool fits = payload.len <= (size_t)min_i64(settings.proto_max_bulk_len, DEFAULT_LONGEST_WORD);
    if (fits) describe_as_restore(db, o, buf_slice(&payload), usage);
    buf_free(&payload);
    if (!fits) describe_as_commands(db, o);
}

static void store_restored(call *c, object *o, object *old, const restore_options *options) {
    value_type was = db_make_way(c->db, old);
    db_store(c->db, o);
    if (options->expiry != NO_EXPIRY) db_set_expiry(c->db, o, options->expiry);
    if (options->idle_seconds >= 0) usage_set_idle_seconds(o, options->idle_seconds);
    if (options->frequency >= 0) usage_set_frequency(o, (unsigned)options->frequency);
    journal_changed(c->db, c->argv[1], EVENT_GENERIC, "restore", 1);
    journal_announce_overwrite(c->db, c->argv[1], was, o->type);
    if (journal_wants_effects()) dump_describe_value(c->db, o, options->usage);
}

static bool restore(call *c) {
    slice key = c->argv[1], payload = c->argv[3];
    restore_options options;
    if (!parse_options(c, &options)) return false;
    object *old = db_write(c->db, key);
    if (old && !options.replace) return call_fail(c, "BUSYKEY Target key name already exists.");
    if (!parse_expiry(c, &options)) return false;
    if (!payload_is_sound(payload)) return call_fail(c, "ERR DUMP payload version or checksum are wrong");
    if (payload_version(payload) > RDB_VERSION) call_has_later_option(c);
    object *o = payload_read(payload, key);
    if (!o) return call_fail(c, "ERR Bad data format");

    if (options.expiry == NO_EXPIRY || !db_expiry_is_past(options.expiry)) {
        store_restored(c, o, old, &options);
        return true;
    }
    object_free(o);
    if (old) {
        db_delete(c->db, old);
        journal_changed(c->db, key, EVENT_GENERIC, "del", 1);
        journal_effect_words(c->db, WORDS(SLICE("DEL"), key));
    }
    return true;
}

static void restore_command(call *c) {
    if (restore(c)) reply_ok(c->reply);
}

const command_spec dump_commands[] = {
    {"dump", dump_command, 2, CMD_READONLY | CMD_RANDOM, "2.6.0", "@keyspace @read @slow", ONE_KEY(KEY_READ)},
    {"restore", restore_command, -4, CMD_WRITE | CMD_DENYOOM, "2.6.0", "@keyspace @write @slow @dangerous",
     ONE_KEY(KEY_REPLACED)},
    {"restore-asking", restore_command, -4, CMD_WRITE | CMD_DENYOOM | CMD_ASKING, "3.0.0",
     "@keyspace @write @slow @dangerous", ONE_KEY(KEY_REPLACED)},
    {"restore-stream", restore_stream_command, -3,
     CMD_WRITE | CMD_DENYOOM | CMD_NOSCRIPT | CMD_ASKING | CMD_NEVER_LOGGED, SINCE_FRESHET,
     "@keyspace @write @slow @dangerous", ONE_KEY(KEY_REPLACED)},
    {"migrate", migrate_command, -6, CMD_WRITE | CMD_RANDOM | CMD_NEVER_LOGGED | CMD_MOVES_KEYS, "2.6.0",
     "@keyspace @write @slow @dangerous",
     KEYS(KEY_AT(3, KEY_TAKEN_FROM), KEYS_AFTER("KEYS", -2, 0, KEY_TAKEN_FROM | KEY_INCOMPLETE)),
     .find_keys = migrate_find_keys, SHOWN_KEYS(0, 0, 0), .hide_secrets = migrate_hide_secrets},
    {0},
};

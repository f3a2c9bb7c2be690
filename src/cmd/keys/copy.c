/* COPY, which 5.0 lacks. */
#include "cmd/keys/dump.h"
#include "cmd/keys/family.h"
#include "db/keyspace.h"
#include "exec/call.h"
#include "exec/headroom.h"
#include "exec/payload_wait.h"

enum { SIZE_SAMPLES = 16 };

static bool parse_copy_options(call *c, database **to, bool *replace) {
    for (size_t at = 3; at < c->argc; at++) {
        int64_t index;
        if (arg_is(c, at, "replace")) {
            *replace = true;
        } else if (arg_is(c, at, "db") && at + 1 < c->argc) {
            if (!arg_int(c, ++at, &index)) return false;
            if (index != (int32_t)index)
                return call_fail(c, "ERR value is out of range, value must between -2147483648 and 2147483647");
            if (!keyspace_has_db(index)) return call_fail(c, ERR_DB_RANGE);
            if (index != 0 && call_refuse_in_cluster(c, "Copying to another database is not allowed in cluster mode"))
                return false;
            *to = live_db((int)index);
        } else {
            return call_fail(c, ERR_SYNTAX);
        }
    }
    return *to != c->db || !slice_equal(c->argv[1], c->argv[2]) || call_fail(c, ERR_SAME_KEY);
}

static void copy_command(call *c) {
    database *to = c->db;
    slice key = c->argv[2];
    bool replace = false;
    if (!parse_copy_options(c, &to, &replace)) return;
    const object *source = db_read(c->db, c->argv[1]);
    object *old = source ? db_write(to, key) : NULL;
    if (!source || (old && !replace)) {
        reply_int(c->reply, 0);
        return;
    }
    if (source->type != TYPE_STRING && !object_ops(source->type)->copy) {
        call_fail(c, "ERR not supported for this module key");
        return;
    }
    if (!call_is_replay(c) && headroom_refuses(object_memory(source, SIZE_SAMPLES), true)) {
        call_fail(c, ERR_NO_HEADROOM);
        return;
    }
    if (journal_wants_effects() && !payloads_need_value(c, source)) return;
    int64_t expiry = db_expiry(c->db, source);
    value_type was = db_make_way(to, old);
    object *copy = db_store(to, object_copy(source, key));
    db_set_expiry(to, copy, expiry);
    journal_changed(to, key, EVENT_GENERIC, "copy_to", 1);
    journal_announce_overwrite(to, key, was, copy->type);
    if (journal_wants_effects()) dump_describe_value(to, copy, NULL);
    reply_int(c->reply, 1);
}

const command_spec copy_commands[] = {
    {"copy", copy_command, -3, CMD_WRITE | CMD_DENYOOM, "6.2.0", "@keyspace @write @slow",
     KEYS(KEY_AT(1, KEY_READ), KEY_AT(2, KEY_REPLACED))},
    {0},
};

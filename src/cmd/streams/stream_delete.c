/* Finishing with entries: XACK, XDEL, XDELEX and XACKDEL. */
#include "broker/deleting.h"
#include "cmd/streams/family.h"
#include "cmd/streams/stream_trim_options.h"

static size_t acknowledge(const stream_ref *ref, stream_group *g, id_list ids, bool describe) {
    size_t count = 0;
    if (ids.count > 1 && unlikely(g->queue)) queue_foresee_finish(g->queue, ids.items, ids.count);
    for (size_t i = 0; i < ids.count; i++) {
        if (!group_finish(g, ids.items[i])) continue;
        count++;
        if (describe) effect_acked(ref, g, ids.items[i]);
    }
    if (describe) effect_flush(ref);
    if (count) stream_changed(ref, g, 0, NULL, count);
    return count;
}

static void xack_command(call *c) {
    stream_ref ref;
    id_list ids = {0};
    if (!stream_open(c, c->argv[1], FOR_READING, &ref)) return;
    stream_group *g = stream_ref_group(&ref, c->argv[2]);
    /* 5.0 acknowledges as far as the first bad ID, and logs the whole request. */
    if (g && call_is_replay(c)) {
        ids = stream_leading_ids(c, 3, c->argc - 3);
    } else if (g && !arg_stream_ids(c, 3, c->argc - 3, &ids)) {
        return;
    }
    bool is_sound = !g || ids.count == c->argc - 3;
    /* A short, sound request is its own effect. */
    size_t count = acknowledge(&ref, g, ids, ids.count > EFFECT_MAX_IDS || !is_sound);
    if (is_sound || !(c->client->flags & CLIENT_SCRIPT)) {
        reply_int(c->reply, (int64_t)count);
    } else {
        call_fail(c, ERR_STREAM_ID); /* a logged script must go the way that it went */
    }
}

static void finish_deleting(const stream_ref *ref, size_t count) {
    effect_flush(ref);
    if (count) stream_changed(ref, NULL, SIGNAL_WATCH, "xdel", count);
}

static void xdel_command(call *c) {
    stream_ref ref;
    id_list ids = {0};
    if (!stream_open(c, c->argv[1], FOR_WRITING, &ref)) return;
    if (ref.stream && !arg_stream_ids(c, 2, c->argc - 2, &ids)) return;
    size_t count = 0;
    for (size_t i = 0; i < ids.count; i++) count += delete_entry(&ref, ids.items[i]);
    finish_deleting(&ref, count);
    reply_int(c->reply, (int64_t)count);
}

typedef struct {
    trim_references references;
    size_t ids_at, id_count;
} deletion;

/* What XDELEX and XACKDEL answer for each ID. */
enum { NOT_FOUND = -1, DELETED = 1, STILL_NEEDED = 2 };

static bool parse_deletion(call *c, size_t at, deletion *d) {
    bool has_references = false;
    while (at < c->argc) {
        if (!has_references && trim_references_named(c->argv[at], &d->references)) {
            has_references = true;
            at++;
            continue;
        }
        if (!arg_is(c, at, "ids") || at + 1 == c->argc) return call_fail(c, ERR_SYNTAX);
        int64_t count;
        if (!num_parse_i64(c->argv[at + 1], &count) || count < 1)
            return call_fail(c, "ERR Number of IDs must be a positive integer");
        d->ids_at = at + 2;
        if ((uint64_t)count > c->argc - d->ids_at)
            return call_fail(c, "ERR The `numids` parameter must match the number of arguments");
        d->id_count = (size_t)count;
        at = d->ids_at + d->id_count;
    }
    return true;
}

static void acknowledge_everywhere(const stream_ref *ref, id_list ids) {
    for (size_t i = 0; i < stream_group_count(ref->stream); i++)
        acknowledge(ref, stream_group_at(ref->stream, i), ids, true);
}

/* With a group, only the IDs that it has pending or waiting are considered, and they are acknowledged first. */
static void delete_listed(call *c, const stream_ref *ref, stream_group *g, trim_references references, id_list ids) {
    ARENA_LIST(stream_id) considered = {0};
    size_t deleted = 0;
    reply_array(c->reply, ids.count);
    for (size_t i = 0; i < ids.count; i++) {
        stream_id id = ids.items[i];
        if (g && !group_finish(g, id)) {
            reply_int(c->reply, NOT_FOUND);
            continue;
        }
        if (g) effect_acked(ref, g, id);
        arena_push(&considered, id);
        if (references == TRIM_ACKED && stream_is_needed(ref->stream, id)) {
            reply_int(c->reply, STILL_NEEDED);
            continue;
        }
        bool existed = delete_entry(ref, id);
        deleted += existed;
        reply_int(c->reply, existed || g ? DELETED : NOT_FOUND);
    }
    ids = (id_list){considered.items, considered.count};
    if (g && ids.count) stream_changed(ref, g, 0, NULL, ids.count);
    if (references == TRIM_DELREF) acknowledge_everywhere(ref, ids);
    finish_deleting(ref, deleted);
}

static void delete_with_references(call *c, bool acknowledges) {
    deletion d = {0};
    stream_ref ref;
    id_list ids;
    if (!stream_open(c, c->argv[1], FOR_WRITING, &ref) || !parse_deletion(c, acknowledges ? 3 : 2, &d)) return;
    stream_group *g = acknowledges ? stream_ref_group(&ref, c->argv[2]) : NULL;
    if (!ref.stream || (acknowledges && !g)) {
        reply_array(c->reply, d.id_count);
        for (size_t i = 0; i < d.id_count; i++) reply_int(c->reply, NOT_FOUND);
    } else if (arg_stream_ids(c, d.ids_at, d.id_count, &ids)) {
        delete_listed(c, &ref, g, d.references, ids);
    }
}

static void xdelex_command(call *c) { delete_with_references(c, false); }
static void xackdel_command(call *c) { delete_with_references(c, true); }

const command_spec stream_delete_commands[] = {
    {"xack", xack_command, -4, CMD_WRITE | CMD_FAST, "5.0.0", "@write @stream @fast", ONE_KEY(KEY_UPDATED)},
    {"xdel", xdel_command, -3, CMD_WRITE | CMD_FAST, "5.0.0", "@write @stream @fast", ONE_KEY(KEY_SHRUNK)},
    {"xdelex", xdelex_command, -5, CMD_WRITE | CMD_FAST, "8.2.0", "@write @stream @fast", ONE_KEY(KEY_SHRUNK)},
    {"xackdel", xackdel_command, -6, CMD_WRITE | CMD_FAST, "8.2.0", "@write @stream @fast",
     ONE_KEY(KEY_RW | KEY_UPDATE | KEY_DELETE)},
    {0},
};

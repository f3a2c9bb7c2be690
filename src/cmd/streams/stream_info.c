/* Looking at streams and groups: XPENDING and XINFO. */
#include "cmd/streams/family.h"
#include "cmd/streams/stream_args.h"
#include "cmd/streams/stream_health.h"
#include "cmd/streams/stream_info_fields.h"
#include "cmd/streams/stream_reply.h"
#include "cmd/streams/t_stream.h"
#include "config/compat.h"
#include "exec/payload_wait.h"

static void reply_pending_summary(reply *r, const stream_group *g) {
    reply_array(r, 4);
    reply_int(r, (int64_t)g->pending_count);
    if (!g->pending_count) {
        reply_null(r);
        reply_null(r);
        reply_null_array(r);
        return;
    }
    reply_stream_id(r, pending_first_id(g));
    reply_stream_id(r, pending_last_id(g));
    reply_opening owners = reply_open(r, SHAPE_ARRAY, g->consumers.count);
    size_t count = 0;
    for (size_t i = 0; i < g->consumers.count; i++) {
        const stream_consumer *consumer = stream_consumer_at(g, i);
        if (!consumer->pending_count) continue;
        reply_array(r, 2);
        reply_bulk(r, consumer->member.name);
        reply_bulk_int(r, (int64_t)consumer->pending_count);
        count++;
    }
    reply_close(r, owners, count);
}

typedef enum { ROW_IDLE, ROW_TIME, ROW_TIME_WITHOUT_OWNER } row_style;

/* The entries that `walk` yields, up to `range.end` and `range.count`. */
static void reply_pending_rows(reply *r, pending_cursor walk, stream_range range, row_style style, int64_t now) {
    stream_id_printer printer = {0};
    reply_opening rows = reply_open(r, SHAPE_ARRAY, min_size(range.count, walk.group->pending_count));
    size_t count = 0;
    for (pending_entry p; count < range.count && pending_next(&walk, &p) && !stream_id_less(range.end, p.id); count++) {
        reply_id_row(r, &printer, p.id, style == ROW_TIME_WITHOUT_OWNER ? 3 : 4);
        if (style != ROW_TIME_WITHOUT_OWNER) reply_bulk(r, pending_owner_name(&p));
        int64_t idle = p.owner ? stream_ms_since(now, p.time) : -1;
        reply_int(r, style == ROW_IDLE ? idle : pending_shown_time(&p));
        reply_int(r, p.deliveries);
    }
    reply_close(r, rows, count);
}

typedef struct {
    stream_range range;
    int64_t min_idle;
    const slice *consumer;
} pending_query;

static bool parse_pending_query(call *c, pending_query *query) {
    if (c->argc < 6 || c->argc > 9) return call_fail(c, ERR_SYNTAX);
    size_t at = 3;
    if (arg_is(c, at, "idle")) {
        if (!arg_int(c, at + 1, &query->min_idle)) return false;
        at += 2;
    }
    if (c->argc < at + 3 || c->argc > at + 4) return call_fail(c, ERR_SYNTAX);
    if (c->argc == at + 4) query->consumer = &c->argv[at + 3];
    int64_t count;
    if (!arg_int(c, at + 2, &count)) return false;
    query->range.count = (size_t)max_i64(count, 0);
    return arg_range_start(c, at, &query->range.start) && arg_range_end(c, at + 1, &query->range.end);
}

static void xpending_command(call *c) {
    pending_query query = {0};
    stream_ref ref;
    if (c->argc > 3 && !parse_pending_query(c, &query)) return;
    stream_group *g = stream_open_group(c, &ref);
    if (!g) return;
    if (c->argc == 3) {
        reply_pending_summary(c->reply, g);
        return;
    }
    const stream_consumer *owner = query.consumer ? stream_consumer_find(g, *query.consumer) : NULL;
    if (query.consumer && !owner) query.range.count = 0;
    pending_cursor walk = pending_seek(g, query.range.start, owner, stream_due_by(c->now, query.min_idle));
    reply_pending_rows(c->reply, walk, query.range, ROW_IDLE, c->now);
}

static bool is_extended(void) { return settings.stream_info_extended || compat_at_least(COMPAT_7_0); }

/* Opens a map of `pairs` pairs with the member's name. */
static void begin_named(reply *r, size_t pairs, const roster_member *member) {
    reply_map(r, pairs);
    reply_text(r, "name");
    reply_bulk(r, member->name);
}

/* Three fields. Clients know the names, so blocks go by them. */
static void fields_of_size(reply *r, const stream *s) {
    field_count(r, "length", s->length);
    field_count(r, "radix-tree-keys", s->block_count);
    field_count(r, "radix-tree-nodes", s->block_count + 1);
}

static size_t counter_field_count(void) { return compat_at_least(COMPAT_8_8) ? 10 : 4; }

static void fields_of_counters(reply *r, const stream *s) {
    field_id(r, "last-generated-id", s->last_id);
    field_id(r, "max-deleted-entry-id", s->max_deleted);
    field_count(r, "entries-added", s->entries_added);
    field_id(r, "recorded-first-entry-id", stream_first_id(s));
    if (!compat_at_least(COMPAT_8_8)) return;
    stream_token_limits limits = stream_token_limits_of(s);
    stream_token_totals totals = s->tokens ? *stream_tokens_totals(s) : (stream_token_totals){0};
    field_count(r, "idmp-duration", limits.duration_s);
    field_count(r, "idmp-maxsize", limits.per_producer);
    field_count(r, "pids-tracked", stream_tokens_producer_count(s));
    field_count(r, "iids-tracked", stream_tokens_count(s));
    field_count(r, "iids-added", totals.added);
    field_count(r, "iids-duplicates", totals.duplicates);
}

/* Two fields. */
static void fields_of_progress(reply *r, const stream_group *g) {
    field_if_known(r, "entries-read", g->entries_read);
    field_if_known(r, "lag", stream_group_lag(g));
}

static void field_entry(reply *r, const char *name, const stream *s, stream_id id) {
    stream_cursor at = stream_start(s);
    stream_entry entry;
    reply_text(r, name);
    if (stream_lookup(&at, id, &entry)) {
        reply_stream_entry(r, NULL, &entry);
    } else {
        reply_null(r);
    }
}

static void reply_stream_summary(reply *r, const stream *s) {
    reply_map(r, is_extended() ? 6 + counter_field_count() : 7);
    fields_of_size(r, s);
    if (is_extended()) fields_of_counters(r, s);
    field_count(r, "groups", stream_group_count(s));
    if (!is_extended()) field_id(r, "last-generated-id", s->last_id);
    field_entry(r, "first-entry", s, stream_first_id(s));
    field_entry(r, "last-entry", s, stream_top_id(s));
}

/* Two fields for one consumer. With NULL they are the group's, and 8.8 has a third. */
static void fields_of_pending(reply *r, stream_group *g, const stream_consumer *owner, stream_range range) {
    field_count(r, "pel-count", owner ? owner->pending_count : g->pending_count);
    if (!owner && compat_at_least(COMPAT_8_8)) field_count(r, "nacked-count", g->released_count);
    reply_text(r, "pending");
    pending_cursor walk = pending_seek(g, range.start, owner, PENDING_ANY_TIME);
    reply_pending_rows(r, walk, range, owner ? ROW_TIME_WITHOUT_OWNER : ROW_TIME, 0);
}

static void reply_group_in_full(reply *r, stream_group *g, stream_range range) {
    begin_named(r, 7 + compat_at_least(COMPAT_8_8), &g->member);
    field_id(r, "last-delivered-id", g->last_delivered);
    fields_of_progress(r, g);
    fields_of_pending(r, g, NULL, range);
    reply_text(r, "consumers");
    reply_array(r, g->consumers.count);
    for (size_t i = 0; i < g->consumers.count; i++) {
        const stream_consumer *consumer = stream_consumer_at(g, i);
        begin_named(r, 5, &consumer->member);
        field_int(r, "seen-time", stream_consumer_last_attempt(consumer));
        field_int(r, "active-time", consumer->active_time);
        fields_of_pending(r, g, consumer, range);
    }
}

static void reply_stream_in_full(reply *r, const stream_ref *ref, size_t count) {
    const stream *s = ref->stream;
    stream_range range = {STREAM_ID_MIN, STREAM_ID_MAX, count};
    reply_map(r, 5 + counter_field_count());
    fields_of_size(r, s);
    fields_of_counters(r, s);
    reply_text(r, "entries");
    streamReplyWithRange(r, ref, range, NULL, 0);
    reply_text(r, "groups");
    reply_array(r, stream_group_count(s));
    for (size_t i = 0; i < stream_group_count(s); i++) reply_group_in_full(r, stream_group_at(s, i), range);
}

static bool open_subject(call *c, stream_ref *ref) { return stream_open_existing(c, c->argv[2], FOR_READING, ref); }

static void stream_command(call *c) {
    enum { DEFAULT_COUNT = 10 };
    stream_ref ref;
    int64_t count = DEFAULT_COUNT;
    if (!open_subject(c, &ref)) return;
    size_t mark = payloads_begin(c);
    if (c->argc == 3) {
        reply_stream_summary(c->reply, ref.stream);
    } else if (!arg_is(c, 3, "full") || (c->argc > 4 && (c->argc != 6 || !arg_is(c, 4, "count")))) {
        call_fail_subcommand(c);
    } else if (c->argc == 4 || arg_int(c, 5, &count)) {
        if (count < 0) count = DEFAULT_COUNT;
        reply_stream_in_full(c->reply, &ref, count ? (size_t)count : SIZE_MAX);
    }
    payloads_end(c, mark);
}

static void describe_group(reply *r, const stream_group *g) {
    begin_named(r, is_extended() ? 6 : 4, &g->member);
    field_count(r, "consumers", g->consumers.count);
    field_count(r, "pending", g->pending_count);
    field_id(r, "last-delivered-id", g->last_delivered);
    if (is_extended()) fields_of_progress(r, g);
}

static void groups_command(call *c) {
    stream_ref ref;
    if (!open_subject(c, &ref)) return;
    reply_array(c->reply, stream_group_count(ref.stream));
    for (size_t i = 0; i < stream_group_count(ref.stream); i++)
        describe_group(c->reply, stream_group_at(ref.stream, i));
}

static void consumers_command(call *c) {
    stream_ref ref;
    const stream_group *g = open_subject(c, &ref) ? stream_require_group(c, &ref) : NULL;
    if (!g) return;
    reply *r = c->reply;
    reply_array(r, g->consumers.count);
    for (size_t i = 0; i < g->consumers.count; i++) {
        const stream_consumer *consumer = stream_consumer_at(g, i);
        begin_named(r, is_extended() ? 4 : 3, &consumer->member);
        field_count(r, "pending", consumer->pending_count);
        int64_t seen = is_extended() ? stream_consumer_last_attempt(consumer) : consumer->seen_time;
        field_int(r, "idle", stream_ms_since(c->now, seen));
        if (!is_extended()) continue;
        int64_t active = consumer->active_time;
        field_int(r, "inactive", active == STREAM_UNKNOWN ? -1 : stream_ms_since(c->now, active));
    }
}

/* 5.0 looks for the key before it minds the subcommand. */
static void unfit_command(call *c) {
    stream_ref ref;
    if (c->argc < 3) {
        call_fail(c, "ERR syntax error, try 'XINFO HELP'");
    } else if (open_subject(c, &ref)) {
        call_fail_subcommand(c);
    }
}

enum { XINFO_FLAGS = CMD_READONLY | CMD_RANDOM };
static const command_spec subcommands[] = {
    {"consumers", consumers_command, 4, XINFO_FLAGS, "5.0.0", "@read @stream @slow", KEYS(KEY_AT(2, KEY_READ)),
     .help = "<key> <group> -- List the consumers of a group."},
    {"groups", groups_command, 3, XINFO_FLAGS, "5.0.0", "@read @stream @slow", KEYS(KEY_AT(2, KEY_READ)),
     .help = "<key> -- List the groups of a stream."},
    {"health", xinfo_health_command, 3, XINFO_FLAGS, SINCE_FRESHET, "@read @stream @slow", KEYS(KEY_AT(2, KEY_READ)),
     .help = "<key> -- Show each group's lag, stuck entries and losses."},
    {"queues", xinfo_queues_command, -2, XINFO_FLAGS, SINCE_FRESHET, "@read @stream @slow", NO_KEYS,
     .help = "[MATCH <pattern>] [COUNT <n>] -- Show the groups of all streams, the oldest unfinished work first."},
    {"waiting", xinfo_waiting_command, 4, XINFO_FLAGS, SINCE_FRESHET, "@read @stream @slow", KEYS(KEY_AT(2, KEY_READ)),
     .help = "<key> <group> -- Count the entries that are delayed, behind their key, ready or resting."},
    {"stream", stream_command, -3, XINFO_FLAGS, "5.0.0", "@read @stream @slow", KEYS(KEY_AT(2, KEY_READ)),
     .help = "<key> [FULL [COUNT <n>]] -- Describe a stream, or list all that it holds."},
    {"help", call_reply_help, -2, XINFO_FLAGS, "5.0.0", "@stream @slow", NO_KEYS, .help = "-- Show this list."},
    {0},
};

const command_spec stream_info_commands[] = {
    {"xpending", xpending_command, -3, CMD_READONLY | CMD_RANDOM, "5.0.0", "@read @stream @slow", ONE_KEY(KEY_READ)},
    {"xinfo", unfit_command, -2, XINFO_FLAGS, "5.0.0", "@slow", NO_KEYS, .subcommands = subcommands,
     SHOWN_KEYS(2, 2, 1)},
    {0},
};

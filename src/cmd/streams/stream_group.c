/* XGROUP. */
#include "broker/consumers.h"
#include "broker/effect.h"
#include "cmd/streams/family.h"
#include "cmd/streams/stream_args.h"
#include "cmd/streams/stream_slices.h"
#include "db/due.h"

static bool open_key(call *c, bool may_be_missing, stream_ref *ref) {
    if (!stream_open(c, c->argv[2], FOR_WRITING, ref)) return false;
    if (ref->stream || may_be_missing) return true;
    call_fail(c, "ERR The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to use the "
                 "MKSTREAM option to create an empty stream automatically.");
    return false;
}

static stream_group *open_group(call *c, stream_ref *ref) {
    return open_key(c, false, ref) ? stream_require_group(c, ref) : NULL;
}

typedef struct {
    bool makes_stream;
    int64_t entries_read;
} position_options;

static bool parse_position_options(call *c, bool creates, position_options *options) {
    *options = (position_options){.entries_read = STREAM_UNKNOWN};
    for (size_t at = 5; at < c->argc; at++) {
        if (creates && arg_is(c, at, "mkstream")) {
            options->makes_stream = true;
        } else if (!arg_is(c, at, "entriesread") || ++at == c->argc) {
            call_fail_subcommand(c);
            return false;
        } else if (!arg_int(c, at, &options->entries_read)) {
            return false;
        } else if (options->entries_read < STREAM_UNKNOWN) {
            return call_fail(c, "ERR value for ENTRIESREAD must be positive or -1");
        } else {
            call_has_later_option(c);
        }
    }
    return true;
}

static int64_t capped_entries_read(const stream *s, int64_t entries_read) {
    return entries_read > 0 && (uint64_t)entries_read > s->entries_added ? (int64_t)s->entries_added : entries_read;
}

static void create_command(call *c) {
    position_options options;
    stream_ref ref;
    if (!parse_position_options(c, true, &options) || !open_key(c, options.makes_stream, &ref)) return;
    stream_id position = ref.stream ? ref.stream->last_id : STREAM_ID_MIN;
    if (!arg_is(c, 4, "$") && !arg_stream_id(c, 4, &position)) return;
    if (!ref.stream) stream_create(&ref);
    int64_t entries_read = capped_entries_read(ref.stream, options.entries_read);
    const stream_group *g = stream_group_create(ref.stream, c->argv[3], position, entries_read);
    if (!g) {
        call_fail(c, "BUSYGROUP Consumer Group name already exists");
        return;
    }
    due_enlist(c->db, ref.key); /* for XINFO QUEUES */
    effect_group_created(&ref, g);
    stream_changed(&ref, NULL, SIGNAL_WAKE, "xgroup-create", 1);
    reply_ok(c->reply);
}

static void setid_command(call *c) {
    position_options options;
    stream_ref ref;
    if (!parse_position_options(c, false, &options)) return;
    stream_group *g = open_group(c, &ref);
    if (!g) return;
    stream_id position = ref.stream->last_id;
    if (!arg_is(c, 4, "$") && !arg_stream_position(c, 4, 0, &position)) return;
    for (stream_id id = position; journal_wants_effects() && queue_next_waiting(g, &id);) effect_acked(&ref, g, id);
    effect_flush(&ref);
    stream_group_set_position(g, position, capped_entries_read(ref.stream, options.entries_read));
    effect_group_position(&ref, g);
    stream_changed(&ref, g, SIGNAL_WAKE, "xgroup-setid", 1);
    reply_ok(c->reply);
}

static void destroy_command(call *c) {
    stream_ref ref;
    if (!open_key(c, false, &ref)) return;
    stream_group *g = stream_ref_group(&ref, c->argv[3]);
    reply_int(c->reply, g != NULL);
    if (!g) return;
    stream_group_destroy(g);
    stream_changed(&ref, NULL, SIGNAL_WAKE, "xgroup-destroy", 1);
}

static void createconsumer_command(call *c) {
    stream_ref ref;
    stream_group *g = open_group(c, &ref);
    if (!g || !arg_consumer(c, 4)) return;
    bool is_new = !stream_consumer_find(g, c->argv[4]);
    reply_int(c->reply, is_new);
    if (!is_new) return;
    effect_consumer_created(&ref, g, stream_consumer_create(g, c->argv[4], c->now));
    stream_changed(&ref, g, 0, "xgroup-createconsumer", 1);
}

static void delconsumer_command(call *c) {
    stream_ref ref;
    stream_group *g = open_group(c, &ref);
    if (!g) return;
    stream_consumer *consumer = stream_consumer_find(g, c->argv[4]);
    uint64_t count = blocking_progress() ? *blocking_progress() : 0;
    if (consumer && rule_redelivers(stream_group_rule_for(&ref, g))) {
        count += consumer_release(&ref, g, consumer, call_may_block(c) ? SLICE_BUDGET : SIZE_MAX);
        if (consumer->pending_count) {
            blocking_go_on_later(c, count);
            return;
        }
    }
    reply_int(c->reply, (int64_t)(count + (consumer ? consumer->pending_count : 0)));
    if (consumer) consumer_remove(&ref, g, consumer, SIGNAL_WAKE);
}

/* 5.0 looks for the key and the group before it minds the subcommand. */
static void unfit_command(call *c) {
    stream_ref ref;
    bool needs_group = arg_is(c, 1, "setid") || arg_is(c, 1, "delconsumer");
    bool needs_key = c->argc >= 4 && !arg_is(c, 1, "createconsumer");
    if (needs_key && !(needs_group ? open_group(c, &ref) != NULL : open_key(c, false, &ref))) return;
    call_fail_subcommand(c);
}

enum { XGROUP_FLAGS = CMD_WRITE | CMD_DENYOOM };
static const command_spec subcommands[] = {
    {"create", create_command, -5, XGROUP_FLAGS, "5.0.0", "@write @stream @slow", KEYS(KEY_AT(2, KEY_ADDED_TO)),
     .most_words = 8,
     .help = "<key> <group> <id or $> [MKSTREAM] [ENTRIESREAD <n>] -- Create a group that has read up to that ID."},
    {"setid", setid_command, -5, XGROUP_FLAGS, "5.0.0", "@write @stream @slow", KEYS(KEY_AT(2, KEY_UPDATED)),
     .most_words = 7, .help = "<key> <group> <id or $> [ENTRIESREAD <n>] -- Set the last delivered ID."},
    {"destroy", destroy_command, 4, CMD_WRITE, "5.0.0", "@write @stream @slow", KEYS(KEY_AT(2, KEY_SHRUNK)),
     .help = "<key> <group> -- Remove a group with its pending entries."},
    {"createconsumer", createconsumer_command, 5, XGROUP_FLAGS, "6.2.0", "@write @stream @slow",
     KEYS(KEY_AT(2, KEY_ADDED_TO)), .help = "<key> <group> <consumer> -- Add a consumer."},
    {"delconsumer", delconsumer_command, 5, CMD_WRITE, "5.0.0", "@write @stream @slow", KEYS(KEY_AT(2, KEY_SHRUNK)),
     .help = "<key> <group> <consumer> -- Remove a consumer with its pending entries."},
    {"help", call_reply_help, -2, CMD_WRITE, "5.0.0", "@stream @slow", NO_KEYS, .help = "-- Show this list."},
    {0},
};

const command_spec stream_group_commands[] = {
    {"xgroup", unfit_command, -2, XGROUP_FLAGS, "5.0.0", "@slow", NO_KEYS, .subcommands = subcommands,
     SHOWN_KEYS(2, 2, 1)},
    {0},
};

/* The pub/sub commands. */
#include "cmd/clients/channels.h"

#include "base/glob.h"
#include "client/pubsub.h"
#include "cluster/cluster.h"
#include "cmd/clients/family.h"
#include "rdb/notes.h"

static void subscribe(call *c, subscription_kind kind) {
    for (size_t at = 1; at < c->argc; at++) pubsub_subscribe(c->client, kind, c->argv[at]);
}

static void unsubscribe(call *c, subscription_kind kind) {
    if (c->argc == 1) pubsub_unsubscribe_all(c->client, kind);
    for (size_t at = 1; at < c->argc; at++) pubsub_unsubscribe(c->client, kind, c->argv[at]);
}

static void subscribe_command(call *c) { subscribe(c, BY_CHANNEL); }
static void psubscribe_command(call *c) { subscribe(c, BY_PATTERN); }
static void ssubscribe_command(call *c) { subscribe(c, BY_SHARD); }
static void unsubscribe_command(call *c) { unsubscribe(c, BY_CHANNEL); }
static void punsubscribe_command(call *c) { unsubscribe(c, BY_PATTERN); }
static void sunsubscribe_command(call *c) { unsubscribe(c, BY_SHARD); }

static void publish_command(call *c) {
    reply_int(c->reply, (int64_t)pubsub_publish(c->argv[1], c->argv[2], c->client->mark));
    if (!settings.cluster_enabled) {
        call_keep_request_for(c, TO_REPLICAS);
    } else if (!call_is_replay(c)) {
        cluster_publish(c->argv[1], c->argv[2], false);
    }
}

/* 5.0 lacks SPUBLISH, and PUBLISH would reach the wrong subscribers. So replicas get a note: the channel as a varint
 * string, and then the message. */
static const note_kind shard_message = {"spublish", 1};

static size_t publish_to_shard(call *c, slice channel, slice message) {
    if (settings.cluster_enabled) {
        if (!call_is_replay(c)) cluster_publish(channel, message, true);
    } else if (journal_wants_effects()) {
        buf note = {0};
        note_begin_echo(&note, &shard_message, NULL);
        varint_add_string(&note, channel);
        buf_add_slice(&note, message);
        resp_add_command(journal_begin_effect(c->db, TO_REPLICAS), WORDS(SLICE("ECHO"), buf_slice(&note)));
        buf_free(&note);
    }
    return pubsub_publish_to_shard(channel, message, c->client->mark);
}

static void spublish_command(call *c) { reply_int(c->reply, (int64_t)publish_to_shard(c, c->argv[1], c->argv[2])); }

bool channels_replay_note(call *c) {
    found_notes found;
    if (!notes_in_echo(c->argv[1], &found) || !slice_equal(found.tag, slice_of(shard_message.tag))) return false;
    reader r = reader_over(found.body);
    bool is_known = reader_byte(&r) == shard_message.version;
    slice channel = varint_read_string(&r);
    if (is_known && !r.failed) {
        reply_int(c->reply, (int64_t)publish_to_shard(c, channel, reader_take(&r, reader_left(&r))));
    } else {
        call_fail(c, "ERR Unsupported form of a message for a shard channel");
    }
    return true;
}

typedef struct {
    const call *call;
    size_t count;
} channel_listing;

static void list_channel(void *context, slice channel) {
    channel_listing *listing = context;
    if (listing->call->argc == 3 && !glob_match(listing->call->argv[2], channel)) return;
    reply_bulk(listing->call->reply, channel);
    listing->count++;
}

static void list_channels(call *c, subscription_kind kind) {
    channel_listing listing = {c, 0};
    reply_opening names = reply_open(c->reply, SHAPE_ARRAY, pubsub_topic_count(kind));
    pubsub_each_topic(kind, list_channel, &listing);
    reply_close(c->reply, names, listing.count);
}

static void channels_subcommand(call *c) { list_channels(c, BY_CHANNEL); }

static void shardchannels_subcommand(call *c) {
    if (c->argc > 3) {
        call_fail_subcommand(c);
    } else {
        list_channels(c, BY_SHARD);
    }
}

static void count_subscribers(call *c, subscription_kind kind) {
    reply_array(c->reply, 2 * (c->argc - 2));
    for (size_t at = 2; at < c->argc; at++) {
        reply_bulk(c->reply, c->argv[at]);
        reply_int(c->reply, (int64_t)pubsub_subscriber_count(kind, c->argv[at]));
    }
}

static void numsub_subcommand(call *c) { count_subscribers(c, BY_CHANNEL); }
static void shardnumsub_subcommand(call *c) { count_subscribers(c, BY_SHARD); }
static void numpat_subcommand(call *c) { reply_int(c->reply, (int64_t)pubsub_pattern_count()); }

enum {
    ANY_TIME = CMD_PUBSUB | CMD_LOADING | CMD_STALE,
    SUBSCRIBING = ANY_TIME | CMD_NOSCRIPT | CMD_WHILE_SUBSCRIBED,
    PUBSUB_FLAGS = ANY_TIME | CMD_RANDOM
};

static const command_spec pubsub_subcommands[] = {
    {"channels", channels_subcommand, -2, PUBSUB_FLAGS, "2.8.0", "@pubsub @slow", NO_KEYS, .most_words = 3,
     .help = "[<pattern>] -- List the channels that have subscribers."},
    {"numpat", numpat_subcommand, 2, PUBSUB_FLAGS, "2.8.0", "@pubsub @slow", NO_KEYS,
     .help = "-- Count the subscriptions to patterns."},
    {"numsub", numsub_subcommand, -2, PUBSUB_FLAGS, "2.8.0", "@pubsub @slow", NO_KEYS,
     .help = "[<channel> ...] -- Count each channel's subscribers, patterns aside."},
    {"shardchannels", shardchannels_subcommand, -2, PUBSUB_FLAGS, "7.0.0", "@pubsub @slow", NO_KEYS,
     .help = "[<pattern>] -- List the shard channels that have subscribers."},
    {"shardnumsub", shardnumsub_subcommand, -2, PUBSUB_FLAGS, "7.0.0", "@pubsub @slow", NO_KEYS,
     .help = "[<channel> ...] -- Count each shard channel's subscribers."},
    {"help", call_reply_help, 2, PUBSUB_FLAGS, "5.0.0", "@slow", NO_KEYS},
    {0},
};

const command_spec pubsub_commands[] = {
    {"subscribe", subscribe_command, -2, SUBSCRIBING | CMD_KEEPS_WORDS, "2.0.0", "@pubsub @slow", NO_KEYS,
     .channels = {1, -1, false}},
    {"psubscribe", psubscribe_command, -2, SUBSCRIBING | CMD_KEEPS_WORDS, "2.0.0", "@pubsub @slow", NO_KEYS,
     .channels = {1, -1, true}},
    {"unsubscribe", unsubscribe_command, -1, SUBSCRIBING, "2.0.0", "@pubsub @slow", NO_KEYS},
    {"punsubscribe", punsubscribe_command, -1, SUBSCRIBING, "2.0.0", "@pubsub @slow", NO_KEYS},
    {"publish", publish_command, 3, ANY_TIME | CMD_FAST | CMD_MAY_REPLICATE, "2.0.0", "@pubsub @fast", NO_KEYS,
     .channels = {1, 1, false}},
    {"ssubscribe", ssubscribe_command, -2, SUBSCRIBING | CMD_KEEPS_WORDS, "7.0.0", "@pubsub @slow",
     KEYS(KEY_RANGE(1, -1, 1, KEY_NOT_KEY)), .channels = {1, -1, false}},
    {"sunsubscribe", sunsubscribe_command, -1, SUBSCRIBING, "7.0.0", "@pubsub @slow",
     KEYS(KEY_RANGE(1, -1, 1, KEY_NOT_KEY))},
    {"spublish", spublish_command, 3, ANY_TIME | CMD_FAST | CMD_MAY_REPLICATE, "7.0.0", "@pubsub @fast",
     ONE_KEY(KEY_NOT_KEY), .channels = {1, 1, false}},
    {"pubsub", NULL, -2, PUBSUB_FLAGS, "2.8.0", "@slow", NO_KEYS, .subcommands = pubsub_subcommands},
    {0},
};

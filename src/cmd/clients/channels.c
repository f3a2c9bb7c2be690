/* The pub/sub commands. */
#include "base/glob.h"
#include "client/pubsub.h"
#include "cmd/clients/family.h"
#include "exec/call.h"

static void subscribe(call *c, subscription_kind kind) {
    for (size_t at = 1; at < c->argc; at++) pubsub_subscribe(c->client, kind, c->argv[at]);
}

static void unsubscribe(call *c, subscription_kind kind) {
    if (c->argc == 1) pubsub_unsubscribe_all(c->client, kind);
    for (size_t at = 1; at < c->argc; at++) pubsub_unsubscribe(c->client, kind, c->argv[at]);
}

static void subscribe_command(call *c) { subscribe(c, BY_CHANNEL); }
static void psubscribe_command(call *c) { subscribe(c, BY_PATTERN); }
static void unsubscribe_command(call *c) { unsubscribe(c, BY_CHANNEL); }
static void punsubscribe_command(call *c) { unsubscribe(c, BY_PATTERN); }

static void publish_command(call *c) {
    reply_int(c->reply, (int64_t)pubsub_publish(c->argv[1], c->argv[2], c->client->mark));
    call_keep_request_for(c, TO_REPLICAS);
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

static void channels_subcommand(call *c) {
    channel_listing listing = {c, 0};
    reply_opening names = reply_open(c->reply, SHAPE_ARRAY, pubsub_channel_count());
    pubsub_each_channel(list_channel, &listing);
    reply_close(c->reply, names, listing.count);
}

static void numsub_subcommand(call *c) {
    reply_array(c->reply, 2 * (c->argc - 2));
    for (size_t at = 2; at < c->argc; at++) {
        reply_bulk(c->reply, c->argv[at]);
        reply_int(c->reply, (int64_t)pubsub_subscriber_count(c->argv[at]));
    }
}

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
    {"help", call_reply_help, 2, PUBSUB_FLAGS, "5.0.0", "@slow", NO_KEYS},
    {0},
};

const command_spec pubsub_commands[] = {
    {"subscribe", subscribe_command, -2, SUBSCRIBING, "2.0.0", "@pubsub @slow", NO_KEYS, .channels = {1, -1, false}},
    {"psubscribe", psubscribe_command, -2, SUBSCRIBING, "2.0.0", "@pubsub @slow", NO_KEYS, .channels = {1, -1, true}},
    {"unsubscribe", unsubscribe_command, -1, SUBSCRIBING, "2.0.0", "@pubsub @slow", NO_KEYS},
    {"punsubscribe", punsubscribe_command, -1, SUBSCRIBING, "2.0.0", "@pubsub @slow", NO_KEYS},
    {"publish", publish_command, 3, ANY_TIME | CMD_FAST | CMD_MAY_REPLICATE, "2.0.0", "@pubsub @fast", NO_KEYS,
     .channels = {1, 1, false}},
    {"pubsub", NULL, -2, PUBSUB_FLAGS, "2.8.0", "@slow", NO_KEYS, .subcommands = pubsub_subcommands},
    {0},
};

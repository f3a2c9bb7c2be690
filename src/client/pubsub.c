#include "client/pubsub.h"

#include "base/glob.h"
#include "base/mem.h"
#include "db/journal.h"

enum { KEPT_FRAME_BYTES = 64 * 1024 };

/* A channel or a pattern that has subscribers. */
typedef struct {
    chain in_all, subscribers;
    size_t count, name_len;
    char name[];
} topic;

typedef struct {
    chain in_topic, in_client;
    topic *topic;
    client *client;
} subscription;

/* Found by name, and walked in the order of arrival. */
typedef struct {
    table by_name;
    chain in_order;
} roster;

/* A client has one only while it has a subscription. */
typedef struct subscriptions {
    roster of[SUBSCRIPTION_KINDS];
} subscriptions;

static slice topic_name(const void *item) {
    const topic *t = item;
    return (slice){t->name, t->name_len};
}
static slice subscription_name(const void *item) { return topic_name(((const subscription *)item)->topic); }

static roster topics[SUBSCRIPTION_KINDS] = {
    {.by_name.key_of = topic_name}, {.by_name.key_of = topic_name}, {.by_name.key_of = topic_name}};
static size_t totals[SUBSCRIPTION_KINDS];

static const struct {
    const char *subscribed, *unsubscribed;
} verbs[SUBSCRIPTION_KINDS] = {
    {"subscribe", "unsubscribe"}, {"psubscribe", "punsubscribe"}, {"ssubscribe", "sunsubscribe"}};

size_t pubsub_count_of(const client *c, subscription_kind kind) {
    return c->subscriptions ? table_count(&c->subscriptions->of[kind].by_name) : 0;
}

/* What a confirmation counts: channels and patterns together, or shard channels. */
static size_t count_shown(const client *c, subscription_kind kind) {
    return kind == BY_SHARD ? pubsub_count_of(c, kind)
                            : pubsub_count_of(c, BY_CHANNEL) + pubsub_count_of(c, BY_PATTERN);
}

static void confirm(reply *r, const char *verb, const slice *name, size_t count) {
    reply_push(r, 3);
    reply_text(r, verb);
    if (name) {
        reply_bulk(r, *name);
    } else {
        reply_null(r);
    }
    reply_int(r, (int64_t)count);
}

static size_t cost_of(const topic *t) { return sizeof(subscription) + sizeof *t + t->name_len; }

static void listen_for_events(void) { journal_listen_for(SIGNAL_EVENT, totals[BY_CHANNEL] + totals[BY_PATTERN] > 0); }

static topic *obtain_topic(subscription_kind kind, slice name) {
    topic *t = table_find(&topics[kind].by_name, name);
    if (t) return t;
    t = mem_alloc(sizeof *t + name.len);
    *t = (topic){.name_len = name.len};
    copy_bytes(t->name, name.ptr, name.len);
    table_add(&topics[kind].by_name, t);
    chain_append(&topics[kind].in_order, &t->in_all);
    return t;
}

void pubsub_subscribe(client *c, subscription_kind kind, slice name) {
    if (!c->subscriptions) {
        c->subscriptions = mem_alloc(sizeof *c->subscriptions);
        for (size_t i = 0; i < SUBSCRIPTION_KINDS; i++)
            c->subscriptions->of[i] = (roster){TABLE_OF(subscription_name), {0}};
    }
    roster *own = &c->subscriptions->of[kind];
    if (!table_find(&own->by_name, name)) {
        subscription *s = mem_alloc(sizeof *s);
        *s = (subscription){.topic = obtain_topic(kind, name), .client = c};
        table_add(&own->by_name, s);
        chain_append(&own->in_order, &s->in_client);
        chain_append(&s->topic->subscribers, &s->in_topic);
        s->topic->count++;
        totals[kind]++;
        c->interest_bytes += cost_of(s->topic);
        listen_for_events();
    }
    confirm(&c->reply, verbs[kind].subscribed, &name, count_shown(c, kind));
}

static void cancel(subscription *s, subscription_kind kind) {
    client *c = s->client;
    topic *t = s->topic;
    table_remove(&c->subscriptions->of[kind].by_name, topic_name(t));
    chain_remove(&s->in_client);
    chain_remove(&s->in_topic);
    mem_free(s);
    c->interest_bytes -= cost_of(t);
    if (--t->count == 0) {
        table_remove(&topics[kind].by_name, topic_name(t));
        chain_remove(&t->in_all);
        mem_free(t);
    }
    if (count_shown(c, BY_CHANNEL) + count_shown(c, BY_SHARD) == 0) {
        mem_free(c->subscriptions);
        c->subscriptions = NULL;
    }
    totals[kind]--;
    listen_for_events();
}

void pubsub_unsubscribe(client *c, subscription_kind kind, slice name) {
    subscription *s = c->subscriptions ? table_find(&c->subscriptions->of[kind].by_name, name) : NULL;
    confirm(&c->reply, verbs[kind].unsubscribed, &name, count_shown(c, kind) - (s != NULL));
    if (s) cancel(s, kind);
}

static subscription *oldest_of(const client *c, subscription_kind kind) {
    return container_of(chain_first(&c->subscriptions->of[kind].in_order), subscription, in_client);
}

void pubsub_unsubscribe_all(client *c, subscription_kind kind) {
    if (pubsub_count_of(c, kind) == 0) confirm(&c->reply, verbs[kind].unsubscribed, NULL, count_shown(c, kind));
    while (pubsub_count_of(c, kind)) pubsub_unsubscribe(c, kind, subscription_name(oldest_of(c, kind)));
}

void pubsub_forget(client *c) {
    for (subscription_kind kind = 0; kind < SUBSCRIPTION_KINDS; kind++) {
        while (pubsub_count_of(c, kind)) cancel(oldest_of(c, kind), kind);
    }
}

/* The last cancellation frees the topic. */
static void drop_shard_channel(topic *t) {
    for (size_t left = t->count; left > 0; left--) {
        subscription *s = container_of(chain_first(&t->subscribers), subscription, in_topic);
        reply frame = {.resp3 = s->client->reply.resp3};
        slice name = topic_name(t);
        confirm(&frame, verbs[BY_SHARD].unsubscribed, &name, count_shown(s->client, BY_SHARD) - 1);
        client_push(s->client, buf_slice(&frame.out), 0);
        buf_free(&frame.out);
        cancel(s, BY_SHARD);
    }
}

void pubsub_drop_shard_channels(bool (*is_lost)(void *context, slice channel), void *context) {
    chain_each (link, &topics[BY_SHARD].in_order) {
        topic *t = container_of(link, topic, in_all);
        if (is_lost(context, topic_name(t))) drop_shard_channel(t);
    }
}

/* The frame is built once: the two protocols differ only in its first byte. */
static size_t deliver(const topic *t, commit_mark mark, const slice *words, size_t count) {
    static buf frame;
    size_t receivers = 0;
    resp_add_command(&frame, words, count);
    chain_each (link, &t->subscribers) {
        client *c = container_of(link, subscription, in_topic)->client;
        receivers += !(c->flags & CLIENT_CLOSING);
        frame.data[0] = c->reply.resp3 ? '>' : '*';
        client_push(c, buf_slice(&frame), mark);
    }
    buf_reset(&frame, KEPT_FRAME_BYTES);
    return receivers;
}

size_t pubsub_publish(slice channel, slice message, commit_mark mark) {
    const topic *exact = table_find(&topics[BY_CHANNEL].by_name, channel);
    size_t receivers = exact ? deliver(exact, mark, WORDS(SLICE("message"), channel, message)) : 0;
    chain_each (link, &topics[BY_PATTERN].in_order) {
        const topic *pattern = container_of(link, topic, in_all);
        if (!glob_match(topic_name(pattern), channel)) continue;
        receivers += deliver(pattern, mark, WORDS(SLICE("pmessage"), topic_name(pattern), channel, message));
    }
    return receivers;
}

size_t pubsub_publish_to_shard(slice channel, slice message, commit_mark mark) {
    const topic *t = table_find(&topics[BY_SHARD].by_name, channel);
    return t ? deliver(t, mark, WORDS(SLICE("smessage"), channel, message)) : 0;
}

size_t pubsub_topic_count(subscription_kind kind) { return table_count(&topics[kind].by_name); }
size_t pubsub_pattern_count(void) { return totals[BY_PATTERN]; }

size_t pubsub_subscriber_count(subscription_kind kind, slice name) {
    const topic *t = table_find(&topics[kind].by_name, name);
    return t ? t->count : 0;
}

void pubsub_each_topic(subscription_kind kind, void (*visit)(void *context, slice name), void *context) {
    chain_each (link, &topics[kind].in_order) visit(context, topic_name(container_of(link, topic, in_all)));
}

bool pubsub_has_any(const client *c, bool (*test)(void *context, subscription_kind kind, slice name), void *context) {
    for (size_t kind = 0; c->subscriptions && kind < countof(c->subscriptions->of); kind++) {
        chain_each (link, &c->subscriptions->of[kind].in_order) {
            if (test(context, (subscription_kind)kind, subscription_name(container_of(link, subscription, in_client))))
                return true;
        }
    }
    return false;
}

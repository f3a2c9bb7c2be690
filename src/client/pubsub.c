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
    roster of[2];
} subscriptions;

static slice topic_name(const void *item) {
    const topic *t = item;
    return (slice){t->name, t->name_len};
}
static slice subscription_name(const void *item) { return topic_name(((const subscription *)item)->topic); }

static roster topics[2] = {{.by_name.key_of = topic_name}, {.by_name.key_of = topic_name}};
static size_t totals[2];

size_t pubsub_count_of(const client *c, subscription_kind kind) {
    return c->subscriptions ? table_count(&c->subscriptions->of[kind].by_name) : 0;
}

static size_t count_of_both(const client *c) { return pubsub_count_of(c, BY_CHANNEL) + pubsub_count_of(c, BY_PATTERN); }

static void confirm(client *c, subscription_kind kind, const char *pattern_verb, const slice *name, size_t count) {
    reply_push(&c->reply, 3);
    reply_text(&c->reply, kind == BY_PATTERN ? pattern_verb : pattern_verb + 1);
    if (name) {
        reply_bulk(&c->reply, *name);
    } else {
        reply_null(&c->reply);
    }
    reply_int(&c->reply, (int64_t)count);
}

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
        c->subscriptions->of[BY_CHANNEL] = c->subscriptions->of[BY_PATTERN] =
            (roster){TABLE_OF(subscription_name), {0}};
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
        journal_listen_for(SIGNAL_EVENT, true);
    }
    confirm(c, kind, "psubscribe", &name, count_of_both(c));
}

static void cancel(subscription *s, subscription_kind kind) {
    client *c = s->client;
    topic *t = s->topic;
    table_remove(&c->subscriptions->of[kind].by_name, topic_name(t));
    chain_remove(&s->in_client);
    chain_remove(&s->in_topic);
    mem_free(s);
    if (--t->count == 0) {
        table_remove(&topics[kind].by_name, topic_name(t));
        chain_remove(&t->in_all);
        mem_free(t);
    }
    if (count_of_both(c) == 0) {
        mem_free(c->subscriptions);
        c->subscriptions = NULL;
    }
    totals[kind]--;
    journal_listen_for(SIGNAL_EVENT, totals[BY_CHANNEL] + totals[BY_PATTERN] > 0);
}

void pubsub_unsubscribe(client *c, subscription_kind kind, slice name) {
    subscription *s = c->subscriptions ? table_find(&c->subscriptions->of[kind].by_name, name) : NULL;
    confirm(c, kind, "punsubscribe", &name, count_of_both(c) - (s != NULL));
    if (s) cancel(s, kind);
}

static subscription *oldest_of(const client *c, subscription_kind kind) {
    return container_of(chain_first(&c->subscriptions->of[kind].in_order), subscription, in_client);
}

void pubsub_unsubscribe_all(client *c, subscription_kind kind) {
    if (pubsub_count_of(c, kind) == 0) confirm(c, kind, "punsubscribe", NULL, count_of_both(c));
    while (pubsub_count_of(c, kind)) pubsub_unsubscribe(c, kind, subscription_name(oldest_of(c, kind)));
}

void pubsub_forget(client *c) {
    while (pubsub_count_of(c, BY_CHANNEL)) cancel(oldest_of(c, BY_CHANNEL), BY_CHANNEL);
    while (pubsub_count_of(c, BY_PATTERN)) cancel(oldest_of(c, BY_PATTERN), BY_PATTERN);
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

static void publish_event(const char *family, const database *db, slice suffix, slice message) {
    static buf channel;
    buf_add_text(&channel, family);
    buf_end_at(&channel, num_format_i64(buf_room(&channel, NUM_INT_SIZE), db->index));
    buf_add_text(&channel, "__:");
    buf_add_slice(&channel, suffix);
    pubsub_publish(buf_slice(&channel), message, journal_mark());
    buf_reset(&channel, KEPT_FRAME_BYTES);
}

void pubsub_notify(const database *db, slice key, event_class class, const char *event) {
    int wanted = settings.notify_keyspace_events;
    if (!(wanted & (int)class)) return;
    if (wanted & EVENT_KEYSPACE) publish_event("__keyspace@", db, key, slice_of(event));
    if (wanted & EVENT_KEYEVENT) publish_event("__keyevent@", db, slice_of(event), key);
}

size_t pubsub_channel_count(void) { return table_count(&topics[BY_CHANNEL].by_name); }
size_t pubsub_pattern_count(void) { return totals[BY_PATTERN]; }

size_t pubsub_subscriber_count(slice channel) {
    const topic *t = table_find(&topics[BY_CHANNEL].by_name, channel);
    return t ? t->count : 0;
}

void pubsub_each_channel(void (*visit)(void *context, slice channel), void *context) {
    chain_each (link, &topics[BY_CHANNEL].in_order) visit(context, topic_name(container_of(link, topic, in_all)));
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

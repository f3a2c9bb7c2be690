/* Channels, patterns and keyspace notifications. */
#pragma once

#include "client/client.h"

typedef enum { BY_CHANNEL, BY_PATTERN } subscription_kind;

/* Each writes its confirmations to the client. */
void pubsub_subscribe(client *c, subscription_kind kind, slice name);
void pubsub_unsubscribe(client *c, subscription_kind kind, slice name);
void pubsub_unsubscribe_all(client *c, subscription_kind kind);
/* The same for a client that is closing, with no confirmation. */
void pubsub_forget(client *c);

/* Returns the number of receivers. */
size_t pubsub_publish(slice channel, slice message, commit_mark mark);
void pubsub_notify(const database *db, slice key, event_class class, const char *event);

size_t pubsub_count_of(const client *c, subscription_kind kind);
size_t pubsub_channel_count(void);
/* Subscriptions, not distinct patterns. */
size_t pubsub_pattern_count(void);
size_t pubsub_subscriber_count(slice channel);
void pubsub_each_channel(void (*visit)(void *context, slice channel), void *context);
/* Whether `test` holds for any of the client's subscriptions. */
bool pubsub_has_any(const client *c, bool (*test)(void *context, subscription_kind kind, slice name), void *context);

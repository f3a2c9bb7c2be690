/* Channels, patterns and shard channels. */
#pragma once

#include "client/client.h"

/* Shard channels have names of their own, which no pattern matches. */
typedef enum { BY_CHANNEL, BY_PATTERN, BY_SHARD, SUBSCRIPTION_KINDS } subscription_kind;

/* Each writes its confirmations to the client. */
void pubsub_subscribe(client *c, subscription_kind kind, slice name);
void pubsub_unsubscribe(client *c, subscription_kind kind, slice name);
void pubsub_unsubscribe_all(client *c, subscription_kind kind);
/* The same for a client that is closing, with no confirmation. */
void pubsub_forget(client *c);
/* Ends every subscription to the shard channels that `is_lost` picks, and tells the subscribers. */
void pubsub_drop_shard_channels(bool (*is_lost)(void *context, slice channel), void *context);

/* Returns the number of receivers. */
size_t pubsub_publish(slice channel, slice message, commit_mark mark);
size_t pubsub_publish_to_shard(slice channel, slice message, commit_mark mark);

size_t pubsub_count_of(const client *c, subscription_kind kind);
/* The channels or patterns that have a subscriber. */
size_t pubsub_topic_count(subscription_kind kind);
/* Subscriptions, not distinct patterns. */
size_t pubsub_pattern_count(void);
/* Whether `test` holds for any of the client's subscriptions. */
bool pubsub_has_any(const client *c, bool (*test)(void *context, subscription_kind kind, slice name), void *context);
size_t pubsub_subscriber_count(subscription_kind kind, slice name);
void pubsub_each_topic(subscription_kind kind, void (*visit)(void *context, slice name), void *context);

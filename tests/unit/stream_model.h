/* A stream beside a naive model of it. Entries are known by their serial number, the order in which they were added. */
#pragma once

#include "base/buf.h"
#include "stream/check.h"
#include "stream/pending.h"
#include "stream/trim.h"

enum { MODEL_GROUPS = 3, MODEL_CONSUMERS = 40, MODEL_RELEASED = -1, MODEL_MOST_WORDS = 100 };

typedef struct {
    bool is_pending;
    int owner;
    int64_t time; /* for a released entry, negative and rising */
    int64_t deliveries;
} model_pending;

typedef struct {
    stream_group *real; /* NULL while it does not exist */
    stream_id last_delivered;
    model_pending *pending; /* by serial */
    stream_group_losses losses;
} model_group;

typedef struct {
    size_t capacity;
    stream_block_limits limits;
    bool wild; /* IDs, times and counts far apart, and odd entries */
    int consumers;
} model_shape;

typedef struct {
    model_shape shape;
    stream *real;
    stream_id *ids;
    bool *alive;
    size_t count, length;
    model_group groups[MODEL_GROUPS];
    int64_t now, releases;
} model;

model *model_new(uint64_t seed, model_shape shape);
void model_free(model *m);

/* One random change to both, whose results must agree. */
void model_mutate(model *m);
/* Everything that can be asked of the stream must agree with the model. */
void model_check(model *m);

/* The names and values of that entry, valid until the next call. Returns the number of pairs. */
size_t model_words(const model *m, size_t serial, slice words[MODEL_MOST_WORDS]);
stream_consumer *model_consumer(stream_group *g, int number);

/* What stream_describe says, to be freed by the caller. */
buf stream_as_text(const stream *s, int64_t now);
void assert_streams_equal(const stream *a, const stream *b, int64_t now);

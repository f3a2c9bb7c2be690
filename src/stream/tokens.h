/* Idempotent producers: the entry that each recent token made. A token lapses by the clock alone, the same on every
 * server, so that needs no effect. */
#pragma once

#include "stream/content_token.h"
#include "stream/stream.h"

typedef struct {
    uint32_t duration_s, per_producer;
} stream_token_limits;

enum { STREAM_TOKEN_MAX_DURATION_S = 86400, STREAM_TOKEN_MAX_PER_PRODUCER = 10000 };

typedef struct {
    slice producer, token;
    stream_id id;
    int64_t added_at;
    bool from_notes; /* so an earlier release may have made it */
} stream_token;

/* Over the stream's life, for XINFO. Callers count. */
typedef struct {
    uint64_t added, duplicates;
} stream_token_totals;

/* NULL if the stream has no limits of its own yet. */
stream_token_totals *stream_tokens_totals(const stream *s);
/* Lapsed ones that are not yet freed included. */
size_t stream_tokens_count(const stream *s);
size_t stream_tokens_producer_count(const stream *s);

/* False if the stream has none of its own yet. */
bool stream_tokens_get_limits(const stream *s, stream_token_limits *limits);
/* Forgets every token if the limits differ from those that it had. Both are from 1 to their maximum. */
void stream_tokens_set_limits(stream *s, stream_token_limits limits);

bool stream_tokens_find(const stream *s, slice producer_id, slice token, int64_t now, stream_id *id);
/* The same for IDMPAUTO and these pairs. `s` may be NULL. `token` gets the one to add. */
bool stream_tokens_find_content(const stream *s, slice producer_id, const slice *words, size_t pairs, int64_t now,
                                char token[STREAM_CONTENT_TOKEN_SIZE], stream_id *id);
/* The stream must have limits. Replaces an equal token, and forgets the producer's oldest if it has too many. */
void stream_tokens_add(stream *s, const stream_token *token);

/* When the oldest token that is not yet freed lapses, or INT64_MAX. */
int64_t stream_tokens_next_lapse(const stream *s);
/* Frees a few dozen lapsed tokens. Returns the time at which there are more, or INT64_MAX. */
int64_t stream_tokens_expire(stream *s, int64_t now);

/* Oldest first, lapsed ones that are not yet freed included. */
void stream_tokens_each(const stream *s, void (*visit)(void *context, const stream_token *token), void *context);

/* For stream.c. */
void stream_tokens_free(stream *s);
size_t stream_tokens_memory(const stream *s);

/* Idempotent producers: the entry that each recent token made. A token lapses by the clock alone, the same on every
 * server, so that needs no effect. */
#pragma once

#include "stream/stream.h"

typedef struct {
    uint32_t duration_s, per_producer;
} stream_token_limits;

enum { STREAM_TOKEN_MAX_DURATION_S = 86400, STREAM_TOKEN_MAX_PER_PRODUCER = 10000, STREAM_CONTENT_TOKEN_SIZE = 16 };

typedef struct {
    slice producer, token;
    stream_id id;
    int64_t added_at;
} stream_token;

/* False if the stream has none of its own yet. */
bool stream_tokens_get_limits(const stream *s, stream_token_limits *limits);
/* Forgets every token if the limits differ from those that it had. Both are from 1 to their maximum. */
void stream_tokens_set_limits(stream *s, stream_token_limits limits);

bool stream_tokens_find(const stream *s, slice producer_id, slice token, int64_t now, stream_id *id);
/* The stream must have limits. Replaces an equal token, and forgets the producer's oldest if it has too many. */
void stream_tokens_add(stream *s, const stream_token *token);

/* Frees a few dozen lapsed tokens. Returns the time at which there are more, or INT64_MAX. */
int64_t stream_tokens_expire(stream *s, int64_t now);

/* Oldest first, lapsed ones that are not yet freed included. */
void stream_tokens_each(const stream *s, void (*visit)(void *context, const stream_token *token), void *context);

/* IDMPAUTO's token for these pairs, whatever their order. It is stored in files, so it never changes. */
void stream_content_token(const slice *words, size_t pairs, char token[STREAM_CONTENT_TOKEN_SIZE]);

/* For stream.c. */
void stream_tokens_free(stream *s);
size_t stream_tokens_memory(const stream *s);

/* The fields of a dead letter: a cover of six about the failure, and then the original's. All results are scratch. */
#pragma once

#include "stream/cursor.h"

enum { COVER_STREAM, COVER_GROUP, COVER_ID, COVER_CONSUMER, COVER_DELIVERIES, COVER_REASON, COVER_FIELDS };

/* Names and values in turn. */
typedef struct {
    slice *items;
    size_t count;
} word_span;

/* With the fields of the entry `id` of `source`, if it still has any. */
word_span letter_compose(const slice cover[COVER_FIELDS], const stream *source, stream_id id);
/* False if the entry is no letter. */
bool letter_open(const stream_entry *entry, slice cover[COVER_FIELDS], word_span *original);

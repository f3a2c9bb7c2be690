/* What an entry's own fields say of when it may be handed out, and after which others. */
#pragma once

#include "stream/block.h"

/* The names of those fields. An empty one stands for none. Where an entry has a name twice, the first counts. */
typedef struct {
    slice due_field, order_field;
} job_terms;

typedef struct {
    int64_t due;  /* Unix ms; 0 for at once, which a bad value also means */
    uint64_t key; /* a hash of the order field's bytes; 0 if there is none. Hashes are stored, so this never changes */
} job_marks;

job_marks job_marks_of(const job_terms *terms, const stream_entry *entry);

/* A Unix time in ms, 0 or nothing for at once, or a duration, which counts from the time in `id`. */
bool job_parse_due(slice text, stream_id id, int64_t *due);

/* Digits and a unit: ms, s, m, h or d. */
bool job_parse_duration(slice text, int64_t *ms);

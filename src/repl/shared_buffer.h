/* A stream of bytes that is written once and read by many, each at its own pace. Bytes are addressed by their offset
 * from the start of the stream, and are kept until they are trimmed. All zero is empty. */
#pragma once

#include "base/slice.h"

typedef struct shared_block shared_block;

typedef struct {
    shared_block *first, *last;
    uint64_t end; /* the offset of the next byte */
    size_t memory;
} shared_buffer;

/* An open reader keeps everything from its offset on. All zero is closed. */
typedef struct {
    shared_block *block;
    uint64_t offset;
} shared_reader;

void shared_buffer_append(shared_buffer *b, slice bytes);
/* The offset of the oldest byte that is still held. */
uint64_t shared_buffer_start(const shared_buffer *b);
/* Frees some of the blocks that end before `offset` and that no reader needs. */
void shared_buffer_trim(shared_buffer *b, uint64_t offset);
/* Frees everything and goes on from `offset`. No reader may be open. */
void shared_buffer_restart(shared_buffer *b, uint64_t offset);

/* `offset` must lie between the start and the end. */
void shared_reader_open(shared_reader *r, shared_buffer *b, uint64_t offset);
/* Does nothing to a closed reader. */
void shared_reader_close(shared_reader *r);
/* The next bytes, or none at the end. Add what was used of them to `offset`. */
slice shared_reader_peek(shared_reader *r);

#include "repl/shared_buffer.h"

#include "base/mem.h"
#include "base/panic.h"

enum { BLOCK_ALLOCATION = 64 * 1024, BLOCKS_PER_TRIM = 256 };

struct shared_block {
    shared_block *next;
    uint64_t start;
    uint32_t len, readers;
    char bytes[];
};

enum { BLOCK_CAPACITY = BLOCK_ALLOCATION - sizeof(shared_block) };

static void add_block(shared_buffer *b) {
    shared_block *block = mem_alloc(BLOCK_ALLOCATION);
    *block = (shared_block){.start = b->end};
    *(b->last ? &b->last->next : &b->first) = block;
    b->last = block;
    b->memory += BLOCK_ALLOCATION;
}

static void free_first_block(shared_buffer *b) {
    shared_block *block = b->first;
    require(block->readers == 0);
    b->first = block->next;
    if (!b->first) b->last = NULL;
    b->memory -= BLOCK_ALLOCATION;
    mem_free(block);
}

void shared_buffer_append(shared_buffer *b, slice bytes) {
    while (bytes.len) {
        if (!b->last || b->last->len == BLOCK_CAPACITY) add_block(b);
        size_t size = min_size(bytes.len, BLOCK_CAPACITY - b->last->len);
        copy_bytes(b->last->bytes + b->last->len, bytes.ptr, size);
        b->last->len += (uint32_t)size;
        b->end += size;
        bytes = slice_from(bytes, size);
    }
}

uint64_t shared_buffer_start(const shared_buffer *b) { return b->first ? b->first->start : b->end; }

void shared_buffer_trim(shared_buffer *b, uint64_t offset) {
    for (size_t freed = 0; freed < BLOCKS_PER_TRIM; freed++) {
        if (b->first == b->last || b->first->readers || b->first->next->start > offset) return;
        free_first_block(b);
    }
}

void shared_buffer_restart(shared_buffer *b, uint64_t offset) {
    while (b->first) free_first_block(b);
    b->end = offset;
}

void shared_reader_open(shared_reader *r, shared_buffer *b, uint64_t offset) {
    require(offset >= shared_buffer_start(b) && offset <= b->end);
    if (!b->last) add_block(b);
    shared_block *block = offset >= b->last->start ? b->last : b->first;
    while (block->next && block->next->start <= offset) block = block->next;
    block->readers++;
    *r = (shared_reader){block, offset};
}

void shared_reader_close(shared_reader *r) {
    if (r->block) r->block->readers--;
    *r = (shared_reader){0};
}

slice shared_reader_peek(shared_reader *r) {
    if (r->block->next && r->offset == r->block->next->start) {
        r->block->readers--;
        r->block = r->block->next;
        r->block->readers++;
    }
    return slice_from((slice){r->block->bytes, r->block->len}, (size_t)(r->offset - r->block->start));
}

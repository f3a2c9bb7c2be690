/* A cold chunk's bytes are a serial number, by which a view knows it, and one zstd frame. */
#include "types/list_cold.h"

#include <zstd.h>

#include "base/mem.h"
#include "base/panic.h"

enum {
    LEVEL = 1,
    SERIAL_SIZE = 8,
    SMALLEST = 64,
    LARGEST = 1 << 20 /* a larger element would stall the server for milliseconds */
};

static uint64_t last_serial, viewed_serial;
static list_chunk *view;

static void expand(const list_chunk *c, list_chunk *into) {
    static ZSTD_DCtx *context;
    if (!context) context = ZSTD_createDCtx();
    require(context);
    size_t size = ZSTD_decompressDCtx(context, into->bytes, c->end, c->bytes + SERIAL_SIZE, c->capacity - SERIAL_SIZE);
    require(size == c->end);
    into->count = c->count;
    into->start = 0;
    into->end = c->end;
}

static list_chunk *allocate(size_t room) {
    list_chunk *c = mem_alloc(sizeof *c + room);
    c->capacity = (uint32_t)room;
    return c;
}

void list_chunk_freeze(list_chunk **c) {
    static ZSTD_CCtx *context;
    size_t size = list_chunk_plain_size(*c), most = size - size / 8;
    if (list_chunk_is_cold(*c) || size < SMALLEST || size > LARGEST) return;
    if (!context) context = ZSTD_createCCtx();
    if (!context) return;
    char *frame = mem_alloc(most);
    size_t packed = ZSTD_compressCCtx(context, frame, most, list_chunk_start(*c), size, LEVEL);
    if (!ZSTD_isError(packed)) {
        list_chunk *cold = allocate(SERIAL_SIZE + packed);
        cold->count = (*c)->count;
        cold->start = LIST_COLD;
        cold->end = (uint32_t)size;
        store_le64(cold->bytes, ++last_serial);
        memcpy(cold->bytes + SERIAL_SIZE, frame, packed);
        mem_free(*c);
        *c = cold;
    }
    mem_free(frame);
}

void list_chunk_thaw(list_chunk **c) {
    if (!list_chunk_is_cold(*c)) return;
    list_chunk *plain = allocate((*c)->end);
    expand(*c, plain);
    mem_free(*c);
    *c = plain;
}

list_chunk *list_chunk_clone(const list_chunk *c) {
    return list_chunk_is_cold(c) ? mem_dup(c, sizeof *c + c->capacity) : list_chunk_copy_from(c, 0);
}

const list_chunk *list_chunk_view_cold(const list_chunk *c) {
    if (load_le64(c->bytes) == viewed_serial) return view;
    if (!view || view->capacity < c->end) {
        mem_free(view);
        view = allocate(mem_good_size(sizeof *view + c->end) - sizeof *view);
    }
    expand(c, view);
    viewed_serial = load_le64(c->bytes);
    return view;
}

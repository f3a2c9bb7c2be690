#include "stream/parcel.h"

#include <lz4.h>
#include <xxhash.h>
#include <zstd.h>

#include "base/buf.h"
#include "base/mem.h"
#include "base/panic.h"
#include "stream/fetch.h"
#include "stream/spill_file.h"

enum {
    FRAME_BYTES = 24 << 10,  /* what a reader unpacks for one entry. Less would compress much worse */
    PACK_AT_MOST = 1 << 20,  /* a bigger frame would stall the server */
    LEAST_SAVING_SHARE = 8,  /* one part in this many */
    OPEN_FRAMES = 32,        /* so fields outlast their cursor's step, if only by some further frames */
    LEAD = sizeof(uint64_t), /* numbers are loaded by their end */
    USUAL_BUFFER = 64 << 10
};

parcel_census parcel_bytes;

static size_t chunk_count(const parcel *p) { return (parcel_size(p) + PARCEL_CHUNK - 1) / PARCEL_CHUNK; }

/* Returns the size, or 0 if it does not fit in `room`. */
static size_t compress(parcel_codec codec, slice plain, char *out, size_t room) {
    static ZSTD_CCtx *context;
    if (codec == CODEC_NONE || plain.len > PACK_AT_MOST) return 0;
    if (codec == CODEC_LZ4) return (size_t)LZ4_compress_default(plain.ptr, out, (int)plain.len, (int)room);
    if (!context) context = ZSTD_createCCtx();
    size_t size = context ? ZSTD_compressCCtx(context, out, room, plain.ptr, plain.len, 1) : 0;
    return ZSTD_isError(size) ? 0 : size;
}

static void decompress(parcel_codec codec, slice packed, uint8_t *out, size_t size) {
    static ZSTD_DCtx *context;
    if (codec == CODEC_LZ4) {
        require(LZ4_decompress_safe(packed.ptr, (char *)out, (int)packed.len, (int)size) == (int)size);
        return;
    }
    if (!context) context = ZSTD_createDCtx();
    require(context && ZSTD_decompressDCtx(context, out, size, packed.ptr, packed.len) == size);
}

static void fill_chunks(parcel *p, const char *bytes) {
    p->chunks = mem_realloc_array(NULL, chunk_count(p), sizeof *p->chunks);
    for (size_t i = 0, at = 0; i < chunk_count(p); i++, at += PARCEL_CHUNK) {
        size_t size = min_size(PARCEL_CHUNK, parcel_size(p) - at);
        p->chunks[i] = size == PARCEL_CHUNK ? mem_alloc(size) : mem_realloc_settled(NULL, 1, size);
        memcpy(p->chunks[i], bytes + at, size);
    }
    parcel_bytes.warm += parcel_size(p);
}

/* The offset at which the frame that starts at slot `*index` ends. The last one takes in a small remainder. */
static uint32_t frame_end(const stream_block *b, uint32_t *index) {
    size_t goal = block_offset_at(b, *index) + FRAME_BYTES;
    if (goal + FRAME_BYTES / 2 > b->used) *index = b->count;
    while (*index < b->count && block_offset_at(b, *index) < goal) ++*index;
    return (uint32_t)block_offset_at(b, *index);
}

/* Two frames that fail to compress speak for the rest, so long as none has. */
parcel *parcel_of_block(const stream_block *b, parcel_codec codec, bool at_any_rate) {
    size_t most_frames = min_size(b->count, b->used / FRAME_BYTES + 1);
    parcel *p = mem_alloc(sizeof *p + (most_frames + 1) * sizeof(parcel_frame));
    *p = (parcel){.references = 1, .codec = (uint8_t)codec};
    p->frames[0] = (parcel_frame){(uint32_t)block_offset_at(b, 0), 0};
    char *stored = mem_alloc(b->used);
    bool has_shrunk = false;
    for (uint32_t index = 0; index < b->count; p->frame_count++) {
        parcel_frame *f = &p->frames[p->frame_count];
        f[1].plain = frame_end(b, &index);
        slice plain = {(const char *)b->data + f->plain, f[1].plain - f->plain};
        size_t room = plain.len - 1 - plain.len / LEAST_SAVING_SHARE;
        size_t size = has_shrunk || p->frame_count < 2 ? compress(codec, plain, stored + f->stored, room) : 0;
        has_shrunk |= size > 0;
        if (!size) memcpy(stored + f->stored, plain.ptr, plain.len);
        f[1].stored = f->stored + (uint32_t)(size ? size : plain.len);
    }
    size_t overhead = mem_size_of(p) + sizeof(block_annex);
    if (at_any_rate || parcel_size(p) + overhead < b->used - b->used / LEAST_SAVING_SHARE) {
        fill_chunks(p, stored);
    } else {
        mem_free(p);
        p = NULL;
    }
    mem_free(stored);
    return p;
}

static void free_chunks(parcel *p) {
    for (size_t i = 0; i < chunk_count(p); i++) mem_free(p->chunks[i]);
    mem_free((void *)p->chunks);
    p->chunks = NULL;
    parcel_bytes.warm -= parcel_size(p);
}

void parcel_turn_cold(parcel *p) {
    free_chunks(p);
    parcel_bytes.cold += parcel_size(p);
}

size_t parcel_memory(const parcel *p) {
    return mem_size_of(p) + (parcel_is_cold(p) ? 0 : parcel_size(p) + chunk_count(p) * sizeof *p->chunks);
}

void parcel_copy_out(const parcel *p, size_t from, size_t size, uint8_t *out) {
    for (size_t end = from + size, piece; from < end; from += piece, out += piece) {
        piece = min_size(end - from, PARCEL_CHUNK - from % PARCEL_CHUNK);
        memcpy(out, p->chunks[from / PARCEL_CHUNK] + from % PARCEL_CHUNK, piece);
    }
}

void parcel_relocate(parcel *p) {
    if (parcel_is_cold(p) || p->is_leaving) return;
    for (size_t i = 0; i < chunk_count(p); i++) p->chunks[i] = mem_relocate(p->chunks[i]);
}

uint64_t parcel_sum(uint64_t sum, const uint8_t *bytes, size_t size) {
    for (size_t at = 0; at < size; at += PARCEL_SUM_STEP)
        sum = XXH3_64bits_withSeed(bytes + at, min_size(size - at, PARCEL_SUM_STEP), sum);
    return sum;
}

typedef struct {
    const parcel *parcel;
    uint32_t start, size;
    buf bytes;
} open_frame;

/* The one used last comes first. */
static open_frame open_frames[OPEN_FRAMES];

void parcel_release(parcel *p) {
    if (--p->references) return;
    for (open_frame *f = open_frames; f < open_frames + OPEN_FRAMES; f++) {
        if (f->parcel == p) f->parcel = NULL;
    }
    if (parcel_is_cold(p)) {
        fetch_forget(p);
        spill_free_room(p->place, parcel_size(p));
        parcel_bytes.cold -= parcel_size(p);
    } else {
        free_chunks(p);
    }
    mem_free(p);
}

void parcel_frames_drop(bool all) {
    for (open_frame *f = open_frames; f < open_frames + OPEN_FRAMES; f++) {
        if (!all && f->bytes.cap <= USUAL_BUFFER) continue;
        buf_free(&f->bytes);
        f->parcel = NULL;
    }
}

static bool unpack(open_frame *into, parcel *p, size_t offset) {
    static buf gathered;
    const uint8_t *from_disk = parcel_is_cold(p) ? fetch_bytes(p) : NULL;
    if (parcel_is_cold(p) && !from_disk) return false;
    const parcel_frame *f = p->frames;
    while (f[1].plain <= offset) f++;
    size_t size = f[1].plain - f->plain, stored = f[1].stored - f->stored;
    *into = (open_frame){p, f->plain, (uint32_t)size, into->bytes};
    uint8_t *out = (uint8_t *)buf_room(&into->bytes, LEAD + size + BLOCK_SLACK) + LEAD;
    uint8_t *copy = stored == size ? out : (uint8_t *)buf_room(&gathered, stored);
    if (from_disk) {
        memcpy(copy, from_disk + f->stored, stored);
    } else {
        parcel_copy_out(p, f->stored, stored, copy);
    }
    if (stored < size) decompress(p->codec, (slice){(const char *)copy, stored}, out, size);
    return true;
}

ALWAYS_INLINE bool holds(const open_frame *f, const parcel *p, size_t offset) {
    return f->parcel == p && offset - f->start < f->size;
}

static NOINLINE bool bring_to_front(parcel *p, size_t offset) {
    open_frame *f = open_frames;
    while (f < open_frames + OPEN_FRAMES - 1 && !holds(f, p, offset)) f++;
    if (!holds(f, p, offset) && !unpack(f, p, offset)) return false;
    open_frame found = *f;
    memmove(open_frames + 1, open_frames, (size_t)(f - open_frames) * sizeof *f);
    open_frames[0] = found;
    return true;
}

const uint8_t *block_sealed_bytes_at(const stream_block *b, size_t offset) {
    parcel *p = block_annex_of(b)->parcel;
    if (unlikely(!holds(open_frames, p, offset)) && !bring_to_front(p, offset)) return NULL;
    return (const uint8_t *)open_frames->bytes.data + LEAD + (offset - open_frames->start);
}

/* A parcel holds the entries of a sealed block, in *frames* of whole entries that are each compressed alone. Its
 * content never changes, so copies of a stream and the threads that write and read it share it. It is *warm*, in
 * memory, or *cold*, in the spill file. */
#pragma once

#include "stream/block.h"

typedef enum { CODEC_NONE, CODEC_LZ4, CODEC_ZSTD } parcel_codec;

/* Where a frame starts: among the block's offsets, and in what is stored. One that is no smaller is stored as it is. */
typedef struct {
    uint32_t plain, stored;
} parcel_frame;

/* A warm parcel lies in chunks of this size, which lose nothing to the allocator's size classes. In the class of
 * the blocks that they replace, they would take those blocks' places and keep their slabs from being freed. So
 * the last, which is of any size, lies apart. */
enum { PARCEL_CHUNK = 8192 };

typedef struct parcel {
    uint32_t references;
    uint16_t frame_count;
    uint8_t codec;
    bool is_leaving;  /* for the disk */
    uint8_t **chunks; /* NULL once it is cold */
    uint64_t place, checksum;
    struct fetched_parcel *fetched; /* see fetch.c */
    parcel_frame frames[];          /* one more marks the end */
} parcel;

/* Stored bytes, of all parcels. */
typedef struct {
    uint64_t warm, cold;
} parcel_census;
extern parcel_census parcel_bytes;

/* The entries of a joined block that is not sealed. Unless `at_any_rate`, NULL if they do not compress. */
parcel *parcel_of_block(const stream_block *b, parcel_codec codec, bool at_any_rate);
void parcel_release(parcel *p);

static inline size_t parcel_size(const parcel *p) { return p->frames[p->frame_count].stored; }
static inline bool parcel_is_cold(const parcel *p) { return !p->chunks; }
size_t parcel_memory(const parcel *p);

/* Of a warm one. Any thread may call it. */
void parcel_copy_out(const parcel *p, size_t from, size_t size, uint8_t *out);
/* Once the file has it, at `place`. */
void parcel_turn_cold(parcel *p);
void parcel_relocate(parcel *p);

/* The checksum goes over the stored bytes in steps of this size. Start with 0. */
enum { PARCEL_SUM_STEP = 256 << 10 };
uint64_t parcel_sum(uint64_t sum, const uint8_t *bytes, size_t size);

/* Frees the frames that lie unpacked for readers: all, or the big ones. No entry's fields may be in use. */
void parcel_frames_drop(bool all);

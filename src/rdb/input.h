/* A bounded reader of untrusted RDB data, from memory or from a file.
 *
 * The first failure sticks: later reads give zeros and empty slices, so a parser may check once after several reads.
 * Loops must check `failed` on each turn. Nothing is allocated for a length that the input cannot back.
 * A slice that a read returns is valid only until the next read. */
#pragma once

#include "base/buf.h"

typedef enum { RDB_FAULT_DAMAGED, RDB_FAULT_CUT, RDB_FAULT_IO } rdb_fault;

typedef struct {
    const char *at, *end; /* the bytes in hand */
    bool failed;
    bool from_valkey;  /* whose later types differ from those of Redis */
    bool only_checks;  /* what is read is thrown away */
    bool keeps_little; /* with that: see rdb_in_keeps */
    slice key;         /* of the value that is being read */
    rdb_fault fault;
    uint64_t failed_at;
    char problem[400];

    /* If set, called each time that more of the file is read. */
    void (*progress)(uint64_t offset);

    int fd;
    uint64_t size, end_offset, uncached;
    const char *summed_to; /* NULL while no checksum is being taken */
    uint64_t checksum;
    buf window, decoded;
} rdb_in;

void rdb_in_from_memory(rdb_in *in, slice bytes);
/* Returns 0 or the errno; only in the first case must it be closed. */
int rdb_in_open(rdb_in *in, const char *path);
void rdb_in_close(rdb_in *in);

static inline uint64_t rdb_in_offset(const rdb_in *in) { return in->end_offset - (uint64_t)(in->end - in->at); }
static inline uint64_t rdb_in_left(const rdb_in *in) { return in->size - rdb_in_offset(in); }

/* Whether a value that has `count` elements is to be given the next one. If not, that is read all the same. */
static inline bool rdb_in_keeps(const rdb_in *in, uint64_t count) { return !in->keeps_little || count < 1024; }

/* Records the cause and the offset, unless it has failed already. Returns false. */
bool rdb_in_fail(rdb_in *in, const char *format, ...) PRINTF_LIKE(2, 3);

/* Brings at least `size` bytes in hand, or fails. */
bool rdb_in_fill(rdb_in *in, uint64_t size);

/* The checksum of what is read between these two calls. */
void rdb_in_start_checksum(rdb_in *in);
uint64_t rdb_in_end_checksum(rdb_in *in);

ALWAYS_INLINE slice rdb_read_bytes(rdb_in *in, uint64_t size) {
    if (unlikely(size > (size_t)(in->end - in->at)) && !rdb_in_fill(in, size)) return SLICE("");
    in->at += size;
    return (slice){in->at - size, (size_t)size};
}

/* Unsigned numbers of `size` (1 to 8) bytes. A time is rdb_read_le(in, 8); a raw ID is two rdb_read_be(in, 8). */
ALWAYS_INLINE uint64_t rdb_read_le(rdb_in *in, size_t size) {
    slice bytes = rdb_read_bytes(in, size);
    return load_le_partial(bytes.ptr, bytes.len);
}
ALWAYS_INLINE uint64_t rdb_read_be(rdb_in *in, size_t size) {
    return __builtin_bswap64(rdb_read_le(in, size)) >> (64 - 8 * size);
}
ALWAYS_INLINE uint8_t rdb_read_byte(rdb_in *in) { return (uint8_t)rdb_read_le(in, 1); }

uint64_t rdb_read_len(rdb_in *in);
/* Plain, integer or compressed. */
slice rdb_read_string(rdb_in *in);
/* The same, copied into `home` in place of its content, so that it outlives later reads. */
slice rdb_read_string_into(rdb_in *in, buf *home);

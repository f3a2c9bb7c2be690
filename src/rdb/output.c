#include "rdb/output.h"

#include <lzf.h>

#include "base/num.h"
#include "config/settings.h"
#include "rdb/crc64.h"
#include "rdb/format.h"

enum { LONGEST_INT32 = 11, COMPRESS_ABOVE = 20, LEAST_SAVING = 4, SAMPLE_SIZE = 16 << 10, LONGEST_PAUSE = 256 };

static void hand_over(rdb_out *out, slice bytes) {
    if (out->error || !bytes.len) return;
    if (out->summing) out->checksum = crc64_update(out->checksum, bytes);
    out->error = out->sink(out->context, bytes);
}

void rdb_out_flush(rdb_out *out) {
    if (!out->sink) return;
    hand_over(out, buf_slice(&out->pending));
    out->pending.len = 0;
}

int rdb_out_finish(rdb_out *out) {
    rdb_out_flush(out);
    buf_free(&out->pending);
    buf_free(&out->scratch);
    return out->error;
}

void rdb_out_start_checksum(rdb_out *out) {
    rdb_out_flush(out);
    out->summing = true;
}

void rdb_write_checksum(rdb_out *out) {
    uint64_t checksum = out->summing ? crc64_update(out->checksum, buf_slice(&out->pending)) : 0;
    out->summing = false;
    rdb_write_le64(out, checksum);
}

void rdb_write_bytes(rdb_out *out, slice bytes) {
    if (bytes.len >= RDB_OUT_BATCH && out->sink) {
        rdb_out_flush(out);
        hand_over(out, bytes);
        return;
    }
    buf_add_slice(&out->pending, bytes);
    rdb_out_spill(out);
}

void rdb_write_len(rdb_out *out, uint64_t len) {
    char *at = buf_room(&out->pending, 9);
    if (len < RDB_LEN_14) {
        *at++ = (char)len;
    } else if (len < 1 << 14) {
        store_be16(at, (uint16_t)(RDB_LEN_14 << 8 | len));
        at += 2;
    } else if (len <= UINT32_MAX) {
        *at = (char)RDB_LEN_32;
        store_be32(at + 1, (uint32_t)len);
        at += 5;
    } else {
        *at = (char)RDB_LEN_64;
        store_be64(at + 1, len);
        at += 9;
    }
    buf_end_at(&out->pending, at);
}

static bool write_as_integer(rdb_out *out, slice bytes) {
    int64_t value;
    if (!num_parse_i64(bytes, &value) || value != (int32_t)value) return false;
    int width = value == (int8_t)value ? 0 : value == (int16_t)value ? 1 : 2;
    char encoded[5] = {(char)(RDB_INT_8 + width)};
    store_le32(encoded + 1, (uint32_t)value);
    rdb_write_bytes(out, (slice){encoded, 1 + ((size_t)1 << width)});
    return true;
}

/* The size of `bytes` compressed into out->scratch, or 0 if that saves too little to keep. */
static size_t compress(rdb_out *out, slice bytes) {
    if (bytes.len > INT32_MAX || !buf_try_grow(&out->scratch, bytes.len)) return 0;
    return lzf_compress(bytes.ptr, (unsigned)bytes.len, out->scratch.data, (unsigned)bytes.len - LEAST_SAVING);
}

/* LZF takes several times as long as everything else in a save, so it has to save a quarter. */
static bool pays(size_t compressed, size_t plain) { return compressed && compressed <= plain - plain / 4; }

/* A long string is judged by a sample. Short ones are judged by those before them: each poor result doubles how many of
 * its size go untried, and a good one ends the pause. Counting in bytes keeps a run of identifiers from hiding a
 * document among them. */
static size_t compress_if_promising(rdb_out *out, slice bytes) {
    if (bytes.len >= (size_t)4 * SAMPLE_SIZE) {
        slice sample = {bytes.ptr + (bytes.len - SAMPLE_SIZE) / 2, SAMPLE_SIZE};
        return pays(compress(out, sample), sample.len) ? compress(out, bytes) : 0;
    }
    if (bytes.len <= out->untried_bytes) {
        out->untried_bytes -= bytes.len;
        return 0;
    }
    size_t size = compress(out, bytes);
    if (pays(size, bytes.len)) {
        out->untried_bytes = out->compress_pause = 0;
    } else {
        out->untried_bytes = out->compress_pause * bytes.len;
        out->compress_pause = min_size(2 * out->compress_pause + 1, LONGEST_PAUSE);
    }
    return size;
}

void rdb_write_string(rdb_out *out, slice bytes) {
    if (bytes.len <= LONGEST_INT32 && write_as_integer(out, bytes)) return;
    size_t compressed = bytes.len > COMPRESS_ABOVE && settings.rdbcompression ? compress_if_promising(out, bytes) : 0;
    if (compressed) {
        rdb_write_byte(out, RDB_COMPRESSED);
        rdb_write_len(out, compressed);
    }
    rdb_write_len(out, bytes.len);
    rdb_write_bytes(out, compressed ? (slice){out->scratch.data, compressed} : bytes);
}

void rdb_write_aux(rdb_out *out, const char *name, slice value) {
    rdb_write_byte(out, RDB_AUX);
    rdb_write_string(out, slice_of(name));
    rdb_write_string(out, value);
}

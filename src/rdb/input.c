#include "rdb/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <lzf.h>
#include <stdio.h>
#include <unistd.h>

#include "base/num.h"
#include "base/reader.h"
#include "os/file.h"
#include "rdb/crc64.h"
#include "rdb/format.h"

enum {
    READ_SIZE = 256 << 10,
    UNCACHE_STEP = 8 << 20, /* the file is read once, so the page cache need not hold it beside the data */
    LZF_BEST_RATIO = 88     /* three bytes can stand for 264 */
};

void rdb_in_from_memory(rdb_in *in, slice bytes) {
    *in = (rdb_in){.at = bytes.ptr, .end = bytes.ptr + bytes.len, .fd = -1, .size = bytes.len, .end_offset = bytes.len};
}

int rdb_in_open(rdb_in *in, const char *path) {
    rdb_in_from_memory(in, SLICE(""));
    in->fd = open(path, O_RDONLY | O_CLOEXEC);
    int error = in->fd < 0 ? errno : file_size(in->fd, &in->size);
    if (error) rdb_in_close(in);
    return error;
}

void rdb_in_close(rdb_in *in) {
    if (in->fd >= 0) close(in->fd);
    in->fd = -1;
    buf_free(&in->window);
    buf_free(&in->decoded);
}

bool rdb_in_fail(rdb_in *in, const char *format, ...) {
    if (in->failed) return false;
    va_list args;
    va_start(args, format);
    vsnprintf(in->problem, sizeof in->problem, format, args);
    va_end(args);
    in->failed = true;
    in->failed_at = rdb_in_offset(in);
    in->at = in->end;
    return false;
}

void rdb_in_start_checksum(rdb_in *in) {
    in->summed_to = in->at;
    in->checksum = 0;
}

static void sum_what_was_read(rdb_in *in) {
    if (in->summed_to)
        in->checksum = crc64_update(in->checksum, (slice){in->summed_to, (size_t)(in->at - in->summed_to)});
}

uint64_t rdb_in_end_checksum(rdb_in *in) {
    sum_what_was_read(in);
    in->summed_to = NULL;
    return in->checksum;
}

bool rdb_in_fill(rdb_in *in, uint64_t size) {
    size_t in_hand = (size_t)(in->end - in->at);
    if (in->failed) return false;
    if (size <= in_hand) return true;
    if (size > rdb_in_left(in)) {
        in->fault = RDB_FAULT_CUT;
        return rdb_in_fail(in, "the data ends %" PRIu64 " bytes too early", size - rdb_in_left(in));
    }

    sum_what_was_read(in);
    buf_drop_front(&in->window, in->window.len - in_hand);
    size_t more = min_size(max_size(size - in_hand, READ_SIZE), in->size - in->end_offset);
    int error = buf_try_grow(&in->window, more) ? file_read_at(in->fd, in->window.data + in_hand, more, in->end_offset)
                                                : ENOMEM;
    if (!error) {
        in->window.len += more;
        in->end_offset += more;
    }
    in->at = buf_slice(&in->window).ptr;
    in->end = in->at + in->window.len;
    if (in->summed_to) in->summed_to = in->at;
    if (error) {
        in->fault = RDB_FAULT_IO;
        return rdb_in_fail(in, "%s", strerror(error));
    }
    if (in->end_offset - in->uncached >= UNCACHE_STEP) {
        uint64_t end = in->end_offset - in->end_offset % UNCACHE_STEP;
        posix_fadvise(in->fd, (off_t)in->uncached, (off_t)(end - in->uncached), POSIX_FADV_DONTNEED);
        in->uncached = end;
    }
    if (in->progress) in->progress(rdb_in_offset(in));
    return true;
}

static uint64_t finish_len(rdb_in *in, uint8_t first) {
    if (first < RDB_LEN_14) return first;
    if (first < RDB_LEN_32) return (uint64_t)(first - RDB_LEN_14) << 8 | rdb_read_byte(in);
    if (first == RDB_LEN_32) return rdb_read_be(in, 4);
    if (first == RDB_LEN_64) return rdb_read_be(in, 8);
    rdb_in_fail(in, "unknown length encoding 0x%02x", first);
    return 0;
}

uint64_t rdb_read_len(rdb_in *in) { return finish_len(in, rdb_read_byte(in)); }

static slice read_integer(rdb_in *in, size_t size) {
    reader bytes = reader_over(rdb_read_bytes(in, size));
    if (in->failed) return SLICE("");
    in->decoded.len = 0;
    buf_end_at(&in->decoded, num_format_i64(buf_room(&in->decoded, NUM_INT_SIZE), reader_le_signed(&bytes, size)));
    return buf_slice(&in->decoded);
}

static slice read_compressed(rdb_in *in) {
    uint64_t packed_size = rdb_read_len(in), size = rdb_read_len(in);
    slice packed = rdb_read_bytes(in, packed_size);
    in->decoded.len = 0;
    if (!size || size > UINT32_MAX || packed.len > UINT32_MAX || size > packed.len * LZF_BEST_RATIO) {
        rdb_in_fail(in, "a compressed string claims an impossible size");
    } else if (!buf_try_grow(&in->decoded, size)) {
        rdb_in_fail(in, "no memory for a string of %" PRIu64 " bytes", size);
    } else if (lzf_decompress(packed.ptr, (unsigned)packed.len, in->decoded.data, (unsigned)size) != size) {
        rdb_in_fail(in, "a compressed string is damaged");
    } else {
        in->decoded.len = size;
    }
    return buf_slice(&in->decoded);
}

slice rdb_read_string(rdb_in *in) {
    uint8_t first = rdb_read_byte(in);
    if (first >= RDB_INT_8 && first <= RDB_INT_32) return read_integer(in, (size_t)1 << (first - RDB_INT_8));
    if (first == RDB_COMPRESSED) return read_compressed(in);
    return rdb_read_bytes(in, finish_len(in, first));
}

slice rdb_read_string_into(rdb_in *in, buf *home) {
    home->len = 0;
    buf_add_slice(home, rdb_read_string(in));
    return buf_slice(home);
}

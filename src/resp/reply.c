#include "resp/reply.h"

#include "resp/error_tally.h"

enum { KEPT_SCRATCH = 4096 };

_Thread_local uint64_t reply_growths;

void reply_grow(reply *r, size_t more) {
    reply_growths++;
    bool within_limit = !r->limit || r->out.len + more <= r->limit + RESP_BULK_OVERHEAD;
    if (!r->overflowed && within_limit && buf_try_grow(&r->out, more)) return;
    /* The handler goes on writing, over the same bytes again and again. */
    r->overflowed = true;
    buf_reset(&r->out, max_size(2 * more, KEPT_SCRATCH));
    buf_grow(&r->out, more);
}

void reply_int(reply *r, int64_t value) {
    char *out = reply_room(r, RESP_HEADER_SIZE);
    if (likely(value >= 0)) {
        out = resp_put_header(out, ':', (uint64_t)value);
    } else {
        *out = ':';
        out = resp_put_crlf(num_format_i64(out + 1, value));
    }
    reply_end_at(r, out);
}

/* A value that a client sized gets a second chance: if its room cannot be had, only that client is lost. */
static COLD bool make_room_for_bulk(reply *r, size_t size) {
    reply_growths++;
    bool within_limit = !r->limit || r->out.len + size <= r->limit;
    if (!r->overflowed && within_limit && buf_try_grow(&r->out, size + RESP_BULK_OVERHEAD)) return true;
    r->overflowed = true;
    return false;
}

void reply_bulk(reply *r, slice bytes) {
    if (unlikely(r->out.cap - r->out.len <= bytes.len + RESP_BULK_OVERHEAD) && !make_room_for_bulk(r, bytes.len))
        return;
    reply_end_at(r, resp_put_bulk(r->out.data + r->out.len, bytes));
}

void reply_frame(reply *r, slice frame) {
    if (likely(r->out.cap - r->out.len > frame.len) || make_room_for_bulk(r, frame.len)) reply_encoded(r, frame);
}

void reply_bulk_int(reply *r, int64_t value) {
    char digits[NUM_INT_SIZE];
    reply_bulk(r, (slice){digits, (size_t)(num_format_i64(digits, value) - digits)});
}

static void put_line(reply *r, char mark, slice text) {
    char *out = reply_room(r, text.len + 3);
    *out++ = mark;
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        *out++ = (char)(c == '\r' || c == '\n' ? ' ' : c);
    }
    reply_end_at(r, resp_put_crlf(out));
}

void reply_double_text(reply *r, slice text) {
    if (r->resp3) {
        put_line(r, ',', text);
    } else {
        reply_bulk(r, text);
    }
}

void reply_double(reply *r, double value) {
    char digits[NUM_DOUBLE_SIZE];
    reply_double_text(r, (slice){digits, (size_t)(num_format_double(digits, value) - digits)});
}

void reply_verbatim(reply *r, slice text) {
    if (!r->resp3) {
        reply_bulk(r, text);
        return;
    }
    reply_header(r, '=', text.len + 4);
    reply_encoded(r, SLICE("txt:"));
    reply_encoded(r, text);
    reply_encoded(r, SLICE("\r\n"));
}

void reply_status(reply *r, slice text) { put_line(r, '+', text); }

void reply_error_slice(reply *r, slice text) {
    r->errors++;
    error_tally_add(text);
    put_line(r, '-', text);
}

void reply_error(reply *r, const char *text) { reply_error_slice(r, slice_of(text)); }

static PRINTF_LIKE(3, 0) void put_formatted(reply *r, void (*put)(reply *, slice), const char *format, va_list args) {
    buf text = {0};
    buf_vprintf(&text, format, args);
    put(r, buf_slice(&text));
    buf_free(&text);
}

void reply_statusf(reply *r, const char *format, ...) {
    va_list args;
    va_start(args, format);
    put_formatted(r, reply_status, format, args);
    va_end(args);
}

void reply_verrorf(reply *r, const char *format, va_list args) { put_formatted(r, reply_error_slice, format, args); }

void reply_errorf(reply *r, const char *format, ...) {
    va_list args;
    va_start(args, format);
    reply_verrorf(r, format, args);
    va_end(args);
}

static char *put_aggregate(char *out, bool resp3, reply_shape shape, size_t count) {
    if (!resp3) return resp_put_header(out, '*', shape == SHAPE_MAP || shape == SHAPE_PAIRS ? 2 * count : count);
    if (shape == SHAPE_SET) return resp_put_header(out, '~', count);
    return resp_put_header(out, shape == SHAPE_MAP || shape == SHAPE_KEYED ? '%' : '*', count);
}

void reply_aggregate(reply *r, reply_shape shape, size_t count) {
    reply_end_at(r, put_aggregate(reply_room(r, RESP_HEADER_SIZE), r->resp3, shape, count));
}

reply_opening reply_open(reply *r, reply_shape shape, size_t expected) {
    size_t at = r->out.len;
    reply_aggregate(r, shape, expected);
    return (reply_opening){at, (uint8_t)(r->out.len - at), shape};
}

void reply_close(reply *r, reply_opening opening, size_t count) {
    char header[RESP_HEADER_SIZE];
    size_t size = (size_t)(put_aggregate(header, r->resp3, opening.shape, count) - header);
    if (size > opening.header_size) reply_room(r, size);
    if (unlikely(r->overflowed)) return;
    char *start = r->out.data + opening.at;
    if (size != opening.header_size) {
        size_t items = r->out.len - opening.at - opening.header_size;
        memmove(start + size, start + opening.header_size, items);
        r->out.len = opening.at + size + items;
    }
    memcpy(start, header, size);
}

void reply_cancel(reply *r, reply_opening opening) { reply_truncate(r, opening.at); }

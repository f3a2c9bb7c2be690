#include "cmd/streams/stream_reply.h"

/* "$LEN\r\n" for each length of a short item, first byte lowest, with its own size in the top byte. */
#define DIGIT(n, place) ((uint64_t)('0' + (n) / (place) % 10))
#define CRLF_AT(byte) ((uint64_t)('\r' | '\n' << 8) << 8 * (byte) | (uint64_t)((byte) + 2) << 56)
#define HEADER(n)                                                                                                      \
    ('$' | ((n) < 10    ? DIGIT(n, 1) << 8 | CRLF_AT(2)                                                                \
            : (n) < 100 ? DIGIT(n, 10) << 8 | DIGIT(n, 1) << 16 | CRLF_AT(3)                                           \
                        : DIGIT(n, 100) << 8 | DIGIT(n, 10) << 16 | DIGIT(n, 1) << 24 | CRLF_AT(4)))
#define HEADERS_4(n) HEADER(n), HEADER((n) + 1), HEADER((n) + 2), HEADER((n) + 3)
#define HEADERS_16(n) HEADERS_4(n), HEADERS_4((n) + 4), HEADERS_4((n) + 8), HEADERS_4((n) + 12)
#define HEADERS_80(n)                                                                                                  \
    HEADERS_16(n), HEADERS_16((n) + 16), HEADERS_16((n) + 32), HEADERS_16((n) + 48), HEADERS_16((n) + 64)

static const uint64_t bulk_headers[ITEM_INTEGER] = {HEADERS_80(0), HEADERS_80(80), HEADERS_80(160)};

enum { PAIR_ROOM = 2 * (ITEM_INTEGER + BLOCK_SLACK + 8) };

/* The reply's buffer is held in two registers while an entry is written. Up to `limit` there is room for a pair. */
typedef struct {
    char *out;
    const char *limit;
} pen;

ALWAYS_INLINE pen take_pen(reply *r, size_t more) {
    char *out = reply_room(r, more + PAIR_ROOM);
    return (pen){out, r->out.data + r->out.cap - PAIR_ROOM};
}

static NOINLINE pen put_long_text(reply *r, const char *out, slice text) {
    reply_end_at(r, out);
    reply_bulk(r, text);
    return take_pen(r, 0);
}

ALWAYS_INLINE pen put_item(reply *r, pen p, const uint8_t **at) {
    bool is_short = **at < ITEM_INTEGER;
    const uint8_t *short_text = *at + 1;
    stream_item item = stream_item_read(at);
    if (likely(is_short)) {
        uint64_t header = bulk_headers[item.text.len];
        store_le64(p.out, header);
        p.out += header >> 56;
        memcpy(p.out, short_text, BLOCK_SLACK);
        for (size_t done = BLOCK_SLACK; done < item.text.len; done += BLOCK_SLACK) {
            memcpy(p.out + done, short_text + done, BLOCK_SLACK);
        }
        p.out = resp_put_crlf(p.out + item.text.len);
    } else if (item.text.ptr) {
        p = put_long_text(r, p.out, item.text);
    } else if ((uint64_t)item.integer < 1000000000) {
        char *end = num_format_u64(p.out + 4, (uint64_t)item.integer);
        store_le32(p.out, (uint32_t)bulk_headers[end - p.out - 4]);
        p.out = resp_put_crlf(end);
    } else {
        p.out = resp_wrap_short_text(p.out, num_format_i64(p.out + 5, item.integer));
    }
    return p;
}

ALWAYS_INLINE pen refill(reply *r, pen p) {
    if (likely(p.out <= p.limit)) return p;
    reply_end_at(r, p.out);
    return take_pen(r, 0);
}

void reply_stream_entry_with(reply *r, stream_id_printer *printer, const stream_entry *entry, unsigned extra) {
    stream_fields f = entry->fields;
    pen p = take_pen(r, ID_ROW_SIZE + RESP_HEADER_SIZE);
    p.out = resp_put_header(resp_put_id_row(p.out, printer, entry->id, 2 + extra), '*', 2 * f.count);
    if (likely(f.names)) {
        for (; f.count; f.count--) p = put_item(r, put_item(r, refill(r, p), &f.names), &f.values);
    } else {
        for (size_t left = 2 * f.count; left; left--) p = put_item(r, refill(r, p), &f.values);
    }
    reply_end_at(r, p.out);
}

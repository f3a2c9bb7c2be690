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
} entry_writer;

ALWAYS_INLINE entry_writer writer_for(reply *r, size_t more) {
    char *out = reply_room(r, more + PAIR_ROOM);
    return (entry_writer){out, r->out.data + r->out.cap - PAIR_ROOM};
}

static NOINLINE entry_writer put_long_text(reply *r, const char *out, slice text) {
    reply_end_at(r, out);
    reply_bulk(r, text);
    return writer_for(r, 0);
}

ALWAYS_INLINE entry_writer put_item(reply *r, entry_writer w, const uint8_t **at) {
    bool is_short = **at < ITEM_INTEGER;
    const uint8_t *short_text = *at + 1;
    stream_item item = stream_item_read(at);
    if (likely(is_short)) {
        uint64_t header = bulk_headers[item.text.len];
        store_le64(w.out, header);
        w.out += header >> 56;
        memcpy(w.out, short_text, BLOCK_SLACK);
        for (size_t done = BLOCK_SLACK; done < item.text.len; done += BLOCK_SLACK) {
            memcpy(w.out + done, short_text + done, BLOCK_SLACK);
        }
        w.out = resp_put_crlf(w.out + item.text.len);
    } else if (item.text.ptr) {
        w = put_long_text(r, w.out, item.text);
    } else if ((uint64_t)item.integer < 1000000000) {
        char *end = num_format_u64(w.out + 4, (uint64_t)item.integer);
        store_le32(w.out, (uint32_t)bulk_headers[end - w.out - 4]);
        w.out = resp_put_crlf(end);
    } else {
        w.out = resp_wrap_short_text(w.out, num_format_i64(w.out + 5, item.integer));
    }
    return w;
}

ALWAYS_INLINE entry_writer refill(reply *r, entry_writer w) {
    if (likely(w.out <= w.limit)) return w;
    reply_end_at(r, w.out);
    return writer_for(r, 0);
}

void reply_stream_entry_with(reply *r, stream_id_printer *printer, const stream_entry *entry, unsigned extra) {
    stream_fields f = entry->fields;
    entry_writer w = writer_for(r, ID_ROW_SIZE + RESP_HEADER_SIZE);
    w.out = resp_put_header(resp_put_id_row(w.out, printer, entry->id, 2 + extra), '*', 2 * f.count);
    if (likely(f.names)) {
        for (; f.count; f.count--) w = put_item(r, put_item(r, refill(r, w), &f.names), &f.values);
    } else {
        for (size_t left = 2 * f.count; left; left--) w = put_item(r, refill(r, w), &f.values);
    }
    reply_end_at(r, w.out);
}

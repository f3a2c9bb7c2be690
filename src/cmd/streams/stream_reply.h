/* IDs and entries as replies. Reads spend their time here. */
#pragma once

#include "resp/reply.h"
#include "stream/block.h"

enum { ID_BULK_SIZE = STREAM_ID_SIZE + 16, ID_ROW_SIZE = ID_BULK_SIZE + 4 };

/* Makes a bulk string of the text, shorter than 100 bytes, that lies between `out + 5` and `end`. */
ALWAYS_INLINE char *resp_wrap_short_text(char *out, char *end) {
    unsigned len = (unsigned)(end - out - 5);
    out[0] = '$';
    if (len >= 10) {
        out[1] = (char)('0' + len / 10);
        out[2] = (char)('0' + len % 10);
        resp_put_crlf(out + 3);
        return resp_put_crlf(end);
    }
    out[1] = (char)('0' + len);
    resp_put_crlf(out + 2);
    store_le64(out + 4, load_le64(out + 5));
    out[12] = out[13];
    return resp_put_crlf(end - 1);
}

/* Needs ID_BULK_SIZE bytes of room. `printer` may be NULL for an ID that is not one of a run. */
ALWAYS_INLINE char *resp_put_stream_id(char *out, stream_id_printer *printer, stream_id id) {
    return resp_wrap_short_text(out, printer ? stream_id_print(printer, out + 5, id) : stream_id_format(out + 5, id));
}

static inline void reply_stream_id(reply *r, stream_id id) {
    reply_end_at(r, resp_put_stream_id(reply_room(r, ID_BULK_SIZE), NULL, id));
}

/* Opens an array of `parts` items, fewer than 10, with the ID as the first. Needs ID_ROW_SIZE bytes of room. */
ALWAYS_INLINE char *resp_put_id_row(char *out, stream_id_printer *printer, stream_id id, unsigned parts) {
    store_le32(out, '*' | ('0' + parts) << 8 | '\r' << 16 | '\n' << 24);
    return resp_put_stream_id(out + 4, printer, id);
}

ALWAYS_INLINE void reply_id_row(reply *r, stream_id_printer *printer, stream_id id, unsigned parts) {
    reply_end_at(r, resp_put_id_row(reply_room(r, ID_ROW_SIZE), printer, id, parts));
}

/* [ID, [name, value, ...]], with room for `extra` more items that the caller adds. */
void reply_stream_entry_with(reply *r, stream_id_printer *printer, const stream_entry *entry, unsigned extra);

static inline void reply_stream_entry(reply *r, stream_id_printer *printer, const stream_entry *entry) {
    reply_stream_entry_with(r, printer, entry, 0);
}

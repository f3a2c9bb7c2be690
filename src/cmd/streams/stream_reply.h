/* IDs and entries as replies. Reads spend their time here. */
#pragma once

#include "broker/id_bulk.h"
#include "resp/reply.h"
#include "stream/block.h"

enum { ID_ROW_SIZE = ID_BULK_SIZE + 4 };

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

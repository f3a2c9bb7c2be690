/* IDs as bulk strings, for effects and replies. */
#pragma once

#include "resp/encode.h"
#include "stream/id.h"

enum { ID_BULK_SIZE = STREAM_ID_SIZE + 16 };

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

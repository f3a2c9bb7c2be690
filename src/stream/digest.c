#include "stream/digest.h"

#include "stream/cursor.h"

void stream_digest(const void *s, data_digest *d) {
    stream_cursor at = stream_start(s);
    char text[STREAM_ID_SIZE];
    for (stream_entry entry; stream_next(&at, &entry);) {
        char *dot = num_format_u64(text, entry.id.ms);
        *dot = '.';
        digest_chain(d, (slice){text, (size_t)(num_format_u64(dot + 1, entry.id.seq) - text)});
        for (size_t i = 0; i < entry.fields.count; i++) {
            digest_chain(d, stream_item_text(stream_fields_name(&entry.fields), text));
            digest_chain(d, stream_item_text(stream_fields_value(&entry.fields), text));
        }
    }
}

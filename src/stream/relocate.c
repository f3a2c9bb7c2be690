#include "stream/relocate.h"

#include "base/mem.h"
#include "stream/parcel.h"
#include "stream/stream.h"

enum { BLOCKS_AT_ONCE = 8 };

/* The cursor is the rank of an entry. */
void *stream_relocate(void *value, uint64_t *cursor) {
    stream *s = value;
    tree_page *page = *cursor < s->length ? tree_find(&s->blocks, stream_id_at_rank(s, *cursor, cursor)) : NULL;
    for (int done = 0; page && done < BLOCKS_AT_ONCE; done++) {
        stream_block *b = mem_relocate(block_of(page));
        if (&b->page != page) {
            s->sought_block = NULL;
            tree_page_moved(&s->blocks, &b->page);
        }
        if (block_parcel(b)) parcel_relocate(block_parcel(b));
        *cursor += b->live;
        page = tree_next(&b->page);
    }
    if (!page) *cursor = 0;
    return s;
}

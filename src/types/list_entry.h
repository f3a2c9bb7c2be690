/* An entry of a list: one of ds/pack, followed by as much of its head, mirrored, as a walk backward needs. That is the
 * code, after a long string's length. An entry of one byte needs nothing. Private to types/. */
#pragma once

#include "ds/pack.h"

ALWAYS_INLINE size_t list_entry_tail(size_t code) {
    if (likely(code <= PACK_MAX_SHORT)) return 1;
    return code >= PACK_INT ? code < PACK_INT7 : 1 + pack_length_bytes(code);
}

ALWAYS_INLINE size_t list_entry_width(const pack_item *item) { return item->width + list_entry_tail(item->code); }

/* Returns the end of the entry. */
ALWAYS_INLINE char *list_entry_write(char *at, const pack_item *item) {
    char *tail = pack_write(at, item), *end = tail + list_entry_tail(item->code);
    if (unlikely(end - tail > 1)) copy_bytes(tail, at + 1, pack_length_bytes(item->code));
    end[-1] = (char)item->code;
    return end;
}

ALWAYS_INLINE const char *list_entry_after(const char *entry) {
    size_t code = (uint8_t)*entry;
    return likely(code <= PACK_MAX_SHORT) ? entry + code + 2 : pack_after(entry) + list_entry_tail(code);
}

ALWAYS_INLINE const char *list_entry_before(const char *entry) {
    size_t code = (uint8_t)entry[-1], tail = list_entry_tail(code);
    if (likely(code <= PACK_MAX_SHORT)) return entry - code - 2;
    if (tail <= 1) return entry - tail - pack_width(entry - 1);
    return entry - 2 * tail - load_le_partial(entry - tail, tail - 1);
}

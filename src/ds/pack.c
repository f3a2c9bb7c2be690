#include "ds/pack.h"

#include "base/mem.h"
#include "base/panic.h"

enum { PREFETCH_BYTES = 1024 };

pack_item pack_item_of_number(int64_t number) {
    if ((uint64_t)number < 128) return (pack_item){NULL, number, 1, (uint8_t)(PACK_INT7 + number)};
    if ((uint64_t)number < 4096) return (pack_item){NULL, number, 3, (uint8_t)(PACK_INT12 + (number >> 8))};
    size_t bytes = (size_t)(71 - __builtin_clrsbll(number)) / 8;
    return (pack_item){NULL, number, bytes + 2, (uint8_t)(PACK_INT + bytes - 1)};
}

static size_t length_bytes(uint8_t code) { return (size_t)1 << (code - PACK_LONG); }

pack_item pack_item_of_long_bytes(slice bytes) {
    require(bytes.len <= UINT32_MAX);
    uint8_t code = (uint8_t)(PACK_LONG + (bytes.len > UINT8_MAX) + (bytes.len > UINT16_MAX));
    return (pack_item){bytes.ptr, (int64_t)bytes.len, bytes.len + 2 + 2 * length_bytes(code), code};
}

static char *put_low_bytes(char *at, int64_t number, size_t size) {
    char bytes[8];
    store_le64(bytes, (uint64_t)number);
    return copy_bytes(at, bytes, min_size(size, sizeof bytes));
}

void pack_write_other(char *at, const pack_item *item) {
    at[0] = at[item->width - 1] = (char)item->code;
    if (item->code >= PACK_INT7) return;
    if (item->code >= PACK_INT) {
        put_low_bytes(at + 1, item->number, item->width - 2);
        return;
    }
    at = put_low_bytes(at + 1, item->number, length_bytes(item->code));
    put_low_bytes(copy_bytes(at, item->text, (size_t)item->number), item->number, length_bytes(item->code));
}

size_t pack_long_width(const char *code_at, int step) {
    size_t size = length_bytes((uint8_t)*code_at);
    return load_le_partial(step > 0 ? code_at + 1 : code_at - size, size) + 2 + 2 * size;
}

static slice long_bytes(const char *entry) {
    size_t size = length_bytes((uint8_t)*entry);
    return (slice){entry + 1 + size, load_le_partial(entry + 1, size)};
}

const char *pack_seek(const char *start, const char *end, size_t count, size_t index) {
    if (index <= count / 2) return pack_skip(start, index);
    for (; index < count; index++) end = pack_before(end);
    return end;
}

int64_t pack_number(const char *entry) {
    unsigned code = (uint8_t)*entry;
    if (code >= PACK_INT7) return code - PACK_INT7;
    if (code >= PACK_INT12) return (code - PACK_INT12) << 8 | (uint8_t)entry[1];
    unsigned size = code - PACK_INT + 1, unused_bits = (64 - 8 * size) % 64;
    return (int64_t)(load_le_partial(entry + 1, size) << unused_bits) >> unused_bits;
}

slice pack_read_other(const char *entry, char digits[NUM_INT_SIZE]) {
    if (!pack_is_number(entry)) return long_bytes(entry);
    return (slice){digits, (size_t)(num_format_i64(digits, pack_number(entry)) - digits)};
}

bool pack_matches_other(const char *entry, const pack_item *item) {
    if (pack_is_number(entry)) return pack_number(entry) == item->number;
    return slice_equal(long_bytes(entry), (slice){item->text, (size_t)item->number});
}

static size_t capacity_of(size_t size) { return pack_capacity_for(sizeof(pack) + size); }

pack *pack_new(unsigned tag) {
    pack *p = mem_alloc(capacity_of(0));
    *p = (pack){.tag = tag};
    return p;
}

pack *pack_copy(const pack *p) { return memcpy(mem_alloc(capacity_of(p->size)), p, sizeof *p + p->size); }

char *pack_splice(pack **p, const char *at, size_t removed, size_t added) {
    pack *old = *p;
    size_t offset = (size_t)(at - pack_start(old)), rest = old->size - offset - removed;
    size_t size = offset + added + rest;
    if (capacity_of(size) != capacity_of(old->size))
        *p = memcpy(mem_alloc(capacity_of(size)), old, sizeof *old + offset);
    char *room = (char *)(*p + 1) + offset;
    if (rest && room + added != at + removed) memmove(room + added, at + removed, rest);
    (*p)->size = (uint32_t)size;
    if (*p != old) mem_free(old);
    return room;
}

/* Each step of a walk waits for the one before it, so a cold pack would be fetched a line at a time. */
ALWAYS_INLINE const char *find(const pack *p, const pack_item *wanted, bool in_pairs) {
    const pack_item item = *wanted;
    const char *at = pack_start(p), *end = pack_end(p);
    prefetch_bytes(at, min_size(p->size, PREFETCH_BYTES));
    while (at < end) {
        if (pack_matches(at, &item)) return at;
        at = pack_after(at);
        if (in_pairs) at = pack_after(at);
    }
    return NULL;
}

const char *pack_find(const pack *p, const pack_item *item) { return find(p, item, false); }
const char *pack_find_key(const pack *p, const pack_item *item) { return find(p, item, true); }

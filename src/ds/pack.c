#include "ds/pack.h"

#include "base/mem.h"
#include "base/panic.h"

enum { PREFETCH_BYTES = 1024 };

pack_item pack_item_of_number(int64_t number) {
    if ((uint64_t)number < 128) return (pack_item){NULL, number, 1, (uint8_t)(PACK_INT7 + number)};
    if ((uint64_t)number < 4096) return (pack_item){NULL, number, 2, (uint8_t)(PACK_INT12 + (number >> 8))};
    size_t bytes = (size_t)(71 - __builtin_clrsbll(number)) / 8;
    return (pack_item){NULL, number, bytes + 1, (uint8_t)(PACK_INT + bytes - 1)};
}

pack_item pack_item_of_long_bytes(slice bytes) {
    require(bytes.len <= UINT32_MAX);
    uint8_t code = (uint8_t)(PACK_LONG + (bytes.len > UINT8_MAX) + (bytes.len > UINT16_MAX));
    return (pack_item){bytes.ptr, (int64_t)bytes.len, bytes.len + 1 + pack_length_bytes(code), code};
}

static char *put_low_bytes(char *at, int64_t number, size_t size) {
    char bytes[8];
    store_le64(bytes, (uint64_t)number);
    return copy_bytes(at, bytes, min_size(size, sizeof bytes));
}

void pack_write_other(char *at, const pack_item *item) {
    at[0] = (char)item->code;
    if (item->code >= PACK_INT7) return;
    if (item->code >= PACK_INT) {
        put_low_bytes(at + 1, item->number, item->width - 1);
        return;
    }
    at = put_low_bytes(at + 1, item->number, pack_length_bytes(item->code));
    copy_bytes(at, item->text, (size_t)item->number);
}

static slice long_bytes(const char *entry) {
    size_t size = pack_length_bytes((uint8_t)*entry);
    return (slice){entry + 1 + size, load_le_partial(entry + 1, size)};
}

size_t pack_long_width(const char *entry) {
    slice bytes = long_bytes(entry);
    return (size_t)(bytes.ptr + bytes.len - entry);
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

static size_t capacity_of(size_t size) { return pack_capacity_for(PACK_OWN_HEADER + size); }

ALWAYS_INLINE void set_figures(pack *p, size_t count, size_t size) {
    p->figures[0] = (uint8_t)count;
    if (p->lodged) {
        p->figures[1] = (uint8_t)size;
    } else {
        store_le16(p->figures + 1, (uint16_t)(count >> 8));
        store_le32(p + 1, (uint32_t)size);
    }
}

/* Its figures and entries are left to be written. */
static pack *allocate(unsigned tag, size_t size) {
    pack *p = mem_alloc(capacity_of(size));
    *p = (pack){.tag = tag & 7};
    return p;
}

static char *entries_of(pack *p) { return (char *)pack_start(p); }

static pack *filled_from(pack *p, const pack *source) {
    set_figures(p, pack_count(source), pack_size(source));
    memcpy(entries_of(p), pack_start(source), pack_size(source));
    return p;
}

pack *pack_new(unsigned tag) {
    pack *p = allocate(tag, 0);
    set_figures(p, 0, 0);
    return p;
}

pack *pack_copy(const pack *p) { return filled_from(allocate(p->tag, pack_size(p)), p); }

void pack_free(pack *p) {
    if (!p->lodged) mem_free(p);
}

void pack_lodge(pack *p, void *home, size_t space) {
    size_t room = min_size(space - sizeof(pack), PACK_MOST_LODGED);
    require(pack_size(p) <= room);
    *(pack *)home = (pack){.tag = p->tag, .lodged = 1, .figures[2] = (uint8_t)room};
    filled_from(home, p);
    pack_free(p);
}

char *pack_splice(pack **p, const char *at, size_t removed, size_t added, ptrdiff_t gained) {
    pack *old = *p;
    size_t offset = (size_t)(at - pack_start(old)), rest = pack_size(old) - offset - removed;
    size_t size = offset + added + rest, count = pack_count(old) + (size_t)gained;
    if (old->lodged ? size > old->figures[2] : capacity_of(size) != capacity_of(pack_size(old))) {
        *p = allocate(old->tag, size);
        copy_bytes(entries_of(*p), pack_start(old), offset);
    }
    char *room = entries_of(*p) + offset;
    if (rest && room + added != at + removed) memmove(room + added, at + removed, rest);
    set_figures(*p, count, size);
    if (*p != old) pack_free(old);
    return room;
}

/* Each step of a walk waits for the one before it, so a cold pack would be fetched a line at a time. */
ALWAYS_INLINE const char *find(const pack *p, const pack_item *wanted, size_t width) {
    const pack_item item = *wanted;
    const char *at = pack_start(p), *end = pack_end(p);
    prefetch_bytes(at, min_size(pack_size(p), PREFETCH_BYTES));
    while (at < end) {
        if (pack_matches(at, &item)) return at;
        at = pack_after(at);
        if (width > 1) at = pack_after(at);
        if (width > 2) at = pack_after(at);
    }
    return NULL;
}

const char *pack_find_single(const pack *p, const pack_item *item) { return find(p, item, 1); }
const char *pack_find_pair(const pack *p, const pack_item *item) { return find(p, item, 2); }
const char *pack_find_triple(const pack *p, const pack_item *item) { return find(p, item, 3); }

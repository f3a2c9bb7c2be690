#include "rdb/packed.h"

enum { LONG_LENGTH = 0xFE, END_MARK = 0xFF };

typedef struct {
    reader bytes;
    packed_visitor *visit;
    void *context;
    size_t count;
} walk;

ALWAYS_INLINE void found(walk *w, packed_item item) {
    w->count++;
    if (!w->bytes.failed && !w->visit(w->context, &item)) reader_fail(&w->bytes);
}

/* Takes the end mark off the back, so that elements last for as long as bytes do. */
static void drop_end_mark(reader *r) {
    if (reader_left(r) && (uint8_t)r->end[-1] == END_MARK) {
        r->end--;
    } else {
        reader_fail(r);
    }
}

static uint64_t read_byte_or_long(reader *r) {
    uint8_t first = reader_byte(r);
    if (first == END_MARK) reader_fail(r);
    return first == LONG_LENGTH ? reader_le(r, 4) : first;
}

static void check_count(walk *w, uint64_t stored) {
    if (stored != LISTPACK_MANY && stored != w->count) reader_fail(&w->bytes);
}

static void walk_intset(walk *w) {
    reader *r = &w->bytes;
    uint64_t width = reader_le(r, 4), count = reader_le(r, 4);
    if ((width != 2 && width != 4 && width != 8) || width * count != reader_left(r)) {
        reader_fail(r);
        return;
    }
    while (reader_left(r)) found(w, (packed_item){.number = reader_le_signed(r, width)});
}

static void walk_zipmap(walk *w) {
    reader *r = &w->bytes;
    reader_byte(r); /* a count, which is not kept up past 253 */
    drop_end_mark(r);
    while (reader_left(r)) {
        found(w, (packed_item){.text = reader_take(r, read_byte_or_long(r))});
        uint64_t size = read_byte_or_long(r), padding = reader_byte(r);
        found(w, (packed_item){.text = reader_take(r, size)});
        reader_take(r, padding);
    }
}

static packed_item read_ziplist_element(reader *r) {
    uint8_t first = reader_byte(r);
    if (first < 0x40) return (packed_item){.text = reader_take(r, first)};
    if (first < 0x80) return (packed_item){.text = reader_take(r, (uint64_t)(first & 0x3f) << 8 | reader_byte(r))};
    if (first >= 0xF1 && first <= 0xFD) return (packed_item){.number = first - 0xF1};
    switch (first) {
    case 0x80: return (packed_item){.text = reader_take(r, reader_be(r, 4))};
    case 0xFE: return (packed_item){.number = reader_le_signed(r, 1)};
    case 0xC0: return (packed_item){.number = reader_le_signed(r, 2)};
    case 0xF0: return (packed_item){.number = reader_le_signed(r, 3)};
    case 0xD0: return (packed_item){.number = reader_le_signed(r, 4)};
    case 0xE0: return (packed_item){.number = reader_le_signed(r, 8)};
    default: reader_fail(r); return (packed_item){0};
    }
}

static void walk_ziplist(walk *w) {
    reader *r = &w->bytes;
    size_t size = reader_left(r), previous_size = 0;
    if (reader_le(r, 4) != size) reader_fail(r);
    reader_take(r, 4); /* where the last element is */
    uint64_t count = reader_le(r, 2);
    drop_end_mark(r);
    while (reader_left(r)) {
        const char *start = r->at;
        if (read_byte_or_long(r) != previous_size) reader_fail(r);
        found(w, read_ziplist_element(r));
        previous_size = (size_t)(r->at - start);
    }
    check_count(w, count);
}

static void walk_listpack(walk *w) {
    slice whole = {w->bytes.at, reader_left(&w->bytes)};
    w->bytes = listpack_open(whole);
    while (reader_left(&w->bytes)) found(w, listpack_next(&w->bytes));
    if (!w->bytes.failed) check_count(w, load_le16(whole.ptr + 4));
}

static const struct {
    const char *name;
    void (*walk)(walk *w);
} kinds[] = {[PACKED_INTSET] = {"intset", walk_intset},
             [PACKED_ZIPMAP] = {"zipmap", walk_zipmap},
             [PACKED_ZIPLIST] = {"ziplist", walk_ziplist},
             [PACKED_LISTPACK] = {"listpack", walk_listpack}};

bool packed_each(packed_kind kind, slice bytes, packed_visitor *visit, void *context) {
    walk w = {.bytes = reader_over(bytes), .visit = visit, .context = context};
    kinds[kind].walk(&w);
    return !w.bytes.failed;
}

const char *packed_name(packed_kind kind) { return kinds[kind].name; }

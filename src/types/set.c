#include "types/set.h"

#include "base/random.h"
#include "config/settings.h"
#include "types/record.h"

/* A set is a sorted array of integers, each 2 << tag bytes wide; a pack of members; or a record table. */
enum { TAG_INT16, TAG_INT32, TAG_INT64, TAG_PACKED };
enum { MAX_PACKED_MEMBERS = 128, MAX_PACKED_LENGTH = 64, MERGE_RATIO = 8 };

static const pack *layout_of(const set_value *s) { return (const pack *)s; }
static bool holds_integers(const pack *p) { return p->tag <= TAG_INT64; }

set_value *set_new(void) { return (set_value *)pack_new(TAG_INT16); }
set_value *set_copy(const set_value *s) { return (set_value *)layout_copy(layout_of(s), false); }
void set_release(set_value *s) { layout_release((pack *)s); }

set_value *set_relocate(set_value *s, uint64_t *cursor) { return (set_value *)layout_relocate((pack *)s, cursor); }

size_t set_count(const set_value *s) { return layout_count(layout_of(s)); }
bool set_is_integers(const set_value *s) { return holds_integers(layout_of(s)); }
const char *set_encoding(const set_value *s) { return set_is_integers(s) ? "intset" : "hashtable"; }
size_t set_memory(const set_value *s, size_t samples) { return layout_memory(layout_of(s), samples); }

static size_t integer_width(unsigned tag) { return (size_t)2 << tag; }
static const char *integer_place(const pack *p, size_t index) { return pack_start(p) + index * integer_width(p->tag); }

ALWAYS_INLINE int64_t load_integer(const pack *p, unsigned tag, size_t index) {
    const char *at = pack_start(p) + index * integer_width(tag);
    if (tag == TAG_INT16) return (int16_t)load_le16(at);
    return tag == TAG_INT32 ? (int32_t)load_le32(at) : (int64_t)load_le64(at);
}

static int64_t integer_at(const pack *p, size_t index) { return load_integer(p, p->tag, index); }

static void insert_integer(pack **p, size_t index, int64_t number) {
    char bytes[8];
    size_t width = min_size(integer_width((*p)->tag), sizeof bytes);
    store_le64(bytes, (uint64_t)number);
    copy_bytes(pack_splice(p, integer_place(*p, index), 0, width, 1), bytes, width);
}

/* A binary search without branches, compiled once for each width. */
ALWAYS_INLINE size_t integers_below(const pack *p, unsigned tag, int64_t number) {
    size_t first = 0;
    for (size_t span = pack_count(p) + 1; span > 1; span -= span / 2)
        first += -(size_t)(load_integer(p, tag, first + span / 2 - 1) < number) & span / 2;
    return first;
}

/* `*index` is where it is, or would go. */
static bool find_integer(const pack *p, int64_t number, size_t *index) {
    if (p->tag == TAG_INT16) {
        *index = integers_below(p, TAG_INT16, number);
    } else {
        *index = p->tag == TAG_INT32 ? integers_below(p, TAG_INT32, number) : integers_below(p, TAG_INT64, number);
    }
    return *index < pack_count(p) && integer_at(p, *index) == number;
}

set_value *set_common_integers(const set_value *a, const set_value *b) {
    const pack *few = layout_of(a), *many = layout_of(b);
    pack *common = pack_new(few->tag);
    bool searching = pack_count(many) / MERGE_RATIO > pack_count(few);
    for (size_t i = 0, place = 0; i < pack_count(few); i++) {
        int64_t number = integer_at(few, i);
        if (searching) find_integer(many, number, &place);
        while (place < pack_count(many) && integer_at(many, place) < number) place++;
        if (place == pack_count(many)) break;
        if (integer_at(many, place) == number) insert_integer(&common, pack_count(common), number);
    }
    return (set_value *)common;
}

static void widen_for(pack **p, int64_t number) {
    unsigned tag = (unsigned)(number != (int16_t)number) + (number != (int32_t)number);
    if (tag <= (*p)->tag) return;
    pack *wider = pack_new(tag);
    for (size_t i = 0; i < pack_count(*p); i++) insert_integer(&wider, i, integer_at(*p, i));
    pack_free(*p);
    *p = wider;
}

/* Where a small set keeps `member`, and in how many bytes; NULL if it does not. */
static const char *find_small(const pack *p, slice member, size_t *width) {
    if (holds_integers(p)) {
        int64_t number;
        size_t index;
        *width = integer_width(p->tag);
        return num_parse_i64(member, &number) && find_integer(p, number, &index) ? integer_place(p, index) : NULL;
    }
    pack_item item = pack_item_of(member);
    *width = item.width;
    return pack_find(p, &item, 1);
}

bool set_contains(const set_value *s, slice member) {
    const pack *p = layout_of(s);
    size_t width;
    return holds_records(p) ? table_find(records_of(p), member) != NULL : find_small(p, member, &width) != NULL;
}

/* `member` must be absent, and `*p` must not hold integers. */
static void append(pack **p, slice member) {
    if (holds_records(*p)) {
        table_add(records_to_change(*p), record_new(member, NULL));
        return;
    }
    pack_item item = pack_item_of(member);
    pack_write(pack_splice(p, pack_end(*p), 0, item.width, 1), &item);
}

static COLD void move_members(pack **p, pack *target) {
    set_iterator it = set_iterate((const set_value *)*p);
    for (slice member; set_next(&it, &member);) append(&target, member);
    pack_free(*p);
    *p = target;
}

static bool add_small(pack **p, slice member, bool known_absent) {
    int64_t number;
    size_t index, width;
    if (holds_integers(*p) && num_parse_i64(member, &number)) {
        if (find_integer(*p, number, &index)) return false;
        if ((int64_t)pack_count(*p) < settings.set_max_intset_entries && pack_can_take(*p, sizeof number)) {
            widen_for(p, number);
            insert_integer(p, index, number);
            return true;
        }
    } else if (!known_absent && find_small(*p, member, &width)) {
        return false;
    }
    if (pack_count(*p) >= MAX_PACKED_MEMBERS || member.len > MAX_PACKED_LENGTH) {
        move_members(p, records_new());
    } else if (holds_integers(*p)) {
        move_members(p, pack_new(TAG_PACKED));
    }
    append(p, member);
    return true;
}

void set_add_absent(set_value **s, slice member) {
    pack *p = (pack *)*s;
    if (holds_records(p)) {
        append(&p, member);
    } else {
        add_small(&p, member, true);
    }
    *s = (set_value *)p;
}

bool set_add(set_value **s, slice member) {
    pack *p = (pack *)*s;
    if (!holds_records(p)) {
        bool added = add_small(&p, member, false);
        *s = (set_value *)p;
        return added;
    }
    uint64_t hash = hash_bytes(member);
    if (table_find_hashed(records_of(p), member, hash)) return false;
    table_add_hashed(records_to_change(p), record_new(member, NULL), hash);
    return true;
}

bool set_remove(set_value **s, slice member) {
    pack *p = (pack *)*s;
    if (holds_records(p)) return records_remove(p, member);
    size_t width;
    const char *place = find_small(p, member, &width);
    if (!place) return false;
    pack_splice(&p, place, width, 0, -1);
    *s = (set_value *)p;
    return true;
}

slice set_random(const set_value *s, element_scratch *scratch) {
    const pack *p = layout_of(s);
    if (holds_records(p)) return record_part(table_random(records_of(p)));
    size_t index = random_below(pack_count(p));
    if (holds_integers(p)) return element_spell(scratch, integer_at(p, index));
    return pack_read(pack_skip(pack_start(p), index), scratch->digits);
}

bool set_next(set_iterator *it, slice *member) {
    const pack *p = layout_of(it->set);
    if (holds_records(p)) {
        const void *record = table_next(records_of(p), &it->place);
        if (record) *member = record_part(record);
        return record != NULL;
    }
    if (it->offset == pack_size(p)) return false;
    if (holds_integers(p)) {
        *member = element_spell(&it->scratch, integer_at(p, it->offset >> (p->tag + 1)));
        it->offset += integer_width(p->tag);
    } else {
        *member = pack_read(pack_start(p) + it->offset, it->scratch.digits);
        it->offset += pack_width(pack_start(p) + it->offset);
    }
    return true;
}

static void visit_record(void *context, void *record) {
    const record_visit *v = context;
    v->visit(v->context, record_name(record), NULL);
}

uint64_t set_scan(const set_value *s, uint64_t cursor, element_visitor *visit, void *context) {
    if (holds_records(layout_of(s)))
        return table_scan(records_of(layout_of(s)), cursor, visit_record, &(record_visit){visit, context});
    set_iterator it = set_iterate(s);
    for (slice member; set_next(&it, &member);) visit(context, member, NULL);
    return 0;
}

void set_digest(const set_value *s, data_digest *d) {
    set_iterator it = set_iterate(s);
    for (slice member; set_next(&it, &member);) digest_fold(d, member);
}

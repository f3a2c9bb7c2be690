#include "types/zset.h"

#include <math.h>

#include "base/mem.h"
#include "base/panic.h"
#include "base/reclaim.h"
#include "config/settings.h"
#include "types/record.h"

/* A sorted set is a pack of alternating members and scores, in order, whose count is in pairs; or this. */
typedef struct {
    record_table members; /* the payload is the score */
    ranktree order;
} big_zset;

enum { PREFETCH_AHEAD = 4, REBUILD_RATIO = 4, FIRST_DRAFT_CAPACITY = 64 };

static const pack *layout_of(const zset_value *z) { return (const pack *)z; }
static const ranktree *order_of(const zset_value *z) { return &((const big_zset *)z)->order; }

/* Scores */

static slice score_bytes(const double *score) { return (slice){(const char *)score, sizeof *score}; }

static double record_score(const void *record) {
    double score;
    memcpy(&score, record_payload(record).ptr, sizeof score);
    return score;
}

/* A packed score is an integer; or up to seven bytes that count thousandths; or the eight of a double. The item
 * borrows `room`. */
static pack_item score_item(double score, char room[sizeof(double)]) {
    bool countable = fabs(score) < 0x1p53 && (score != 0 || !signbit(score));
    if (countable && score == (double)(int64_t)score) return pack_item_of_number((int64_t)score);
    int64_t thousandths = countable && score > 0 && score < 0x1p43 ? (int64_t)(score * 1000 + 0.5) : 0;
    if (thousandths == 0 || (double)thousandths / 1000 != score)
        return pack_item_of_bytes((slice){memcpy(room, &score, sizeof score), sizeof score});
    store_le64(room, (uint64_t)thousandths);
    return pack_item_of_bytes((slice){room, (size_t)(71 - __builtin_clzll((uint64_t)thousandths)) / 8});
}

static double packed_score(const char *entry) {
    if (pack_is_number(entry)) return (double)pack_number(entry);
    size_t size = (uint8_t)*entry;
    if (size < sizeof(double)) return (double)(int64_t)load_le_partial(entry + 1, size) / 1000;
    double score;
    memcpy(&score, entry + 1, sizeof score);
    return score;
}

/* Whether a member that has the score `old` takes `*score`. */
static zset_outcome judge_change(double old, double *score, unsigned conditions) {
    if (conditions & ZSET_IF_ABSENT) return ZSET_DECLINED;
    if (conditions & ZSET_INCREMENT) *score += old;
    if (isnan(*score)) return ZSET_NOT_A_NUMBER;
    if ((conditions & ZSET_IF_GREATER && *score <= old) || (conditions & ZSET_IF_LESS && *score >= old))
        return ZSET_DECLINED;
    return *score == old ? ZSET_SAME : ZSET_CHANGED;
}

/* The big layout */

static big_zset *big_new(void) {
    big_zset *big = mem_alloc(sizeof *big);
    *big = (big_zset){record_table_empty(), RANKTREE_OF(record_name)};
    return big;
}

static void *scored_record_new(slice member, double score) {
    slice payload = score_bytes(&score);
    return record_new(member, &payload);
}

static void *add_record(big_zset *big, slice member, uint64_t hash, double score) {
    void *record = scored_record_new(member, score);
    table_add_hashed(&big->members.records, record, hash);
    return record;
}

static void big_add(big_zset *big, slice member, uint64_t hash, double score) {
    ranktree_add(&big->order, score, add_record(big, member, hash, score));
}

static void big_add_ranks(big_zset *big, const zset_value *from, size_t first, size_t count) {
    zset_iterator it = zset_iterate(from, first, false);
    slice member;
    for (double score; count-- && zset_next(&it, &member, &score);) big_add(big, member, hash_bytes(member), score);
}

static zset_value *big_copy(const zset_value *z) {
    big_zset *big = big_new();
    big_add_ranks(big, z, 0, zset_count(z));
    return (zset_value *)big;
}

static zset_outcome big_update(big_zset *big, slice member, double *score, unsigned conditions) {
    uint64_t hash = hash_bytes(member);
    void *record = table_find_hashed(&big->members.records, member, hash);
    if (!record) {
        if (conditions & ZSET_IF_PRESENT) return ZSET_DECLINED;
        big_add(big, member, hash, *score);
        return ZSET_ADDED;
    }
    double old = record_score(record);
    zset_outcome outcome = judge_change(old, score, conditions);
    if (outcome != ZSET_CHANGED) return outcome;
    ranktree_remove(&big->order, old, record);
    record_overwrite(record, score_bytes(score));
    ranktree_add(&big->order, *score, record);
    return ZSET_CHANGED;
}

static bool big_free_some(void *garbage) {
    big_zset *big = garbage;
    return ranktree_drain_some(&big->order) && records_free_some(big);
}

static void forget_record(void *big, void *record) { records_remove(big, record_name(record)); }

/* The packed layout */

ALWAYS_INLINE const char *after_pair(const char *entry) { return pack_after(pack_after(entry)); }
static const char *packed_seek(const pack *p, size_t rank) { return pack_skip(pack_start(p), 2 * rank); }

static const char *packed_find(const pack *p, slice member) {
    pack_item key = pack_item_of(member);
    return pack_find(p, &key, 2);
}

/* The same, with `*last` the pair before it, or if it is absent the last of all; NULL if there is none. */
static const char *packed_find_or_last(const pack *p, slice member, const char **last) {
    const pack_item key = pack_item_of(member);
    *last = NULL;
    for (const char *at = pack_start(p), *end = pack_end(p); at < end; at = after_pair(at)) {
        if (pack_matches(at, &key)) return at;
        *last = at;
    }
    return NULL;
}

static void packed_remove(pack **p, const char *first, size_t count) {
    pack_splice(p, first, (size_t)(pack_skip(first, 2 * count) - first), 0, -(ptrdiff_t)count);
}

ALWAYS_INLINE bool pair_precedes(const char *entry, slice member, double score) {
    double other = packed_score(pack_after(entry));
    element_scratch scratch;
    return other < score || (other == score && slice_compare(pack_read(entry, scratch.digits), member) < 0);
}

/* The search starts after the pair `hint`, if there is one and it comes earlier. Returns the new pair's offset. */
static size_t packed_add(pack **p, slice member, double score, const char *hint) {
    const char *at = hint && pair_precedes(hint, member, score) ? after_pair(hint) : pack_start(*p);
    for (const char *end = pack_end(*p); at < end && pair_precedes(at, member, score);) at = after_pair(at);
    size_t offset = (size_t)(at - pack_start(*p));
    char room[sizeof(double)];
    pack_item key = pack_item_of(member), item = score_item(score, room);
    pack_write(pack_write(pack_splice(p, at, 0, key.width + item.width, 1), &key), &item);
    return offset;
}

static bool packed_can_take(const pack *p, slice member) {
    return (int64_t)pack_count(p) < settings.zset_max_ziplist_entries &&
           member.len <= (uint64_t)settings.zset_max_ziplist_value && pack_can_take(p, member.len);
}

/* Either layout */

zset_value *zset_new(void) { return (zset_value *)pack_new(0); }
zset_value *zset_copy(const zset_value *z) {
    return zset_is_compact(z) ? (zset_value *)pack_copy(layout_of(z)) : big_copy(z);
}

void zset_release(zset_value *z) {
    if (zset_is_compact(z)) {
        pack_free((pack *)z);
    } else {
        reclaim(z, big_free_some);
    }
}

static void *relocate_member(void *records, void *record) {
    void *moved = mem_relocate(record);
    if (moved != record) table_replace(records, record, moved, hash_bytes(record_name(moved)));
    return moved;
}

/* First the table's own memory. Then the cursor is a rank, with its top bit set. */
zset_value *zset_relocate(zset_value *z, uint64_t *cursor) {
    const uint64_t in_tree = UINT64_C(1) << 63;
    if (zset_is_compact(z)) return (zset_value *)layout_relocate((pack *)z, cursor);
    big_zset *big = *cursor ? (big_zset *)z : mem_relocate(z);
    table *records = &big->members.records;
    if (!(*cursor & in_tree) && (*cursor = table_relocate(records, *cursor, NULL, NULL))) return (zset_value *)big;
    size_t rank = *cursor & ~in_tree;
    if (rank < table_count(records)) rank = ranktree_relocate(&big->order, rank, relocate_member, records);
    *cursor = rank < table_count(records) ? rank | in_tree : 0;
    return (zset_value *)big;
}

size_t zset_count(const zset_value *z) { return layout_count(layout_of(z)); }
bool zset_is_compact(const zset_value *z) { return !holds_records(layout_of(z)); }
const char *zset_encoding(const zset_value *z) { return zset_is_compact(z) ? "ziplist" : "skiplist"; }
size_t zset_memory(const zset_value *z, size_t samples) {
    return layout_memory(layout_of(z), samples) + (zset_is_compact(z) ? 0 : order_of(z)->bytes);
}

bool zset_score(const zset_value *z, slice member, double *score) {
    if (zset_is_compact(z)) {
        const char *entry = packed_find(layout_of(z), member);
        if (entry) *score = packed_score(pack_after(entry));
        return entry != NULL;
    }
    const void *record = table_find(records_of(layout_of(z)), member);
    if (record) *score = record_score(record);
    return record != NULL;
}

bool zset_rank(const zset_value *z, slice member, size_t *rank) {
    const pack *p = layout_of(z);
    if (holds_records(p)) {
        const void *record = table_find(records_of(p), member);
        if (record) *rank = ranktree_rank(order_of(z), record_score(record), record);
        return record != NULL;
    }
    pack_item key = pack_item_of(member);
    *rank = 0;
    for (const char *at = pack_start(p); *rank < pack_count(p) && !pack_matches(at, &key); at = pack_skip(at, 2))
        ++*rank;
    return *rank < pack_count(p);
}

zset_outcome zset_update(zset_value **z, slice member, double *score, unsigned conditions) {
    require(!isnan(*score));
    pack *p = (pack *)*z;
    if (holds_records(p)) return big_update((big_zset *)p, member, score, conditions);
    const char *earlier, *entry = packed_find_or_last(p, member, &earlier);
    if (entry) {
        zset_outcome outcome = judge_change(packed_score(pack_after(entry)), score, conditions);
        if (outcome != ZSET_CHANGED) return outcome;
        size_t offset = earlier ? (size_t)(earlier - pack_start(p)) : 0;
        packed_remove(&p, entry, 1);
        if (earlier) earlier = pack_start(p) + offset;
    } else if (conditions & ZSET_IF_PRESENT) {
        return ZSET_DECLINED;
    } else if (!packed_can_take(p, member)) {
        *z = big_copy(*z);
        pack_free(p);
        return big_update((big_zset *)*z, member, score, conditions);
    }
    packed_add(&p, member, *score, earlier);
    *z = (zset_value *)p;
    return entry ? ZSET_CHANGED : ZSET_ADDED;
}

bool zset_put(zset_value **z, slice member, double score) { return zset_update(z, member, &score, 0) == ZSET_ADDED; }

bool zset_try_append(zset_value **z, zset_appender *a, slice member, double score) {
    pack *p = (pack *)*z;
    if (holds_records(p) || !packed_can_take(p, member)) return false;
    a->offset = packed_add(&p, member, score, a->size && a->size == pack_size(p) ? pack_start(p) + a->offset : NULL);
    a->size = pack_size(p);
    *z = (zset_value *)p;
    return true;
}

bool zset_remove(zset_value **z, slice member) {
    pack *p = (pack *)*z;
    if (holds_records(p)) {
        void *record = table_remove(records_to_change(p), member);
        if (!record) return false;
        ranktree_remove(&((big_zset *)p)->order, record_score(record), record);
        mem_free(record);
        return true;
    }
    const char *entry = packed_find(p, member);
    if (!entry) return false;
    packed_remove(&p, entry, 1);
    *z = (zset_value *)p;
    return true;
}

void zset_remove_ranks(zset_value **z, size_t first, size_t count) {
    pack *p = (pack *)*z;
    size_t kept = layout_count(p) - count;
    if (!holds_records(p)) {
        packed_remove(&p, packed_seek(p, first), count);
        *z = (zset_value *)p;
    } else if (count / REBUILD_RATIO > kept) {
        /* Copying the few that stay is quicker, and leaves the rest to be freed in slices. */
        big_zset *rest = big_new();
        big_add_ranks(rest, *z, 0, first);
        big_add_ranks(rest, *z, first + count, kept - first);
        zset_release(*z);
        *z = (zset_value *)rest;
    } else {
        ranktree_remove_ranks(&((big_zset *)p)->order, first, count, forget_record, p);
    }
}

/* Drafts */

struct zset_draft {
    zset_combiner *combine;
    big_zset *big; /* its tree is empty, and so is its table unless there is something to combine */
    /* In the order of arrival, which tends to be a few sorted runs. Until the end the scores are in the records. */
    ranktree_entry *entries;
    size_t count, capacity;
};

zset_draft *zset_draft_new(zset_combiner *combine) {
    zset_draft *draft = mem_alloc(sizeof *draft);
    *draft = (zset_draft){.combine = combine, .big = big_new()};
    return draft;
}

void zset_draft_add(zset_draft *draft, slice member, double score) {
    void *record;
    if (draft->combine) {
        uint64_t hash = hash_bytes(member);
        record = table_find_hashed(&draft->big->members.records, member, hash);
        if (record) {
            score = draft->combine(record_score(record), score);
            record_overwrite(record, score_bytes(&score));
            return;
        }
        record = add_record(draft->big, member, hash, score);
    } else {
        record = scored_record_new(member, score);
    }
    if (draft->count == draft->capacity) {
        draft->capacity = max_size(FIRST_DRAFT_CAPACITY, 2 * draft->capacity);
        draft->entries = mem_realloc_array(draft->entries, draft->capacity, sizeof *draft->entries);
    }
    draft->entries[draft->count++].item = record;
}

/* NULL if the sorted entries do not fit the packed layout. */
static zset_value *draft_to_packed(const zset_draft *draft) {
    if (draft->count > (uint64_t)settings.zset_max_ziplist_entries) return NULL;
    zset_value *z = zset_new();
    zset_appender appender = {0};
    for (size_t i = 0; i < draft->count; i++) {
        if (zset_try_append(&z, &appender, record_name(draft->entries[i].item), draft->entries[i].score)) continue;
        zset_release(z);
        return NULL;
    }
    return z;
}

zset_value *zset_draft_finish(zset_draft *draft) {
    big_zset *big = draft->big;
    ranktree_entry *entries = draft->entries;
    for (size_t i = 0; i < draft->count; i++) {
        entries[i].score = record_score(entries[i].item);
        require(!isnan(entries[i].score));
    }
    ranktree_sort(&big->order, entries, draft->count);
    zset_value *packed = draft_to_packed(draft);
    if (packed) {
        for (size_t i = 0; !draft->combine && i < draft->count; i++) mem_free(entries[i].item);
        while (!big_free_some(big)) continue;
    } else {
        for (size_t i = 0; !draft->combine && i < draft->count; i++) table_add(&big->members.records, entries[i].item);
        ranktree_fill(&big->order, entries, draft->count);
    }
    mem_free(entries);
    mem_free(draft);
    return packed ? packed : (zset_value *)big;
}

/* Ranges */

size_t zset_count_below(const zset_value *z, double score, bool or_equal) {
    if (!zset_is_compact(z)) return ranktree_count_below(order_of(z), score, or_equal);
    const pack *p = layout_of(z);
    if (score == INFINITY && or_equal) return pack_count(p);
    size_t rank = 0;
    for (const char *at = pack_start(p); rank < pack_count(p); rank++, at = pack_after(at)) {
        at = pack_after(at);
        double other = packed_score(at);
        if (or_equal ? other > score : other >= score) break;
    }
    return rank;
}

size_t zset_count_before(const zset_value *z, slice member, bool or_equal) {
    if (!zset_is_compact(z)) return ranktree_count_before(order_of(z), member, or_equal);
    const pack *p = layout_of(z);
    element_scratch scratch;
    size_t rank = 0;
    for (const char *at = pack_start(p); rank < pack_count(p); rank++, at = pack_skip(at, 2)) {
        if (slice_compare(pack_read(at, scratch.digits), member) >= (int)or_equal) break;
    }
    return rank;
}

zset_iterator zset_iterate(const zset_value *z, size_t rank, bool backward) {
    zset_iterator it = {.packed = zset_is_compact(z), .backward = backward};
    if (rank >= zset_count(z)) return it;
    if (it.packed) {
        it.at = packed_seek(layout_of(z), backward ? 0 : rank);
        it.left = backward ? rank + 1 : zset_count(z) - rank;
    } else {
        it.cursor = ranktree_seek(order_of(z), rank);
    }
    return it;
}

/* Entries can only be walked forward, so going back takes a walk from the start for each window of them. */
static const char *step_back(zset_iterator *it) {
    size_t rank = it->left;
    if (it->window_left == 0) {
        const char *start = it->at, *at = start;
        size_t i = 0;
        for (; i + ZSET_WINDOW <= rank; i++) at = after_pair(at);
        for (; i <= rank; i++, at = after_pair(at)) it->window[i % ZSET_WINDOW] = (uint32_t)(at - start);
        it->window_left = ZSET_WINDOW;
    }
    it->window_left--;
    return it->at + it->window[rank % ZSET_WINDOW];
}

bool zset_next(zset_iterator *it, slice *member, double *score) {
    if (it->packed) {
        if (it->left == 0) return false;
        it->left--;
        const char *entry = it->backward ? step_back(it) : it->at, *score_entry = pack_after(entry);
        *member = pack_read(entry, it->scratch.digits);
        *score = packed_score(score_entry);
        if (!it->backward) it->at = pack_after(score_entry);
        return true;
    }
    const ranktree_node *leaf = it->cursor.leaf;
    if (!leaf) return false;
    unsigned ahead = it->backward ? it->cursor.slot - PREFETCH_AHEAD : it->cursor.slot + PREFETCH_AHEAD;
    if (ahead < leaf->used) prefetch(leaf->items[ahead]);
    *member = record_part(leaf->items[it->cursor.slot]);
    *score = leaf->scores[it->cursor.slot];
    ranktree_step(&it->cursor, it->backward);
    return true;
}

static void visit_member(const record_visit *v, slice member, double score) {
    char digits[NUM_DOUBLE_SIZE];
    slice text = {digits, (size_t)(num_format_double(digits, score) - digits)};
    v->visit(v->context, member, &text);
}

static void visit_record(void *v, void *record) { visit_member(v, record_name(record), record_score(record)); }

uint64_t zset_scan(const zset_value *z, uint64_t cursor, element_visitor *visit, void *context) {
    record_visit v = {visit, context};
    if (!zset_is_compact(z)) return table_scan(records_of(layout_of(z)), cursor, visit_record, &v);
    zset_iterator it = zset_iterate(z, 0, false);
    slice member;
    for (double score; zset_next(&it, &member, &score);) visit_member(&v, member, score);
    return 0;
}

void zset_digest(const zset_value *z, data_digest *d) {
    zset_iterator it = zset_iterate(z, 0, false);
    char text[NUM_DOUBLE_SIZE];
    double score;
    for (slice member; zset_next(&it, &member, &score);)
        digest_fold_pair(d, member, (slice){text, (size_t)(num_format_double(text, score) - text)});
}

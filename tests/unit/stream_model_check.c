#include "stream_model.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/mem.h"
#include "base/random.h"
#include "stream/cursor.h"
#include "stream/describe.h"

static void check_entry(const model *m, size_t serial, stream_entry entry) {
    slice words[MODEL_MOST_WORDS];
    char digits[NUM_INT_SIZE];
    assert_true(stream_id_equal(entry.id, m->ids[serial]));
    assert_int_equal(entry.fields.count, model_words(m, serial, words));
    for (size_t i = 0; i < 2 * entry.fields.count; i += 2) {
        assert_true(slice_equal(stream_item_text(stream_fields_name(&entry.fields), digits), words[i]));
        assert_true(slice_equal(stream_item_text(stream_fields_value(&entry.fields), digits), words[i + 1]));
    }
}

static void check_entries(model *m) {
    stream_entry entry = {0};
    stream_cursor forward = stream_start(m->real), exact = forward;
    size_t below = 0;
    for (size_t i = 0; i < m->count; below += m->alive[i++]) {
        assert_int_equal(stream_lookup(&exact, m->ids[i], &entry), m->alive[i]);
        if (random_below(20) == 0) {
            size_t other = random_below(m->count);
            assert_int_equal(stream_lookup(&exact, m->ids[other], &entry), m->alive[other]);
            assert_int_equal(stream_count_below(m->real, m->ids[i]), below);
            assert_int_equal(stream_count_above(m->real, m->ids[i]), m->length - below - m->alive[i]);
            forward = stream_seek(m->real, m->ids[i]);
        }
        if (!m->alive[i]) continue;
        assert_true(stream_next(&forward, &entry));
        check_entry(m, i, entry);
        if (below == 0) assert_true(stream_id_equal(stream_first_id(m->real), entry.id));
        if (below + 1 == m->length) assert_true(stream_id_equal(stream_top_id(m->real), entry.id));
    }
    assert_false(stream_next(&forward, &entry));

    stream_cursor backward = stream_seek_after(m->real, STREAM_ID_MAX);
    for (size_t i = m->count; i-- > 0;) {
        if (random_below(20) == 0) backward = stream_seek_after(m->real, m->ids[i]);
        if (m->alive[i]) assert_true(stream_previous(&backward, &entry) && stream_id_equal(entry.id, m->ids[i]));
    }
    assert_false(stream_previous(&backward, &entry));

    size_t bytes = 0, blocks = 0;
    for (const tree_page *page = m->real->blocks.first; page; page = tree_next(page)) {
        const stream_block *b = block_of(page);
        bytes += block_weight(b);
        blocks += block_nodes(b);
        for (uint32_t at = b->head; at < b->count; at = block_node_end(b, at))
            assert_true(block_live_between(b, at, block_node_end(b, at)) <=
                        m->shape.limits.entries - !m->shape.limits.entries);
    }
    assert_int_equal(m->real->block_bytes, bytes);
    assert_int_equal(m->real->block_count, blocks);
}

/* `owner` is a consumer's number, or MODEL_RELEASED for no filter. */
static void check_walk(model *m, const model_group *g, size_t from, int owner, int64_t due_by) {
    stream_consumer *consumer = model_consumer(g->real, owner);
    pending_cursor at = pending_seek(g->real, m->ids[from], consumer, due_by);
    pending_entry entry = {0};
    size_t count = 0;
    for (size_t i = from; i < m->count; i++) {
        const model_pending *p = &g->pending[i];
        if (!p->is_pending || p->time > due_by || (consumer && p->owner != owner)) continue;
        assert_true(pending_next(&at, &entry) && stream_id_equal(entry.id, m->ids[i]));
        assert_true(entry.owner ? entry.time == p->time : entry.time < 0);
        assert_int_equal(entry.deliveries, p->deliveries);
        if (i % 8 == 0) assert_ptr_equal(entry.owner, model_consumer(g->real, p->owner));
        count++;
    }
    assert_false(pending_next(&at, &entry));
    if (from || due_by != PENDING_ANY_TIME) return;
    assert_int_equal(consumer ? consumer->pending_count : g->real->pending_count, count);
}

typedef struct {
    int64_t time;
    stream_id id;
} aged;

typedef struct {
    aged *expected;
    size_t count, seen;
} age_check;

static int compare_aged(const void *first, const void *second) {
    const aged *a = first, *b = second;
    if (a->time != b->time) return a->time < b->time ? -1 : 1;
    return stream_id_less(a->id, b->id) ? -1 : 1;
}

static bool check_visit(void *context, const pending_entry *entry) {
    age_check *check = context;
    assert_true(check->seen < check->count && stream_id_equal(entry->id, check->expected[check->seen++].id));
    return true;
}

static void check_ages(model *m, const model_group *g, int64_t due_by, bool need_payload) {
    age_check check = {mem_alloc(m->count * sizeof(aged)), 0, 0};
    int64_t oldest = INT64_MAX;
    for (size_t i = 0; i < m->count; i++) {
        const model_pending *p = &g->pending[i];
        if (!p->is_pending || (need_payload && !m->alive[i])) continue;
        oldest = min_i64(oldest, p->time);
        if (p->time <= due_by) check.expected[check.count++] = (aged){p->time, m->ids[i]};
    }
    qsort(check.expected, check.count, sizeof(aged), compare_aged);
    pending_visit_by_age(g->real, due_by, need_payload, check_visit, &check);
    assert_int_equal(check.seen, check.count);
    assert_int_equal(max_i64(pending_oldest_time(g->real, need_payload), -1), max_i64(oldest, -1));
    mem_free(check.expected);
}

static void check_health(model *m, const model_group *g) {
    int64_t oldest = INT64_MAX, most = -1;
    stream_id most_id = STREAM_ID_MIN;
    size_t released = 0;
    for (size_t i = 0; i < m->count; i++) {
        const model_pending *p = &g->pending[i];
        if (!p->is_pending) continue;
        released += p->owner == MODEL_RELEASED;
        if (p->owner != MODEL_RELEASED) oldest = min_i64(oldest, p->time);
        if (p->deliveries > most) most_id = m->ids[i];
        most = max_i64(most, p->deliveries);
    }
    pending_entry entry = {.deliveries = -1};
    assert_int_equal(pending_most_delivered(g->real, &entry), most >= 0);
    assert_true(entry.deliveries == most && stream_id_equal(entry.id, most_id));
    assert_int_equal(pending_oldest_delivery(g->real), oldest);
    assert_int_equal(g->real->released_count, released);
    stream_group_losses losses = stream_group_get_losses(g->real);
    assert_memory_equal(&losses, &g->losses, sizeof losses);
}

void model_check(model *m) {
    stream_check(m->real);
    check_entries(m);
    for (const model_group *g = m->groups; g < m->groups + MODEL_GROUPS; g++) {
        if (!g->real) continue;
        int64_t due_by = m->now - (int64_t)random_below(random_below(2) ? 300 : 100000);
        for (int owner = MODEL_RELEASED; owner < m->shape.consumers; owner += 1 + (int)random_below(6)) {
            check_walk(m, g, random_below(m->count), owner, due_by);
            check_walk(m, g, 0, owner, PENDING_ANY_TIME);
        }
        check_health(m, g);
        check_ages(m, g, due_by, true);
        check_ages(m, g, due_by, false);
    }
}

static void add_line(void *text, slice line) {
    buf_add_slice(text, line);
    buf_add_char(text, '\n');
}

buf stream_as_text(const stream *s, int64_t now) {
    buf text = {0};
    stream_describe(s, now, add_line, &text);
    return text;
}

void assert_streams_equal(const stream *a, const stream *b, int64_t now) {
    stream_check(a);
    stream_check(b);
    buf first = stream_as_text(a, now), second = stream_as_text(b, now);
    assert_true(slice_equal(buf_slice(&first), buf_slice(&second)));
    buf_free(&first);
    buf_free(&second);
}

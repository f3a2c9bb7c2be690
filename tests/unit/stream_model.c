#include "stream_model.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/mem.h"
#include "base/random.h"
#include "base/reclaim.h"

static bool one_in(uint64_t odds) { return random_below(odds) == 0; }
/* Mostly small, at times up to `most`. */
static size_t some(size_t most) { return 1 + random_below(one_in(4) ? most : 8); }
static uint64_t any_magnitude(unsigned bits) { return (random_next() >> (64 - bits)) >> random_below(bits); }

model *model_new(uint64_t seed, model_shape shape) {
    random_seed(seed);
    model *m = mem_dup(&(model){.shape = shape, .real = stream_new(), .now = INT64_C(1700000000000)}, sizeof *m);
    m->ids = mem_zalloc(shape.capacity * sizeof *m->ids);
    m->alive = mem_zalloc(shape.capacity);
    for (size_t i = 0; i < MODEL_GROUPS; i++) m->groups[i].pending = mem_zalloc(shape.capacity * sizeof(model_pending));
    return m;
}

void model_free(model *m) {
    stream_free(m->real);
    reclaim_finish();
    for (size_t i = 0; i < MODEL_GROUPS; i++) mem_free(m->groups[i].pending);
    mem_free(m->ids);
    mem_free(m->alive);
    mem_free(m);
}

static slice value_for(uint64_t choice, char *room) {
    static const char *const odd[] = {"",
                                      "0",
                                      "-0",
                                      "007",
                                      "-1",
                                      "127",
                                      "128",
                                      "-129",
                                      "4096",
                                      "1e3",
                                      "9223372036854775807",
                                      "-9223372036854775808",
                                      "9223372036854775808"};
    static const size_t lengths[] = {63, 64, 239, 240, 4095, 4096, 16378, 70000};
    static char filler[70000];
    if (!filler[0]) {
        for (size_t i = 0; i < sizeof filler; i++) filler[i] = (char)(1 + i * 7);
    }
    if (choice % 97 == 0) return (slice){filler, lengths[choice / 97 % countof(lengths)]};
    if (choice % 3 == 0) return slice_of(odd[choice / 3 % countof(odd)]);
    snprintf(room, NUM_INT_SIZE, "%" PRId64, (int64_t)(choice * UINT64_C(0x9e3779b97f4a7c15)) >> choice % 64);
    return slice_of(room);
}

size_t model_words(const model *m, size_t serial, slice words[MODEL_MOST_WORDS]) {
    static char texts[MODEL_MOST_WORDS][NUM_INT_SIZE];
    bool odd_names = m->shape.wild && serial % 5 == 0;
    size_t pairs = odd_names ? 1 + serial / 5 % (serial % 50 ? 3 : MODEL_MOST_WORDS / 2) : 2;
    for (size_t i = 0; i < 2 * pairs; i += 2) {
        words[i] = odd_names ? value_for(serial / 15 + i, texts[i]) : slice_of(i ? "12" : "name");
        words[i + 1] = value_for(m->shape.wild ? serial * 11 + i : 1 + 291 * serial, texts[i + 1]);
    }
    return pairs;
}

stream_consumer *model_consumer(stream_group *g, int number) {
    if (number == MODEL_RELEASED) return NULL;
    char name[16];
    snprintf(name, sizeof name, "c%02d", number);
    stream_consumer *found = stream_consumer_find(g, slice_of(name));
    return found ? found : stream_consumer_create(g, slice_of(name), number);
}

static stream_id next_id(const model *m) {
    stream_id id = m->real->last_id;
    if (m->shape.wild && one_in(50)) return (stream_id){id.ms + 1 + any_magnitude(44), any_magnitude(63)};
    if (one_in(3)) return (stream_id){id.ms + 1 + random_below(5), 0};
    return (stream_id){id.ms, id.seq + 1 + (m->shape.wild ? any_magnitude(10) : 0)};
}

static void append_as(model *m, stream_id id) {
    slice words[MODEL_MOST_WORDS];
    size_t pairs = model_words(m, m->count, words);
    stream_append(m->real, id, words, pairs, m->shape.limits);
    m->ids[m->count] = id;
    m->alive[m->count++] = true;
    m->length++;
}

static void forget_entry(model *m, size_t serial) {
    m->length -= m->alive[serial];
    m->alive[serial] = false;
}

static void delete_run(model *m) {
    for (size_t i = random_below(m->count), left = some(40); i < m->count && left; i++, left--) {
        assert_int_equal(stream_delete(m->real, m->ids[i]), m->alive[i]);
        forget_entry(m, i);
    }
}

static model_pending delivery_to(model *m, int owner, int64_t deliveries) {
    model_pending p = {true, owner, m->now, deliveries};
    if (one_in(40)) p.time -= (int64_t)random_below(100000);
    if (m->shape.wild && one_in(300)) p.time = (int64_t)any_magnitude(62);
    if (m->shape.wild && one_in(300)) p.deliveries = (int64_t)any_magnitude(62);
    if (owner == MODEL_RELEASED) p.time = INT64_MIN + m->releases++;
    return p;
}

static void put(model *m, model_group *g, size_t serial, int owner) {
    model_pending p = g->pending[serial] = delivery_to(m, owner, 1 + (int64_t)random_below(2));
    pending_put(g->real, m->ids[serial], model_consumer(g->real, owner), p.time, p.deliveries);
}

static int any_owner(const model *m) { return (int)random_below((uint64_t)m->shape.consumers); }

static void read_new(model *m, model_group *g) {
    bool takes_turns = one_in(2), no_ack = one_in(10);
    int owner = any_owner(m);
    for (size_t i = 0, left = some(900); i < m->count && left; i++) {
        if (!m->alive[i] || !stream_id_less(g->last_delivered, m->ids[i])) continue;
        if (!no_ack) put(m, g, i, takes_turns ? any_owner(m) : owner);
        if (i % 2) {
            stream_group_note_read(g->real, m->ids[i], m->ids[i], 1);
        } else {
            assert_true(stream_group_advance(g->real, m->ids[i]));
        }
        g->last_delivered = m->ids[i];
        left--;
    }
}

static void acknowledge(model *m, model_group *g) {
    size_t stride = 1 + random_below(3), left = some(400), i = one_in(3) ? 0 : random_below(m->count);
    for (; i < m->count && left; i += stride) {
        if (one_in(30)) continue;
        assert_int_equal(pending_remove(g->real, m->ids[i]), g->pending[i].is_pending);
        left -= g->pending[i].is_pending;
        g->pending[i].is_pending = false;
    }
}

static void claim(model *m, model_group *g) {
    int owner = one_in(4) ? MODEL_RELEASED : any_owner(m);
    size_t stride = one_in(2) ? 1 : SIZE_MAX;
    for (size_t i = random_below(m->count), left = some(200); i < m->count && left; i += stride, left--) {
        if (m->alive[i] || g->pending[i].is_pending) put(m, g, i, owner);
    }
}

/* Changes the list under a cursor, which must still yield what the model says. */
static void walk_and_change(model *m, model_group *g) {
    int owner = any_owner(m), heir = one_in(2) ? owner : any_owner(m);
    bool filters = one_in(2);
    size_t i = random_below(m->count);
    pending_cursor at =
        pending_seek(g->real, m->ids[i], filters ? model_consumer(g->real, owner) : NULL, PENDING_ANY_TIME);
    for (size_t left = some(500); i < m->count && left; i++) {
        model_pending *p = &g->pending[i];
        if (!p->is_pending || (filters && p->owner != owner)) continue;
        pending_entry entry = {0};
        assert_true(pending_next(&at, &entry));
        assert_true(stream_id_equal(entry.id, m->ids[i]));
        left--;
        if (one_in(20)) p->is_pending = !pending_remove(g->real, entry.id);
        if (!p->is_pending && (!m->alive[i] || one_in(2))) continue;
        *p = delivery_to(m, heir, p->deliveries / 2 + 2);
        pending_update(&at, model_consumer(g->real, heir), p->time, p->deliveries);
    }
}

static void delete_consumer(model *m, model_group *g) {
    int owner = any_owner(m);
    stream_consumer_delete(g->real, model_consumer(g->real, owner));
    for (size_t i = 0; i < m->count; i++) g->pending[i].is_pending &= g->pending[i].owner != owner;
}

static bool is_needed(const model *m, size_t serial) {
    for (const model_group *g = m->groups; g < m->groups + MODEL_GROUPS; g++) {
        if (g->real && (g->pending[serial].is_pending || stream_id_less(g->last_delivered, m->ids[serial])))
            return true;
    }
    return false;
}

static void charge_groups(model *m, size_t serial, trim_result *expected) {
    for (model_group *g = m->groups; g < m->groups + MODEL_GROUPS; g++) {
        if (!g->real) continue;
        bool pending = g->pending[serial].is_pending;
        bool undelivered = !pending && stream_id_less(g->last_delivered, m->ids[serial]);
        g->losses.lost_pending += pending;
        g->losses.lost_undelivered += undelivered;
        expected->lost_pending += pending;
        expected->lost_undelivered += undelivered;
    }
}

/* After a DELREF trim of the entries from `first` to `last`. With MINID it goes on over those deleted before. */
static void drop_references(model *m, const trim_request *request, size_t first, size_t last) {
    while (request->goal == TRIM_MINID && last + 1 < m->count && !m->alive[last + 1] &&
           stream_id_less(m->ids[last + 1], request->min_id))
        last++;
    for (model_group *g = m->groups; g < m->groups + MODEL_GROUPS; g++) {
        for (size_t serial = first; g->real && serial <= last; serial++) g->pending[serial].is_pending = false;
    }
}

static void count_deleted(void *count, stream_id id) {
    (void)id;
    ++*(uint64_t *)count;
}

/* An exact trim must remove just what the model does; an approximate one may stop earlier. */
static void trim_both(model *m, const trim_request *request) {
    uint64_t deleted = 0;
    trim_result result = stream_trim(m->real, request, &(trim_observer){&deleted, count_deleted, NULL, NULL});
    trim_result expected = {0};
    size_t first = 0, last = 0;
    uint64_t most = request->approximate ? result.removed : request->limit - !request->limit;
    for (size_t i = 0; i < m->count && expected.removed < most; i++) {
        if (request->goal == TRIM_MAXLEN ? m->length <= request->most : !stream_id_less(m->ids[i], request->min_id))
            break;
        if (!m->alive[i] || (request->references == TRIM_ACKED && is_needed(m, i))) continue;
        charge_groups(m, i, &expected);
        forget_entry(m, i);
        if (expected.removed++ == 0) first = i;
        last = i;
    }
    if (expected.removed && request->references == TRIM_DELREF) drop_references(m, request, first, last);
    assert_int_equal(result.removed, expected.removed);
    assert_int_equal(result.removed, result.from_front + deleted);
    assert_true(!request->limit || result.removed <= request->limit);
    assert_int_equal(result.lost_pending, expected.lost_pending);
    assert_int_equal(result.lost_undelivered, expected.lost_undelivered);
}

static void trim(model *m) {
    trim_request request = {.goal = one_in(2) ? TRIM_MAXLEN : TRIM_MINID,
                            .approximate = one_in(4),
                            .limit = one_in(5) ? some(300) : 0,
                            .references = one_in(2) ? TRIM_ACKED : (trim_references)random_below(2)};
    size_t reach = min_size(one_in(40) ? random_below(m->length + 2) : some(60), m->length), serial = 0;
    if (request.references == TRIM_ACKED && one_in(3)) reach = random_below(m->length + 1);
    request.most = m->length - reach;
    while (serial + 1 < m->count && (reach -= m->alive[serial]) + 1 > 1) serial++;
    request.min_id = m->ids[serial];
    if (m->count == m->shape.capacity || one_in(2)) {
        trim_both(m, &request);
        return;
    }
    stream_id id = next_id(m);
    uint64_t most = m->length + 1 - min_size(random_below(4), m->length);
    bool fits = stream_would_fit(m->real, id, &request, most);
    append_as(m, id);
    trim_both(m, &request);
    if (!request.approximate) assert_int_equal(fits, m->length <= most);
}

static void change_group(model *m, size_t which) {
    model_group *g = &m->groups[which];
    stream_id position = one_in(2) ? STREAM_ID_MIN : m->ids[random_below(m->count)];
    uint64_t choice = random_below(200);
    if (!g->real) {
        g->real = stream_group_create(m->real, (slice){"gab", which + 1}, position, STREAM_UNKNOWN);
        g->last_delivered = position;
    } else if (choice == 0) {
        stream_group_destroy(g->real);
        memset(g->pending, 0, m->count * sizeof *g->pending);
        *g = (model_group){.pending = g->pending};
    } else if (choice < 4) {
        stream_group_set_position(g->real, g->last_delivered = position, STREAM_UNKNOWN);
    } else if (choice < 7) {
        delete_consumer(m, g);
    } else {
        static void (*const changes[])(model *, model_group *) = {read_new, read_new, acknowledge, claim,
                                                                  walk_and_change};
        changes[choice % countof(changes)](m, g);
    }
}

void model_mutate(model *m) {
    m->now += (int64_t)random_below(3);
    uint64_t choice = random_below(20);
    if (choice < 2 || !m->count) {
        for (size_t left = some(m->shape.capacity / 15); left && m->count < m->shape.capacity; left--)
            append_as(m, next_id(m));
    } else if (choice < 3) {
        delete_run(m);
    } else if (choice < 6) {
        trim(m);
    } else {
        change_group(m, random_below(MODEL_GROUPS));
    }
    assert_int_equal(m->real->length, m->length);
}

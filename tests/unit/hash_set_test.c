/* Hashes and sets against an array of names in order of arrival. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/mem.h"
#include "base/random.h"
#include "base/reclaim.h"
#include "config/settings.h"
#include "ds/pack.h"
#include "elements.h"
#include "types/hash.h"
#include "types/set.h"

typedef struct {
    slice name, value;
    bool seen;
    int64_t expiry;
} pair;

static pair model[ELEMENT_IDS];
static size_t model_count;

static pair *model_find(slice name) {
    for (size_t i = 0; i < model_count; i++) {
        if (slice_equal(model[i].name, name)) return &model[i];
    }
    return NULL;
}

static bool model_put(slice name, slice value) {
    pair *old = model_find(name);
    *(old ? old : &model[model_count++]) = (pair){name, value, false, FIELD_NEVER_EXPIRES};
    return !old;
}

static bool model_remove(slice name) {
    pair *old = model_find(name);
    if (old) memmove(old, old + 1, (size_t)(model + --model_count - old) * sizeof *old);
    return old != NULL;
}

static void mark_seen(void *context, slice name, const slice *value) {
    (void)context;
    pair *found = model_find(name);
    assert_true(found && !found->seen);
    if (found && value) assert_slice(found->value, *value);
    if (found) found->seen = true;
}

static void assert_all_seen(void) {
    for (size_t i = 0; i < model_count; i++) {
        assert_true(model[i].seen);
        model[i].seen = false;
    }
}

enum { LATEST_EXPIRY = 1000 };

static void assert_living_seen(int64_t now) {
    for (size_t i = 0; i < model_count; i++) {
        assert_int_equal(model[i].expiry >= now, model[i].seen);
        model[i].seen = false;
    }
}

static bool mark_picked(void *context, slice field, slice value) {
    mark_seen(context, field, &value);
    ++*(size_t *)context;
    return true;
}

static void mark_timed(void *context, slice field, int64_t expiry) {
    mark_seen(context, field, NULL);
    assert_int_equal(model_find(field)->expiry, expiry);
}

static void check_picks(const hash_value *h, int64_t now, size_t count) {
    size_t picked = 0, living = 0;
    hash_pick(h, now, count, true, mark_picked, &picked);
    for (size_t i = 0; i < model_count; i++) {
        living += model[i].expiry >= now;
        assert_true(model[i].expiry >= now || !model[i].seen);
        model[i].seen = false;
    }
    assert_int_equal(min_size(count, living), picked);
}

static void check_hash(const hash_value *original, int64_t now) {
    hash_value *h = hash_copy(original);
    assert_string_equal(hash_encoding(original), hash_encoding(h));
    hash_iterator it = hash_iterate(h, now);
    slice field, value;
    for (size_t i = 0; hash_next(&it, &field, &value); i++) {
        mark_seen(NULL, field, &value);
        while (model[i].expiry < now) i++;
        if (hash_is_compact(h)) assert_slice(model[i].name, field);
    }
    assert_living_seen(now);
    for (uint64_t cursor = 0; (cursor = hash_scan(original, now, cursor, mark_seen, NULL));) continue;
    assert_living_seen(now);
    hash_each_expiry(h, mark_timed, NULL);
    for (size_t i = 0; i < model_count; i++) model[i].seen ^= model[i].expiry == FIELD_NEVER_EXPIRES;
    assert_all_seen();
    for (size_t count = 1; count < 3 * model_count; count *= 3) check_picks(h, now, count);
    hash_release(h);
}

/* Adds more than it removes at first, and then the reverse. */
static bool should_add(size_t step, size_t steps) { return random_below(steps) > step; }

static int64_t model_next_expiry(void) {
    int64_t earliest = FIELD_NEVER_EXPIRES;
    for (size_t i = 0; i < model_count; i++) earliest = min_i64(earliest, model[i].expiry);
    return earliest;
}

static void remove_from_model(void *now, slice field, const slice *value) {
    (void)value;
    assert_true(model_find(field)->expiry < *(int64_t *)now);
    model_remove(field);
}

static void change_expiries(hash_value **h, slice field, int64_t expiry) {
    if (model_find(field)) model_find(field)->expiry = expiry;
    assert_int_equal(model_find(field) != NULL, hash_set_expiry(h, field, expiry));
    int64_t now = (int64_t)random_below(LATEST_EXPIRY / 10);
    if (hash_remove_expired(h, now, 3, remove_from_model, &now) < 3) assert_true(model_next_expiry() >= now);
}

/* As a key's object does, with little room to spare. */
static hash_value *lodged_now_and_then(hash_value *h) {
    static char home[sizeof(pack) + PACK_MOST_LODGED];
    pack *p = (pack *)h;
    if (!hash_is_compact(h) || p->lodged || pack_size(p) > PACK_MOST_LODGED - 20 || random_below(4)) return h;
    pack_lodge(p, home, sizeof(pack) + pack_size(p) + random_below(20));
    return (hash_value *)home;
}

static void run_hash(slice (*element)(size_t), size_t variety, size_t timed_percent) {
    hash_value *h = hash_new();
    bool outgrown = false;
    uint64_t cursor = 0;
    model_count = 0;
    for (size_t step = 0; step < 4000; step++) {
        slice field = element(random_below(variety)), value = element(random_below(variety));
        int64_t now = (int64_t)random_below(LATEST_EXPIRY + 20);
        int64_t expiry =
            random_below(100) < timed_percent ? 1 + (int64_t)random_below(LATEST_EXPIRY) : FIELD_NEVER_EXPIRES;
        const pair *old = model_find(field);
        hash_field got;
        assert_int_equal(old && old->expiry >= now, hash_get(h, field, now, &got));
        if (old && old->expiry >= now) assert_true(slice_equal(old->value, got.value) && old->expiry == got.expiry);
        if (timed_percent && step % 4 == 0) {
            change_expiries(&h, field, expiry);
        } else if (should_add(step, 4000)) {
            assert_int_equal(model_put(field, value), hash_put_expiring(&h, field, value, expiry));
            model_find(field)->expiry = expiry;
            outgrown |= (int64_t)model_count > settings.hash_max_ziplist_entries ||
                        (int64_t)max_size(field.len, value.len) > settings.hash_max_ziplist_value;
        } else {
            assert_int_equal(model_remove(field), hash_remove(&h, field));
        }
        h = lodged_now_and_then(step % 16 ? h : hash_relocate(h, &cursor));
        assert_int_equal(model_count, hash_count(h));
        assert_string_equal(outgrown ? "hashtable" : "ziplist", hash_encoding(h));
        assert_int_equal(model_next_expiry(), hash_next_expiry(h));
        assert_int_equal(model_next_expiry() != FIELD_NEVER_EXPIRES, hash_has_expiries(h));
        if (step % 1000 == 999) check_hash(h, step == 1999 ? LATEST_EXPIRY - 3 : now);
    }
    hash_release(h);
}

static void a_hash_agrees_with_the_model(void **state) {
    (void)state;
    static const size_t timed_percents[] = {0, 30, 100};
    for (size_t i = 0; i < countof(timed_percents); i++) {
        settings.hash_max_ziplist_value = 64;
        settings.hash_max_ziplist_entries = 512;
        run_hash(short_element, 5, timed_percents[i]);
        run_hash(short_element, 300, timed_percents[i]);
        run_hash(short_element, 1500, timed_percents[i]);
        run_hash(any_element, 400, timed_percents[i]);
        settings.hash_max_ziplist_value = 1 << 20;
        run_hash(any_element, 400, timed_percents[i]);
        settings.hash_max_ziplist_entries = 0;
        run_hash(short_element, 5, timed_percents[i]);
    }
}

static void a_hash_gives_back_what_its_expiries_took(void **state) {
    (void)state;
    hash_value *h = hash_new();
    for (size_t id = 0; id < 100; id++) hash_put(&h, short_element(id), SLICE("value"));
    size_t plain = hash_memory(h, 0);
    for (size_t id = 0; id < 100; id++) hash_set_expiry(&h, short_element(id), INT64_C(4000000000000));
    assert_true(hash_memory(h, 0) > plain);
    for (size_t id = 0; id < 100; id++) hash_set_expiry(&h, short_element(id), FIELD_NEVER_EXPIRES);
    assert_int_equal(plain, hash_memory(h, 0));
    hash_release(h);
}

static void check_set(const set_value *original) {
    set_value *s = set_copy(original);
    assert_string_equal(set_encoding(original), set_encoding(s));
    set_iterator it = set_iterate(s);
    int64_t previous = INT64_MIN, number;
    for (slice member; set_next(&it, &member);) {
        mark_seen(NULL, member, NULL);
        if (!set_is_integers(s)) continue;
        assert_true(num_parse_i64(member, &number) && number >= previous);
        previous = number;
    }
    assert_all_seen();
    for (uint64_t cursor = 0; (cursor = set_scan(original, cursor, mark_seen, NULL));) continue;
    assert_all_seen();
    set_release(s);
}

static void run_set(slice (*element)(size_t), size_t variety, size_t steps) {
    set_value *s = set_new();
    bool outgrown = false;
    model_count = 0;
    for (size_t step = 0; step < steps; step++) {
        slice member = element(random_below(variety));
        element_scratch scratch;
        int64_t number;
        assert_int_equal(model_find(member) != NULL, set_contains(s, member));
        if (should_add(step, steps)) {
            assert_int_equal(model_put(member, member), set_add(&s, member));
            outgrown |= (int64_t)model_count > settings.set_max_intset_entries || !num_parse_i64(member, &number);
        } else {
            if (model_count && step % 4 == 0) member = set_random(s, &scratch);
            bool present = model_remove(member);
            assert_int_equal(present, set_remove(&s, member));
        }
        assert_int_equal(model_count, set_count(s));
        assert_string_equal(outgrown ? "hashtable" : "intset", set_encoding(s));
        if (step % (steps / 5) == 0) check_set(s);
    }
    set_release(s);
}

static void a_set_agrees_with_the_model(void **state) {
    (void)state;
    for (size_t round = 0; round < 100; round++) run_set(round % 2 ? integer_element : short_element, 30, 40);
    run_set(integer_element, 500, 5000);
    run_set(integer_element, 2500, 5000);
    run_set(short_element, 100, 5000);
    run_set(any_element, 1000, 5000);
    settings.set_max_intset_entries = 4;
    run_set(integer_element, 100, 500);
}

static void every_member_of_a_set_can_be_picked(void **state) {
    (void)state;
    slice (*const elements[])(size_t) = {integer_element, short_element, any_element};
    for (size_t kind = 0; kind < countof(elements); kind++) {
        set_value *s = set_new(), *picked = set_new();
        element_scratch scratch;
        for (size_t id = 0; id < 50; id++) set_add(&s, elements[kind](id));
        for (size_t i = 0; i < 2000; i++) set_add(&picked, set_random(s, &scratch));
        assert_int_equal(50, set_count(picked));
        set_release(s);
        set_release(picked);
    }
}

static void memory_is_reported_and_freed_in_slices(void **state) {
    (void)state;
    size_t before = mem_used();
    hash_value *h = hash_new();
    hash_put(&h, SLICE("field"), SLICE("7"));
    assert_int_equal(mem_used() - before, hash_memory(h, 0));
    for (size_t id = 0; id < ELEMENT_IDS; id++) hash_put(&h, short_element(id), SLICE("value"));
    size_t used = mem_used() - before;
    assert_in_range(hash_memory(h, 0), used - used / 50, used);
    assert_in_range(hash_memory(h, 200), used - used / 4, used + used / 4);
    hash_release(h);
    assert_int_equal(1, reclaim_pending());
}

int main(void) {
    const struct CMUnitTest tests[] = {
        COLLECTION_TEST(a_hash_agrees_with_the_model), COLLECTION_TEST(a_hash_gives_back_what_its_expiries_took),
        COLLECTION_TEST(a_set_agrees_with_the_model), COLLECTION_TEST(every_member_of_a_set_can_be_picked),
        COLLECTION_TEST(memory_is_reported_and_freed_in_slices)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

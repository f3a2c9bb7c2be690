/* Random changes to a stream, against a naive model, a copy, and a trip through the file format. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "stream_model.h"

#include <cmocka.h>

#include "base/mem.h"
#include "base/reclaim.h"
#include "rdb/stream_codec.h"
#include "stream/fetch.h"
#include "stream/notes.h"
#include "stream/spill.h"
#include "stream/spill_file.h"
#include "stream/storage.h"

static void check_copies(const model *m) {
    stream *copy = stream_copy(m->real);
    assert_streams_equal(m->real, copy, m->now);
    stream_free(copy);

    rdb_out out = rdb_out_to(NULL, NULL);
    rdb_write_stream(&out, m->real);
    rdb_in in;
    rdb_in_from_memory(&in, buf_slice(&out.pending));
    stream *loaded = rdb_read_stream(&in, RDB_STREAM);
    assert_non_null(loaded);
    assert_int_equal(rdb_in_left(&in), 0);
    buf extras = {0};
    buf_add_char(&extras, STREAM_NOTES_VERSION);
    stream_note_all(&extras, m->real, false, NULL, NULL);
    assert_null(stream_notes_apply(loaded, buf_slice(&extras)));
    assert_streams_equal(m->real, loaded, m->now);
    assert_int_equal(loaded->block_count, m->real->block_count);
    buf_free(&extras);
    stream_free(loaded);
    rdb_in_close(&in);
    rdb_out_finish(&out);
}

/* STREAM_SEEDS multiplies the number of seeds, for a longer run. */
static void run(model_shape shape, uint64_t seeds, size_t steps, size_t checks) {
    const char *factor = getenv("STREAM_SEEDS");
    if (factor) seeds *= strtoull(factor, NULL, 10);
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        size_t used = mem_used();
        model *m = model_new(seed, shape);
        for (size_t step = 1; step <= steps; step++) {
            model_mutate(m);
            if (step % (steps / checks) == 0) model_check(m);
            if (step % (steps / 2) == 0) check_copies(m);
        }
        model_free(m);
        assert_int_equal(mem_used(), used);
    }
}

static void pack_all(parcel_codec codec) {
    static int64_t now;
    for (int steps = 0; steps < 200 && storage_pack_due() < INT64_MAX; steps++) storage_pack_step(now += 2000, codec);
}

static void spill_all(parcel_codec codec) {
    while (storage_spill_step(codec, true)) spill_send(true);
    spill_tidy();
}

/* The nodes, which clients can see, must come through as they are. */
static void run_stored(model_shape shape, uint64_t seeds, size_t steps, size_t checks) {
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        model *m = model_new(seed, shape);
        bool spills = seed % 2 == 0;
        uint64_t stored = 0;
        for (size_t step = 1; step <= steps; step++) {
            model_mutate(m);
            size_t nodes = m->real->block_count;
            if (step % 7 == 0) (spills ? spill_all : pack_all)((parcel_codec)(step / 7 % 3));
            assert_int_equal(m->real->block_count, nodes);
            stored += spills ? parcel_bytes.cold : m->real->has_joined;
            if (step % (steps / checks) == 0) model_check(m);
            if (step % (steps / 2) == 0) check_copies(m);
        }
        model_free(m);
        reclaim_finish();
        assert_true(stored > 0);
        assert_int_equal(block_plain_bytes + parcel_bytes.warm + parcel_bytes.cold + fetch_misses, 0);
    }
}

static void packed_and_cold_blocks(void **state) {
    (void)state;
    run_stored((model_shape){400, {200, 4}, true, 3}, 8, 300, 60);
    run_stored((model_shape){12000, {4096, 100}, false, 5}, 2, 1000, 8);
    run_stored((model_shape){4000, {0, 3}, false, 2}, 2, 1000, 8);
}

static void small_streams(void **state) {
    (void)state;
    run((model_shape){120, {200, 4}, true, 3}, 60, 300, 150);
}

static void ordinary_streams(void **state) {
    (void)state;
    run((model_shape){20000, {4096, 100}, false, MODEL_CONSUMERS}, 2, 2000, 16);
}

static void one_consumer_and_deep_trees(void **state) {
    (void)state;
    run((model_shape){12000, {0, 1}, false, 1}, 2, 2000, 16);
}

static void extreme_values(void **state) {
    (void)state;
    run((model_shape){4000, {4096, 100}, true, 4}, 3, 1200, 24);
}

static void unlimited_blocks(void **state) {
    (void)state;
    run((model_shape){4000, {0, 0}, true, 20}, 2, 800, 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(small_streams),
                                       cmocka_unit_test(ordinary_streams),
                                       cmocka_unit_test(one_consumer_and_deep_trees),
                                       cmocka_unit_test(extreme_values),
                                       cmocka_unit_test(unlimited_blocks),
                                       cmocka_unit_test(packed_and_cold_blocks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

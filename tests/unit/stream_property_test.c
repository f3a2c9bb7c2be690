/* Random changes to a stream, against a naive model, a copy, and a trip through the file format. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "stream_model.h"

#include <cmocka.h>

#include "base/mem.h"
#include "rdb/stream_codec.h"
#include "stream/notes.h"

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
            model_step(m);
            if (step % (steps / checks) == 0) model_check(m);
            if (step % (steps / 2) == 0) check_copies(m);
        }
        model_free(m);
        assert_int_equal(mem_used(), used);
    }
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
    const struct CMUnitTest tests[] = {cmocka_unit_test(small_streams), cmocka_unit_test(ordinary_streams),
                                       cmocka_unit_test(one_consumer_and_deep_trees), cmocka_unit_test(extreme_values),
                                       cmocka_unit_test(unlimited_blocks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

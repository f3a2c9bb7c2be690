#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/mem.h"
#include "base/random.h"
#include "repl/shared_buffer.h"

enum { LONGEST_WRITE = 150000, READERS = 4 };

static char byte_at(uint64_t offset) { return (char)(offset % 251); }

static void append(shared_buffer *b, size_t size) {
    static char bytes[LONGEST_WRITE];
    for (size_t i = 0; i < size; i++) bytes[i] = byte_at(b->end + i);
    shared_buffer_append(b, (slice){bytes, size});
}

static void read_some(shared_reader *r, const shared_buffer *b, size_t most) {
    slice bytes = shared_reader_peek(r);
    assert_int_equal(bytes.len == 0, r->offset == b->end);
    for (size_t i = 0; i < min_size(bytes.len, most); i++) assert_true(bytes.ptr[i] == byte_at(r->offset++));
}

static void readers_see_every_byte_whatever_is_trimmed(void **state) {
    (void)state;
    random_seed(1);
    size_t memory = mem_used();
    shared_buffer b = {0};
    shared_buffer_restart(&b, 12345);
    shared_reader readers[READERS] = {0};
    for (int step = 0; step < 2000; step++) {
        shared_reader *r = &readers[random_below(READERS)];
        if (!r->block || random_below(50) == 0) {
            uint64_t start = shared_buffer_start(&b);
            shared_reader_close(r);
            shared_reader_open(r, &b, start + random_below(b.end - start + 1));
        }
        append(&b, random_below(random_below(20) ? 100 : LONGEST_WRITE));
        read_some(r, &b, random_below(LONGEST_WRITE));
        shared_buffer_trim(&b, b.end);
    }
    for (size_t i = 0; i < READERS; i++) shared_reader_close(&readers[i]);
    shared_buffer_restart(&b, 0);
    assert_int_equal(mem_used(), memory);
}

static void trimming_stops_at_the_offset_and_at_a_reader(void **state) {
    (void)state;
    shared_buffer b = {0};
    for (int i = 0; i < 10; i++) append(&b, 100000);
    shared_reader slow;
    shared_reader_open(&slow, &b, 300000);
    shared_buffer_trim(&b, 700000);
    assert_in_range(shared_buffer_start(&b), 200000, 300000);
    shared_reader_close(&slow);
    shared_buffer_trim(&b, 700000);
    assert_in_range(shared_buffer_start(&b), 600000, 700000);
    assert_in_range(b.memory, 300000, 500000);
    shared_buffer_restart(&b, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(readers_see_every_byte_whatever_is_trimmed),
        cmocka_unit_test(trimming_stops_at_the_offset_and_at_a_reader),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

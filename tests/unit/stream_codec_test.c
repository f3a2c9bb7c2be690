/* Stream values as later versions write them, and damaged ones. Round trips are in stream_property_test.c. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "stream_model.h"

#include <cmocka.h>

#include "base/clock.h"
#include "base/mem.h"
#include "base/reclaim.h"
#include "rdb/stream_codec.h"

/* Pieces, in hex, of DUMP payloads from Redis 7.0, Valkey 9.1 and Redis 8.8. The entries are 9000000000000-1 (deleted),
 * -2 and -3; all three are pending in group g. */
#define ID(seq) "810000082f79cd9000" seq
#define RAW(seq) "0000082f79cd900000000000000000" seq
#define TIME(ms) ms "00000000000000"
#define NODE(live, third_seq)                                                                                          \
    "0110" RAW("01") "30300000001400" live "01010101018166020001"                                                      \
                     "03010001000101010401"                                                                            \
                     "02010001010102010401"                                                                            \
                     "02010001" third_seq "0103010401ff"
#define ENTRIES NODE("02", "02") "02" ID("03")
#define COUNTERS ID("02") ID("01") "03"
#define GROUP "0167" ID("03")
#define PENDING(second) "03" RAW("01") TIME("04") "01" RAW(second) TIME("05") "01" RAW("03") TIME("06") "02"
#define CONSUMER "0163" TIME("07")
#define HOLDS_ALL "03" RAW("01") RAW("02") RAW("03")
#define TYPE_27(limits)                                                                                                \
    ENTRIES COUNTERS "01" GROUP "03" PENDING("02") "01" CONSUMER TIME("08") "01" RAW("02") "02" RAW("03") RAW("01")    \
        limits "010170010174" ID("02") "0100"

#define SAID_OF_ENTRIES                                                                                                \
    "length 2 entries-added 3 last-id 9000000000000-3 max-deleted 9000000000000-1\n"                                   \
    "entry 9000000000000-2 \"f\" \"2\"\n"                                                                              \
    "entry 9000000000000-3 \"f\" \"3\"\n"                                                                              \
    "group \"g\" last-delivered 9000000000000-3 entries-read 3 lost-undelivered 0 lost-pending 0 dead-lettered 0\n"

/* Reads all but the last `cut` bytes. `in` is left closed, with its verdict. */
static stream *read_hex(rdb_in *in, rdb_type type, const char *hex, size_t cut) {
    buf bytes = {0};
    for (; *hex; hex += 2) buf_add_char(&bytes, (char)strtoul((char[]){hex[0], hex[1], 0}, NULL, 16));
    rdb_in_from_memory(in, (slice){bytes.data, bytes.len - cut});
    stream *s = rdb_read_stream(in, type);
    assert_true(s ? rdb_in_left(in) == 0 : in->failed);
    rdb_in_close(in);
    buf_free(&bytes);
    return s;
}

static void assert_reads_as(rdb_type type, const char *hex, int64_t active_time, const char *expected) {
    rdb_in in;
    stream *s = read_hex(&in, type, hex, 0);
    assert_non_null(s);
    buf text = stream_as_text(s, clock_now());
    assert_string_equal(buf_text(&text), expected);
    const stream_consumer *consumer = stream_consumer_at(stream_group_at(s, 0), 0);
    assert_int_equal(consumer->seen_time, 7);
    assert_int_equal(consumer->active_time, active_time);
    buf_free(&text);
    stream_free(s);
}

static void later_types_keep_their_counters(void **state) {
    (void)state;
    const char *expected = SAID_OF_ENTRIES "consumer \"c\" pending 3\n"
                                           "pending 9000000000000-1 deliveries 1 time 4 owner \"c\"\n"
                                           "pending 9000000000000-2 deliveries 1 time 5 owner \"c\"\n"
                                           "pending 9000000000000-3 deliveries 2 time 6 owner \"c\"\n";
    assert_reads_as(RDB_STREAM_COUNTERS, ENTRIES COUNTERS "01" GROUP "03" PENDING("02") "01" CONSUMER HOLDS_ALL, 7,
                    expected);
    assert_reads_as(RDB_STREAM_ACTIVE_TIMES,
                    ENTRIES COUNTERS "01" GROUP "03" PENDING("02") "01" CONSUMER TIME("08") HOLDS_ALL, 8, expected);
}

/* A token is never dated after the clock, which stands at 0 here. */
static void type_27_keeps_the_order_of_release_and_the_tokens(void **state) {
    (void)state;
    assert_reads_as(RDB_STREAM_RELEASED, TYPE_27("406407"), 8,
                    SAID_OF_ENTRIES "consumer \"c\" pending 1\n"
                                    "pending 9000000000000-2 deliveries 1 time 5 owner \"c\"\n"
                                    "released 9000000000000-3 deliveries 2\n"
                                    "released 9000000000000-1 deliveries 1\n"
                                    "token-limits 100 7\n"
                                    "token 9000000000000-2 \"p\" \"t\" time 0\n");
}

static void damage_is_refused_with_its_cause(void **state) {
    (void)state;
    static const struct {
        rdb_type type;
        const char *hex, *cause;
    } cases[] = {
        {RDB_STREAM, "010161", "key is not an ID"},
        {RDB_STREAM, "0110" RAW("01") "07070000000000ff", "listpack is damaged"},
        {RDB_STREAM, NODE("03", "02"), "as many entries"},
        {RDB_STREAM, NODE("02", "01"), "out of order"},
        {RDB_STREAM, NODE("02", "02") "02" ID("02"), "last ID is below"},
        {RDB_STREAM, ENTRIES "02" GROUP "0000" GROUP "0000", "group occurs twice"},
        {RDB_STREAM, ENTRIES "01" GROUP "0002" CONSUMER "00" CONSUMER "00", "consumer occurs twice"},
        {RDB_STREAM, ENTRIES "01" GROUP PENDING("03") "00", "entry occurs twice"},
        {RDB_STREAM, ENTRIES "01" GROUP PENDING("02") "01" CONSUMER "01" RAW("02"), "no owner"},
        {RDB_STREAM, ENTRIES "01" GROUP PENDING("02") "01" CONSUMER "02" RAW("02") RAW("02"), "two owners"},
        {RDB_STREAM, ENTRIES "01" GROUP PENDING("04") "01" CONSUMER HOLDS_ALL, "not pending"},
        {RDB_STREAM, ENTRIES "01" GROUP "81ffffffffffffffff", "too early"},
        {RDB_STREAM_RELEASED, TYPE_27("0007"), "limits are out of range"},
    };
    for (size_t i = 0; i < countof(cases); i++) {
        rdb_in in;
        assert_null(read_hex(&in, cases[i].type, cases[i].hex, 0));
        if (!strstr(in.problem, cases[i].cause)) fail_msg("case %zu: %s", i, in.problem);
    }
}

static void a_value_cut_anywhere_is_refused_and_freed(void **state) {
    (void)state;
    size_t used = mem_used();
    for (size_t cut = 1; cut <= strlen(TYPE_27("406407")) / 2; cut++) {
        rdb_in in;
        assert_null(read_hex(&in, RDB_STREAM_RELEASED, TYPE_27("406407"), cut));
    }
    reclaim_finish();
    assert_int_equal(mem_used(), used);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(later_types_keep_their_counters),
        cmocka_unit_test(type_27_keeps_the_order_of_release_and_the_tokens),
        cmocka_unit_test(damage_is_refused_with_its_cause),
        cmocka_unit_test(a_value_cut_anywhere_is_refused_and_freed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/stat.h>

#include "../fuzz/data_driver.h"
#include "base/random.h"
#include "base/reclaim.h"
#include "persist/aof_reader.h"
#include "persist/aof_replay.h"
#include "persist/aof_seal.h"
#include "rdb/crc64.h"
#include "rdb/listpack.h"
#include "rdb/snapshot.h"
#include "resp/encode.h"

static void checksum_matches_the_reference_in_any_pieces(void **state) {
    (void)state;
    slice text = SLICE("123456789");
    for (size_t cut = 0; cut <= text.len; cut++) {
        uint64_t crc = crc64_update(crc64_update(0, (slice){text.ptr, cut}), slice_from(text, cut));
        assert_int_equal(crc, UINT64_C(0xE9C6D914C4B8D9CA));
    }
}

static void listpack_integers_survive_at_every_width(void **state) {
    (void)state;
    char bytes[64];
    for (int bit = 0; bit < 64; bit++) {
        uint64_t power = UINT64_C(1) << bit, values[] = {power, power - 1, 0 - power, ~power};
        char *end = bytes + LISTPACK_HEADER_SIZE;
        for (size_t i = 0; i < countof(values); i++) end = listpack_put_int(end, (int64_t)values[i]);
        reader r = listpack_open(listpack_seal(bytes, end, countof(values)));
        for (size_t i = 0; i < countof(values); i++) assert_int_equal(listpack_next_int(&r), values[i]);
        assert_false(r.failed);
        listpack_next(&r);
        assert_true(r.failed);
    }
}

static void assert_holds_string(char *start, char *end, size_t size) {
    reader r = listpack_open(listpack_seal(start, end, 1));
    assert_int_equal(listpack_next(&r).text.len, size);
    assert_false(r.failed);
    assert_int_equal(reader_left(&r), 0);
}

static void listpack_strings_survive_at_every_boundary(void **state) {
    (void)state;
    static char text[1 << 21], bytes[sizeof text + 32];
    static const size_t boundaries[] = {1, 64, 126, 4096, 16378, 2097146};
    for (size_t i = 0; i < countof(boundaries); i++) {
        for (size_t size = boundaries[i] - 1; size <= boundaries[i] + 1; size++) {
            assert_holds_string(bytes, listpack_put_string(bytes + LISTPACK_HEADER_SIZE, (slice){text, size}), size);
        }
    }
    /* Where versions disagree, 5.0's form is written and the later one is read too. */
    char *end = listpack_put_string(bytes + LISTPACK_HEADER_SIZE, (slice){text, 16378});
    assert_memory_equal(end - 3, "\x00\xff\xff", 3);
    assert_holds_string(bytes, copy_bytes(end - 3, "\x7f\xff", 2), 16378);
}

static void compression_pauses_for_noise_and_resumes_for_text(void **state) {
    (void)state;
    enum { STRINGS = 4000, WORDS_EACH = 64, SIZE = WORDS_EACH * sizeof(uint64_t) };
    data_reset();
    rdb_out out = rdb_out_to(NULL, NULL);
    size_t sizes[2];
    for (int noisy = 1; noisy >= 0; noisy--) {
        out.pending.len = 0;
        for (int i = 0; i < STRINGS; i++) {
            uint64_t words[WORDS_EACH];
            for (int j = 0; j < WORDS_EACH; j++) words[j] = noisy ? random_next() : 0;
            rdb_write_string(&out, (slice){(const char *)words, SIZE});
        }
        sizes[noisy] = out.pending.len;
    }
    assert_true(sizes[1] >= (size_t)STRINGS * SIZE);
    assert_true(sizes[0] < (size_t)STRINGS * SIZE / 8);
    rdb_out_finish(&out);
}

static buf small_snapshot(void) {
    data_reset();
    data_run(WORDS(SLICE("RPUSH"), SLICE("list"), SLICE("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"), SLICE("300")));
    data_run(WORDS(SLICE("ZADD"), SLICE("zset"), SLICE("1.5"), SLICE("a")));
    data_run(WORDS(SLICE("XADD"), SLICE("s"), SLICE("1-1"), SLICE("f"), SLICE("v")));
    data_run(WORDS(SLICE("XGROUP"), SLICE("CREATE"), SLICE("s"), SLICE("g"), SLICE("0")));
    data_run(
        WORDS(SLICE("XREADGROUP"), SLICE("GROUP"), SLICE("g"), SLICE("c"), SLICE("STREAMS"), SLICE("s"), SLICE(">")));
    assert_int_equal(db_size(live_db(0)), 3);
    rdb_out out = rdb_out_to(NULL, NULL);
    rdb_save(&out, &(rdb_save_options){0});
    buf_free(&out.scratch);
    return out.pending;
}

static bool snapshot_is_sound(slice bytes) {
    rdb_in in;
    rdb_summary summary;
    rdb_in_from_memory(&in, bytes);
    bool sound = rdb_load(&in, NULL, &(rdb_load_options){0}, &summary) && summary.checksum_verified;
    rdb_in_close(&in);
    return sound;
}

static void snapshot_cut_or_changed_at_any_byte_is_refused(void **state) {
    (void)state;
    buf file = small_snapshot();
    assert_true(snapshot_is_sound(buf_slice(&file)));
    for (size_t at = 0; at < file.len; at++) {
        assert_false(snapshot_is_sound((slice){file.data, at}));
        for (int bit = 0; bit < 8; bit++) {
            ((uint8_t *)file.data)[at] ^= 1U << bit;
            assert_false(snapshot_is_sound(buf_slice(&file)));
            ((uint8_t *)file.data)[at] ^= 1U << bit;
        }
    }
    buf_free(&file);
}

/* Each unit adds two elements to a list, by one command or by a transaction. */
static void add_unit(buf *file, int unit) {
    if (unit % 2) {
        resp_add_command(file, WORDS(SLICE("RPUSH"), SLICE("log"), SLICE("a\r\n$1\r\n"), SLICE("")));
        return;
    }
    resp_add_command(file, WORDS(SLICE("MULTI")));
    resp_add_command(file, WORDS(SLICE("RPUSH"), SLICE("log"), SLICE("EXEC")));
    resp_add_command(file, WORDS(SLICE("SELECT"), SLICE("0")));
    resp_add_command(file, WORDS(SLICE("RPUSH"), SLICE("log"), SLICE("twelve bytes")));
    resp_add_command(file, WORDS(SLICE("EXEC")));
}

static void aof_cut_at_any_byte_keeps_exactly_its_whole_units(void **state) {
    (void)state;
    enum { UNITS = 4 };
    buf file = small_snapshot();
    size_t ends[UNITS + 2] = {file.len, [UNITS + 1] = SIZE_MAX};
    for (int unit = 1; unit <= UNITS; unit++) {
        add_unit(&file, unit);
        ends[unit] = file.len;
    }
    for (size_t cut = 1, whole = 0; cut <= file.len; cut++) {
        if (cut == ends[whole + 1]) whole++;
        /* After two whole commands of a transaction, the rest is copied beside the file, which this one cannot have. */
        if (cut > ends[whole] + 2 * sizeof "*1\r\n$5\r\nMULTI\r\n" && whole % 2 && cut < file.len &&
            file.data[cut] == '*')
            continue;
        data_reset();
        const char *path = data_as_file((slice){file.data, cut});
        bool newer, loaded = aof_replay_file(path, &newer);
        struct stat status;
        assert_int_equal(stat(path, &status), 0);
        assert_int_equal(loaded, cut >= ends[0]);
        assert_int_equal(status.st_size, loaded ? ends[whole] : cut);
        assert_int_equal(data_run(WORDS(SLICE("LLEN"), SLICE("log"))).ptr[1], '0' + 2 * whole);
    }
    buf_free(&file);
}

static aof_step read_log(slice bytes, size_t *commands) {
    rdb_in in;
    rdb_in_from_memory(&in, bytes);
    aof_reader r = {.in = &in};
    aof_step step;
    for (*commands = 0; (step = aof_reader_next(&r)) == AOF_COMMAND;) ++*commands;
    aof_reader_free(&r);
    rdb_in_close(&in);
    return step;
}

static void seal_from(buf *file, size_t start) {
    slice covered = slice_from(buf_slice(file), start);
    aof_seal_add(file, aof_seal_of(covered.len, crc64_update(0, covered)));
}

static buf sealed_log(void) {
    buf file = {0};
    data_reset();
    for (int unit = 0; unit < 3; unit++) {
        size_t start = file.len;
        add_unit(&file, unit);
        seal_from(&file, start);
    }
    return file;
}

static void sealed_log_with_any_byte_changed_is_damaged(void **state) {
    (void)state;
    buf file = sealed_log();
    size_t commands;
    assert_int_equal(read_log(buf_slice(&file), &commands), AOF_END);
    size_t last_seal = file.len - AOF_SEAL_HEAD - strlen("frsum1 0000 00000000 000\r\n");
    for (size_t at = 0; at < file.len; at++) {
        char original = file.data[at];
        for (int value = 0; value < 256; value++) {
            file.data[at] = (char)value;
            size_t found;
            if (file.data[at] == original || read_log(buf_slice(&file), &found) == AOF_DAMAGED) continue;
            /* Left over: a seal that has become an unknown command, and a zero at the very end. */
            if (found <= commands) assert_true(at >= last_seal && found == commands);
        }
        file.data[at] = original;
    }
    buf_free(&file);
}

static void log_that_holds_a_log_is_only_cut_at_any_byte(void **state) {
    (void)state;
    buf inner = sealed_log(), file = {0};
    for (int copy = 0; copy < 2; copy++) {
        size_t start = file.len;
        resp_add_command(&file, WORDS(SLICE("SET"), SLICE("k"), copy ? buf_slice(&inner) : SLICE("v")));
        seal_from(&file, start);
    }
    size_t commands, size = file.len;
    for (size_t cut = size; cut-- > 0;) {
        assert_int_not_equal(read_log((slice){file.data, cut}, &commands), AOF_DAMAGED);
        file.data[cut] = 0;
        assert_int_equal(read_log((slice){file.data, size}, &commands), AOF_CUT);
    }
    buf_free(&inner);
    buf_free(&file);
}

static void unsealed_log_with_a_wrong_digit_loses_nothing_in_silence(void **state) {
    (void)state;
    enum { COMMANDS = 5 };
    buf file = {0};
    for (int i = 0; i < COMMANDS; i++)
        resp_add_command(&file, WORDS(SLICE("SET"), SLICE("key"), SLICE("twelve bytes")));
    size_t last_command = file.len - file.len / COMMANDS, commands;
    for (size_t at = 0; at < last_command; at++) {
        char original = file.data[at];
        for (char digit = '0'; digit <= '9' && original >= '0' && original <= '9'; digit++) {
            file.data[at] = digit;
            if (read_log(buf_slice(&file), &commands) != AOF_DAMAGED) assert_int_equal(digit, original);
        }
        file.data[at] = original;
    }
    buf_free(&file);
}

static void replay_frees_what_it_deletes_as_it_goes(void **state) {
    (void)state;
    enum { ROUNDS = 40, MEMBERS = 5000 };
    buf file = {0};
    for (int round = 0; round < ROUNDS; round++) {
        resp_add_array(&file, 2 + MEMBERS);
        resp_add_bulk(&file, SLICE("SADD"));
        resp_add_bulk(&file, SLICE("set"));
        for (int member = 0; member < MEMBERS; member++) resp_add_bulk_int(&file, member);
        resp_add_command(&file, WORDS(SLICE("DEL"), SLICE("set")));
    }
    data_reset();
    bool newer;
    assert_true(aof_replay_file(data_as_file(buf_slice(&file)), &newer));
    assert_in_range(reclaim_pending(), 0, ROUNDS / 4);
    buf_free(&file);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(checksum_matches_the_reference_in_any_pieces),
        cmocka_unit_test(listpack_integers_survive_at_every_width),
        cmocka_unit_test(listpack_strings_survive_at_every_boundary),
        cmocka_unit_test(compression_pauses_for_noise_and_resumes_for_text),
        cmocka_unit_test(snapshot_cut_or_changed_at_any_byte_is_refused),
        cmocka_unit_test(aof_cut_at_any_byte_keeps_exactly_its_whole_units),
        cmocka_unit_test(sealed_log_with_any_byte_changed_is_damaged),
        cmocka_unit_test(log_that_holds_a_log_is_only_cut_at_any_byte),
        cmocka_unit_test(unsealed_log_with_a_wrong_digit_loses_nothing_in_silence),
        cmocka_unit_test(replay_frees_what_it_deletes_as_it_goes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

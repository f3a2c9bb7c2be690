/* LCS: the longest common subsequence of two strings. The usual table is kept as one bit a cell, and filled 64 cells at
 * a time: a row's bit is 0 where the length has grown from the cell to its left. */
#include "base/arena.h"
#include "base/checked.h"
#include "base/mem.h"
#include "cmd/strings/family.h"
#include "cmd/strings/t_string.h"

enum { BYTE_VALUES = 256 };

typedef struct {
    bool length_only, with_ranges, with_range_lengths;
    int64_t least_range;
} lcs_options;

typedef struct {
    slice a, b;
    size_t row_words;
    uint64_t *rows; /* one for each prefix of `a`, the empty one included */
    size_t length;
} lcs_table;

static void fill_row(uint64_t *row, const uint64_t *above, const uint64_t *matches, size_t words) {
    bool carry = false;
    for (size_t i = 0; i < words; i++) {
        uint64_t sum;
        bool carried = !checked_add(above[i], above[i] & matches[i], &sum);
        carry = !checked_add(sum, carry, &sum) || carried;
        row[i] = sum | (above[i] & ~matches[i]);
    }
}

/* Returns false if there is no memory. The places in `b` of each byte that `a` has follow the rows. */
static bool fill_table(lcs_table *t) {
    size_t words = t->row_words = t->b.len / 64 + 1, mask_of[BYTE_VALUES] = {0}, row_count = t->a.len + 1;
    for (size_t i = 0; i < t->a.len; i++) {
        if (!mask_of[(uint8_t)t->a.ptr[i]]) mask_of[(uint8_t)t->a.ptr[i]] = words * row_count++;
    }
    t->rows = mem_try_realloc(NULL, row_count * words * sizeof *t->rows);
    if (!t->rows) return false;
    memset(t->rows, 0xff, words * sizeof *t->rows);
    memset(t->rows + (t->a.len + 1) * words, 0, (row_count - t->a.len - 1) * words * sizeof *t->rows);
    for (size_t j = 0; j < t->b.len; j++) {
        size_t mask = mask_of[(uint8_t)t->b.ptr[j]];
        if (mask) t->rows[mask + j / 64] |= UINT64_C(1) << j % 64;
    }
    uint64_t *row = t->rows;
    for (size_t i = 0; i < t->a.len; i++, row += words)
        fill_row(row + words, row, t->rows + mask_of[(uint8_t)t->a.ptr[i]], words);
    for (size_t i = 0; i < words; i++) t->length += (size_t)__builtin_popcountll(~row[i]);
    return true;
}

/* Bytes that follow each other in both strings. */
typedef struct {
    size_t in_a, in_b, length;
} run;

/* Moves to the run before `r`, which starts as an empty one at the strings' ends. */
static bool previous_run(const lcs_table *t, run *r) {
    size_t i = r->in_a, j = r->in_b, length = 0;
    while (i && j && t->a.ptr[i - 1] != t->b.ptr[j - 1]) {
        bool same_to_the_left = t->rows[i * t->row_words + (j - 1) / 64] >> (j - 1) % 64 & 1;
        --*(same_to_the_left ? &j : &i);
    }
    for (; i && j && t->a.ptr[i - 1] == t->b.ptr[j - 1]; i--, j--) length++;
    *r = (run){i, j, length};
    return length > 0;
}

static void reply_subsequence(reply *out, const lcs_table *t) {
    char *text = arena_alloc(t->length);
    size_t at = t->length;
    for (run r = {t->a.len, t->b.len, 0}; previous_run(t, &r);) {
        at -= r.length;
        memcpy(text + at, t->a.ptr + r.in_a, r.length);
    }
    reply_bulk(out, (slice){text, t->length});
}

static void reply_range(reply *out, size_t first, size_t length) {
    reply_array(out, 2);
    reply_int(out, (int64_t)first);
    reply_int(out, (int64_t)(first + length - 1));
}

static void reply_runs(reply *out, const lcs_table *t, const lcs_options *options) {
    reply_map(out, 2);
    reply_text(out, "matches");
    reply_opening runs = reply_open(out, SHAPE_ARRAY, 1);
    size_t count = 0;
    for (run r = {t->a.len, t->b.len, 0}; previous_run(t, &r);) {
        if ((int64_t)r.length < options->least_range) continue;
        count++;
        reply_array(out, options->with_range_lengths ? 3 : 2);
        reply_range(out, r.in_a, r.length);
        reply_range(out, r.in_b, r.length);
        if (options->with_range_lengths) reply_int(out, (int64_t)r.length);
    }
    reply_close(out, runs, count);
    reply_text(out, "len");
    reply_int(out, (int64_t)t->length);
}

static bool parse_options(call *c, lcs_options *options) {
    for (size_t at = 3; at < c->argc; at++) {
        if (arg_is(c, at, "len")) {
            options->length_only = true;
        } else if (arg_is(c, at, "idx")) {
            options->with_ranges = true;
        } else if (arg_is(c, at, "withmatchlen")) {
            options->with_range_lengths = true;
        } else if (arg_is(c, at, "minmatchlen") && at + 1 < c->argc) {
            if (!arg_int(c, ++at, &options->least_range)) return false;
        } else {
            return call_fail(c, ERR_SYNTAX);
        }
    }
    return !(options->length_only && options->with_ranges) ||
           call_fail(c, "ERR If you want both the length and indexes, please just use IDX.");
}

/* Redis's limit, for a table of four bytes a cell. Here it mostly bounds the time. */
static bool is_within_limit(const lcs_table *t) {
    size_t cells;
    return checked_mul(t->a.len + 1, t->b.len + 1, &cells) && cells <= (size_t)settings.proto_max_bulk_len / 4;
}

static void lcs_command(call *c) {
    const object *a = db_read(c->db, c->argv[1]), *b = db_read(c->db, c->argv[2]);
    if ((a && a->type != TYPE_STRING) || (b && b->type != TYPE_STRING)) {
        call_fail(c, "ERR The specified keys must contain string values");
        return;
    }
    lcs_options options = {0};
    lcs_table t = {.a = string_of(a), .b = string_of(b)};
    if (!parse_options(c, &options)) return;
    if (!is_within_limit(&t)) {
        call_fail(c, "ERR Insufficient memory, transient memory for LCS exceeds proto-max-bulk-len");
    } else if (!fill_table(&t)) {
        call_fail(c, "ERR Insufficient memory, failed allocating transient memory for LCS");
    } else if (options.length_only) {
        reply_int(c->reply, (int64_t)t.length);
    } else if (options.with_ranges) {
        reply_runs(c->reply, &t, &options);
    } else {
        reply_subsequence(c->reply, &t);
    }
    mem_free(t.rows);
}

const command_spec lcs_commands[] = {
    {"lcs", lcs_command, -3, CMD_READONLY, "7.0.0", "@read @string @slow", KEYS(KEY_RANGE(1, 2, 1, KEY_READ))},
    {0},
};

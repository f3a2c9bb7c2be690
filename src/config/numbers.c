/* Settings that hold a number. CONFIG SET is strict; a file is read as leniently as 5.0 reads it, but not silently. */
#include <ctype.h>
#include <inttypes.h>

#include "base/checked.h"
#include "base/num.h"
#include "config/setting.h"

enum { SMALLEST_BACKLOG = 16 * 1024 };

typedef struct {
    const char *word;
    int64_t bytes;
    bool known_to_5_0;
} unit;

static const unit units[] = {
    {"", 1, true},           {"b", 1, true},          {"k", 1000, true},       {"kb", 1 << 10, true},
    {"m", 1000000, true},    {"mb", 1 << 20, true},   {"g", 1000000000, true}, {"gb", 1 << 30, true},
    {"kib", 1 << 10, false}, {"mib", 1 << 20, false}, {"gib", 1 << 30, false}, {"ki", 1 << 10, false},
    {"mi", 1 << 20, false},  {"gi", 1 << 30, false},
};

static const unit *find_unit(slice word) {
    for (size_t i = 0; i < countof(units); i++) {
        if (slice_is(word, units[i].word)) return &units[i];
    }
    return NULL;
}

bool size_is_unit(slice word) { return word.len > 0 && find_unit(word); }

static slice take_digits(slice *text) {
    slice digits = {text->ptr, 0};
    while (digits.len < text->len && isdigit((unsigned char)text->ptr[digits.len])) digits.len++;
    *text = slice_from(*text, digits.len);
    return digits;
}

static bool take_char(slice *text, char c) {
    if (text->len == 0 || text->ptr[0] != c) return false;
    *text = slice_from(*text, 1);
    return true;
}

/* Returns false, with the largest number, if the digits do not fit. */
static bool digits_value(slice digits, int64_t *value) {
    uint64_t parsed = 0;
    bool fits = digits.len == 0 || (num_parse_u64(digits, &parsed) && parsed <= INT64_MAX);
    *value = fits ? (int64_t)parsed : INT64_MAX;
    return fits;
}

/* The part of `whole` that the decimals after a point stand for, rounded down. */
static int64_t fraction_of(int64_t whole, slice decimals) {
    int64_t part = 0;
    for (size_t i = decimals.len; i-- > 0;) part = (part + (decimals.ptr[i] - '0') * whole) / 10;
    return part;
}

typedef enum { SIZE_UNREADABLE, SIZE_TOO_BIG, SIZE_PLAIN, SIZE_BEYOND_5_0 } size_form;

static size_form parse_size(slice text, int64_t *bytes) {
    slice whole = take_digits(&text);
    bool has_point = take_char(&text, '.');
    slice decimals = take_digits(&text);
    const unit *scale = find_unit(text);
    *bytes = 0;
    if (!scale || whole.len + decimals.len == 0 || (has_point && scale->bytes == 1)) return SIZE_UNREADABLE;
    if (!digits_value(whole, bytes) || !checked_mul(*bytes, scale->bytes, bytes) ||
        !checked_add(*bytes, fraction_of(scale->bytes, decimals), bytes)) {
        *bytes = INT64_MAX;
        return SIZE_TOO_BIG;
    }
    return has_point || !scale->known_to_5_0 ? SIZE_BEYOND_5_0 : SIZE_PLAIN;
}

bool config_parse_bytes(slice text, int64_t *bytes) { return parse_size(text, bytes) >= SIZE_PLAIN; }
bool size_parse_whole(slice text, int64_t *bytes) { return parse_size(text, bytes) == SIZE_PLAIN; }

void size_format(buf *out, int64_t bytes) {
    static const char *const suffixes[] = {"", "kb", "mb", "gb"};
    size_t step = 0;
    for (; bytes != 0 && bytes % 1024 == 0 && step + 1 < countof(suffixes); step++) bytes /= 1024;
    buf_printf(out, "%" PRId64 "%s", bytes, suffixes[step]);
}

int64_t directive_size(directive *line, slice word) {
    slice magnitude = word;
    bool negative = take_char(&magnitude, '-');
    int64_t bytes;
    switch (parse_size(magnitude, &bytes)) {
    case SIZE_UNREADABLE:
        directive_doubt(line, "'%.*s' is not a size (the units are k, kb, m, mb, g and gb)", SLICE_ARGS(word));
        break;
    case SIZE_TOO_BIG: directive_doubt(line, "'%.*s' is too big", SLICE_ARGS(word)); break;
    case SIZE_BEYOND_5_0: directive_doubt(line, "Redis 5.0 would read '%.*s' as 0", SLICE_ARGS(word)); break;
    case SIZE_PLAIN: break;
    }
    return negative ? -bytes : bytes;
}

int64_t directive_integer(directive *line, slice word) {
    slice rest = word;
    while (take_char(&rest, ' ')) continue;
    bool negative = !take_char(&rest, '+') && take_char(&rest, '-');
    slice digits = take_digits(&rest);
    int64_t value;
    if (!digits_value(digits, &value)) directive_doubt(line, "'%.*s' is too big", SLICE_ARGS(word));
    if (digits.len == 0 || rest.len > 0) directive_doubt(line, "'%.*s' is not a whole number", SLICE_ARGS(word));
    return negative ? -value : value;
}

static bool store_in_range(const setting *row, int64_t value) {
    if (value < row->min || value > row->max) return false;
    *row->number = value;
    return true;
}

static int64_t nearest_in_range(const setting *row, int64_t value) {
    return max_i64(row->min, min_i64(value, row->max));
}

/* 5.0 checks no upper bound that is only the width of a type, so such a file must still start. */
static bool store_from_file(const setting *row, directive *line, int64_t value, int64_t fallback) {
    if (store_in_range(row, value)) return true;
    if (row->refusal && (value < row->min || row->max < INT32_MAX)) return directive_refuse(line, "%s", row->refusal);
    directive_doubt(line, "the range is %" PRId64 " to %" PRId64, row->min, row->max);
    *row->number = fallback;
    return true;
}

static bool read_integer(const setting *row, directive *line) {
    int64_t value = directive_integer(line, line->words[0]);
    return store_from_file(row, line, value, nearest_in_range(row, value));
}

/* A negative size is meant as "no limit", so 0 would be the worst stand-in: the old value stays. */
static bool read_size(const setting *row, directive *line) {
    int64_t value = directive_size(line, line->words[0]);
    return store_from_file(row, line, value, value < 0 ? *row->number : nearest_in_range(row, value));
}

static bool set_integer(const setting *row, slice text, buf *problem) {
    (void)problem;
    int64_t value;
    return num_parse_i64(text, &value) && store_in_range(row, value);
}

static bool set_size(const setting *row, slice text, buf *problem) {
    (void)problem;
    int64_t value;
    return size_parse_whole(text, &value) && store_in_range(row, value);
}

static bool set_frequency(const setting *row, slice text, buf *problem) {
    (void)problem;
    int64_t value;
    if (!num_parse_i64(text, &value) || value < 0 || value > INT32_MAX) return false;
    return store_in_range(row, nearest_in_range(row, value));
}

static bool set_backlog_size(const setting *row, slice text, buf *problem) {
    (void)problem;
    int64_t value;
    return size_parse_whole(text, &value) && store_in_range(row, max_i64(value, SMALLEST_BACKLOG));
}

static bool set_permissions(const setting *row, slice text, buf *problem) {
    (void)problem;
    int64_t mode = 0;
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] < '0' || text.ptr[i] > '7' || mode > row->max) return false;
        mode = mode * 8 + (text.ptr[i] - '0');
    }
    return store_in_range(row, mode);
}

static bool read_permissions(const setting *row, directive *line) {
    slice word = line->words[0], digits = {word.ptr, strspn(word.ptr, "01234567")};
    if (word.ptr[0] == '-' || !set_permissions(row, digits, NULL)) return directive_refuse(line, "%s", row->refusal);
    if (digits.len < word.len) directive_doubt(line, "'%.*s' is not an octal number", SLICE_ARGS(word));
    return true;
}

static void get_decimal(const setting *row, buf *value) { buf_printf(value, "%" PRId64, *row->number); }
static void get_octal(const setting *row, buf *value) { buf_printf(value, "%o", (unsigned)*row->number); }

static void write_size(const setting *row, buf *lines) {
    buf_printf(lines, "%s ", row->name);
    size_format(lines, *row->number);
    buf_add_char(lines, '\n');
}

const setting_kind kind_integer = {1, 1, read_integer, set_integer, get_decimal, NULL};
const setting_kind kind_frequency = {1, 1, read_integer, set_frequency, get_decimal, NULL};
const setting_kind kind_count = {1, 1, read_size, set_integer, get_decimal, NULL};
const setting_kind kind_size = {1, 1, read_size, set_size, get_decimal, write_size};
const setting_kind kind_backlog_size = {1, 1, read_size, set_backlog_size, get_decimal, write_size};
const setting_kind kind_permissions = {1, 1, read_permissions, set_permissions, get_octal, NULL};

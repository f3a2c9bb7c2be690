/* Settings that hold a number. A file may spell one in more ways than CONFIG SET takes. */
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

bool directive_size(directive *line, slice word, int64_t *bytes) {
    slice magnitude = word;
    bool negative = take_char(&magnitude, '-');
    size_form form = parse_size(magnitude, bytes);
    if (form == SIZE_UNREADABLE) {
        return directive_refuse(line, "'%.*s' is not a size (the units are k, kb, m, mb, g and gb)", SLICE_ARGS(word));
    }
    if (form == SIZE_TOO_BIG) return directive_refuse(line, "'%.*s' is too big", SLICE_ARGS(word));
    if (form == SIZE_BEYOND_5_0) directive_doubt(line, "Redis 5.0 would read '%.*s' as 0", SLICE_ARGS(word));
    if (negative) *bytes = -*bytes;
    return true;
}

static const struct {
    const char *suffix, *name;
    int64_t microseconds;
} time_units[] = {{"us", "microseconds", MICROSECOND},
                  {"ms", "milliseconds", MILLISECOND},
                  {"s", "seconds", SECOND},
                  {"m", "minutes", MINUTE},
                  {"h", "hours", INT64_C(60) * MINUTE},
                  {"d", "days", INT64_C(24) * 60 * MINUTE}};

/* Turns `value`, which stood before `suffix`, into a count of `wanted`. */
static bool convert_time(directive *line, slice word, slice suffix, time_unit wanted, int64_t *value) {
    const char *wanted_name = "";
    int64_t given = 0, microseconds;
    for (size_t i = 0; i < countof(time_units); i++) {
        if (time_units[i].microseconds == wanted) wanted_name = time_units[i].name;
        if (slice_is(suffix, time_units[i].suffix)) given = time_units[i].microseconds;
    }
    if (!given || !checked_mul(*value, given, &microseconds) || microseconds % wanted != 0) {
        return directive_refuse(line, "'%.*s' is not a whole number of %s", SLICE_ARGS(word), wanted_name);
    }
    if (given != wanted) directive_doubt(line, "Redis would not read the unit of '%.*s'", SLICE_ARGS(word));
    *value = microseconds / wanted;
    return true;
}

bool directive_integer(directive *line, slice word, time_unit counted, int64_t *value) {
    slice rest = word;
    while (take_char(&rest, ' ')) continue;
    bool negative = !take_char(&rest, '+') && take_char(&rest, '-');
    slice digits = take_digits(&rest);
    if (!digits_value(digits, value)) return directive_refuse(line, "'%.*s' is too big", SLICE_ARGS(word));
    if (digits.len == 0 || (rest.len > 0 && !counted)) {
        return directive_refuse(line, "'%.*s' is not a whole number", SLICE_ARGS(word));
    }
    if (negative) *value = -*value;
    return rest.len == 0 || convert_time(line, word, rest, counted, value);
}

static bool store_in_range(const setting *row, int64_t value) {
    if (value < row->min || value > row->max) return false;
    *row->number = value;
    return true;
}

static int64_t nearest_in_range(const setting *row, int64_t value) {
    return max_i64(row->min, min_i64(value, row->max));
}

static bool store_or_explain(const setting *row, int64_t value, buf *problem) {
    if (store_in_range(row, value)) return true;
    buf_printf(problem, "argument must be between %" PRId64 " and %" PRId64 " inclusive", row->min, row->max);
    return false;
}

/* 5.0 has no words for an upper bound that is only the width of a type. */
static bool store_from_file(const setting *row, directive *line, int64_t value) {
    if (store_in_range(row, value)) return true;
    if (row->traits & CLAMPED) {
        directive_doubt(line, "the range is %" PRId64 " to %" PRId64, row->min, row->max);
        return store_in_range(row, nearest_in_range(row, value));
    }
    if (row->refusal && (value < row->min || row->max < INT32_MAX)) return directive_refuse(line, "%s", row->refusal);
    return store_or_explain(row, value, &line->refusal);
}

static bool read_integer(const setting *row, directive *line) {
    int64_t value;
    return directive_integer(line, line->words[0], row->unit, &value) && store_from_file(row, line, value);
}

static bool read_size(const setting *row, directive *line) {
    int64_t value;
    return directive_size(line, line->words[0], &value) && store_from_file(row, line, value);
}

static bool parse_integer(slice text, int64_t *value, buf *problem) {
    if (num_parse_i64(text, value)) return true;
    buf_add_text(problem, "argument couldn't be parsed into an integer");
    return false;
}

static bool parse_bytes(slice text, int64_t *bytes, buf *problem) {
    if (size_parse_whole(text, bytes)) return true;
    buf_add_text(problem, "argument must be a memory value");
    return false;
}

static bool set_integer(const setting *row, slice text, buf *problem) {
    int64_t value;
    return parse_integer(text, &value, problem) && store_or_explain(row, value, problem);
}

static bool set_size(const setting *row, slice text, buf *problem) {
    int64_t value;
    return parse_bytes(text, &value, problem) && store_or_explain(row, value, problem);
}

static bool set_count(const setting *row, slice text, buf *problem) {
    int64_t value;
    return size_parse_whole(text, &value) ? store_or_explain(row, value, problem) : set_integer(row, text, problem);
}

static bool set_frequency(const setting *row, slice text, buf *problem) {
    int64_t value;
    if (!parse_integer(text, &value, problem)) return false;
    return store_or_explain(row, value < 0 || value > INT32_MAX ? value : nearest_in_range(row, value), problem);
}

static bool set_backlog_size(const setting *row, slice text, buf *problem) {
    int64_t value;
    return parse_bytes(text, &value, problem) && store_in_range(row, max_i64(value, SMALLEST_BACKLOG));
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

static void get_decimal(const setting *row, buf *value) { buf_printf(value, "%" PRId64, *row->number); }
static void get_octal(const setting *row, buf *value) { buf_printf(value, "%o", (unsigned)*row->number); }

static void write_size(const setting *row, buf *lines) {
    buf_printf(lines, "%s ", row->name);
    size_format(lines, *row->number);
    buf_add_char(lines, '\n');
}

static bool set_duration(const setting *row, slice text, buf *problem) {
    (void)problem;
    directive line = {0};
    int64_t value;
    bool valid = directive_integer(&line, text, MILLISECOND, &value) && store_in_range(row, value);
    buf_free(&line.refusal);
    buf_free(&line.doubt);
    return valid;
}

static void get_duration(const setting *row, buf *value) {
    bool whole = *row->number % 1000 == 0;
    buf_printf(value, "%" PRId64 "%s", *row->number / (whole ? 1000 : 1), whole ? "s" : "ms");
}

const setting_kind kind_duration = {1, 1, read_integer, set_duration, get_duration, NULL};
/* A percentage is kept as a negative number. */
static bool set_size_or_share(const setting *row, slice text, buf *problem) {
    int64_t value;
    bool is_share = slice_ends_with(text, SLICE("%"));
    if (!(is_share ? num_parse_i64((slice){text.ptr, text.len - 1}, &value) : size_parse_whole(text, &value)) ||
        value < 0) {
        buf_add_text(problem, "argument must be a memory or percent value");
        return false;
    }
    if (is_share && value > 100) buf_add_text(problem, "percentage argument must be less or equal to 100");
    return store_in_range(row, is_share ? -value : value);
}

static void get_size_or_share(const setting *row, buf *value) {
    buf_printf(value, "%" PRId64 "%s", *row->number < 0 ? -*row->number : *row->number, *row->number < 0 ? "%" : "");
}

static bool add_percentiles(slice text, buf *list, buf *problem) {
    for (slice word; text.len; text = slice_from(text, min_size(word.len + 1, text.len))) {
        const char *space = memchr(text.ptr, ' ', text.len);
        word = (slice){text.ptr, space ? (size_t)(space - text.ptr) : text.len};
        double percentile = 0;
        if (word.len && !num_parse_double(word, &percentile)) {
            buf_add_text(problem, "Invalid latency-tracking-info-percentiles parameters");
            return false;
        }
        if (percentile < 0 || percentile > 100) {
            buf_add_text(problem, "latency-tracking-info-percentiles parameters should sit between [0.0,100.0]");
            return false;
        }
        if (word.len) buf_printf(list, "%s%.9g", list->len ? " " : "", percentile);
    }
    return true;
}

static bool store_percentiles(const setting *row, const slice *words, size_t count, buf *problem) {
    buf list = {0};
    size_t valid = 0;
    while (valid < count && add_percentiles(words[valid], &list, problem)) valid++;
    bool stored = valid == count && kind_text.set(row, buf_slice(&list), problem);
    buf_free(&list);
    return stored;
}

static bool read_percentiles(const setting *row, directive *line) {
    return store_percentiles(row, line->words, line->count, &line->refusal);
}
static bool set_percentiles(const setting *row, slice text, buf *problem) {
    return store_percentiles(row, &text, 1, problem);
}
static void get_percentiles(const setting *row, buf *value) { buf_add_text(value, *row->text); }

static void write_percentiles(const setting *row, buf *lines) {
    buf_printf(lines, "%s %s\n", row->name, **row->text ? *row->text : "\"\"");
}

const setting_kind kind_size_or_share = {1, 1, NULL, set_size_or_share, get_size_or_share, NULL};
const setting_kind kind_percentiles = {
    1, SIZE_MAX, read_percentiles, set_percentiles, get_percentiles, write_percentiles};
const setting_kind kind_integer = {1, 1, read_integer, set_integer, get_decimal, NULL};
const setting_kind kind_frequency = {1, 1, read_integer, set_frequency, get_decimal, NULL};
const setting_kind kind_count = {1, 1, read_size, set_count, get_decimal, NULL};
const setting_kind kind_size = {1, 1, read_size, set_size, get_decimal, write_size};
const setting_kind kind_backlog_size = {1, 1, read_size, set_backlog_size, get_decimal, write_size};
const setting_kind kind_permissions = {1, 1, NULL, set_permissions, get_octal, NULL};

#include "resp/request.h"

#include <stdio.h>

#include "base/mem.h"
#include "base/num.h"

enum { GUEST_MAX_ARGS = 10, GUEST_MAX_BULK = 16384, CRLF = '\r' | '\n' << 8 };
enum { PLAIN_DIGITS = 4, PLAIN_HEADER = PLAIN_DIGITS + 3, PLAIN_NUMBER_MAX = 9999 };

typedef enum { HEADER_GOOD, HEADER_LOOSE, HEADER_INCOMPLETE, HEADER_TOO_LONG, HEADER_NOT_A_NUMBER } header_status;

typedef struct {
    const char *next;
    int64_t number;
    header_status status;
} header;

static COLD request_status malformed(request_args *args, const char *cause) {
    snprintf(args->error, sizeof args->error, "%s", cause);
    return REQUEST_MALFORMED;
}

static NOINLINE void grow_args(request_args *args) {
    args->capacity = max_size(2 * args->capacity, 256);
    args->items = mem_realloc_array(args->items, args->capacity, sizeof *args->items);
}

/* A mark, which is not checked, a number and CRLF. */
static header read_header(const char *at, const char *end) {
    size_t left = (size_t)(end - at);
    const char *cr = memchr(at, '\r', min_size(left, REQUEST_MAX_LINE + 1));
    if (!cr) return (header){.status = left > REQUEST_MAX_LINE ? HEADER_TOO_LONG : HEADER_INCOMPLETE};
    if (cr + 1 == end) return (header){.status = HEADER_INCOMPLETE};
    header h = {cr + 2, 0, cr[1] == '\n' ? HEADER_GOOD : HEADER_LOOSE};
    if (cr == at || !num_parse_i64((slice){at + 1, (size_t)(cr - at - 1)}, &h.number)) h.status = HEADER_NOT_A_NUMBER;
    return h;
}

/* The usual header, of up to PLAIN_DIGITS digits. PLAIN_HEADER bytes must be there. Returns its end, or NULL.
 * It runs for every word of every request, so each test does the work of several. */
ALWAYS_INLINE const char *read_plain_header(const char *at, uint8_t mark, size_t *number) {
    /* Most headers have one digit. Taking "$0\r\n" from "$7\r\n", as little-endian numbers, leaves 7 in the second byte
     * and nothing else. Rotated down by a byte, that is 7; any other difference lands in higher bits, a wrong mark in
     * the highest. So one comparison checks all four bytes. */
    uint32_t rest = load_le32(at) - (mark | '0' << 8 | (uint32_t)CRLF << 16);
    *number = rest >> 8 | rest << 24;
    if (*number < 10) return at + 4;
    /* A byte below '0' wraps round to a huge number, so one comparison checks both ends of a range. The first digit
     * must be 1 to 9: the careful parser refuses a leading zero. */
    *number = (size_t)(at[1] - '0');
    if (at[0] != (char)mark || *number - 1 >= 9) return NULL;
    for (int digits = 2; digits <= PLAIN_DIGITS; digits++) {
        size_t digit = (size_t)(at[digits] - '0');
        if (digit >= 10) return NULL;
        *number = *number * 10 + digit;
        if (load_le16(at + digits + 1) == CRLF) return at + digits + 3;
    }
    return NULL;
}

/* Nearly every request is all there, well-formed and far within the limits. False leaves it to the careful parser. */
ALWAYS_INLINE bool parse_plain(slice input, request_args *args, size_t *size) {
    const char *at = input.ptr, *end = input.ptr + input.len;
    size_t count, len;
    if (input.len < PLAIN_HEADER || !(at = read_plain_header(at, '*', &count))) return false;
    if (count == 0 || count > args->capacity - args->count) return false;
    for (slice *item = args->items + args->count, *past = item + count; item < past; item++) {
        if (unlikely(end - at < PLAIN_HEADER || !(at = read_plain_header(at, '$', &len)))) return false;
        if (unlikely((size_t)(end - at) < len + 2 || load_le16(at + len) != CRLF)) return false;
        *item = (slice){at, len};
        at += len + 2;
    }
    args->count += count;
    *size = (size_t)(at - input.ptr);
    return true;
}

static COLD request_status refuse_bulk(const char *at, header h, const request_limits *limits, request_args *args) {
    if (h.status == HEADER_TOO_LONG) return malformed(args, "too big bulk count string");
    if (*at != '$') {
        snprintf(args->error, sizeof args->error, "expected '$', got '%c'", *at ? *at : ' ');
        return REQUEST_MALFORMED;
    }
    bool invalid = h.status == HEADER_NOT_A_NUMBER || (uint64_t)h.number > limits->max_bulk;
    return malformed(args, invalid ? "invalid bulk length" : "unauthenticated bulk length");
}

/* Walks `count` bulks from `offset` on, and appends them to `args`. */
static request_status read_bulks(slice input, size_t offset, size_t count, const request_limits *limits,
                                 request_progress *progress, request_args *args, size_t *size) {
    const char *at = input.ptr + offset, *end = input.ptr + input.len;
    uint64_t longest = limits->unauthenticated ? min_size(limits->max_bulk, GUEST_MAX_BULK) : limits->max_bulk;
    request_status status = REQUEST_ARRAY;
    size_t stored = args->count;
    for (; count > 0; count--) {
        header h = read_header(at, end);
        if (unlikely(h.status == HEADER_INCOMPLETE)) {
            *progress = (request_progress){(size_t)(at - input.ptr), count, input.len + 1};
            return REQUEST_INCOMPLETE;
        }
        if (unlikely(h.status > HEADER_LOOSE || *at != '$' || (uint64_t)h.number > longest)) {
            return refuse_bulk(at, h, limits, args);
        }
        size_t len = (size_t)h.number;
        if (unlikely((size_t)(end - h.next) < len + 2)) {
            *progress = (request_progress){(size_t)(at - input.ptr), count, (size_t)(h.next - input.ptr) + len + 2};
            return REQUEST_INCOMPLETE;
        }
        if (unlikely(h.status == HEADER_LOOSE || load_le16(h.next + len) != CRLF)) status = REQUEST_LOOSE;
        if (unlikely(stored == args->capacity)) grow_args(args);
        args->items[stored++] = (slice){h.next, len};
        at = h.next + len + 2;
    }
    args->count = stored;
    *size = (size_t)(at - input.ptr);
    return status;
}

static request_status parse_array(slice input, const request_limits *limits, request_progress *progress,
                                  request_args *args, size_t *size) {
    header h = read_header(input.ptr, input.ptr + input.len);
    if (unlikely(h.status == HEADER_INCOMPLETE)) return REQUEST_INCOMPLETE;
    if (unlikely(h.status == HEADER_TOO_LONG)) return malformed(args, "too big mbulk count string");
    size_t count = h.number > 0 ? (size_t)h.number : 0;
    if (unlikely(h.status == HEADER_NOT_A_NUMBER || count > limits->max_args)) {
        return malformed(args, "invalid multibulk length");
    }
    if (unlikely(limits->unauthenticated && count > GUEST_MAX_ARGS)) {
        return malformed(args, "unauthenticated multibulk length");
    }
    request_status status = read_bulks(input, (size_t)(h.next - input.ptr), count, limits, progress, args, size);
    return status == REQUEST_ARRAY && h.status == HEADER_LOOSE ? REQUEST_LOOSE : status;
}

static NOINLINE request_status parse_inline(slice input, request_args *args, size_t *size) {
    const char *newline = memchr(input.ptr, '\n', input.len);
    if (!newline) return input.len > REQUEST_MAX_LINE ? malformed(args, "too big inline request") : REQUEST_INCOMPLETE;
    slice line = {input.ptr, (size_t)(newline - input.ptr)};
    *size = line.len + 1;
    if (slice_ends_with(line, SLICE("\r"))) line.len--;
    if (!words_split(&args->inline_words, line)) return malformed(args, "unbalanced quotes in request");
    for (size_t i = 0; i < args->inline_words.count; i++) {
        if (args->count == args->capacity) grow_args(args);
        args->items[args->count++] = args->inline_words.items[i];
    }
    return REQUEST_INLINE;
}

/* Checks the newly arrived part of a request. REQUEST_ARRAY means that it is all there. */
static NOINLINE request_status resume(slice input, const request_limits *limits, request_progress *progress,
                                      request_args *args) {
    if (input.len < progress->needed) return REQUEST_INCOMPLETE;
    request_progress from = *progress;
    *progress = (request_progress){0};
    size_t kept = args->count, size;
    request_status status = read_bulks(input, from.checked, from.args_left, limits, progress, args, &size);
    args->count = kept;
    return status == REQUEST_LOOSE ? REQUEST_ARRAY : status;
}

static NOINLINE request_status parse_with_care(slice input, const request_limits *limits, request_progress *progress,
                                               request_args *args, size_t *size) {
    if (input.len == 0) return REQUEST_INCOMPLETE;
    if (progress->args_left) {
        request_status status = resume(input, limits, progress, args);
        if (status != REQUEST_ARRAY) return status;
    }
    if (input.ptr[0] == '*') return parse_array(input, limits, progress, args, size);
    return parse_inline(input, args, size);
}

request_status request_parse(slice input, const request_limits *limits, request_progress *progress, request_args *args,
                             size_t *size) {
    /* A plain header cannot say more than PLAIN_NUMBER_MAX, so under limits above that it needs no check of them. */
    bool roomy =
        !limits->unauthenticated && limits->max_bulk >= PLAIN_NUMBER_MAX && limits->max_args >= PLAIN_NUMBER_MAX;
    if (likely(roomy && !progress->args_left && parse_plain(input, args, size))) return REQUEST_ARRAY;
    return parse_with_care(input, limits, progress, args, size);
}

void request_args_free(request_args *args) {
    mem_free(args->items);
    words_free(&args->inline_words);
    *args = (request_args){0};
}

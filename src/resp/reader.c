#include "resp/reader.h"

#include "base/num.h"

enum { LEAST_ITEM_SIZE = 3, VERBATIM_PREFIX = 4 /* "txt:" */ };

resp_status resp_cut_line(slice *input, slice *line) {
    const char *cr = memchr(input->ptr, '\r', min_size(input->len, RESP_MAX_LINE + 1));
    if (!cr) return input->len > RESP_MAX_LINE ? RESP_TOO_BIG : RESP_INCOMPLETE;
    size_t len = (size_t)(cr - input->ptr);
    if (len + 1 == input->len) return RESP_INCOMPLETE;
    if (cr[1] != '\n') return RESP_MALFORMED;
    *line = (slice){input->ptr, len};
    *input = slice_from(*input, len + 2);
    return RESP_WHOLE;
}

/* What a line announces. */
typedef struct {
    uint64_t bytes, items;
} sequel;

/* `room` is what is left of the reply's limit. */
static resp_status check_header(char mark, slice text, size_t room, sequel *follows) {
    int64_t number;
    if (!num_parse_i64(text, &number)) return RESP_MALFORMED;
    if (mark == ':' || (number == -1 && (mark == '$' || mark == '*'))) return RESP_WHOLE;
    if (number < (mark == '=' ? VERBATIM_PREFIX : 0)) return RESP_MALFORMED;
    uint64_t count = (uint64_t)number;
    if (count > room) return RESP_TOO_BIG;
    switch (mark) {
    case '$':
    case '!':
    case '=': follows->bytes = count + 2; break;
    case '%': follows->items = 2 * count; break;
    case '|': follows->items = 2 * count + 1; break; /* and the value that they describe */
    default: follows->items = count;
    }
    return RESP_WHOLE;
}

static resp_status check_line(slice line, size_t room, sequel *follows) {
    if (line.len == 0) return RESP_MALFORMED;
    slice text = slice_from(line, 1);
    switch (line.ptr[0]) {
    case '+':
    case '-':
    case ',':
    case '(': return RESP_WHOLE;
    case '_': return text.len == 0 ? RESP_WHOLE : RESP_MALFORMED;
    case '#': return slice_equal(text, SLICE("t")) || slice_equal(text, SLICE("f")) ? RESP_WHOLE : RESP_MALFORMED;
    default: break;
    }
    bool has_number = line.ptr[0] && strchr(":$!=*~>%|", line.ptr[0]);
    return has_number ? check_header(line.ptr[0], text, room, follows) : RESP_MALFORMED;
}

/* Nesting needs no stack: the reply ends when no more items are owed. */
resp_status resp_measure(slice input, size_t most, resp_progress *progress, size_t *size) {
    most = min_size(most, SIZE_MAX / 16); /* so that no sum below overflows */
    if (progress->items_left == 0) progress->items_left = 1;
    while (progress->items_left) {
        slice rest = slice_from(input, progress->checked), line;
        sequel follows = {0};
        resp_status status = resp_cut_line(&rest, &line);
        if (status == RESP_WHOLE) status = check_line(line, most - progress->checked, &follows);
        if (status != RESP_WHOLE) return status;
        size_t end = input.len - rest.len + (size_t)follows.bytes;
        size_t items_left = progress->items_left - 1 + (size_t)follows.items;
        if (end + items_left * LEAST_ITEM_SIZE > most) return RESP_TOO_BIG;
        if (end > input.len) return RESP_INCOMPLETE;
        if (memcmp(input.ptr + end - 2, "\r\n", 2) != 0) return RESP_MALFORMED;
        *progress = (resp_progress){end, items_left};
    }
    *size = progress->checked;
    *progress = (resp_progress){0};
    return RESP_WHOLE;
}

/* It does not call resp_next, which would recurse once for each attribute within an attribute. */
static void pass_items(resp_cursor *cursor, int64_t count) {
    for (; count > 0; count--) {
        char mark = *cursor->at;
        if (!strchr("$!=*~>%|", mark)) {
            resp_next_line(cursor);
            continue;
        }
        int64_t number = resp_next_number(cursor);
        if (number < 0) continue;
        if (strchr("$!=", mark)) {
            resp_next_content(cursor, number);
        } else {
            count += mark == '%' || mark == '|' ? 2 * number + (mark == '|') : number;
        }
    }
}

static slice next_bulk(resp_cursor *cursor) { return resp_next_content(cursor, resp_next_number(cursor)); }

resp_item resp_next_of_version_3(resp_cursor *cursor) {
    switch (*cursor->at) {
    case '_': resp_next_line(cursor); return (resp_item){.kind = RESP_NULL};
    case '#': return (resp_item){.kind = RESP_INTEGER, .number = *resp_next_line(cursor).ptr == 't'};
    case '!': return (resp_item){.kind = RESP_ERROR, .text = next_bulk(cursor)};
    case '=': return (resp_item){.kind = RESP_STRING, .text = slice_from(next_bulk(cursor), VERBATIM_PREFIX)};
    case '~': return (resp_item){.kind = RESP_ARRAY, .number = resp_next_number(cursor)};
    case '>': return (resp_item){.kind = RESP_PUSH, .number = resp_next_number(cursor)};
    case '%': return (resp_item){.kind = RESP_MAP, .number = 2 * resp_next_number(cursor)};
    case '|':
        while (*cursor->at == '|') pass_items(cursor, 2 * resp_next_number(cursor));
        return resp_next(cursor);
    default: return (resp_item){.kind = RESP_STRING, .text = resp_next_line(cursor)};
    }
}

resp_item resp_skip(resp_cursor *cursor) {
    resp_item item = resp_next(cursor);
    if (resp_is_aggregate(&item)) pass_items(cursor, item.number);
    return item;
}

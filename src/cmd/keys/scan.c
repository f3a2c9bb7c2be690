#include "cmd/keys/scan.h"

#include <strings.h>

#include "base/checked.h"
#include "base/glob.h"

enum { DEFAULT_COUNT = 10, STEPS_PER_ELEMENT = 10 };

struct scan {
    const slice *pattern; /* NULL for everything */
    const slice *type_name;
    const char *fitting_type, *other_type; /* the latest names that were compared with it */
    bool of_keys, of_fields, without_values;
    int64_t wanted, visited;
    buf found;
    size_t found_count;
    buf expired; /* keys, as varint strings */
};

void scan_found(scan *s, slice element, const slice *value) {
    s->visited++;
    if (s->pattern && !glob_match(*s->pattern, element)) return;
    if (s->without_values) value = NULL;
    resp_add_bulk(&s->found, element);
    if (value) resp_add_bulk(&s->found, *value);
    s->found_count += value ? 2 : 1;
}

static bool has_wanted_type(scan *s, const object *o) {
    if (!s->type_name) return true;
    const char *type = object_type_name(o);
    if (type == s->fitting_type || type == s->other_type) return type == s->fitting_type;
    bool fits = s->type_name->len == strlen(type) && strncasecmp(s->type_name->ptr, type, s->type_name->len) == 0;
    *(fits ? &s->fitting_type : &s->other_type) = type;
    return fits;
}

void scan_found_key(scan *s, const database *db, const object *o) {
    if (unlikely(heap_holds(&o->expiry)) && db_has_expired(db, o)) {
        s->visited++;
        if (!s->pattern || glob_match(*s->pattern, object_key(o))) varint_add_string(&s->expired, object_key(o));
    } else if (has_wanted_type(s, o)) {
        scan_found(s, object_key(o), NULL);
    } else {
        s->visited++;
    }
}

/* A lookup removes a key whose time has passed, which a step of the scan may not do. */
static void remove_expired(database *db, buf *keys) {
    for (reader r = reader_over(buf_slice(keys)); reader_left(&r);) db_peek(db, varint_read_string(&r));
    buf_free(keys);
}

/* Clients that hold the cursor in a signed number send it back with a sign. */
static bool arg_cursor(call *c, size_t at, uint64_t *cursor) {
    slice text = c->argv[at];
    bool negative = slice_starts_with(text, SLICE("-"));
    *cursor = 0;
    if (text.len == 0) return true;
    if (!num_parse_u64(slice_from(text, negative || text.ptr[0] == '+'), cursor)) {
        return call_fail(c, "ERR invalid cursor");
    }
    if (negative) *cursor = 0 - *cursor;
    return true;
}

static bool parse_options(call *c, size_t at, scan *s) {
    for (; at < c->argc; at++) {
        bool has_operand = at + 1 < c->argc;
        if (has_operand && arg_is(c, at, "match")) {
            s->pattern = slice_equal(c->argv[++at], SLICE("*")) ? NULL : &c->argv[at];
        } else if (has_operand && arg_is(c, at, "count")) {
            if (!arg_int(c, ++at, &s->wanted)) return false;
            if (s->wanted < 1) return call_fail(c, ERR_SYNTAX);
        } else if (has_operand && s->of_keys && arg_is(c, at, "type")) {
            s->type_name = &c->argv[++at];
        } else if (s->of_fields && arg_is(c, at, "novalues")) {
            s->without_values = true;
        } else {
            return call_fail(c, ERR_SYNTAX);
        }
    }
    return true;
}

static void reply_page(call *c, uint64_t cursor, const scan *s) {
    char digits[NUM_INT_SIZE];
    reply_array(c->reply, 2);
    reply_bulk(c->reply, (slice){digits, (size_t)(num_format_u64(digits, cursor) - digits)});
    reply_array(c->reply, s->found_count);
    reply_encoded(c->reply, buf_slice(&s->found));
}

static void run(call *c, scan s, scan_step *step, void *source, uint64_t cursor) {
    s.wanted = DEFAULT_COUNT;
    if (!parse_options(c, s.of_keys ? 2 : 3, &s)) return;
    int64_t steps_left = saturating_mul(s.wanted, STEPS_PER_ELEMENT);
    do cursor = step(&s, source, cursor);
    while (cursor && s.visited < s.wanted && --steps_left > 0);
    reply_page(c, cursor, &s);
    buf_free(&s.found);
    remove_expired(c->db, &s.expired);
}

void scan_collection(call *c, value_type type, scan_step *step) {
    uint64_t cursor;
    object *o;
    if (!arg_cursor(c, 2, &cursor) || !call_read(c, c->argv[1], type, &o)) return;
    if (o) {
        run(c, (scan){.of_fields = type == TYPE_HASH}, step, object_value(o), cursor);
    } else {
        reply_page(c, 0, &(scan){0});
    }
}

void scan_database(call *c, scan_step *step) {
    uint64_t cursor;
    if (arg_cursor(c, 1, &cursor)) run(c, (scan){.of_keys = true}, step, c->db, cursor);
}

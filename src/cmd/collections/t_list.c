/* List commands. */
#include "cmd/collections/collection.h"
#include "cmd/collections/family.h"
#include "cmd/collections/pop.h"
#include "types/list.h"

static slice push_name(list_end end) { return end == LIST_HEAD ? SLICE("LPUSH") : SLICE("RPUSH"); }
static slice pop_name(list_end end) { return end == LIST_HEAD ? SLICE("LPOP") : SLICE("RPOP"); }

/* `o` is NULL if the key does not exist. Returns the new length. */
static size_t push_all(call *c, slice key, object *o, list_end end, const slice *elements, size_t count) {
    list_value *l = o ? object_value(o) : list_new();
    for (size_t i = 0; i < count; i++) list_push(&l, end, elements[i]);
    collection_keep(c, key, o, TYPE_LIST, l);
    journal_changed(c->db, key, EVENT_LIST, end == LIST_HEAD ? "lpush" : "rpush", count);
    return list_count(l);
}

static void push(call *c, list_end end, bool may_create) {
    object *o;
    if (!call_write(c, c->argv[1], TYPE_LIST, &o)) return;
    reply_int(c->reply, o || may_create ? (int64_t)push_all(c, c->argv[1], o, end, c->argv + 2, c->argc - 2) : 0);
}

static void lpush_command(call *c) { push(c, LIST_HEAD, true); }
static void rpush_command(call *c) { push(c, LIST_TAIL, true); }
static void lpushx_command(call *c) { push(c, LIST_HEAD, false); }
static void rpushx_command(call *c) { push(c, LIST_TAIL, false); }

static void reply_elements(reply *r, const list_value *l, size_t index, bool backward, size_t count) {
    reply_array(r, count);
    list_iterator it = list_iterate(l, index, backward);
    for (slice element; count-- && list_next(&it, &element);) reply_bulk(r, element);
}

static slice end_element(const list_value *l, list_end end, element_scratch *scratch) {
    return list_get(l, end == LIST_HEAD ? 0 : list_count(l) - 1, scratch);
}

static void drop(call *c, object *o, list_end end, size_t count) {
    list_value *l = object_value(o);
    list_drop(&l, end, count);
    collection_shrunk(c, o, l, list_count(l), (collection_event){EVENT_LIST, end == LIST_HEAD ? "lpop" : "rpop"},
                      count);
}

static void pop_one(call *c, object *o, list_end end) {
    element_scratch scratch;
    reply_bulk(c->reply, end_element(object_value(o), end, &scratch));
    drop(c, o, end, 1);
}

/* 5.0 cannot pop several at once, so the effect is a trim. */
static void pop_several(call *c, object *o, list_end end, size_t count) {
    const list_value *l = object_value(o);
    count = min_size(count, list_count(l));
    reply_elements(c->reply, l, end == LIST_HEAD ? 0 : list_count(l) - 1, end == LIST_TAIL, count);
    if (!count) return;
    element_scratch scratch;
    if (count == 1) {
        journal_effect_words(c->db, WORDS(pop_name(end), object_key(o)));
    } else if (end == LIST_HEAD) {
        slice start = element_spell(&scratch, (int64_t)count);
        journal_effect_words(c->db, WORDS(SLICE("LTRIM"), object_key(o), start, SLICE("-1")));
    } else {
        slice stop = element_spell(&scratch, -(int64_t)count - 1);
        journal_effect_words(c->db, WORDS(SLICE("LTRIM"), object_key(o), SLICE("0"), stop));
    }
    drop(c, o, end, count);
}

static void pop_with_count(call *c, list_end end) {
    int64_t count;
    object *o;
    call_has_later_option(c);
    if (c->argc > 3) {
        call_fail_arity(c);
    } else if (!num_parse_i64(c->argv[2], &count) || count < 0) {
        call_fail(c, "ERR value is out of range, must be positive");
    } else if (call_write(c, c->argv[1], TYPE_LIST, &o)) {
        if (o) {
            pop_several(c, o, end, (size_t)count);
        } else {
            reply_null_array(c->reply);
        }
    }
}

static void pop(call *c, list_end end) {
    object *o;
    if (c->argc > 2) {
        pop_with_count(c, end);
    } else if (call_write(c, c->argv[1], TYPE_LIST, &o)) {
        if (o) {
            pop_one(c, o, end);
        } else {
            reply_null(c->reply);
        }
    }
}

static void lpop_command(call *c) { pop(c, LIST_HEAD); }
static void rpop_command(call *c) { pop(c, LIST_TAIL); }

static void blocking_pop(call *c, list_end end) {
    pop_request request = {.type = TYPE_LIST};
    object *o = pop_parse_blocking(c, &request) ? pop_find_source(c, &request) : NULL;
    if (!o) return;
    reply_array(c->reply, 2);
    reply_bulk(c->reply, object_key(o));
    journal_effect_words(c->db, WORDS(pop_name(end), object_key(o)));
    pop_one(c, o, end);
}

static void blpop_command(call *c) { blocking_pop(c, LIST_HEAD); }
static void brpop_command(call *c) { blocking_pop(c, LIST_TAIL); }

static void multi_pop(call *c, bool blocking) {
    pop_request request = {.type = TYPE_LIST};
    object *o = pop_parse_multi(c, blocking, "left", "right", &request) ? pop_find_source(c, &request) : NULL;
    if (!o) return;
    reply_array(c->reply, 2);
    reply_bulk(c->reply, object_key(o));
    pop_several(c, o, request.from_back ? LIST_TAIL : LIST_HEAD, request.count);
}

static void lmpop_command(call *c) { multi_pop(c, false); }
static void blmpop_command(call *c) { multi_pop(c, true); }

/* The push comes before the pop, here and in the effects, so that a list of one element that is moved onto itself
 * never ceases to exist, and keeps its expiry. A `deadline` of 0 means that the command does not block. */
static void move(call *c, list_end from, list_end to, int64_t deadline) {
    slice source_key = c->argv[1], target_key = c->argv[2];
    object *source, *target;
    if (!call_write(c, source_key, TYPE_LIST, &source)) return;
    if (!source) {
        if (deadline && call_may_block(c)) {
            pop_block(c, &(pop_request){.keys = c->argv + 1, .key_count = 1, .type = TYPE_LIST, .deadline = deadline});
        } else {
            reply_null(c->reply);
        }
        return;
    }
    if (!call_write(c, target_key, TYPE_LIST, &target)) return;

    element_scratch scratch;
    slice element = end_element(object_value(source), from, &scratch);
    buf copy = {0};
    if (source == target) {
        buf_add_slice(&copy, element);
        element = buf_slice(&copy);
    }
    reply_bulk(c->reply, element);
    if (from == LIST_TAIL && to == LIST_HEAD) {
        journal_effect_words(c->db, WORDS(SLICE("RPOPLPUSH"), source_key, target_key));
    } else {
        journal_effect_words(c->db, WORDS(push_name(to), target_key, element));
        journal_effect_words(c->db, WORDS(pop_name(from), source_key));
    }
    push_all(c, target_key, target, to, &element, 1);
    drop(c, source, from, 1);
    buf_free(&copy);
}

static bool arg_end(call *c, size_t at, list_end *end) {
    *end = arg_is(c, at, "left") ? LIST_HEAD : LIST_TAIL;
    return *end == LIST_HEAD || arg_is(c, at, "right") || call_fail(c, ERR_SYNTAX);
}

static void rpoplpush_command(call *c) { move(c, LIST_TAIL, LIST_HEAD, 0); }

static void brpoplpush_command(call *c) {
    int64_t deadline;
    if (arg_decimal_deadline(c, 3, &deadline)) move(c, LIST_TAIL, LIST_HEAD, deadline);
}

static void lmove_command(call *c) {
    list_end from, to;
    if (arg_end(c, 3, &from) && arg_end(c, 4, &to)) move(c, from, to, 0);
}

static void blmove_command(call *c) {
    list_end from, to;
    int64_t deadline;
    if (arg_end(c, 3, &from) && arg_end(c, 4, &to) && arg_decimal_deadline(c, 5, &deadline))
        move(c, from, to, deadline);
}

static void llen_command(call *c) {
    const void *l;
    if (collection_read(c, c->argv[1], TYPE_LIST, &l)) reply_int(c->reply, l ? (int64_t)list_count(l) : 0);
}

/* A negative index counts from the end. One that is out of range comes back as at least the length. */
static size_t absolute_index(const list_value *l, int64_t index) {
    return (size_t)index + (index < 0 ? list_count(l) : 0);
}

static void lindex_command(call *c) {
    const void *l;
    int64_t index = 0;
    if (!collection_read(c, c->argv[1], TYPE_LIST, &l) || (l && !arg_int(c, 2, &index))) return;
    element_scratch scratch;
    if (l && absolute_index(l, index) < list_count(l)) {
        reply_bulk(c->reply, list_get(l, absolute_index(l, index), &scratch));
    } else {
        reply_null(c->reply);
    }
}

static void lset_command(call *c) {
    object *o;
    int64_t index;
    if (!call_write(c, c->argv[1], TYPE_LIST, &o)) return;
    if (!o) {
        call_fail(c, ERR_NO_SUCH_KEY);
        return;
    }
    if (!arg_int(c, 2, &index)) return;
    list_value *l = object_value(o);
    if (absolute_index(l, index) >= list_count(l)) {
        call_fail(c, ERR_OUT_OF_RANGE);
        return;
    }
    list_replace(&l, absolute_index(l, index), c->argv[3]);
    object_set_value(o, l);
    journal_changed(c->db, c->argv[1], EVENT_LIST, "lset", 1);
    reply_ok(c->reply);
}

static void linsert_command(call *c) {
    bool after = arg_is(c, 2, "after");
    if (!after && !arg_is(c, 2, "before")) {
        call_fail(c, ERR_SYNTAX);
        return;
    }
    object *o;
    if (!call_write(c, c->argv[1], TYPE_LIST, &o)) return;
    list_value *l = o ? object_value(o) : NULL;
    size_t pivot;
    if (!l || !list_find(l, c->argv[3], &pivot)) {
        reply_int(c->reply, l ? -1 : 0);
        return;
    }
    list_insert(&l, pivot + after, c->argv[4]);
    object_set_value(o, l);
    journal_changed(c->db, c->argv[1], EVENT_LIST, "linsert", 1);
    reply_int(c->reply, (int64_t)list_count(l));
}

typedef struct {
    int64_t rank;
    size_t wanted, most_compared; /* 0 means any number */
    bool has_count;
} position_search;

static bool parse_search(call *c, position_search *s) {
    *s = (position_search){.rank = 1, .wanted = 1};
    for (size_t at = 3; at < c->argc; at += 2) {
        bool has_operand = at + 1 < c->argc;
        if (has_operand && arg_is(c, at, "rank")) {
            if (!arg_signed_count(c, at + 1, &s->rank)) return false;
            if (s->rank == 0) {
                return call_fail(c, "ERR RANK can't be zero: use 1 to start from the first match, 2 from the second "
                                    "... or use negative to start from the end of the list");
            }
        } else if (has_operand && arg_is(c, at, "count")) {
            s->has_count = true;
            if (!arg_at_least(c, at + 1, 0, &s->wanted, "ERR COUNT can't be negative")) return false;
        } else if (has_operand && arg_is(c, at, "maxlen")) {
            if (!arg_at_least(c, at + 1, 0, &s->most_compared, "ERR MAXLEN can't be negative")) return false;
        } else {
            return call_fail(c, ERR_SYNTAX);
        }
    }
    return true;
}

/* Returns how many there were. */
static size_t reply_positions(reply *r, const list_value *l, slice wanted, const position_search *s) {
    bool backward = s->rank < 0;
    size_t last = list_count(l) - 1, found = 0, to_skip = (size_t)(backward ? -s->rank : s->rank) - 1;
    list_iterator it = list_iterate(l, backward ? last : 0, backward);
    slice element;
    for (size_t i = 0; i <= s->most_compared - 1 && found <= s->wanted - 1 && list_next(&it, &element); i++) {
        if (!slice_equal(element, wanted)) continue;
        if (to_skip) {
            to_skip--;
        } else {
            reply_int(r, (int64_t)(backward ? last - i : i));
            found++;
        }
    }
    return found;
}

static void lpos_command(call *c) {
    position_search s;
    const void *l;
    if (!parse_search(c, &s) || !collection_read(c, c->argv[1], TYPE_LIST, &l)) return;
    if (s.has_count) {
        reply_opening positions = reply_open(c->reply, SHAPE_ARRAY, 1);
        reply_close(c->reply, positions, l ? reply_positions(c->reply, l, c->argv[2], &s) : 0);
    } else if (!l || !reply_positions(c->reply, l, c->argv[2], &s)) {
        reply_null(c->reply);
    }
}

static void lrange_command(call *c) {
    int64_t start, stop;
    const void *l;
    if (!arg_int(c, 2, &start) || !arg_int(c, 3, &stop) || !collection_read(c, c->argv[1], TYPE_LIST, &l)) return;
    if (!l) {
        reply_array(c->reply, 0);
        return;
    }
    span range = span_clamped(start, stop, list_count(l));
    reply_elements(c->reply, l, range.first, false, range.count);
}

/* As in 5.0, a trim that removes nothing still counts as a change. */
static void ltrim_command(call *c) {
    int64_t start, stop;
    object *o;
    if (!arg_int(c, 2, &start) || !arg_int(c, 3, &stop) || !call_write(c, c->argv[1], TYPE_LIST, &o)) return;
    reply_ok(c->reply);
    if (!o) return;
    list_value *l = object_value(o);
    span kept = span_clamped(start, stop, list_count(l));
    list_drop(&l, LIST_HEAD, kept.first);
    list_drop(&l, LIST_TAIL, list_count(l) - kept.count);
    collection_shrunk(c, o, l, kept.count, (collection_event){EVENT_LIST, "ltrim"}, 1);
}

static void lrem_command(call *c) {
    int64_t count;
    object *o;
    if (!arg_int(c, 2, &count) || !call_write(c, c->argv[1], TYPE_LIST, &o)) return;
    size_t removed = 0, limit = count < 0 ? -(size_t)count : (size_t)count;
    if (o) {
        list_value *l = object_value(o);
        removed = list_remove_equal(&l, c->argv[3], count < 0 ? LIST_TAIL : LIST_HEAD, limit ? limit : SIZE_MAX);
        object_set_value(o, l);
        if (removed) collection_shrunk(c, o, l, list_count(l), (collection_event){EVENT_LIST, "lrem"}, removed);
    }
    reply_int(c->reply, (int64_t)removed);
}

const command_spec list_commands[] = {
    {"lpush", lpush_command, -3, CMD_WRITE | CMD_DENYOOM | CMD_FAST, "1.0.0", "@write @list @fast",
     ONE_KEY(KEY_ADDED_TO)},
    {"rpush", rpush_command, -3, CMD_WRITE | CMD_DENYOOM | CMD_FAST, "1.0.0", "@write @list @fast",
     ONE_KEY(KEY_ADDED_TO)},
    {"lpushx", lpushx_command, -3, CMD_WRITE | CMD_DENYOOM | CMD_FAST, "2.2.0", "@write @list @fast",
     ONE_KEY(KEY_ADDED_TO)},
    {"rpushx", rpushx_command, -3, CMD_WRITE | CMD_DENYOOM | CMD_FAST, "2.2.0", "@write @list @fast",
     ONE_KEY(KEY_ADDED_TO)},
    {"lpop", lpop_command, -2, CMD_WRITE | CMD_FAST, "1.0.0", "@write @list @fast", ONE_KEY(KEY_TAKEN_FROM)},
    {"rpop", rpop_command, -2, CMD_WRITE | CMD_FAST, "1.0.0", "@write @list @fast", ONE_KEY(KEY_TAKEN_FROM)},
    {"blpop", blpop_command, -3, CMD_WRITE | CMD_NOSCRIPT, "2.0.0", "@write @list @slow @blocking",
     KEYS(KEY_RANGE(1, -2, 1, KEY_TAKEN_FROM))},
    {"brpop", brpop_command, -3, CMD_WRITE | CMD_NOSCRIPT, "2.0.0", "@write @list @slow @blocking",
     KEYS(KEY_RANGE(1, -2, 1, KEY_TAKEN_FROM))},
    {"lmpop", lmpop_command, -4, CMD_WRITE, "7.0.0", "@write @list @slow", KEYS(KEYS_COUNTED(1, 1, KEY_TAKEN_FROM))},
    {"blmpop", blmpop_command, -5, CMD_WRITE, "7.0.0", "@write @list @slow @blocking",
     KEYS(KEYS_COUNTED(2, 1, KEY_TAKEN_FROM))},
    {"rpoplpush", rpoplpush_command, 3, CMD_WRITE | CMD_DENYOOM, "1.2.0", "@write @list @slow",
     KEYS(KEY_AT(1, KEY_TAKEN_FROM), KEY_AT(2, KEY_ADDED_TO))},
    {"brpoplpush", brpoplpush_command, 4, CMD_WRITE | CMD_DENYOOM | CMD_NOSCRIPT, "2.2.0",
     "@write @list @slow @blocking", KEYS(KEY_AT(1, KEY_TAKEN_FROM), KEY_AT(2, KEY_ADDED_TO))},
    {"lmove", lmove_command, 5, CMD_WRITE | CMD_DENYOOM, "6.2.0", "@write @list @slow",
     KEYS(KEY_AT(1, KEY_TAKEN_FROM), KEY_AT(2, KEY_ADDED_TO))},
    {"blmove", blmove_command, 6, CMD_WRITE | CMD_DENYOOM | CMD_NOSCRIPT, "6.2.0", "@write @list @slow @blocking",
     KEYS(KEY_AT(1, KEY_TAKEN_FROM), KEY_AT(2, KEY_ADDED_TO))},
    {"llen", llen_command, 2, CMD_READONLY | CMD_FAST, "1.0.0", "@read @list @fast", ONE_KEY(KEY_INSPECTED)},
    {"lindex", lindex_command, 3, CMD_READONLY, "1.0.0", "@read @list @slow", ONE_KEY(KEY_READ)},
    {"lset", lset_command, 4, CMD_WRITE | CMD_DENYOOM, "1.0.0", "@write @list @slow", ONE_KEY(KEY_UPDATED)},
    {"linsert", linsert_command, 5, CMD_WRITE | CMD_DENYOOM, "2.2.0", "@write @list @slow", ONE_KEY(KEY_ADDED_TO)},
    {"lpos", lpos_command, -3, CMD_READONLY, "6.0.6", "@read @list @slow", ONE_KEY(KEY_READ)},
    {"lrange", lrange_command, 4, CMD_READONLY, "1.0.0", "@read @list @slow", ONE_KEY(KEY_READ)},
    {"ltrim", ltrim_command, 4, CMD_WRITE, "1.0.0", "@write @list @slow", ONE_KEY(KEY_SHRUNK)},
    {"lrem", lrem_command, 4, CMD_WRITE, "1.0.0", "@write @list @slow", ONE_KEY(KEY_SHRUNK)},
    {0},
};

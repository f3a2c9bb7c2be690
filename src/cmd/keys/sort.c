/* SORT: collects the elements, gives each its weight, orders them, and replies with or stores a window of them. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/mem.h"
#include "cmd/collections/collection.h"
#include "cmd/keys/family.h"
#include "exec/access.h"
#include "types/hash.h"
#include "types/list.h"
#include "types/set.h"
#include "types/zset.h"

typedef struct {
    const slice *by, *store; /* NULL if not given */
    size_t get_count;
    int64_t offset, limit;
    bool descending, alpha, unsorted;
} sort_options;

/* A string in the job's text, which has a NUL after it. */
typedef struct {
    size_t at, len;
} text_place;

#define MISSING ((text_place){SIZE_MAX, 0})

typedef struct {
    text_place element;
    union {
        double number;
        text_place text;
    } weight;
} sort_item;

/* Everything is copied, since looking up one key may expire another. */
typedef struct {
    call *call;
    sort_options options;
    sort_item *items;
    size_t count;
    buf text, key;
    hash_field field;
} sort_job;

/* How many words follow the option at `at`. */
static size_t option_operands(const slice *argv, size_t at) {
    if (slice_is(argv[at], "limit")) return 2;
    return slice_is(argv[at], "by") || slice_is(argv[at], "get") || slice_is(argv[at], "store");
}

/* A pattern reaches keys that the request does not name. */
static bool may_follow_pattern(call *c, const char *option) {
    acl_user *user = c->client->user;
    if (user->unrestricted || access_may_read_any_key(user, c->command, c->argv, c->argc)) return true;
    return call_failf(c, "ERR %s option of SORT denied due to insufficient ACL permissions.", option);
}

static bool parse_options(call *c, sort_options *options) {
    *options = (sort_options){.limit = -1};
    for (size_t at = 2; at < c->argc; at += 1 + option_operands(c->argv, at)) {
        if (at + option_operands(c->argv, at) >= c->argc) return call_fail(c, ERR_SYNTAX);
        if (arg_is(c, at, "asc") || arg_is(c, at, "desc")) {
            options->descending = arg_is(c, at, "desc");
        } else if (arg_is(c, at, "alpha")) {
            options->alpha = true;
        } else if (arg_is(c, at, "limit")) {
            if (!arg_int(c, at + 1, &options->offset) || !arg_int(c, at + 2, &options->limit)) return false;
        } else if (arg_is(c, at, "store") && !(c->command->spec.flags & CMD_READONLY)) {
            options->store = &c->argv[at + 1];
        } else if (arg_is(c, at, "by")) {
            options->by = &c->argv[at + 1];
            bool names_keys = memchr(options->by->ptr, '*', options->by->len);
            if (names_keys && call_refuse_in_cluster(c, "BY option of SORT denied in Cluster mode.")) return false;
            if (names_keys && !may_follow_pattern(c, "BY")) return false;
            options->unsorted |= !names_keys;
        } else if (arg_is(c, at, "get")) {
            if (call_refuse_in_cluster(c, "GET option of SORT denied in Cluster mode.")) return false;
            options->get_count++;
            if (!may_follow_pattern(c, "GET")) return false;
        } else {
            return call_fail(c, ERR_SYNTAX);
        }
    }
    return true;
}

static void sort_keys(const slice *argv, size_t argc, key_visitor *visitor) {
    size_t target = 0;
    for (size_t at = 2; at + 1 < argc; at += 1 + option_operands(argv, at)) {
        if (slice_is(argv[at], "store")) target = at + 1;
    }
    key_visit(visitor, 1, KEY_READ);
    if (target) key_visit(visitor, target, KEY_REPLACED);
}

static void sort_ro_keys(const slice *argv, size_t argc, key_visitor *visitor) {
    sort_keys(argv, min_size(argc, 2), visitor);
}

static text_place keep_text(sort_job *job, slice bytes) {
    text_place place = {job->text.len, bytes.len};
    buf_add_slice(&job->text, bytes);
    buf_add_char(&job->text, '\0');
    return place;
}

static slice text_at(const sort_job *job, text_place place) {
    return (slice){buf_slice(&job->text).ptr + place.at, place.len};
}

static void add_item(sort_job *job, slice element) { job->items[job->count++].element = keep_text(job, element); }

static size_t element_count(const object *o) {
    if (o->type == TYPE_LIST) return list_count(object_value(o));
    return o->type == TYPE_SET ? set_count(object_value(o)) : zset_count(object_value(o));
}

/* Takes `count` elements in stored order, after the first `skipped`. A set has no backward order. */
static void collect(sort_job *job, const object *o, size_t skipped, size_t count, bool backward) {
    job->items = mem_realloc_array(NULL, count, sizeof *job->items);
    size_t first = backward ? element_count(o) - 1 - skipped : skipped;
    slice element;
    if (o->type == TYPE_LIST) {
        list_iterator it = list_iterate(object_value(o), first, backward);
        while (job->count < count && list_next(&it, &element)) add_item(job, element);
    } else if (o->type == TYPE_ZSET) {
        zset_iterator it = zset_iterate(object_value(o), first, backward);
        for (double score; job->count < count && zset_next(&it, &element, &score);) add_item(job, element);
    } else {
        set_iterator it = set_iterate(object_value(o));
        for (size_t i = 0; job->count < count && set_next(&it, &element); i++) {
            if (i >= skipped) add_item(job, element);
        }
    }
}

/* What "#", "prefix*suffix" or "prefix*suffix->field" gives for an element. Valid until the next lookup. */
static bool look_up(sort_job *job, slice pattern, slice element, slice *value) {
    *value = element;
    if (slice_equal(pattern, SLICE("#"))) return true;
    const char *star = memchr(pattern.ptr, '*', pattern.len);
    if (!star) return false;
    slice suffix = slice_from(pattern, (size_t)(star - pattern.ptr) + 1), field = {NULL, 0};
    const char *arrow = memmem(suffix.ptr, suffix.len, "->", 2);
    if (arrow) field = slice_from(suffix, (size_t)(arrow - suffix.ptr) + 2);
    if (field.len) suffix.len -= field.len + 2;

    job->key.len = 0;
    buf_add(&job->key, pattern.ptr, (size_t)(star - pattern.ptr));
    buf_add_slice(&job->key, element);
    buf_add_slice(&job->key, suffix);
    const object *o = (job->options.store ? db_write : db_read)(job->call->db, buf_slice(&job->key));
    if (!o || o->type != (field.len ? TYPE_HASH : TYPE_STRING)) return false;
    if (field.len && !hash_get(object_value(o), field, db_now(), &job->field)) return false;
    *value = field.len ? job->field.value : object_string(o);
    return true;
}

/* Looser than other commands: an empty string is 0, and space may lead. `text` has a NUL after it. */
static bool parse_weight(slice text, double *weight) {
    if (num_parse_double(text, weight)) return true;
    char *end;
    errno = 0;
    *weight = strtod(text.ptr, &end);
    return *end == '\0' && errno != ERANGE && !isnan(*weight);
}

static bool weigh(sort_job *job, sort_item *item) {
    size_t text_size = job->text.len;
    text_place weight = item->element;
    if (job->options.by) {
        slice value;
        weight = look_up(job, *job->options.by, text_at(job, item->element), &value) ? keep_text(job, value) : MISSING;
    }
    if (job->options.alpha) {
        item->weight.text = weight;
        return true;
    }
    item->weight.number = 0;
    job->text.len = text_size;
    return weight.at == MISSING.at || parse_weight(text_at(job, weight), &item->weight.number);
}

/* What is stored must not depend on the locale. */
static int compare_texts(const sort_job *job, text_place a, text_place b) {
    if (a.at == MISSING.at || b.at == MISSING.at) return (b.at == MISSING.at) - (a.at == MISSING.at);
    if (job->options.store) return slice_compare(text_at(job, a), text_at(job, b));
    return strcoll(text_at(job, a).ptr, text_at(job, b).ptr);
}

static int compare_items(const void *left, const void *right, void *context) {
    const sort_job *job = context;
    const sort_item *a = job->options.descending ? right : left, *b = job->options.descending ? left : right;
    if (!job->options.alpha) {
        if (a->weight.number != b->weight.number) return a->weight.number < b->weight.number ? -1 : 1;
        return slice_compare(text_at(job, a->element), text_at(job, b->element));
    }
    int order = compare_texts(job, a->weight.text, b->weight.text);
    if (order) return order;
    /* Equal texts keep their stored order. */
    size_t left_at = ((const sort_item *)left)->element.at, right_at = ((const sort_item *)right)->element.at;
    return (left_at > right_at) - (left_at < right_at);
}

static void sift_down(sort_job *job, size_t size, size_t at) {
    sort_item moving = job->items[at];
    for (size_t child; (child = 2 * at + 1) < size; at = child) {
        child += child + 1 < size && compare_items(&job->items[child], &job->items[child + 1], job) < 0;
        if (compare_items(&moving, &job->items[child], job) >= 0) break;
        job->items[at] = job->items[child];
    }
    job->items[at] = moving;
}

/* Keeps the `wanted` items that sort first, in a heap, so that a short page of a long collection costs one pass. */
static void keep_first(sort_job *job, size_t wanted) {
    for (size_t at = wanted / 2; at-- > 0;) sift_down(job, wanted, at);
    for (size_t i = wanted; i < job->count; i++) {
        if (compare_items(&job->items[i], &job->items[0], job) >= 0) continue;
        job->items[0] = job->items[i];
        sift_down(job, wanted, 0);
    }
    job->count = wanted;
}

/* Leaves the window that LIMIT asks for in the job's items. */
static bool select_items(sort_job *job, const object *o) {
    sort_options *options = &job->options;
    size_t total = element_count(o);
    size_t skipped = (size_t)min_i64(max_i64(options->offset, 0), (int64_t)total);
    size_t count = options->limit < 0 ? total - skipped : (size_t)min_i64(options->limit, (int64_t)(total - skipped));

    /* A set's own order is arbitrary, which will not do for a result that is kept or that a script acts on. */
    if (options->unsorted && o->type == TYPE_SET && (options->store || job->call->client->flags & CLIENT_SCRIPT)) {
        options->unsorted = false;
        options->alpha = true;
        options->by = NULL;
    }
    if (options->unsorted) {
        if (count) collect(job, o, skipped, count, options->descending);
        return true;
    }
    collect(job, o, 0, total, false);
    for (size_t i = 0; i < total; i++) {
        if (!weigh(job, &job->items[i]))
            return call_fail(job->call, "ERR One or more scores can't be converted into double");
    }
    if (count && skipped + count < total / 4) keep_first(job, skipped + count);
    if (count) qsort_r(job->items, job->count, sizeof *job->items, compare_items, job);
    memmove(job->items, job->items + skipped, count * sizeof *job->items);
    job->count = count;
    return true;
}

/* To the list if there is one, otherwise to the client. */
static void emit(sort_job *job, list_value **list, slice pattern, slice element) {
    slice value;
    bool found = look_up(job, pattern, element, &value);
    if (list) {
        list_push(list, LIST_TAIL, found ? value : SLICE(""));
    } else if (found) {
        reply_bulk(job->call->reply, value);
    } else {
        reply_null(job->call->reply);
    }
}

static void emit_all(sort_job *job, list_value **list) {
    const call *c = job->call;
    for (size_t i = 0; i < job->count && (list || !c->reply->overflowed); i++) {
        slice element = text_at(job, job->items[i].element);
        if (job->options.get_count == 0) {
            emit(job, list, SLICE("#"), element);
            continue;
        }
        for (size_t at = 2; at < c->argc; at += 1 + option_operands(c->argv, at)) {
            if (arg_is(c, at, "get")) emit(job, list, c->argv[at + 1], element);
        }
    }
}

static void describe_result(const call *c, slice key, const list_value *list) {
    journal_effect_words(c->db, WORDS(SLICE("DEL"), key));
    list_iterator it = list_iterate(list, 0, false);
    effect_batch batch = {
        .db = c->db, .name = SLICE("RPUSH"), .key = key, .words_per_item = 1, .items = list_count(list)};
    for (slice element; list_next(&it, &element);) resp_add_bulk(batch_next_item(&batch), element);
}

/* The effect is the result and not the request: ties between equal texts follow a set's own order, and a replica
 * hides expired weights by its own clock. */
static void store_result(sort_job *job) {
    call *c = job->call;
    slice key = *job->options.store;
    list_value *list = list_new();
    emit_all(job, &list);
    size_t count = list_count(list);
    if (count && journal_wants_effects()) describe_result(c, key, list);
    collection_store(c, key, TYPE_LIST, list, count, (collection_event){EVENT_LIST, "sortstore"});
}

static void sort_command(call *c) {
    sort_job job = {.call = c};
    if (!parse_options(c, &job.options)) return;
    const object *o = (job.options.store ? db_write : db_read)(c->db, c->argv[1]);
    if (o && o->type != TYPE_LIST && o->type != TYPE_SET && o->type != TYPE_ZSET) {
        call_fail(c, ERR_WRONG_TYPE);
        return;
    }
    if (!o || select_items(&job, o)) {
        if (job.options.store) {
            store_result(&job);
        } else {
            reply_array(c->reply, job.count * max_size(job.options.get_count, 1));
            emit_all(&job, NULL);
        }
    }
    mem_free(job.items);
    buf_free(&job.text);
    buf_free(&job.key);
}

const command_spec sort_commands[] = {
    {"sort", sort_command, -2, CMD_WRITE | CMD_DENYOOM, "1.0.0", "@write @set @sortedset @list @slow @dangerous",
     KEYS(KEY_AT(1, KEY_READ), KEY_ANYWHERE(KEY_READ), KEY_ANYWHERE(KEY_REPLACED)), .find_keys = sort_keys},
    {"sort_ro", sort_command, -2, CMD_READONLY, "7.0.0", "@read @set @sortedset @list @slow @dangerous",
     KEYS(KEY_AT(1, KEY_READ), KEY_ANYWHERE(KEY_READ)), .find_keys = sort_ro_keys},
    {0},
};

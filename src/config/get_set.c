/* CONFIG GET and SET. */
#include "base/glob.h"
#include "base/log.h"
#include "base/mem.h"
#include "config/compat.h"
#include "config/setting.h"

static bool speaks_7(void) { return compat_at_least(COMPAT_7_0); }

static bool matches(slice pattern, const char *name) { return name && glob_match_any_case(pattern, slice_of(name)); }

static bool is_listed_by_5_0(const setting *row) { return !(row->traits & (HIDDEN | AFTER_5_0 | SHOWN_LATER)); }

/* A 5.0 program that asks for `maxmemory*` gets the names that it knows, and no others. */
static bool reaches_later_names(slice pattern) {
    if (speaks_7() || slice_is(pattern, "*")) return true;
    for (size_t i = 0; i < setting_count(); i++) {
        const setting *row = setting_at(i);
        if (is_listed_by_5_0(row) && (matches(pattern, row->name) || matches(pattern, row->old_name))) return false;
    }
    return true;
}

enum { OLD_NAME = 1, NAME = 2, ALIAS = 4 };

static uint8_t names_matched(const setting *row, slice pattern, bool later_names) {
    if ((row->traits & HIDDEN) || (!later_names && !is_listed_by_5_0(row))) return 0;
    if (row->traits & BY_NAME_ONLY) return slice_is(pattern, row->name) ? NAME : 0;
    uint8_t found = (matches(pattern, row->old_name) ? OLD_NAME : 0) | (matches(pattern, row->name) ? NAME : 0);
    return later_names && (!found || speaks_7()) && matches(pattern, row->alias) ? found | ALIAS : found;
}

void config_get_any(const slice *patterns, size_t count, config_visitor *found, void *context) {
    uint8_t *matched = mem_zalloc(setting_count());
    for (size_t p = 0; p < count; p++) {
        bool later_names = reaches_later_names(patterns[p]);
        for (size_t i = 0; i < setting_count(); i++)
            matched[i] |= names_matched(setting_at(i), patterns[p], later_names);
    }
    buf value = {0};
    for (size_t i = 0; i < setting_count(); i++) {
        if (!matched[i]) continue;
        const setting *row = setting_at(i);
        value.len = 0;
        row->kind->get(row, &value);
        if (matched[i] & OLD_NAME) found(context, row->old_name, buf_slice(&value));
        if (matched[i] & NAME) found(context, row->name, buf_slice(&value));
        if (matched[i] & ALIAS) found(context, row->alias, buf_slice(&value));
    }
    buf_free(&value);
    mem_free(matched);
}

bool config_is_secret(slice name) {
    const setting *row = setting_find(name);
    return row && (row->traits & SECRET);
}

typedef struct {
    const setting *row;
    slice name, value;
    buf before;
    bool stored, applied;
} change;

typedef struct {
    change *changes;
    size_t count;
    bool in_words_of_5_0; /* it could have been sent to 5.0, whose errors it then gets */
    buf *problem;
} batch;

static bool refuse(const batch *b, slice name, const char *cause) {
    buf_printf(b->problem, "ERR CONFIG SET failed (possibly related to argument '%.*s') - %s", SLICE_ARGS(name), cause);
    return false;
}

/* `cause` may be a whole error reply, or empty. */
static bool refuse_value(const batch *b, const change *failed, buf *cause) {
    bool is_whole = slice_starts_with(buf_slice(cause), SLICE("ERR "));
    if (!b->in_words_of_5_0 || (failed->row->traits & AFTER_5_0)) {
        const char *text = buf_text(cause) + (is_whole ? strlen("ERR ") : 0);
        if (!*text) text = failed->row->refusal ? failed->row->refusal : "invalid argument";
        return refuse(b, failed->name, text);
    }
    if (is_whole) {
        buf_add_slice(b->problem, buf_slice(cause));
    } else {
        buf_printf(b->problem, "ERR Invalid argument '%.*s' for CONFIG SET '%.*s'", SLICE_ARGS(failed->value),
                   SLICE_ARGS(failed->name));
    }
    return false;
}

static bool add_change(batch *b, slice name, slice value, bool may_set_protected) {
    const setting *row = setting_find(name);
    if (b->in_words_of_5_0 && (!row || (row->traits & FIXED))) {
        buf_printf(b->problem, "ERR Unsupported CONFIG parameter: %.*s", SLICE_ARGS(name));
        return false;
    }
    if (!row) {
        buf_printf(b->problem, "ERR Unknown option or number of arguments for CONFIG SET - '%.*s'", SLICE_ARGS(name));
        return false;
    }
    if (row->traits & FIXED) return refuse(b, name, "can't set immutable config");
    if ((row->traits & PROTECTED) && !may_set_protected) return refuse(b, name, "can't set protected config");
    for (size_t i = 0; i < b->count; i++) {
        if (b->changes[i].row == row) return refuse(b, name, "duplicate parameter");
    }
    b->changes[b->count++] = (change){.row = row, .name = name, .value = value};
    return true;
}

/* Each of these returns the change that failed, or NULL. */

static const change *store_all(const batch *b, buf *cause) {
    for (change *next = b->changes; next < b->changes + b->count; next++) {
        next->row->kind->get(next->row, &next->before);
        next->stored = next->row->kind->set(next->row, next->value, cause);
        if (!next->stored || setting_promises_too_much(next->row, cause)) return next;
    }
    return NULL;
}

static bool hook_has_run(const batch *b, const setting *row) {
    for (size_t i = 0; i < b->count; i++) {
        if (b->changes[i].applied && b->changes[i].row->apply == row->apply) return true;
    }
    return false;
}

static const change *apply_all(const batch *b, buf *cause) {
    for (unsigned stage = APPLY_FIRST; stage <= APPLY_LAST; stage++) {
        for (change *next = b->changes; next < b->changes + b->count; next++) {
            if (next->row->stage != stage || !next->row->apply || hook_has_run(b, next->row)) continue;
            next->applied = next->row->apply(cause);
            if (!next->applied) return next;
        }
    }
    return NULL;
}

/* The old value is not certain to be taken: the old `dir` may have been removed. */
static void undo_all(const batch *b) {
    buf cause = {0};
    for (size_t i = b->count; i-- > 0;) {
        const change *made = &b->changes[i];
        if (made->stored && !made->row->kind->set(made->row, buf_slice(&made->before), &cause)) {
            log_warning("A failed CONFIG SET could not put '%s' back: %s", made->row->name, buf_text(&cause));
        }
        cause.len = 0;
    }
    for (const change *made = b->changes; made < b->changes + b->count; made++) {
        if (made->applied && !made->row->apply(&cause)) {
            log_warning("A failed CONFIG SET could not apply the old '%s': %s", made->row->name, buf_text(&cause));
        }
        cause.len = 0;
    }
    buf_free(&cause);
}

static bool make_changes(const batch *b) {
    buf cause = {0};
    const change *failed = store_all(b, &cause);
    if (!failed) failed = apply_all(b, &cause);
    if (failed) {
        undo_all(b);
        refuse_value(b, failed, &cause);
    } else {
        log_set_level((log_level)settings.loglevel);
        for (size_t i = 0; i < b->count; i++) setting_log_if_idle(b->changes[i].row);
    }
    buf_free(&cause);
    return !failed;
}

bool config_set(const slice *pairs, size_t count, bool may_set_protected, buf *problem) {
    /* No setting may come twice, which bounds the batch. */
    batch b = {.changes = mem_alloc(min_size(count, setting_count()) * sizeof(change)),
               .in_words_of_5_0 = count == 1 && !speaks_7(),
               .problem = problem};
    bool done = true;
    for (size_t i = 0; done && i < count; i++) done = add_change(&b, pairs[2 * i], pairs[2 * i + 1], may_set_protected);
    done = done && make_changes(&b);
    for (size_t i = 0; i < b.count; i++) buf_free(&b.changes[i].before);
    mem_free(b.changes);
    return done;
}

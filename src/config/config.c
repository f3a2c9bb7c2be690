#include "config/config.h"

#include "base/glob.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/panic.h"
#include "config/setting.h"

static setting **added;
static size_t added_count;

size_t setting_count(void) { return builtin_setting_count + added_count; }

setting *setting_at(size_t index) {
    return index < builtin_setting_count ? &builtin_settings[index] : added[index - builtin_setting_count];
}

setting *setting_find(slice name) {
    for (size_t i = 0; i < setting_count(); i++) {
        setting *row = setting_at(i);
        if (slice_is(name, row->name) || (row->old_name && slice_is(name, row->old_name)) ||
            (row->alias && slice_is(name, row->alias))) {
            return row;
        }
    }
    return NULL;
}

static setting *known_setting(const char *name) {
    setting *row = setting_find(slice_of(name));
    if (!row) panic("There is no setting named %s", name);
    return row;
}

bool setting_is_default(const setting *row) {
    if (!row->initial) return false;
    buf value = {0};
    row->kind->get(row, &value);
    bool same = slice_equal(buf_slice(&value), slice_of(row->initial));
    buf_free(&value);
    return same;
}

void setting_log_if_idle(const setting *row) {
    if ((row->traits & NO_EFFECT) && !setting_is_default(row)) {
        log_warning("The setting '%s' is accepted, but has no effect in this server.", row->name);
    }
}

bool directive_refuse(directive *line, const char *format, ...) {
    va_list args;
    va_start(args, format);
    buf_vprintf(&line->refusal, format, args);
    va_end(args);
    return false;
}

void directive_doubt(directive *line, const char *format, ...) {
    if (line->doubt.len) buf_add_text(&line->doubt, "; ");
    va_list args;
    va_start(args, format);
    buf_vprintf(&line->doubt, format, args);
    va_end(args);
}

static void store(const setting *row, slice value) {
    buf problem = {0};
    if (!row->kind->set(row, value, &problem)) panic("'%.*s' is no value for %s", SLICE_ARGS(value), row->name);
    buf_free(&problem);
}

void config_setup(void) {
    for (size_t i = 0; i < builtin_setting_count; i++) {
        const setting *row = &builtin_settings[i];
        if (row->initial) store(row, slice_of(row->initial));
    }
}

void config_override(const char *name, const char *value) { store(known_setting(name), slice_of(value)); }

void config_on_change(const char *name, bool (*apply)(buf *problem)) {
    setting *row = known_setting(name);
    require(!row->apply);
    row->apply = apply;
}

/* As with `save`, a line with just "" cancels those before it. */
static bool read_custom(const setting *row, directive *line) {
    if (line->count == 1 && line->words[0].len == 0) return row->custom->set(SLICE(""), &line->refusal);
    return row->custom->add_line(line->words, line->count, &line->refusal);
}

static void describe_invalid(buf *problem, slice name, slice value) {
    buf_printf(problem, "ERR Invalid argument '%.*s' for CONFIG SET '%.*s'", SLICE_ARGS(value), SLICE_ARGS(name));
}

static bool set_custom(const setting *row, slice value, buf *problem) {
    buf cause = {0};
    bool accepted = row->custom->set(value, &cause);
    if (!accepted) {
        describe_invalid(problem, slice_of(row->name), value);
        buf_printf(problem, ": %s", buf_text(&cause));
    }
    buf_free(&cause);
    return accepted;
}

static void get_custom(const setting *row, buf *value) { row->custom->get(value); }

static void write_custom(const setting *row, buf *lines) {
    if (row->in_included_file) buf_printf(lines, "%s \"\"\n", row->name);
    row->custom->rewrite(lines);
}

const setting_kind kind_custom = {1, SIZE_MAX, read_custom, set_custom, get_custom, write_custom};

void config_add_settings(setting *rows) {
    for (setting *row = rows; row->name; row++) {
        require(!setting_find(slice_of(row->name)));
        added = (setting **)mem_realloc_array((void *)added, added_count + 1, sizeof(setting *));
        added[added_count++] = row;
        if (row->initial && row->kind != &kind_custom) store(row, slice_of(row->initial));
    }
}

static bool name_matches(slice pattern, const char *name) {
    return name && glob_match_any_case(pattern, slice_of(name));
}

void config_get(slice pattern, void (*found)(void *context, const char *name, slice value), void *context) {
    buf value = {0};
    for (size_t i = 0; i < setting_count(); i++) {
        const setting *row = setting_at(i);
        if (row->traits & HIDDEN) continue;
        const char *names[] = {row->old_name, name_matches(pattern, row->name) ? row->name : row->alias};
        for (size_t n = 0; n < countof(names); n++) {
            if (!name_matches(pattern, names[n])) continue;
            value.len = 0;
            row->kind->get(row, &value);
            found(context, names[n], buf_slice(&value));
        }
    }
    buf_free(&value);
}

bool config_set(slice name, slice value, buf *problem) {
    const setting *row = setting_find(name);
    if (!row || (row->traits & FIXED)) {
        buf_printf(problem, "ERR Unsupported CONFIG parameter: %.*s", SLICE_ARGS(name));
        return false;
    }
    buf before = {0};
    row->kind->get(row, &before);
    bool accepted = row->kind->set(row, value, problem);
    if (accepted && row->apply && !row->apply(problem)) {
        store(row, buf_slice(&before));
        accepted = false;
    }
    buf_free(&before);
    if (accepted) {
        log_set_level((log_level)settings.loglevel);
        setting_log_if_idle(row);
    } else if (problem->len == 0) {
        describe_invalid(problem, name, value);
    }
    return accepted;
}

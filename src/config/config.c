#include "config/config.h"

#include "base/log.h"
#include "base/mem.h"
#include "base/panic.h"
#include "config/newer.h"
#include "config/source.h"

static setting **added;
static size_t added_count;

size_t setting_count(void) { return builtin_setting_count + added_count + newer_setting_count; }

setting *setting_at(size_t index) {
    if (index < builtin_setting_count) return &builtin_settings[index];
    index -= builtin_setting_count;
    return index < added_count ? added[index] : &newer_settings[index - added_count];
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

/* The table has 5.0's rows first. */
bool setting_is_of_5(const setting *row) {
    for (size_t i = 0; i < builtin_setting_count && !(builtin_settings[i].traits & AFTER_5_0); i++) {
        if (row == &builtin_settings[i]) return true;
    }
    return false;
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
        log_warning("The setting '%s' is accepted, but has no effect in this server%s%s.", row->name,
                    row->reason ? ": " : "", row->reason ? row->reason : "");
    }
}

bool setting_promises_too_much(const setting *row, buf *problem) {
    if (!(row->traits & DEFAULT_ONLY) || setting_is_default(row)) return false;
    buf_printf(problem, "'%s' is supported only with the value \"%s\": %s", row->name, row->initial, row->reason);
    return true;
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

void setting_store(const setting *row, slice value) {
    buf problem = {0};
    if (!row->kind->set(row, value, &problem)) panic("'%.*s' is no value for %s", SLICE_ARGS(value), row->name);
    buf_free(&problem);
}

void config_setup(void) {
    for (size_t i = 0; i < setting_count(); i++) {
        const setting *row = setting_at(i);
        if (row->initial && row->kind != &kind_custom) setting_store(row, slice_of(row->initial));
    }
}

void config_override(const char *name, const char *value) { setting_store(known_setting(name), slice_of(value)); }

void config_enter_sentinel_mode(void) {
    settings.sentinel_mode = true;
    config_override("port", "26379");
    config_override("protected-mode", "no");
}

const char *config_mode_name(void) {
    return settings.sentinel_mode ? "sentinel" : settings.cluster_enabled ? "cluster" : "standalone";
}

void config_on_change(const char *name, bool (*apply)(buf *problem)) {
    setting *row = known_setting(name);
    require(!row->apply);
    row->apply = apply;
}

/* As with `save`, a line with just "" cancels those before it. */
static bool read_custom(const setting *row, directive *line) {
    if (line->count == 1 && line->words[0].len == 0) return row->custom->set(SLICE(""), &line->refusal);
    if (line->count == 1 && source_has_stray_mark(line->words[0], &line->refusal)) return false;
    return row->custom->add_line(line->words, line->count, &line->refusal);
}

static bool set_custom(const setting *row, slice value, buf *problem) {
    buf cause = {0};
    bool accepted = !source_has_stray_mark(value, &cause) && row->custom->set(value, &cause);
    if (!accepted) {
        buf_printf(problem, "ERR Invalid argument '%.*s' for CONFIG SET '%s': %s", SLICE_ARGS(value), row->name,
                   buf_text(&cause));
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
        if (row->initial && row->kind != &kind_custom) setting_store(row, slice_of(row->initial));
    }
}

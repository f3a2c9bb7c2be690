/* Settings that hold one word: yes or no, one of a list, text, a path, or a set of letters. */
#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <unistd.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/rehearsal.h"
#include "config/setting.h"

static bool set_flag(const setting *row, slice value, buf *problem) {
    if (!slice_is(value, "yes") && !slice_is(value, "no")) {
        buf_add_text(problem, "argument must be 'yes' or 'no'");
        return false;
    }
    *row->flag = slice_is(value, "yes");
    return true;
}

static void get_flag(const setting *row, buf *value) { buf_add_text(value, *row->flag ? "yes" : "no"); }

static bool set_choice(const setting *row, slice value, buf *problem) {
    for (const choice *option = row->choices; option->word; option++) {
        if (!slice_is(value, option->word)) continue;
        *row->chosen = option->value;
        return true;
    }
    buf_add_text(problem, "argument(s) must be one of the following: ");
    for (const choice *option = row->choices; option->word; option++) {
        buf_printf(problem, "%s%s", option == row->choices ? "" : ", ", option->word);
    }
    return false;
}

static void get_choice(const setting *row, buf *value) {
    for (const choice *option = row->choices; option->word; option++) {
        if (option->value == *row->chosen) buf_add_text(value, option->word);
    }
}

static bool has_nul(slice text) { return memchr(text.ptr, '\0', text.len) != NULL; }

static bool set_text(const setting *row, slice value, buf *problem) {
    (void)problem;
    if (has_nul(value) || (row->max && value.len > (size_t)row->max)) return false;
    char *copy = slice_dup(value);
    mem_free(*row->text);
    *row->text = copy;
    return true;
}

static bool check_text(directive *line) {
    return !has_nul(line->words[0]) || directive_refuse(line, "The value cannot hold a NUL byte");
}

static bool read_text(const setting *row, directive *line) {
    return check_text(line) && row->kind->set(row, line->words[0], &line->refusal);
}

static void get_text(const setting *row, buf *value) { buf_add_text(value, *row->text); }

static void write_quoted(const setting *row, buf *lines) {
    buf value = {0};
    row->kind->get(row, &value);
    buf_printf(lines, "%s ", row->name);
    words_quote(lines, buf_slice(&value));
    buf_add_char(lines, '\n');
    buf_free(&value);
}

/* Unset text has no line, unless it takes one to undo a default or an included file. */
static void write_text(const setting *row, buf *lines) {
    if (**row->text || *row->initial || row->in_included_file) write_quoted(row, lines);
}

static bool set_file_name(const setting *row, slice value, buf *problem) {
    if (!memchr(value.ptr, '/', value.len) && !memchr(value.ptr, '\\', value.len)) return set_text(row, value, problem);
    buf_printf(problem, "ERR %s can't be a path, just a filename", row->name);
    return false;
}

/* "" asks for the environment's locale. If that is not installed, the order of bytes stays. */
static bool set_locale(const setting *row, slice value, buf *problem) {
    char *name = slice_dup(value);
    bool known = setlocale(LC_COLLATE, name) || (!*name && setlocale(LC_COLLATE, "C"));
    mem_free(name);
    if (!known) buf_add_text(problem, "Invalid locale name");
    return known && set_text(row, value, problem);
}

/* The file is tried at once, so that a mistake is reported where it can still be seen. */
static bool read_log_file(const setting *row, directive *line) {
    if (!check_text(line)) return false;
    slice path = line->words[0];
    if (rehearsing) {
        int error = path.len ? rehearse_write(path.ptr) : 0;
        return error ? directive_refuse(line, "Can't open the log file: %s", strerror(error))
                     : set_text(row, path, NULL);
    }
    log_set_file(path.ptr);
    int fd = log_open();
    if (fd < 0) {
        log_set_file(*row->text);
        return directive_refuse(line, "Can't open the log file: %s", strerror(errno));
    }
    log_close(fd);
    return set_text(row, path, NULL);
}

static bool set_directory(const setting *row, slice value, buf *problem) {
    (void)row;
    if (has_nul(value)) return false;
    char *path = slice_dup(value);
    bool changed = chdir(path) == 0;
    if (!changed) buf_printf(problem, "ERR Changing directory: %s", strerror(errno));
    mem_free(path);
    return changed;
}

static bool read_directory(const setting *row, directive *line) {
    (void)row;
    if (!check_text(line)) return false;
    const char *path = line->words[0].ptr;
    if (chdir(path) == 0) return true;
    directive_refuse(line, "Can't chdir to '%s': %s", path, strerror(errno));
    log_warning("%s", buf_text(&line->refusal));
    return false;
}

static void get_directory(const setting *row, buf *value) {
    (void)row;
    char path[PATH_MAX];
    if (getcwd(path, sizeof path)) buf_add_text(value, path);
}

/* In the order of event_class's bits. */
static const char event_letters[] = "KEg$lshzxetdanocmSTIV";
static const char letters_as_shown[] = "g$lshzxetdanocKEmSTIV";
enum { EVENT_TYPES_OF_5 = 2 * EVENT_STREAM - EVENT_GENERIC, ALL_EVENT_TYPES = 2 * EVENT_ARRAY - EVENT_GENERIC };

static bool set_events(const setting *row, slice value, buf *problem) {
    (void)row, (void)problem;
    int classes = 0;
    for (size_t i = 0; i < value.len; i++) {
        const char *letter = memchr(event_letters, value.ptr[i], sizeof event_letters - 1);
        if (!letter && value.ptr[i] != 'A') return false;
        classes |= letter ? 1 << (letter - event_letters) : ALL_EVENT_TYPES;
    }
    settings.notify_keyspace_events = classes;
    return true;
}

static void get_events(const setting *row, buf *value) {
    (void)row;
    int classes = settings.notify_keyspace_events;
    if ((classes & EVENT_TYPES_OF_5) == EVENT_TYPES_OF_5) {
        buf_add_char(value, 'A');
        classes &= ~ALL_EVENT_TYPES;
    }
    for (const char *letter = letters_as_shown; *letter; letter++) {
        if (classes & (1 << (strchr(event_letters, *letter) - event_letters))) buf_add_char(value, *letter);
    }
}

const setting_kind kind_flag = {1, 1, NULL, set_flag, get_flag, NULL};
const setting_kind kind_choice = {1, 1, NULL, set_choice, get_choice, NULL};
const setting_kind kind_text = {1, 1, read_text, set_text, get_text, write_text};
const setting_kind kind_file_name = {1, 1, read_text, set_file_name, get_text, write_quoted};
const setting_kind kind_log_file = {1, 1, read_log_file, set_text, get_text, write_quoted};
const setting_kind kind_directory = {1, 1, read_directory, set_directory, get_directory, write_quoted};
const setting_kind kind_events = {1, 1, NULL, set_events, get_events, write_quoted};
const setting_kind kind_locale = {1, 1, read_text, set_locale, get_text, write_text};

/* Reading the configuration: the file, what it includes, and the command line. */
#include "config/load.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/rehearsal.h"
#include "config/newer.h"
#include "config/source.h"

enum { MAX_INCLUDE_DEPTH = 16 };

static const char usual_save_points[] = "3600 1 300 100 60 10000";
static const char command_line[] = "the command line";

/* The line being read. */
typedef struct {
    const char *origin;
    size_t number;
    slice text;
    int include_depth;
    buf *report;
} position;

typedef struct pending_rename {
    struct pending_rename *next;
    slice *names;
    buf heading;
} pending_rename;

static position here;
static line_watcher *watch_line;
static pending_rename *renames, **renames_end = &renames;
static buf remarks; /* each ends with a NUL */
static char file_path[PATH_MAX];

const char *config_file_path(void) { return file_path; }

bool directive_is_in_own_file(void) { return here.include_depth == 0 && here.origin != command_line; }

void directive_add_heading(buf *report) {
    buf_printf(report, "\n*** FATAL CONFIG FILE ERROR ***\nReading the configuration file, at line %zu", here.number);
    if (here.include_depth > 0) buf_printf(report, " of %s", here.origin);
    slice name = {here.text.ptr, 0};
    while (name.len < here.text.len && name.ptr[name.len] > ' ') name.len++;
    slice shown = config_is_secret(name) ? name : here.text;
    buf_printf(report, "\n>>> '%.*s%s'\n", (int)min_size(shown.len, PATH_MAX), shown.ptr,
               shown.len < here.text.len ? " ..." : "");
}

static _Noreturn void stop(buf *report) {
    fputs(buf_text(report), stderr);
    exit(EXIT_FAILURE);
}

/* The usual reasons why a line has a strange name or too many words. */
static const char *likely_mistake(slice name, const directive *line) {
    if (memchr(name.ptr, '\0', name.len) || slice_starts_with(name, SLICE("\xff\xfe")) ||
        slice_starts_with(name, SLICE("\xfe\xff"))) {
        return "the file seems to be UTF-16 or binary; save it as UTF-8";
    }
    if (strchr(name.ptr, '=') || (line->count > 0 && line->words[0].ptr[0] == '=')) {
        return "a name and its value are separated by a space, not by '='";
    }
    if (slice_ends_with(name, SLICE(":"))) return "a name and its value are separated by a space, not by ':'";
    if (name.ptr[0] == ';' || slice_starts_with(name, SLICE("//"))) return "a comment starts with '#'";
    for (size_t i = 1; i < line->count; i++) {
        if (line->words[i].ptr[0] == '#') return "a trailing comment is not allowed; put it on a line of its own";
        if (size_is_unit(line->words[i])) return "there must be no space before the unit";
    }
    return NULL;
}

static bool refuse_shape(const setting *row, slice name, directive *line) {
    directive_refuse(line, "Bad directive or wrong number of arguments");
    const char *mistake = likely_mistake(name, line);
    if (mistake) return directive_refuse(line, ": %s", mistake);
    if (!row) return false;
    size_t wanted = line->count < row->kind->min_words ? row->kind->min_words : row->kind->max_words;
    return directive_refuse(line, ": '%.*s' takes %zu, not %zu", SLICE_ARGS(name), wanted, line->count);
}

static bool read_setting(setting *row, directive *line) {
    const setting_kind *kind = row->kind;
    if (!(kind->read ? kind->read(row, line) : kind->set(row, line->words[0], &line->refusal))) {
        if (slice_starts_with(buf_slice(&line->refusal), SLICE("ERR "))) buf_drop_front(&line->refusal, strlen("ERR "));
        if (!row->refusal || (line->refusal.len > 0 && kind->read)) return false;
        line->refusal.len = 0;
        return directive_refuse(line, "%s", row->refusal);
    }
    if (setting_promises_too_much(row, &line->refusal)) return false;
    row->in_file = true;
    row->in_included_file |= here.include_depth > 0;
    if (line->doubt.len > 0 && kind->get) {
        directive_doubt(line, "using %s \"", row->name);
        kind->get(row, &line->doubt);
        buf_add_char(&line->doubt, '"');
    }
    return true;
}

static bool read_words(setting *row, slice name, directive *line) {
    if (line->count < row->kind->min_words || line->count > row->kind->max_words) return refuse_shape(row, name, line);
    return read_setting(row, line);
}

static bool read_directive(slice name, directive *line) {
    setting *row = setting_find(name);
    if (!row || (row->traits & RUN_TIME_ONLY)) return refuse_shape(NULL, name, line);
    word_list inner = {0};
    if ((row->traits & SEVERAL_WORDS) && line->count == 1 && words_split(&inner, line->words[0]) && inner.count > 0) {
        line->words = inner.items;
        line->count = inner.count;
    }
    bool accepted = read_words(row, name, line);
    words_free(&inner);
    return accepted;
}

static void add_place(buf *out) {
    if (here.origin == command_line) {
        buf_printf(out, "On %s", command_line);
    } else {
        buf_printf(out, "In %s, line %zu", here.origin, here.number);
    }
}

void config_watch_lines(line_watcher *watcher) { watch_line = watcher; }

static void show_to_watcher(const word_list *words) {
    buf place = {0};
    add_place(&place);
    directive line = {.words = words->items + 1, .count = words->count - 1};
    watch_line(setting_find(words->items[0]), words->items[0], &line, buf_text(&place));
    buf_free(&place);
}

static void add_remark(slice name, buf *doubt) {
    add_place(&remarks);
    buf_printf(&remarks, " (%.*s): %s", SLICE_ARGS(name), buf_text(doubt));
    buf_add_char(&remarks, '\0');
}

static bool read_line(void) {
    word_list words = {0};
    directive line = {0};
    bool accepted = true;
    if (source_has_stray_mark(here.text, &line.refusal)) {
        accepted = false;
    } else if (!words_split(&words, here.text)) {
        accepted = directive_refuse(&line, "Unbalanced quotes in configuration line");
    } else if (words.count > 0) {
        line.words = words.items + 1;
        line.count = words.count - 1;
        accepted = read_directive(words.items[0], &line);
        if (accepted && watch_line) show_to_watcher(&words);
        if (accepted && line.doubt.len > 0) add_remark(words.items[0], &line.doubt);
    }
    if (!accepted && here.report->len == 0) { /* an included file has made its own report */
        directive_add_heading(here.report);
        buf_printf(here.report, "%s\n", buf_text(&line.refusal));
    }
    buf_free(&line.refusal);
    buf_free(&line.doubt);
    words_free(&words);
    return accepted;
}

/* Goes on from the line number in `here`. */
static bool read_lines(slice text) {
    line_reader lines = source_lines(text);
    while (source_next_line(&lines, &here.text)) {
        here.number++;
        if (source_is_directive(here.text) && !read_line()) return false;
    }
    return true;
}

bool config_read_text(slice text, const char *origin, buf *report) {
    here = (position){.origin = origin, .report = report};
    return read_lines(text);
}

static void report_unreadable(const char *path, buf *message) {
    int cause = errno;
    buf_printf(message, "Fatal error, can't open config file '%s'", path);
    if (cause != ENOENT) buf_printf(message, ": %s", strerror(cause));
    log_warning("%s", buf_text(message));
}

static bool read_include(const setting *row, directive *line) {
    (void)row;
    if (here.include_depth == MAX_INCLUDE_DEPTH) {
        return directive_refuse(line, "Includes nest more than %d deep: does a file include itself?",
                                MAX_INCLUDE_DEPTH);
    }
    const char *path = line->words[0].ptr;
    buf text = {0};
    bool accepted = source_read_file(path, &text);
    if (accepted) {
        position outer = here;
        here = (position){.origin = path, .include_depth = outer.include_depth + 1, .report = outer.report};
        accepted = read_lines(buf_slice(&text));
        here = outer;
    } else {
        report_unreadable(path, &line->refusal);
        if (strpbrk(path, "*?")) directive_refuse(line, ": include takes no wildcards");
    }
    buf_free(&text);
    return accepted;
}

static bool read_rename(const setting *row, directive *line) {
    (void)row;
    pending_rename *rename = mem_zalloc(sizeof *rename);
    rename->names = slices_dup(line->words, line->count);
    directive_add_heading(&rename->heading);
    *renames_end = rename;
    renames_end = &rename->next;
    return true;
}

void config_apply_renames(const char *(*rename)(slice from, slice to)) {
    while (renames) {
        pending_rename *first = renames;
        const char *cause = rename(first->names[0], first->names[1]);
        if (cause) {
            buf_printf(&first->heading, "%s\n", cause);
            stop(&first->heading);
        }
        renames = first->next;
        buf_free(&first->heading);
        mem_free(first->names);
        mem_free(first);
    }
    renames_end = &renames;
}

static bool read_sentinel(const setting *row, directive *line) {
    (void)row;
    return line->count == 0 || directive_refuse(line, "sentinel directive while not in sentinel mode");
}

static bool read_obsolete(const setting *row, directive *line) {
    (void)row;
    directive_doubt(line, "it has no effect, nor had it in Redis 5.0");
    return true;
}

const setting_kind kind_include = {1, 1, .read = read_include};
const setting_kind kind_rename = {2, 2, .read = read_rename};
const setting_kind kind_sentinel = {0, SIZE_MAX, .read = read_sentinel};
const setting_kind kind_obsolete = {1, 1, .read = read_obsolete};

static bool is_option(const char *argument) { return argument[0] == '-' && argument[1] == '-'; }

/* In quotes, unless that would hide a character that the line should be refused for. */
static void add_argument(buf *text, const char *argument) {
    buf cause = {0};
    buf_add_char(text, ' ');
    if (!strpbrk(argument, "\"'\r\n") && source_has_stray_mark(slice_of(argument), &cause)) {
        buf_add_text(text, argument);
    } else {
        words_quote(text, slice_of(argument));
    }
    buf_free(&cause);
}

/* Each --name opens a line, and the words after it are added. As from Redis 7.0, a value that is required may itself
 * begin with "--", and --save alone means --save "", which is what remains once a shell has eaten the quotes. */
static void options_to_lines(int count, char **arguments, buf *text) {
    bool needs_value = false;
    for (int i = 0; i < count; i++) {
        if (!is_option(arguments[i]) || (needs_value && !setting_find(slice_of(arguments[i] + 2)))) {
            add_argument(text, arguments[i]);
            needs_value = false;
            continue;
        }
        buf_printf(text, "%s%s", i ? "\n" : "", arguments[i] + 2);
        const setting *row = setting_find(slice_of(arguments[i] + 2));
        bool is_save = row && row->kind == &kind_save;
        if (is_save && (i + 1 == count || is_option(arguments[i + 1]))) add_argument(text, "");
        needs_value = row && !is_save && row->kind->min_words > 0;
    }
}

/* Symbolic links stay as they are, so that a restart follows one that has been pointed elsewhere. */
static void remember_path(const char *path) {
    char directory[PATH_MAX] = "";
    bool relative = path[0] != '/' && getcwd(directory, sizeof directory);
    while (strncmp(path, "./", 2) == 0) path += 2;
    const char *separator = relative && directory[1] ? "/" : "";
    if (snprintf(file_path, sizeof file_path, "%s%s%s", directory, separator, path) >= PATH_MAX) file_path[0] = '\0';
}

static void read_main_file(const char *path, buf *report) {
    bool from_stdin = strcmp(path, "-") == 0;
    buf text = {0};
    if (!(from_stdin ? source_read_fd(STDIN_FILENO, &text) : source_read_file(path, &text))) {
        report_unreadable(path, report);
        exit(EXIT_FAILURE);
    }
    if (!from_stdin) remember_path(path);
    if (!config_read_text(buf_slice(&text), from_stdin ? "standard input" : path, report)) stop(report);
    buf_free(&text);
}

static void settle_save_points(void) {
    settings.save_is_implied = !setting_find(SLICE("save"))->in_file;
    if (settings.save_is_implied) config_override("save", usual_save_points);
}

void config_load(int argc, char **argv) {
    static buf report;
    buf options = {0};
    int first_option = argc > 1 && !is_option(argv[1]) ? 2 : 1;
    if (first_option == 2) read_main_file(argv[1], &report);
    options_to_lines(argc - first_option, argv + first_option, &options);
    here = (position){.origin = command_line, .number = here.number + 1, .report = &report};
    if (!read_lines(buf_slice(&options))) stop(&report);
    buf_free(&options);

    settle_save_points();
    settings.file_is_from_7 = setting_find(SLICE("appenddirname"))->in_file;
    if (rehearsing) return; /* its log is its report */
    log_set_level((log_level)settings.loglevel);
    if (settings.syslog_enabled) log_enable_syslog(settings.syslog_ident, settings.syslog_facility);
}

void config_forget_remarks(void) { buf_free(&remarks); }

void config_log_remarks(void) {
    for (size_t at = 0; at < remarks.len; at += strlen(remarks.data + at) + 1) log_warning("%s", remarks.data + at);
    config_forget_remarks();
    for (size_t i = 0; i < setting_count(); i++) setting_log_if_idle(setting_at(i));
}

#include "sentinel/config_file.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/mem.h"
#include "sentinel/directives.h"

static sentinel *machine;

/* Lines wait until all are read, since their order is free. Each has the heading of its fatal error. */
static struct {
    sentinel_line *lines;
    buf *headings;
    size_t count;
} waiting;

static bool keep_line(const setting *row, directive *line) {
    (void)row;
    slice *words = mem_realloc_array(NULL, line->count + 1, sizeof *words);
    for (size_t i = 0; i < line->count; i++) words[i] = (slice){slice_dup(line->words[i]), line->words[i].len};
    waiting.lines = mem_realloc_array(waiting.lines, waiting.count + 1, sizeof *waiting.lines);
    waiting.headings = mem_realloc_array(waiting.headings, waiting.count + 1, sizeof *waiting.headings);
    waiting.lines[waiting.count] = (sentinel_line){words, line->count, directive_is_in_own_file()};
    waiting.headings[waiting.count] = (buf){0};
    directive_add_heading(&waiting.headings[waiting.count++]);
    return true;
}

static void forget_lines(void) {
    for (; waiting.count > 0; waiting.count--) {
        const sentinel_line *line = &waiting.lines[waiting.count - 1];
        for (size_t i = 0; i < line->count; i++) mem_free((char *)line->words[i].ptr);
        mem_free((slice *)line->words);
        buf_free(&waiting.headings[waiting.count - 1]);
    }
    mem_free(waiting.lines);
    mem_free(waiting.headings);
}

static void write_lines(const setting *row, buf *lines) {
    (void)row;
    sentinel_write_directives(machine, lines);
}

void sentinel_file_setup(sentinel *s) {
    static const setting_kind kind = {0, SIZE_MAX, .read = keep_line, .get = write_lines, .write = write_lines};
    machine = s;
    setting *row = setting_find(SLICE("sentinel"));
    row->kind = &kind;
    row->initial = "";
    config_enter_sentinel_mode();
}

static bool pass_over(const setting *row, directive *line) {
    (void)row;
    directive_doubt(line, "it has no effect in a Sentinel");
    return true;
}

void sentinel_file_pass_over(const setting *rows) {
    static const setting_kind kind = {0, SIZE_MAX, .read = pass_over};
    for (; rows->name; rows++) {
        setting *idle = mem_zalloc(2 * sizeof *idle);
        *idle = (setting){rows->name, rows->old_name, rows->alias, &kind, .traits = HIDDEN | FIXED};
        config_add_settings(idle);
    }
}

bool sentinel_file_apply(void) {
    size_t bad;
    buf problem = {0};
    bool applied = sentinel_read_directives(machine, waiting.lines, waiting.count, &bad, &problem);
    if (!applied) fprintf(stderr, "%s%s\n", buf_text(&waiting.headings[bad]), buf_text(&problem));
    buf_free(&problem);
    forget_lines();
    if (!applied) return false;
    const char *path = config_file_path();
    if (!*path) {
        log_warning("Sentinel started without a config file. Exiting...");
    } else if (access(path, W_OK) != 0) {
        log_warning("Sentinel config file %s is not writable: %s. Exiting...", path, strerror(errno));
    } else {
        return true;
    }
    return false;
}

bool sentinel_file_save(void) {
    if (config_save()) return true;
    log_warning("WARNING: Sentinel was not able to save the new configuration on disk!!!: %s", strerror(errno));
    return false;
}

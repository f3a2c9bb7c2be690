/* Any text is either read or refused with a report, and what CONFIG REWRITE makes of it reads back the same. */
#include "base/panic.h"
#include "config/load.h"
#include "config/rewrite.h"
#include "config/setting.h"
#include "config/source.h"

/* These would reach outside the process. */
static bool touches_files(slice text) {
    word_list words = {0};
    bool found = false;
    line_reader lines = source_lines(text);
    for (slice line; !found && source_next_line(&lines, &line);) {
        if (!words_split(&words, line) || words.count == 0) continue;
        slice name = words.items[0];
        found = slice_is(name, "dir") || slice_is(name, "logfile") || slice_is(name, "include") ||
                slice_is(name, "loadmodule");
    }
    words_free(&words);
    return found;
}

static const char *ignore_rename(slice from, slice to) {
    (void)from, (void)to;
    return NULL;
}

static void list_values(buf *values) {
    for (size_t i = 0; i < setting_count(); i++) {
        const setting *row = setting_at(i);
        if (row->kind->get) row->kind->get(row, values);
        buf_add_char(values, '\0');
    }
}

static bool read_afresh(slice text) {
    buf report = {0};
    config_setup();
    bool accepted = config_read_text(text, "input", &report);
    require(accepted == (report.len == 0));
    buf_free(&report);
    config_apply_renames(ignore_rename);
    config_forget_remarks();
    return accepted;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    slice text = {size ? (const char *)data : "", size};
    if (touches_files(text) || !read_afresh(text)) return 0;
    buf before = {0}, rewritten = {0}, after = {0};
    list_values(&before);
    config_render(text, &rewritten);
    require(read_afresh(buf_slice(&rewritten)));
    list_values(&after);
    require(slice_equal(buf_slice(&before), buf_slice(&after)));
    buf_free(&before);
    buf_free(&rewritten);
    buf_free(&after);
    return 0;
}

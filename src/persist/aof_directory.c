#include "persist/aof_directory.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/rehearsal.h"
#include "base/words.h"
#include "config/settings.h"
#include "os/file.h"
#include "rdb/input.h"

/* A line is pairs of a name and a value. The value has a NUL after it; it is "" if the name is not there. */
static slice value_of(const word_list *words, const char *name) {
    for (size_t i = 0; i < words->count; i += 2) {
        if (slice_is(words->items[i], name)) return words->items[i + 1];
    }
    return SLICE("");
}

static void add_part(aof_parts *parts, slice directory, slice name, bool first) {
    buf path = {0};
    buf_add_slice(&path, directory);
    buf_add_slice(&path, name);
    parts->paths = (char **)mem_realloc_array((void *)parts->paths, parts->count + 1, sizeof *parts->paths);
    size_t at = parts->count++;
    for (; first && at > 0; at--) parts->paths[at] = parts->paths[at - 1];
    parts->paths[at] = slice_dup(buf_slice(&path));
    buf_free(&path);
}

/* Returns NULL or what is wrong with the line. */
static const char *read_line(aof_parts *parts, const word_list *words, slice directory, bool *has_base) {
    if (words->count % 2) return "a name has no value";
    slice name = value_of(words, "file"), type = value_of(words, "type");
    if (!name.len || strlen(name.ptr) != name.len || strchr(name.ptr, '/')) return "it names no file in the directory";
    bool base = slice_is(type, "b");
    if (base && *has_base) return "it names a second base file";
    *has_base |= base;
    if (base || slice_is(type, "i")) {
        add_part(parts, directory, name, base);
    } else if (!slice_is(type, "h")) {
        return "its type is unknown";
    }
    return NULL;
}

static void read_lines(aof_parts *parts, slice text, slice directory, buf *problem) {
    word_list words = {0};
    bool has_base = false;
    for (size_t number = 1; text.len && !problem->len; number++) {
        const char *end = memchr(text.ptr, '\n', text.len), *cause = NULL;
        slice line = {text.ptr, end ? (size_t)(end - text.ptr) + 1 : text.len};
        text = slice_from(text, line.len);
        if (line.ptr[0] == '#') continue;
        if (!words_split(&words, line)) {
            cause = "its quotes are unbalanced";
        } else if (words.count) {
            cause = read_line(parts, &words, directory, &has_base);
        }
        if (cause) buf_printf(problem, "line %zu: %s", number, cause);
    }
    if (!problem->len && !parts->count) buf_add_text(problem, "it lists no files");
    words_free(&words);
}

bool aof_parts_read(aof_parts *parts, const char *manifest_path, buf *problem) {
    rdb_in in;
    int error = rdb_in_open(&in, manifest_path);
    if (error) {
        buf_add_text(problem, strerror(error));
        return false;
    }
    const char *slash = strrchr(manifest_path, '/');
    slice text = rdb_read_bytes(&in, in.size);
    if (in.failed) buf_add_text(problem, in.problem);
    read_lines(parts, text, (slice){manifest_path, slash ? (size_t)(slash - manifest_path) + 1 : 0}, problem);
    rdb_in_close(&in);
    return !problem->len;
}

void aof_parts_free(aof_parts *parts) {
    while (parts->count) mem_free(parts->paths[--parts->count]);
    mem_free((void *)parts->paths);
    parts->paths = NULL;
}

bool aof_directory_exists(void) {
    DIR *directory = opendir(settings.appenddirname);
    if (!directory) return errno == EACCES; /* it may well hold the data */
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(directory));) {
        found = slice_starts_with(slice_of(entry->d_name), slice_of(settings.appendfilename));
    }
    closedir(directory);
    return found;
}

const char *aof_directory_manifest(buf *path) {
    buf_printf(path, "%s/%s.manifest", settings.appenddirname, settings.appendfilename);
    return buf_text(path);
}

bool aof_directory_retire(void) {
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s.converted", settings.appenddirname);
    for (int number = 2; access(name, F_OK) == 0; number++) {
        snprintf(name, sizeof name, "%s.converted.%d", settings.appenddirname, number);
    }
    int error = rehearsing ? rehearse_naming(name) : 0;
    if (!rehearsing) error = rename(settings.appenddirname, name) == 0 ? file_sync_name(name) : errno;
    if (error) {
        log_warning("Can't rename %s to %s: %s", settings.appenddirname, name, strerror(error));
    } else {
        log_warning("%s takes the place of %s, which is now %s and may be deleted", settings.appendfilename,
                    settings.appenddirname, name);
    }
    return !error;
}

#include "script/header.h"

#include "base/words.h"

const char *const script_flag_names[SCRIPT_FLAG_COUNT] = {"no-writes", "allow-oom", "allow-stale", "no-cluster",
                                                          "allow-cross-slot-keys"};

unsigned script_flag_find(slice name, bool any_case) {
    for (unsigned i = 0; i < SCRIPT_FLAG_COUNT; i++) {
        const char *known = script_flag_names[i];
        if (any_case ? slice_is(name, known) : slice_equal(name, slice_of(known))) return 1U << i;
    }
    return 0;
}

bool script_name_is_valid(slice name) {
    for (size_t i = 0; i < name.len; i++) {
        char c = ascii_lower(name.ptr[i]);
        if (c != '_' && (c < 'a' || c > 'z') && (c < '0' || c > '9')) return false;
    }
    return name.len > 0;
}

/* Without its newline. `ptr` is NULL if it has none. */
static slice first_line(slice source) {
    const char *end = memchr(source.ptr, '\n', source.len);
    return end ? (slice){source.ptr, (size_t)(end - source.ptr)} : (slice){NULL, 0};
}

slice header_skip(slice source) { return slice_from(source, first_line(source).len); }

static bool refuse(buf *problem, const char *text, slice word) {
    buf_printf(problem, "ERR %s%.*s", text, SLICE_ARGS(word));
    return false;
}

static bool read_flag_list(slice list, unsigned *flags, buf *problem) {
    for (bool more = list.len > 0; more;) {
        const char *comma = memchr(list.ptr, ',', list.len);
        slice name = {list.ptr, comma ? (size_t)(comma - list.ptr) : list.len};
        unsigned flag = script_flag_find(name, false);
        if (!flag) return refuse(problem, "Unexpected flag in script shebang: ", name);
        *flags |= flag;
        more = comma != NULL;
        list = slice_from(list, name.len + more);
    }
    return true;
}

static bool read_script_words(const word_list *words, unsigned *flags, buf *problem) {
    if (!slice_equal(words->items[0], SLICE("#!lua"))) {
        return refuse(problem, "Unexpected engine in script shebang: ", words->items[0]);
    }
    for (size_t i = 1; i < words->count; i++) {
        slice word = words->items[i];
        if (!slice_starts_with(word, SLICE("flags="))) return refuse(problem, "Unknown lua shebang option: ", word);
        if (!read_flag_list(slice_from(word, strlen("flags=")), flags, problem)) return false;
    }
    return true;
}

bool header_read_script(slice source, unsigned *flags, buf *problem) {
    slice line = first_line(source);
    *flags = 0;
    if (!line.ptr) return refuse(problem, "Invalid script shebang", SLICE(""));
    word_list words = {0};
    bool sound = words_split(&words, line) && words.count > 0
                     ? read_script_words(&words, flags, problem)
                     : refuse(problem, "Invalid engine in script shebang", SLICE(""));
    words_free(&words);
    return sound;
}

static bool read_library_words(const word_list *words, buf *name, buf *problem) {
    const size_t prefix = strlen("name=");
    slice given = {NULL, 0}, engine = slice_from(words->items[0], strlen("#!"));
    for (size_t i = 1; i < words->count; i++) {
        slice word = words->items[i];
        if (word.len < prefix || !slice_is((slice){word.ptr, prefix}, "name=")) {
            return refuse(problem, "Invalid metadata value given: ", word);
        }
        if (given.ptr)
            return refuse(problem, "Invalid metadata value, name argument was given multiple times", SLICE(""));
        given = slice_from(word, prefix);
    }
    if (!given.ptr) return refuse(problem, "Library name was not given", SLICE(""));
    if (!script_name_is_valid(given)) return refuse(problem, ERR_SCRIPT_NAME, SLICE(""));
    if (!slice_is(engine, "lua")) {
        buf_printf(problem, "ERR Engine '%.*s' not found", SLICE_ARGS(engine));
        return false;
    }
    name->len = 0;
    buf_add_slice(name, given);
    return true;
}

bool header_read_library(slice source, buf *name, buf *problem) {
    if (!header_is_present(source)) return refuse(problem, "Missing library metadata", SLICE(""));
    slice line = first_line(source);
    word_list words = {0};
    bool sound = line.ptr && words_split(&words, line) && words.count > 0
                     ? read_library_words(&words, name, problem)
                     : refuse(problem, "Invalid library metadata", SLICE(""));
    words_free(&words);
    return sound;
}

/* Settings whose value has several words: bind, replicaof, save and client-output-buffer-limit. */
#include <inttypes.h>

#include "base/mem.h"
#include "base/num.h"
#include "config/setting.h"

enum { LARGEST_PORT = 65535, WORDS_PER_LIMIT = 4 };

/* Splits CONFIG SET's one argument for a `store` that takes words. */
static bool set_from_words(slice value, bool (*store)(const slice *words, size_t count)) {
    word_list words = {0};
    bool stored = words_split(&words, value) && store(words.items, words.count);
    words_free(&words);
    return stored;
}

/* Appends a space and the word, in quotes only if it needs them. */
static void add_word(buf *line, const char *word) {
    buf_add_char(line, ' ');
    words_quote_if_needed(line, slice_of(word));
}

static bool store_bind(const slice *words, size_t count) {
    if (count > MAX_BIND_ADDRESSES) return false;
    for (size_t i = 0; i < settings.bind_count; i++) mem_free(settings.bind[i]);
    for (size_t i = 0; i < count; i++) settings.bind[i] = slice_dup(words[i]);
    settings.bind_count = count;
    return true;
}

static bool read_bind(const setting *row, directive *line) {
    (void)row;
    for (size_t i = 0; i < line->count; i++) {
        if (line->words[i].ptr[0] == '#') return directive_refuse(line, "A comment must stand on a line of its own");
        if (strchr(line->words[i].ptr, ','))
            return directive_refuse(line, "Addresses are separated by spaces, not commas");
    }
    return store_bind(line->words, line->count) || directive_refuse(line, "Too many bind addresses specified");
}

static bool set_bind(const setting *row, slice value, buf *problem) {
    (void)row, (void)problem;
    return set_from_words(value, store_bind);
}

static void get_bind(const setting *row, buf *value) {
    (void)row;
    for (size_t i = 0; i < settings.bind_count; i++) buf_printf(value, "%s%s", i ? " " : "", settings.bind[i]);
}

static void write_bind(const setting *row, buf *lines) {
    if (settings.bind_count == 0) return;
    buf_add_text(lines, row->name);
    for (size_t i = 0; i < settings.bind_count; i++) add_word(lines, settings.bind[i]);
    buf_add_char(lines, '\n');
}

void config_set_master(slice host, int64_t port) {
    char *copy = slice_dup(host);
    mem_free(settings.master_host);
    settings.master_host = copy;
    settings.master_port = port;
}

static bool read_master(const setting *row, directive *line) {
    (void)row;
    if (slice_is(line->words[0], "no") && slice_is(line->words[1], "one")) {
        directive_doubt(line, "Redis 5.0 would take 'no' for the master's host name");
        config_set_master(SLICE(""), 0);
        return true;
    }
    int64_t port;
    if (!directive_integer(line, line->words[1], 0, &port)) return false;
    if (port < 0 || port > LARGEST_PORT) return directive_refuse(line, "Invalid master port");
    config_set_master(line->words[0], port);
    return true;
}

/* Only the default comes this way: REPLICAOF is the way to change it. */
static bool set_master(const setting *row, slice value, buf *problem) {
    (void)row, (void)problem;
    config_set_master(value, 0);
    return true;
}

static void get_master(const setting *row, buf *value) {
    (void)row;
    if (*settings.master_host) buf_printf(value, "%s %" PRId64, settings.master_host, settings.master_port);
}

static void write_master(const setting *row, buf *lines) {
    if (settings.cluster_enabled) return; /* nodes.conf names the master */
    if (!*settings.master_host) {
        if (row->in_included_file) buf_add_text(lines, "replicaof no one\n");
        return;
    }
    buf_add_text(lines, "replicaof");
    add_word(lines, settings.master_host);
    buf_printf(lines, " %" PRId64 "\n", settings.master_port);
}

static bool is_valid_point(save_point point) { return point.seconds >= 1 && point.changes >= 0; }

static void add_save_point(save_point point) {
    settings.save = mem_realloc_array(settings.save, settings.save_count + 1, sizeof point);
    settings.save[settings.save_count++] = point;
}

static bool parse_save_point(const slice *pair, save_point *point) {
    return num_parse_i64(pair[0], &point->seconds) && num_parse_i64(pair[1], &point->changes) && is_valid_point(*point);
}

static bool add_save_points(const slice *words, size_t count) {
    size_t count_before = settings.save_count;
    save_point point;
    for (size_t i = 0; i < count; i += 2) {
        if (i + 1 == count || !parse_save_point(&words[i], &point)) {
            settings.save_count = count_before;
            return false;
        }
        add_save_point(point);
    }
    return true;
}

static bool replace_save_points(const slice *words, size_t count) {
    size_t old_count = settings.save_count;
    if (!add_save_points(words, count)) return false;
    settings.save_count -= old_count;
    if (old_count) memmove(settings.save, settings.save + old_count, settings.save_count * sizeof *settings.save);
    return true;
}

/* 5.0 starts on a line with a comment after it, so here alone one is allowed. */
static bool read_save(const setting *row, directive *line) {
    (void)row;
    size_t count = 0;
    while (count < line->count && line->words[count].ptr[0] != '#') count++;
    if (count == 1 && line->words[0].len == 0) {
        settings.save_count = 0;
        return true;
    }
    if (count == 0 || count % 2 != 0) {
        return directive_refuse(line, "Invalid save parameters: give pairs of SECONDS CHANGES, or \"\" for none");
    }
    for (size_t i = 0; i < count; i += 2) {
        save_point point;
        if (!directive_integer(line, line->words[i], SECOND, &point.seconds) ||
            !directive_integer(line, line->words[i + 1], 0, &point.changes)) {
            return false;
        }
        if (!is_valid_point(point)) return directive_refuse(line, "Invalid save parameters");
        add_save_point(point);
    }
    return true;
}

static bool set_save(const setting *row, slice value, buf *problem) {
    (void)row;
    if (set_from_words(value, replace_save_points)) return true;
    buf_add_text(problem, "Invalid save parameters");
    return false;
}

static void get_save(const setting *row, buf *value) {
    (void)row;
    for (size_t i = 0; i < settings.save_count; i++) {
        buf_printf(value, "%s%" PRId64 " %" PRId64, i ? " " : "", settings.save[i].seconds, settings.save[i].changes);
    }
}

static void write_save(const setting *row, buf *lines) {
    if (row->in_included_file || settings.save_count == 0) buf_add_text(lines, "save \"\"\n");
    for (size_t i = 0; i < settings.save_count; i++) {
        buf_printf(lines, "save %" PRId64 " %" PRId64 "\n", settings.save[i].seconds, settings.save[i].changes);
    }
}

static const char *const class_names[CLIENT_CLASS_COUNT] = {"normal", "replica", "pubsub"};

/* CLIENT_CLASS_COUNT if there is no such class. */
static client_class find_class(slice name) {
    if (slice_is(name, "slave")) return CLASS_REPLICA;
    client_class group = CLASS_NORMAL;
    while (group < CLIENT_CLASS_COUNT && !slice_is(name, class_names[group])) group++;
    return group;
}

static bool read_output_limit(directive *line, const slice *words) {
    client_class group = find_class(words[0]);
    if (group == CLIENT_CLASS_COUNT) {
        return directive_refuse(line, "Unrecognized client limit class: the classes are normal, replica and pubsub");
    }
    output_limit limit;
    if (!directive_size(line, words[1], &limit.hard_bytes) || !directive_size(line, words[2], &limit.soft_bytes) ||
        !directive_integer(line, words[3], SECOND, &limit.soft_seconds)) {
        return false;
    }
    if (limit.soft_seconds < 0) return directive_refuse(line, "Negative number of seconds in soft limit is invalid");
    if (limit.hard_bytes < 0 || limit.soft_bytes < 0) directive_doubt(line, "a negative size means no limit");
    limit.hard_bytes = max_i64(limit.hard_bytes, 0);
    limit.soft_bytes = max_i64(limit.soft_bytes, 0);
    settings.client_output_buffer_limit[group] = limit;
    return true;
}

static bool read_output_limits(const setting *row, directive *line) {
    (void)row;
    if (line->count % WORDS_PER_LIMIT != 0) {
        return directive_refuse(
            line,
            "Bad directive or wrong number of arguments: a limit is CLASS HARD SOFT SECONDS, with no comment after it");
    }
    for (size_t i = 0; i < line->count; i += WORDS_PER_LIMIT) {
        if (!read_output_limit(line, line->words + i)) return false;
    }
    return true;
}

/* Returns NULL, or the cause. */
static const char *store_output_limits(const slice *words, size_t count) {
    output_limit limits[CLIENT_CLASS_COUNT];
    memcpy(limits, settings.client_output_buffer_limit, sizeof limits);
    if (count % WORDS_PER_LIMIT != 0) return "Wrong number of arguments in buffer limit configuration.";
    for (size_t i = 0; i < count; i += WORDS_PER_LIMIT) {
        client_class group = find_class(words[i]);
        if (group == CLIENT_CLASS_COUNT) return "Invalid client class specified in buffer limit configuration.";
        output_limit *limit = &limits[group];
        if (!size_parse_whole(words[i + 1], &limit->hard_bytes) ||
            !size_parse_whole(words[i + 2], &limit->soft_bytes) || !num_parse_i64(words[i + 3], &limit->soft_seconds) ||
            limit->soft_seconds < 0) {
            return "Error in hard, soft or soft_seconds setting in buffer limit configuration.";
        }
    }
    memcpy(settings.client_output_buffer_limit, limits, sizeof limits);
    return NULL;
}

static bool set_output_limits(const setting *row, slice value, buf *problem) {
    (void)row;
    word_list words = {0};
    const char *cause =
        words_split(&words, value) ? store_output_limits(words.items, words.count) : "Unbalanced quotes";
    words_free(&words);
    if (cause) buf_add_text(problem, cause);
    return !cause;
}

static void get_output_limits(const setting *row, buf *value) {
    (void)row;
    for (size_t group = 0; group < CLIENT_CLASS_COUNT; group++) {
        const output_limit *limit = &settings.client_output_buffer_limit[group];
        buf_printf(value, "%s%s %" PRId64 " %" PRId64 " %" PRId64, group ? " " : "",
                   group == CLASS_REPLICA ? "slave" : class_names[group], limit->hard_bytes, limit->soft_bytes,
                   limit->soft_seconds);
    }
}

static void write_output_limits(const setting *row, buf *lines) {
    for (size_t group = 0; group < CLIENT_CLASS_COUNT; group++) {
        const output_limit *limit = &settings.client_output_buffer_limit[group];
        buf_printf(lines, "%s %s ", row->name, class_names[group]);
        size_format(lines, limit->hard_bytes);
        buf_add_char(lines, ' ');
        size_format(lines, limit->soft_bytes);
        buf_printf(lines, " %" PRId64 "\n", limit->soft_seconds);
    }
}

/* Words that are kept as one text. */
static bool read_word_list(const setting *row, directive *line) {
    buf text = {0};
    for (size_t i = 0; i < line->count; i++) buf_printf(&text, "%s%s", i ? " " : "", line->words[i].ptr);
    bool stored = kind_text.set(row, buf_slice(&text), &line->refusal);
    buf_free(&text);
    return stored;
}

static bool set_word_list(const setting *row, slice value, buf *problem) { return kind_text.set(row, value, problem); }
static void get_word_list(const setting *row, buf *value) { kind_text.get(row, value); }
static void write_word_list(const setting *row, buf *lines) { kind_text.write(row, lines); }

const setting_kind kind_bind = {1, SIZE_MAX, read_bind, set_bind, get_bind, write_bind};
const setting_kind kind_master = {2, 2, read_master, set_master, get_master, write_master};
const setting_kind kind_save = {0, SIZE_MAX, read_save, set_save, get_save, write_save};
const setting_kind kind_output_limits = {WORDS_PER_LIMIT,   SIZE_MAX,          read_output_limits,
                                         set_output_limits, get_output_limits, write_output_limits};
const setting_kind kind_word_list = {1, SIZE_MAX, read_word_list, set_word_list, get_word_list, write_word_list};

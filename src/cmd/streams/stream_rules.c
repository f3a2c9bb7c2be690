#include "cmd/streams/stream_rules.h"

#include "base/checked.h"
#include "base/glob.h"
#include "base/mem.h"
#include "base/num.h"
#include "base/words.h"
#include "config/config.h"
#include "config/setting.h"

rule_book stream_rules = {.generation = 1};

static void (*on_change)(void);

/* Each stores the value of a word, or returns what was expected instead. */
typedef const char *value_parser(slice word, void *value);

static const char *parse_no(slice word, void *value) {
    if (!slice_is(word, "yes") && !slice_is(word, "no")) return "yes or no";
    *(bool *)value = slice_is(word, "no");
    return NULL;
}

static const char *parse_count(slice word, void *value) {
    int64_t *count = value;
    return num_parse_i64(word, count) && *count > 0 ? NULL : "a positive integer";
}

static const char *parse_size(slice word, void *value) {
    int64_t *bytes = value;
    return config_parse_bytes(word, bytes) && *bytes > 0 ? NULL : "a positive size, such as 64mb";
}

static const char *parse_duration(slice word, void *value) {
    static const struct {
        const char *name;
        int64_t ms;
    } units[] = {{"ms", 1}, {"s", 1000}, {"m", 60000}, {"h", 3600000}, {"d", 86400000}};

    size_t digits = 0;
    while (digits < word.len && word.ptr[digits] >= '0' && word.ptr[digits] <= '9') digits++;
    uint64_t number;
    if (num_parse_u64((slice){word.ptr, digits}, &number) && number > 0) {
        for (size_t i = 0; i < countof(units); i++) {
            if (slice_is(slice_from(word, digits), units[i].name) && checked_mul(number, units[i].ms, (int64_t *)value))
                return NULL;
        }
    }
    return "a positive duration with its unit (ms, s, m, h or d)";
}

static const char *parse_suffix(slice word, void *value) {
    *(slice *)value = word;
    return word.len ? NULL : "a suffix that is not empty";
}

typedef struct {
    const char *name;
    value_parser *parse;
    size_t offset;
} rule_option;

typedef struct {
    const char *setting;
    size_t pattern_count;
    rule_list *rules;
    rule_option options[4];
} rule_kind;

static const rule_kind stream_kind = {"stream-policy",
                                      1,
                                      &stream_rules.for_streams,
                                      {{"trim-unacked", parse_no, offsetof(stream_rule, spare_unacked)},
                                       {"refuse-above", parse_count, offsetof(stream_rule, refuse_above)},
                                       {"max-age", parse_duration, offsetof(stream_rule, max_age)},
                                       {"max-bytes", parse_size, offsetof(stream_rule, max_bytes)}}};

static const rule_kind group_kind = {"stream-group-policy",
                                     2,
                                     &stream_rules.for_groups,
                                     {{"redeliver-after", parse_duration, offsetof(stream_rule, redeliver_after)},
                                      {"max-deliveries", parse_count, offsetof(stream_rule, max_deliveries)},
                                      {"dead-letter", parse_suffix, offsetof(stream_rule, dead_suffix)},
                                      {"consumer-ttl", parse_duration, offsetof(stream_rule, consumer_ttl)}}};

static bool refuse(buf *problem, const char *cause, slice word) {
    buf_printf(problem, "%s '%.*s'", cause, SLICE_ARGS(word));
    return false;
}

static bool parse_options(const rule_kind *kind, stream_rule *rule, buf *problem) {
    const slice *words = rule->words;
    size_t count = rule->word_count;
    if (count <= kind->pattern_count) return refuse(problem, "the rule has no option after", words[count - 1]);

    bool given[countof(kind->options)] = {false};
    for (size_t at = kind->pattern_count; at < count; at += 2) {
        size_t i = 0;
        while (i < countof(given) && !slice_is(words[at], kind->options[i].name)) i++;
        if (i == countof(given)) return refuse(problem, "unknown option", words[at]);
        if (given[i]) return refuse(problem, "repeated option", words[at]);
        if (at + 1 == count) return refuse(problem, "no value after", words[at]);
        given[i] = true;

        const rule_option *option = &kind->options[i];
        const char *expected = option->parse(words[at + 1], (char *)rule + option->offset);
        if (expected) {
            buf_printf(problem, "%s needs %s,", option->name, expected);
            return refuse(problem, " not", words[at + 1]);
        }
    }
    if (rule->max_deliveries && !rule->dead_suffix.len) rule->dead_suffix = SLICE(":dead");
    return true;
}

static bool append_rule(const rule_kind *kind, rule_list *list, const slice *words, size_t count, buf *problem) {
    stream_rule rule = {.words = slices_dup(words, count), .word_count = count};
    if (!parse_options(kind, &rule, problem)) {
        mem_free(rule.words);
        return false;
    }
    list->items = mem_realloc_array(list->items, list->count + 1, sizeof rule);
    list->items[list->count++] = rule;
    return true;
}

static void truncate_rules(rule_list *list, size_t count) {
    while (list->count > count) mem_free(list->items[--list->count].words);
    if (count) return;
    mem_free(list->items);
    list->items = NULL;
}

/* The length of the first rule: up to a semicolon that is outside quotes. */
static size_t rule_length(slice text) {
    char quote = 0;
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        if (!quote) {
            if (c == ';') return i;
            if (c == '"' || c == '\'') quote = c;
        } else if (c == quote) {
            quote = 0;
        } else if (c == '\\' && i + 1 < text.len && (quote == '"' || text.ptr[i + 1] == '\'')) {
            i++;
        }
    }
    return text.len;
}

/* Appends all of "RULE; RULE", or none. */
static bool append_rules(const rule_kind *kind, rule_list *list, slice text, buf *problem) {
    size_t before = list->count;
    word_list words = {0};
    bool ok = true;
    while (ok && text.len) {
        slice line = {text.ptr, rule_length(text)};
        text = slice_from(text, min_size(line.len + 1, text.len));
        if (!words_split(&words, line)) {
            ok = refuse(problem, "unbalanced quotes in", line);
        } else if (words.count) {
            ok = append_rule(kind, list, words.items, words.count, problem);
        }
    }
    words_free(&words);
    if (!ok) truncate_rules(list, before);
    return ok;
}

static bool has_timed_rule(const rule_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        const stream_rule *rule = &list->items[i];
        if (rule->max_age || rule->max_bytes || rule->consumer_ttl) return true;
    }
    return false;
}

void stream_rules_void_memos(void) {
    if (++stream_rules.generation == 0) stream_rules.generation = 1;
}

static void rules_changed(void) {
    stream_rules_void_memos();
    stream_rules.any_timed = has_timed_rule(&stream_rules.for_streams) || has_timed_rule(&stream_rules.for_groups);
    on_change();
}

/* No rule is a single word, so such a line is a quoted list, as CONFIG SET takes it. */
static bool add_line(const rule_kind *kind, const slice *words, size_t count, buf *problem) {
    if (count == 0) {
        buf_add_text(problem, "a rule needs a pattern and an option");
        return false;
    }
    bool ok = count == 1 ? append_rules(kind, kind->rules, words[0], problem)
                         : append_rule(kind, kind->rules, words, count, problem);
    if (ok) rules_changed();
    return ok;
}

static bool replace_rules(const rule_kind *kind, slice text, buf *problem) {
    rule_list fresh = {0};
    if (!append_rules(kind, &fresh, text, problem)) return false;
    truncate_rules(kind->rules, 0);
    *kind->rules = fresh;
    rules_changed();
    return true;
}

static bool needs_quotes(slice word) {
    for (size_t i = 0; i < word.len; i++) {
        unsigned char c = (unsigned char)word.ptr[i];
        if (c <= ' ' || c > '~' || strchr("\"'\\;", c)) return true;
    }
    return word.len == 0;
}

static void format_rule(const stream_rule *rule, buf *out) {
    for (size_t i = 0; i < rule->word_count; i++) {
        if (i) buf_add_char(out, ' ');
        if (needs_quotes(rule->words[i])) {
            words_quote(out, rule->words[i]);
        } else {
            buf_add_slice(out, rule->words[i]);
        }
    }
}

static void format_list(const rule_kind *kind, buf *out) {
    for (size_t i = 0; i < kind->rules->count; i++) {
        if (i) buf_add_text(out, "; ");
        format_rule(&kind->rules->items[i], out);
    }
}

static void format_lines(const rule_kind *kind, buf *out) {
    for (size_t i = 0; i < kind->rules->count; i++) {
        buf_printf(out, "%s ", kind->setting);
        format_rule(&kind->rules->items[i], out);
        buf_add_char(out, '\n');
    }
}

#define DEFINE_SETTING(kind)                                                                                           \
    static bool kind##_add(const slice *words, size_t count, buf *problem) {                                           \
        return add_line(&(kind), words, count, problem);                                                               \
    }                                                                                                                  \
    static bool kind##_set(slice value, buf *problem) { return replace_rules(&(kind), value, problem); }               \
    static void kind##_get(buf *value) { format_list(&(kind), value); }                                                \
    static void kind##_rewrite(buf *lines) { format_lines(&(kind), lines); }                                           \
    static custom_setting kind##_setting = {kind##_add, kind##_set, kind##_get, kind##_rewrite};

DEFINE_SETTING(stream_kind)
DEFINE_SETTING(group_kind)

void stream_rules_setup(void (*changed)(void)) {
    on_change = changed;
    static setting rows[] = {
        {NULL, SETTING_CUSTOM(&stream_kind_setting)}, {NULL, SETTING_CUSTOM(&group_kind_setting)}, {0}};
    rows[0].name = stream_kind.setting;
    rows[1].name = group_kind.setting;
    config_add_settings(rows);
}

/* So that a rule for `orders:*` cannot erase `orders:1:dead`. */
static bool shields_dead_letters(slice key, slice pattern) {
    for (size_t i = 0; i < stream_rules.for_groups.count; i++) {
        slice suffix = stream_rules.for_groups.items[i].dead_suffix;
        if (suffix.len && slice_ends_with(key, suffix) && !slice_ends_with(pattern, suffix)) return true;
    }
    return false;
}

void stream_rules_match(stream_policy_memo *memo, slice key, const slice *group) {
    const rule_list *list = group ? &stream_rules.for_groups : &stream_rules.for_streams;
    *memo = (stream_policy_memo){.generation = stream_rules.generation, .rule = -1};
    for (size_t i = 0; i < list->count && memo->rule < 0; i++) {
        const slice *patterns = list->items[i].words;
        bool matches = glob_match(patterns[0], key) && (!group || glob_match(patterns[1], *group));
        if (matches && !shields_dead_letters(key, patterns[0])) memo->rule = (int32_t)i;
    }
}

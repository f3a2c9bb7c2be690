#include "broker/rule_grammar.h"

#include "base/mem.h"
#include "base/words.h"
#include "config/config.h"
#include "stream/job_fields.h"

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
    int64_t *ms = value;
    return job_parse_duration(word, ms) && *ms > 0 ? NULL : "a positive duration with its unit (ms, s, m, h or d)";
}

static const char *parse_field(slice word, void *value) {
    *(slice *)value = word;
    return word.len ? NULL : "a field name that is not empty";
}

static const char *parse_suffix(slice word, void *value) {
    *(slice *)value = word;
    return word.len ? NULL : "a suffix that is not empty";
}

typedef struct rule_option {
    const char *name;
    value_parser *parse;
    size_t offset;
} rule_option;

#define OPTION(name, parse, field)                                                                                     \
    { name, parse, offsetof(stream_rule, field) }

enum { TRIM_UNACKED };

static const rule_option stream_options[] = {
    [TRIM_UNACKED] = OPTION("trim-unacked", parse_no, spare_unacked),
    OPTION("refuse-above", parse_count, refuse_above),
    OPTION("max-age", parse_duration, max_age),
    OPTION("max-bytes", parse_size, max_bytes),
    OPTION("due-field", parse_field, due_field),
};

static const rule_option group_options[] = {
    OPTION("redeliver-after", parse_duration, redeliver_after),
    OPTION("max-deliveries", parse_count, max_deliveries),
    OPTION("dead-letter", parse_suffix, dead_suffix),
    OPTION("consumer-ttl", parse_duration, consumer_ttl),
    OPTION("order-by", parse_field, order_field),
    OPTION("retry-after", parse_duration, retry_after),
    OPTION("retry-max", parse_duration, retry_max),
    OPTION("redeliver-on-close", parse_duration, redeliver_on_close),
    OPTION("max-pending", parse_count, max_pending),
};

const rule_kind rule_kinds[RULE_KINDS] = {
    {"stream-policy", &stream_rules.for_streams, 1, stream_options, countof(stream_options)},
    {"stream-group-policy", &stream_rules.for_groups, 2, group_options, countof(group_options)},
};

static bool refuse(buf *problem, const char *cause, slice word) {
    buf_printf(problem, "%s '%.*s'", cause, SLICE_ARGS(word));
    return false;
}

static bool parse_options(const rule_kind *kind, stream_rule *rule, buf *problem) {
    const slice *words = rule->words;
    size_t count = rule->word_count;
    if (count <= kind->pattern_count) return refuse(problem, "the rule has no option after", words[count - 1]);

    uint32_t given = 0;
    for (size_t at = kind->pattern_count; at < count; at += 2) {
        size_t i = 0;
        while (i < kind->option_count && !slice_is(words[at], kind->options[i].name)) i++;
        if (i == kind->option_count) return refuse(problem, "unknown option", words[at]);
        if (given & 1U << i) return refuse(problem, "repeated option", words[at]);
        if (at + 1 == count) return refuse(problem, "no value after", words[at]);
        given |= 1U << i;

        const rule_option *option = &kind->options[i];
        const char *expected = option->parse(words[at + 1], (char *)rule + option->offset);
        if (expected) {
            buf_printf(problem, "%s needs %s,", option->name, expected);
            return refuse(problem, " not", words[at + 1]);
        }
    }
    if (rule->due_field.len && !(given & 1U << TRIM_UNACKED)) rule->spare_unacked = true;
    if (rule->max_deliveries && !rule->dead_suffix.len) rule->dead_suffix = SLICE(":dead");
    return true;
}

bool rules_append(const rule_kind *kind, rule_list *list, const slice *words, size_t count, buf *problem) {
    stream_rule rule = {.words = slices_dup(words, count), .word_count = count};
    if (!parse_options(kind, &rule, problem)) {
        mem_free(rule.words);
        return false;
    }
    list->items = mem_realloc_array(list->items, list->count + 1, sizeof rule);
    list->items[list->count++] = rule;
    return true;
}

void rules_truncate(rule_list *list, size_t count) {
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

bool rules_append_text(const rule_kind *kind, rule_list *list, slice text, buf *problem) {
    size_t before = list->count;
    word_list words = {0};
    bool ok = true;
    while (ok && text.len) {
        slice line = {text.ptr, rule_length(text)};
        text = slice_from(text, min_size(line.len + 1, text.len));
        if (!words_split(&words, line)) {
            ok = refuse(problem, "unbalanced quotes in", line);
        } else if (words.count) {
            ok = rules_append(kind, list, words.items, words.count, problem);
        }
    }
    words_free(&words);
    if (!ok) rules_truncate(list, before);
    return ok;
}

static bool needs_quotes(slice word) {
    for (size_t i = 0; i < word.len; i++) {
        unsigned char c = (unsigned char)word.ptr[i];
        if (c <= ' ' || c > '~' || strchr("\"'\\;", c)) return true;
    }
    return word.len == 0;
}

void rule_format(const stream_rule *rule, buf *out) {
    for (size_t i = 0; i < rule->word_count; i++) {
        if (i) buf_add_char(out, ' ');
        if (needs_quotes(rule->words[i])) {
            words_quote(out, rule->words[i]);
        } else {
            buf_add_slice(out, rule->words[i]);
        }
    }
}

void rules_format(const rule_list *list, buf *out) {
    for (size_t i = 0; i < list->count; i++) {
        if (i) buf_add_text(out, "; ");
        rule_format(&list->items[i], out);
    }
}

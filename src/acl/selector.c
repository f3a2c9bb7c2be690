#include "acl/selector.h"

#include "base/glob.h"
#include "base/mem.h"

#define UNKNOWN_NAME "Unknown command or category name in ACL"

typedef struct command_rule {
    char *subject;         /* in lower case: "@read", "get", "config|get", "select|0" */
    category_set category; /* 0 for a command */
    size_t argument_at;    /* where the first argument starts in `subject`, or 0 */
    bool allows;
} command_rule;

enum { VERDICT_UNKNOWN, VERDICT_ALLOWED, VERDICT_DENIED };

bool acl_is_one_word(slice text) {
    for (size_t i = 0; i < text.len; i++) {
        if (strchr(" \t\n\v\f\r", text.ptr[i])) return false; /* which also finds NUL */
    }
    return true;
}

static void clear_patterns(acl_patterns *list, bool all) {
    for (size_t i = 0; i < list->count; i++) mem_free(list->items[i].text);
    mem_free(list->items);
    *list = (acl_patterns){.all = all};
}

static slice text_of(const acl_pattern *p) { return (slice){p->text, p->len}; }

static const acl_pattern *add_pattern(acl_patterns *list, slice text, unsigned access) {
    for (size_t i = 0; i < list->count; i++) {
        if (!slice_equal(text_of(&list->items[i]), text)) continue;
        list->items[i].access |= access;
        return &list->items[i];
    }
    char *copy = slice_dup(text);
    bool is_prefix = slice_ends_with(text, SLICE("*")) && strcspn(copy, "*?[\\") == text.len - 1;
    list->items = mem_realloc_array(list->items, list->count + 1, sizeof *list->items);
    list->items[list->count] = (acl_pattern){copy, text.len, access, is_prefix};
    return &list->items[list->count++];
}

static void forget_verdicts(acl_selector *s) {
    mem_free(s->verdicts);
    s->verdicts = NULL;
    s->verdict_count = 0;
}

static void clear_rules(acl_selector *s, bool all) {
    for (size_t i = 0; i < s->rule_count; i++) mem_free(s->rules[i].subject);
    mem_free(s->rules);
    s->rules = NULL;
    s->rule_count = 0;
    s->starts_with_all = all;
    forget_verdicts(s);
}

/* Whether `name` is that command, or one of its subcommands or first arguments. */
static bool is_within(const char *name, const char *command) {
    size_t len = strlen(command);
    return strncmp(name, command, len) == 0 && (name[len] == '\0' || name[len] == '|');
}

/* Earlier rules that this one overrides are dropped, so that the list cannot grow without end. */
static void add_rule(acl_selector *s, command_rule rule) {
    size_t kept = 0;
    for (size_t i = 0; i < s->rule_count; i++) {
        if (is_within(s->rules[i].subject, rule.subject)) {
            mem_free(s->rules[i].subject);
        } else {
            s->rules[kept++] = s->rules[i];
        }
    }
    s->rules = mem_realloc_array(s->rules, kept + 1, sizeof rule);
    s->rules[kept] = rule;
    s->rule_count = kept + 1;
    forget_verdicts(s);
}

static acl_patterns copy_patterns(const acl_patterns *list) {
    acl_patterns copy = {mem_dup(list->items, list->count * sizeof *list->items), list->count, list->all};
    for (size_t i = 0; i < copy.count; i++) copy.items[i].text = mem_strdup(copy.items[i].text);
    return copy;
}

acl_selector selector_copy(const acl_selector *s) {
    acl_selector copy = {.starts_with_all = s->starts_with_all,
                         .rules = mem_dup(s->rules, s->rule_count * sizeof *s->rules),
                         .rule_count = s->rule_count,
                         .keys = copy_patterns(&s->keys),
                         .channels = copy_patterns(&s->channels)};
    for (size_t i = 0; i < copy.rule_count; i++) copy.rules[i].subject = mem_strdup(copy.rules[i].subject);
    return copy;
}

void selector_free(acl_selector *s) {
    clear_rules(s, false);
    clear_patterns(&s->keys, false);
    clear_patterns(&s->channels, false);
}

static const char *resolve_subject(command_rule *rule, acl_catalog *catalog) {
    slice subject = slice_of(rule->subject);
    if (rule->subject[0] == '@') {
        rule->category = category_find(slice_from(subject, 1));
        return rule->category ? NULL : UNKNOWN_NAME;
    }
    if (catalog(subject) != ACL_NAME_UNKNOWN) return NULL;
    const char *bar = strrchr(rule->subject, '|');
    if (!bar || !rule->allows) return UNKNOWN_NAME;
    rule->argument_at = (size_t)(bar - rule->subject) + 1;
    acl_name_kind before_bar = catalog((slice){subject.ptr, rule->argument_at - 1});
    if (before_bar == ACL_NAME_OF_SUBCOMMAND) return "Allowing first-arg of a subcommand is not supported";
    if (before_bar != ACL_NAME_UNKNOWN && !bar[1]) return ACL_SYNTAX_ERROR;
    return before_bar == ACL_NAME_OF_COMMAND ? NULL : UNKNOWN_NAME;
}

static const char *apply_command_rule(acl_selector *s, slice word, acl_catalog *catalog) {
    command_rule rule = {.subject = slice_dup(slice_from(word, 1)), .allows = word.ptr[0] == '+'};
    for (char *c = rule.subject; *c; c++) *c = ascii_lower(*c);
    const char *problem = resolve_subject(&rule, catalog);
    if (problem) {
        mem_free(rule.subject);
    } else {
        add_rule(s, rule);
    }
    return problem;
}

/* ~pattern, or %R~pattern, %W~pattern or %RW~pattern. */
static const char *apply_key_rule(acl_selector *s, slice word) {
    if (s->keys.all) {
        return "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have any "
               "effect. Try 'resetkeys' to start with an empty list of patterns";
    }
    unsigned access = word.ptr[0] == '~' ? ACL_READ | ACL_WRITE : 0;
    size_t at = word.ptr[0] == '%';
    for (; at < word.len && word.ptr[at] != '~'; at++) {
        char letter = ascii_lower(word.ptr[at]);
        unsigned one = (letter == 'r' ? ACL_READ : 0) | (letter == 'w' ? ACL_WRITE : 0);
        if (!one || (access & one)) return ACL_SYNTAX_ERROR;
        access |= one;
    }
    if (!access) return ACL_SYNTAX_ERROR;
    const acl_pattern *added = add_pattern(&s->keys, slice_from(word, min_size(at + 1, word.len)), access);
    if (added->access == (ACL_READ | ACL_WRITE) && slice_is(text_of(added), "*")) clear_patterns(&s->keys, true);
    return NULL;
}

static const char *apply_channel_rule(acl_selector *s, slice word) {
    if (s->channels.all) {
        return "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does not have any "
               "effect. Try 'resetchannels' to start with an empty list of channels";
    }
    add_pattern(&s->channels, slice_from(word, 1), 0);
    return NULL;
}

static bool apply_sweeping_rule(acl_selector *s, slice rule) {
    bool resets_keys = slice_is(rule, "resetkeys"), resets_channels = slice_is(rule, "resetchannels");
    bool resets_commands = slice_is(rule, "nocommands") || slice_is(rule, "-@all");
    if (resets_keys || slice_is(rule, "allkeys") || slice_is(rule, "~*")) {
        clear_patterns(&s->keys, !resets_keys);
    } else if (resets_channels || slice_is(rule, "allchannels") || slice_is(rule, "&*")) {
        clear_patterns(&s->channels, !resets_channels);
    } else if (resets_commands || slice_is(rule, "allcommands") || slice_is(rule, "+@all")) {
        clear_rules(s, !resets_commands);
    } else {
        return false;
    }
    return true;
}

const char *selector_apply(acl_selector *s, slice rule, acl_catalog *catalog) {
    if (rule.len == 0 || !acl_is_one_word(rule)) return ACL_SYNTAX_ERROR;
    /* Valkey 9.1 writes the first of these for every user. */
    if (slice_is(rule, "alldbs") || apply_sweeping_rule(s, rule)) return NULL;
    if (slice_is(rule, "resetdbs") || slice_starts_with(rule, SLICE("db=")))
        return "Rules for single databases are not supported";
    switch (rule.ptr[0]) {
    case '+':
    case '-': return apply_command_rule(s, rule, catalog);
    case '~':
    case '%': return apply_key_rule(s, rule);
    case '&': return apply_channel_rule(s, rule);
    default: return ACL_SYNTAX_ERROR;
    }
}

/* A verdict that went by the first argument is not kept. */
static NOINLINE bool judge_command(acl_selector *s, const acl_command *command, const slice *first_argument) {
    bool allowed = s->starts_with_all, by_argument = false;
    for (const command_rule *rule = s->rules; rule < s->rules + s->rule_count; rule++) {
        if (rule->argument_at && is_within(rule->subject, command->name)) {
            by_argument = true;
            allowed |= first_argument && slice_is(*first_argument, rule->subject + rule->argument_at);
        } else if ((rule->category & command->categories) || is_within(command->name, rule->subject)) {
            allowed = rule->allows;
        }
    }
    if (by_argument) return allowed;
    if (command->id >= s->verdict_count) {
        s->verdicts = mem_realloc(s->verdicts, command->id + 1);
        memset(s->verdicts + s->verdict_count, VERDICT_UNKNOWN, command->id + 1 - s->verdict_count);
        s->verdict_count = command->id + 1;
    }
    s->verdicts[command->id] = allowed ? VERDICT_ALLOWED : VERDICT_DENIED;
    return allowed;
}

bool selector_allows_command(acl_selector *s, const acl_command *command, const slice *first_argument) {
    if (likely(command->id < s->verdict_count && s->verdicts[command->id] != VERDICT_UNKNOWN)) {
        return s->verdicts[command->id] == VERDICT_ALLOWED;
    }
    return judge_command(s, command, first_argument);
}

static bool matches(const acl_pattern *p, slice name) {
    return p->is_prefix ? slice_starts_with(name, (slice){p->text, p->len - 1}) : glob_match(text_of(p), name);
}

bool selector_allows_key(const acl_selector *s, slice key, unsigned access) {
    for (size_t i = 0; i < s->keys.count; i++) {
        const acl_pattern *p = &s->keys.items[i];
        if ((p->access & access) == access && matches(p, key)) return true;
    }
    return s->keys.all;
}

bool selector_may_read_any_key(const acl_selector *s) {
    for (size_t i = 0; i < s->keys.count; i++) {
        const acl_pattern *p = &s->keys.items[i];
        if ((p->access & ACL_READ) && slice_is(text_of(p), "*")) return true;
    }
    return s->keys.all;
}

bool selector_allows_channel(const acl_selector *s, slice channel, bool is_pattern) {
    for (size_t i = 0; i < s->channels.count; i++) {
        const acl_pattern *p = &s->channels.items[i];
        if (is_pattern ? slice_equal(text_of(p), channel) : matches(p, channel)) return true;
    }
    return s->channels.all;
}

void selector_describe_commands(const acl_selector *s, buf *out) {
    buf_add_text(out, s->starts_with_all ? "+@all" : "-@all");
    for (size_t i = 0; i < s->rule_count; i++)
        buf_printf(out, " %c%s", s->rules[i].allows ? '+' : '-', s->rules[i].subject);
}

void selector_describe_keys(const acl_selector *s, buf *out) {
    static const char *const prefixes[] = {[ACL_READ] = "%R", [ACL_WRITE] = "%W", [ACL_READ | ACL_WRITE] = ""};
    if (s->keys.all) buf_add_text(out, "~*");
    for (size_t i = 0; i < s->keys.count; i++) {
        buf_printf(out, "%s%s~%s", i ? " " : "", prefixes[s->keys.items[i].access], s->keys.items[i].text);
    }
}

void selector_describe_channels(const acl_selector *s, buf *out) {
    if (s->channels.all) buf_add_text(out, "&*");
    for (size_t i = 0; i < s->channels.count; i++) buf_printf(out, "%s&%s", i ? " " : "", s->channels.items[i].text);
}

void selector_describe(const acl_selector *s, buf *out) {
    selector_describe_keys(s, out);
    if (s->keys.all || s->keys.count) buf_add_char(out, ' ');
    if (!s->channels.all) buf_add_text(out, s->channels.count ? "resetchannels " : "resetchannels");
    selector_describe_channels(s, out);
    buf_add_char(out, ' ');
    selector_describe_commands(s, out);
}

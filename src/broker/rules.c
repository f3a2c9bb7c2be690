#include "broker/rules.h"

#include "base/glob.h"

rule_book stream_rules = {.generation = 1};
const stream_rule stream_no_rule = {0};

static bool has_timed_rule(const rule_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        const stream_rule *rule = &list->items[i];
        if (rule->max_age || rule->max_bytes || rule->consumer_ttl) return true;
        if (rule_rests_overdue(rule) || rule->redeliver_on_close || rule->order_field.len) return true;
    }
    return false;
}

void stream_rules_changed(void) {
    if (++stream_rules.generation == 0) stream_rules.generation = 1;
    stream_rules.any_timed = has_timed_rule(&stream_rules.for_streams) || has_timed_rule(&stream_rules.for_groups);
}

/* So that a rule for `orders:*` cannot erase `orders:1:dead`. */
static bool shields_dead_letters(slice key, slice pattern) {
    for (size_t i = 0; i < stream_rules.for_groups.count; i++) {
        slice suffix = stream_rules.for_groups.items[i].dead_suffix;
        if (suffix.len && slice_ends_with(key, suffix) && !slice_ends_with(pattern, suffix)) return true;
    }
    return false;
}

bool stream_rules_name_dead_letters(slice key) { return shields_dead_letters(key, SLICE("")); }

void stream_rules_match(stream_policy_memo *memo, slice key, const slice *group) {
    const rule_list *list = group ? &stream_rules.for_groups : &stream_rules.for_streams;
    *memo = (stream_policy_memo){.generation = stream_rules.generation, .rule = -1};
    for (size_t i = 0; i < list->count && memo->rule < 0; i++) {
        const slice *patterns = list->items[i].words;
        bool matches = glob_match(patterns[0], key) && (!group || glob_match(patterns[1], *group));
        if (matches && !shields_dead_letters(key, patterns[0])) memo->rule = (int32_t)i;
    }
}

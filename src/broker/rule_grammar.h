/* Rules as text. What fails says why in `problem`, and has changed nothing. */
#pragma once

#include "base/buf.h"
#include "broker/rules.h"

typedef struct {
    const char *setting;
    rule_list *rules; /* those in force */
    size_t pattern_count;
    const struct rule_option *options;
    size_t option_count;
} rule_kind;

enum { RULES_FOR_STREAMS, RULES_FOR_GROUPS, RULE_KINDS };
extern const rule_kind rule_kinds[RULE_KINDS];

/* One rule of at least one word; and all of "RULE; RULE". */
bool rules_append(const rule_kind *kind, rule_list *list, const slice *words, size_t count, buf *problem);
bool rules_append_text(const rule_kind *kind, rule_list *list, slice text, buf *problem);
void rules_truncate(rule_list *list, size_t count);

/* In a form that reads the same. */
void rule_format(const stream_rule *rule, buf *out);
void rules_format(const rule_list *list, buf *out);

/* A selector: one set of permitted commands, keys and channels. A request must fit one selector whole. */
#pragma once

#include "acl/category.h"
#include "base/buf.h"

/* What the rules need to know of a command. */
typedef struct {
    size_t id;        /* small, and the same for ever */
    const char *name; /* "get", "config|get" */
    category_set categories;
} acl_command;

typedef enum { ACL_NAME_UNKNOWN, ACL_NAME_OF_COMMAND, ACL_NAME_OF_PARENT, ACL_NAME_OF_SUBCOMMAND } acl_name_kind;
/* Says what a name in lower case is. */
typedef acl_name_kind acl_catalog(slice name);

enum { ACL_READ = 1, ACL_WRITE = 2 };

typedef struct {
    char *text;
    size_t len;
    unsigned access;
    bool is_prefix; /* literal bytes and one star */
} acl_pattern;

typedef struct {
    acl_pattern *items;
    size_t count;
    bool all;
} acl_patterns;

/* All zero permits nothing. Command rules are kept as given, so that they also cover commands that are added later. */
typedef struct {
    bool starts_with_all; /* +@all, which the rules then amend in order */
    struct command_rule *rules;
    size_t rule_count;
    uint8_t *verdicts; /* by command ID, filled as they are asked for */
    size_t verdict_count;
    acl_patterns keys, channels;
} acl_selector;

acl_selector selector_copy(const acl_selector *s);
void selector_free(acl_selector *s);

#define ACL_SYNTAX_ERROR "Syntax error"
/* Applies a word such as +get, %R~cache:* or resetchannels. Returns NULL, or why not, with nothing changed. */
const char *selector_apply(acl_selector *s, slice rule, acl_catalog *catalog);

static inline bool selector_allows_everything(const acl_selector *s) {
    return s->starts_with_all && !s->rule_count && s->keys.all && s->channels.all;
}
/* `first_argument` may be NULL. */
bool selector_allows_command(acl_selector *s, const acl_command *command, const slice *first_argument);
/* One pattern must grant all of `access`. With none needed, any pattern that matches will do. */
bool selector_allows_key(const acl_selector *s, slice key, unsigned access);
bool selector_may_read_any_key(const acl_selector *s);
/* A pattern is allowed only if the selector has that very pattern. */
bool selector_allows_channel(const acl_selector *s, slice channel, bool is_pattern);

/* Each appends rules with a space between them. */
void selector_describe_commands(const acl_selector *s, buf *out);
void selector_describe_keys(const acl_selector *s, buf *out);
void selector_describe_channels(const acl_selector *s, buf *out);
/* All three, in words that give the same selector whatever acl-pubsub-default says. */
void selector_describe(const acl_selector *s, buf *out);

/* Whether a name or a pattern can be written as one word of a rule. */
bool acl_is_one_word(slice text);

/* A user: passwords and selectors, and the rules of ACL SETUSER that change them. */
#pragma once

#include "acl/selector.h"

enum { PASSWORD_DIGITS = 64 };

/* SHA-256 in lower-case hex. Passwords themselves are not kept. */
typedef struct {
    char digits[PASSWORD_DIGITS + 1];
} password_hash;

typedef struct acl_user {
    bool unrestricted; /* its first selector allows everything */
    bool enabled, needs_no_password;
    bool skips_sanitizing; /* only kept and shown: payloads are always checked */
    char *name;
    password_hash *passwords;
    size_t password_count;
    acl_selector *selectors; /* at least one */
    size_t selector_count;
} acl_user;

/* What the meaning of rules depends on. */
typedef struct {
    acl_catalog *catalog;
    bool grants_channels; /* acl-pubsub-default */
} acl_context;

/* NULL if it can be a user's name, else why not. */
const char *user_name_problem(slice name);

/* Disabled, and allowed nothing. */
acl_user *user_new(slice name, const acl_context *context);
void user_free(acl_user *user);
/* Gives `user` all that `other` has, and frees that one. */
void user_take_over(acl_user *user, acl_user *other);

typedef struct {
    buf word;          /* the rule, or the start of an unclosed selector. A password in it is left out */
    const char *cause; /* NULL for an unclosed selector */
} rule_error;

/* Applies all the rules or none. A selector in parentheses may be one word or several. Free the error's word. */
bool user_apply(acl_user *user, const slice *rules, size_t count, const acl_context *context, rule_error *error);

/* Replaces its passwords by this one, or if that is empty, by the need for none. */
void user_set_password(acl_user *user, slice password);
/* In a time that tells nothing of where a guess went wrong. */
bool user_has_password(const acl_user *user, slice password);

/* By any of its selectors. */
bool user_may_read_key(const acl_user *user, slice key);

/* Appends "user NAME RULE ...", which gives the same user when applied to a new one. */
void user_describe(const acl_user *user, buf *out);

/* Takes the next run of bytes that are not blank off `text`. False if there is none. */
bool acl_next_word(slice *text, slice *word);

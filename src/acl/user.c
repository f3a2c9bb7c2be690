#include "acl/user.h"

#include <sha2.h>

#include "base/mem.h"

const char *user_name_problem(slice name) {
    if (name.len == 0) return "Usernames can't be empty";
    if (slice_is(name, "#")) return "That name would start a comment";
    return acl_is_one_word(name) ? NULL : "Usernames can't contain spaces or null characters";
}

bool acl_next_word(slice *text, slice *word) {
    while (text->len && (text->ptr[0] == ' ' || text->ptr[0] == '\t')) *text = slice_from(*text, 1);
    *word = (slice){text->ptr, 0};
    while (word->len < text->len && text->ptr[word->len] != ' ' && text->ptr[word->len] != '\t') word->len++;
    *text = slice_from(*text, word->len);
    return word->len > 0;
}

static acl_selector *add_selector(acl_user *user, const acl_context *context) {
    user->selectors = mem_realloc_array(user->selectors, user->selector_count + 1, sizeof *user->selectors);
    user->selectors[user->selector_count] = (acl_selector){.channels.all = context->grants_channels};
    return &user->selectors[user->selector_count++];
}

static void keep_selectors(acl_user *user, size_t count) {
    while (user->selector_count > count) selector_free(&user->selectors[--user->selector_count]);
}

acl_user *user_new(slice name, const acl_context *context) {
    acl_user *user = mem_zalloc(sizeof *user);
    user->name = slice_dup(name);
    add_selector(user, context);
    return user;
}

static acl_user *copy_of(const acl_user *user) {
    acl_user *copy = mem_dup(user, sizeof *user);
    copy->name = mem_strdup(user->name);
    copy->passwords = mem_dup(user->passwords, user->password_count * sizeof *user->passwords);
    copy->selectors = mem_realloc_array(NULL, user->selector_count, sizeof *user->selectors);
    for (size_t i = 0; i < user->selector_count; i++) copy->selectors[i] = selector_copy(&user->selectors[i]);
    return copy;
}

void user_free(acl_user *user) {
    keep_selectors(user, 0);
    mem_free(user->selectors);
    mem_free(user->passwords);
    mem_free(user->name);
    mem_free(user);
}

void user_take_over(acl_user *user, acl_user *other) {
    acl_user old = *user;
    *user = *other;
    *other = old;
    user_free(other);
}

static password_hash hash_of(slice password) {
    password_hash hash;
    SHA256Data((const uint8_t *)password.ptr, password.len, hash.digits);
    return hash;
}

static bool parse_hash(slice text, password_hash *hash) {
    if (text.len != PASSWORD_DIGITS) return false;
    *hash = (password_hash){0};
    memcpy(hash->digits, text.ptr, PASSWORD_DIGITS);
    return strspn(hash->digits, "0123456789abcdef") == PASSWORD_DIGITS;
}

/* Its place, or the count if it is not there. Every byte of every hash is looked at. */
static size_t find_password(const acl_user *user, const password_hash *hash) {
    size_t found = user->password_count;
    for (size_t i = 0; i < user->password_count; i++) {
        volatile unsigned difference = 0;
        for (size_t n = 0; n < PASSWORD_DIGITS; n++)
            difference |= (unsigned)(hash->digits[n] ^ user->passwords[i].digits[n]);
        if (!difference) found = i;
    }
    return found;
}

bool user_has_password(const acl_user *user, slice password) {
    password_hash hash = hash_of(password);
    return find_password(user, &hash) < user->password_count;
}

static void add_password(acl_user *user, const password_hash *hash) {
    user->needs_no_password = false;
    if (find_password(user, hash) < user->password_count) return;
    user->passwords = mem_realloc_array(user->passwords, user->password_count + 1, sizeof *hash);
    user->passwords[user->password_count++] = *hash;
}

static void clear_passwords(acl_user *user, bool needs_none) {
    user->password_count = 0;
    user->needs_no_password = needs_none;
}

void user_set_password(acl_user *user, slice password) {
    password_hash hash = hash_of(password);
    clear_passwords(user, true);
    if (password.len) add_password(user, &hash);
}

/* >password, <password, #hash or !hash. */
static const char *apply_password_rule(acl_user *user, char sign, slice text) {
    password_hash hash = hash_of(text);
    if ((sign == '#' || sign == '!') && !parse_hash(text, &hash)) {
        return "The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters";
    }
    if (sign == '>' || sign == '#') {
        add_password(user, &hash);
        return NULL;
    }
    size_t at = find_password(user, &hash);
    if (at == user->password_count) return "The password you are trying to remove from the user does not exist";
    memmove(&user->passwords[at], &user->passwords[at + 1], (--user->password_count - at) * sizeof hash);
    return NULL;
}

/* A rule that ends with a parenthesis would end the selector when it is read back. */
static const char *apply_selector(acl_user *user, slice rules, const acl_context *context) {
    acl_selector *added = add_selector(user, context);
    const char *problem = NULL;
    for (slice word; !problem && acl_next_word(&rules, &word);) {
        problem = slice_ends_with(word, SLICE(")")) ? ACL_SYNTAX_ERROR : selector_apply(added, word, context->catalog);
    }
    return problem;
}

static bool apply_flag(acl_user *user, slice rule, const acl_context *context) {
    if (slice_is(rule, "on") || slice_is(rule, "off")) {
        user->enabled = slice_is(rule, "on");
    } else if (slice_is(rule, "nopass") || slice_is(rule, "resetpass")) {
        clear_passwords(user, slice_is(rule, "nopass"));
    } else if (slice_is(rule, "skip-sanitize-payload") || slice_is(rule, "sanitize-payload")) {
        user->skips_sanitizing = slice_is(rule, "skip-sanitize-payload");
    } else if (slice_is(rule, "clearselectors")) {
        keep_selectors(user, 1);
    } else if (slice_is(rule, "reset")) {
        user_take_over(user, user_new(slice_of(user->name), context));
    } else {
        return false;
    }
    return true;
}

static const char *apply_rule(acl_user *user, slice rule, const acl_context *context) {
    if (rule.len == 0 || apply_flag(user, rule, context)) return NULL;
    char sign = rule.ptr[0];
    if (sign && strchr("><#!", sign)) return apply_password_rule(user, sign, slice_from(rule, 1));
    if (sign == '(') return apply_selector(user, (slice){rule.ptr + 1, rule.len - 2}, context);
    return selector_apply(&user->selectors[0], rule, context->catalog);
}

/* Puts the rule that starts at `*at` in `rule`. False if it is a selector that never closes. */
static bool take_rule(const slice *words, size_t count, size_t *at, buf *rule) {
    rule->len = 0;
    buf_add_slice(rule, words[(*at)++]);
    while (rule->len && rule->data[0] == '(' && rule->data[rule->len - 1] != ')') {
        if (*at == count) return false;
        buf_add_char(rule, ' ');
        buf_add_slice(rule, words[(*at)++]);
    }
    return true;
}

/* Errors reach logs. A password may hold spaces, so all that follows its sign goes. */
static void hide_password(buf *rule) {
    for (size_t at = 0; at < rule->len; at++) {
        bool starts_word = at == 0 || strchr(" (\"'", rule->data[at - 1]);
        if (!starts_word || (rule->data[at] != '>' && rule->data[at] != '<')) continue;
        rule->len = at + 1;
        buf_add_text(rule, "...");
        return;
    }
}

bool user_apply(acl_user *user, const slice *rules, size_t count, const acl_context *context, rule_error *error) {
    acl_user *draft = copy_of(user);
    *error = (rule_error){0};
    for (size_t at = 0; at < count;) {
        size_t first = at;
        if (take_rule(rules, count, &at, &error->word)) {
            error->cause = apply_rule(draft, buf_slice(&error->word), context);
            if (!error->cause) continue;
        } else {
            error->word.len = rules[first].len;
        }
        hide_password(&error->word);
        user_free(draft);
        return false;
    }
    buf_free(&error->word);
    draft->unrestricted = selector_allows_everything(&draft->selectors[0]);
    user_take_over(user, draft);
    return true;
}

void user_describe(const acl_user *user, buf *out) {
    buf_printf(out, "user %s %s%s %ssanitize-payload", user->name, user->enabled ? "on" : "off",
               user->needs_no_password ? " nopass" : "", user->skips_sanitizing ? "skip-" : "");
    for (size_t i = 0; i < user->password_count; i++) buf_printf(out, " #%s", user->passwords[i].digits);
    for (size_t i = 0; i < user->selector_count; i++) {
        buf_add_text(out, i ? " (" : " ");
        selector_describe(&user->selectors[i], out);
        if (i) buf_add_char(out, ')');
    }
}

bool user_may_read_key(const acl_user *user, slice key) {
    for (size_t i = 0; !user->unrestricted && i < user->selector_count; i++) {
        if (selector_allows_key(&user->selectors[i], key, ACL_READ)) return true;
    }
    return user->unrestricted;
}

#include "acl/users.h"

#include "base/mem.h"
#include "config/source.h"

user_set acl_users;
acl_user acl_default_user, acl_superuser, acl_nobody;

/* Where the name is, or belongs. */
static size_t place_of(const user_set *set, slice name) {
    size_t low = 0, high = set->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (slice_compare(slice_of(set->items[middle]->name), name) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

acl_user *users_find(const user_set *set, slice name) {
    size_t at = place_of(set, name);
    return at < set->count && slice_equal(slice_of(set->items[at]->name), name) ? set->items[at] : NULL;
}

void users_add(user_set *set, acl_user *user) {
    size_t at = place_of(set, slice_of(user->name));
    set->items = (acl_user **)mem_realloc_array((void *)set->items, set->count + 1, sizeof(acl_user *));
    memmove((void *)&set->items[at + 1], (void *)&set->items[at], (set->count++ - at) * sizeof(acl_user *));
    set->items[at] = user;
}

void users_delete(user_set *set, acl_user *user) {
    size_t at = place_of(set, slice_of(user->name));
    memmove((void *)&set->items[at], (void *)&set->items[at + 1], (--set->count - at) * sizeof(acl_user *));
    user_free(user);
}

void users_free(user_set *set) {
    for (size_t i = 0; i < set->count; i++) user_free(set->items[i]);
    mem_free((void *)set->items);
    *set = (user_set){0};
}

bool users_declare(user_set *set, const slice *words, size_t count, const acl_context *context, buf *problem) {
    const char *cause = user_name_problem(words[0]);
    if (cause) {
        buf_add_text(problem, cause);
        return false;
    }
    if (users_find(set, words[0])) {
        buf_printf(problem, "Duplicate user '%.*s' found", SLICE_ARGS(words[0]));
        return false;
    }
    acl_user *user = user_new(words[0], context);
    rule_error error;
    if (user_apply(user, words + 1, count - 1, context, &error)) {
        users_add(set, user);
        return true;
    }
    buf_printf(problem, "Error in user declaration '%s', at '%s': %s", user->name, buf_text(&error.word),
               error.cause ? error.cause : "Unmatched parenthesis in selector definition");
    buf_free(&error.word);
    user_free(user);
    return false;
}

/* Words are not quoted here, so that a password can hold any sign. A # with a blank after it starts a comment. */
static bool declare_line(user_set *set, slice line, const acl_context *context, buf *problem) {
    slice *words = mem_realloc_array(NULL, line.len / 2 + 1, sizeof *words);
    size_t count = 0;
    bool is_text = !memchr(line.ptr, '\0', line.len);
    for (slice word; acl_next_word(&line, &word) && !slice_is(word, "#");) words[count++] = word;
    bool declared = is_text && count >= 2 && slice_is(words[0], "user");
    if (declared) {
        declared = users_declare(set, words + 1, count - 1, context, problem);
    } else {
        buf_add_text(problem, is_text ? "it should start with user keyword followed by the username"
                                      : "the file seems to be UTF-16 or binary; save it as UTF-8");
    }
    mem_free(words);
    return declared;
}

bool users_declare_file(user_set *set, slice text, const acl_context *context, buf *problem) {
    line_reader lines = source_lines(text);
    size_t number = 0, start = problem->len;
    for (slice line; source_next_line(&lines, &line);) {
        buf_printf(problem, "%zu: ", ++number);
        if (source_is_directive(line) && !declare_line(set, line, context, problem)) return false;
        problem->len = start;
    }
    return true;
}

static acl_user *new_open_user(slice name) {
    const acl_context context = {0};
    acl_user *user = user_new(name, &context);
    const slice rules[] = {SLICE("on"), SLICE("nopass"), SLICE("~*"), SLICE("&*"), SLICE("+@all")};
    user_apply(user, rules, countof(rules), &context, &(rule_error){0});
    return user;
}

acl_user *users_new_default(void) { return new_open_user(SLICE("default")); }

void users_setup(void) {
    user_take_over(&acl_default_user, users_new_default());
    user_take_over(&acl_superuser, new_open_user(SLICE("(superuser)")));
    user_take_over(&acl_nobody, user_new(SLICE("(deleted)"), &(acl_context){0}));
    users_add(&acl_users, &acl_default_user);
}

#include "cmd/access/user_store.h"

#include <errno.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/words.h"
#include "client/pubsub.h"
#include "config/rewrite.h"
#include "config/source.h"
#include "exec/access.h"

char *user_store_file;
int user_store_grants_channels;

/* The `user` lines of the config, until the start: what they mean depends on later lines and on modules. */
static struct declaration {
    slice *words;
    size_t count;
} * declarations;
static size_t declaration_count;

static acl_context context_now(void) { return (acl_context){access_catalog, user_store_grants_channels}; }

static bool is_forbidden(void *user, subscription_kind kind, slice name) {
    return !access_allows_channel(user, name, kind == BY_PATTERN);
}

static void disconnect(client *c) {
    if (c->flags & CLIENT_RUNNING) {
        c->flags |= CLIENT_CLOSE_AFTER_REPLY;
    } else {
        client_close(c);
    }
}

/* Commands are checked as they run, but subscriptions only here. Those who came in while the default user was open
 * stay in. `requirepass` goes once it is no longer true, so that a rewritten config cannot bring it back. */
static void settle_change(bool default_was_open) {
    chain_each (link, client_list()) {
        client *c = client_in_list(link);
        if (default_was_open && !acl_default_is_open()) c->flags |= CLIENT_AUTHENTICATED;
        if (pubsub_has_any(c, is_forbidden, c->user)) disconnect(c);
    }
    if (!user_has_password(&acl_default_user, slice_of(settings.requirepass))) config_override("requirepass", "");
}

bool user_store_set(slice name, const slice *rules, size_t count, rule_error *error) {
    acl_context context = context_now();
    bool default_was_open = acl_default_is_open();
    acl_user *known = users_find(&acl_users, name), *user = known ? known : user_new(name, &context);
    bool applied = user_apply(user, rules, count, &context, error);
    if (applied && known) settle_change(default_was_open);
    if (applied && !known) users_add(&acl_users, user);
    if (!applied && !known) user_free(user);
    return applied;
}

void user_store_delete(acl_user *user) {
    chain_each (link, client_list()) {
        client *c = client_in_list(link);
        if (c->user != user) continue;
        c->user = &acl_nobody;
        disconnect(c);
    }
    users_delete(&acl_users, user);
}

/* Whether `requirepass` was last given a value, even if ACL SETUSER has outdated that since. */
static bool had_requirepass;

/* A tool that sets every setting to what it already is must not wipe out passwords that came from rules. */
bool user_store_apply_requirepass(buf *problem) {
    (void)problem;
    if (had_requirepass || settings.requirepass[0])
        user_set_password(&acl_default_user, slice_of(settings.requirepass));
    had_requirepass = settings.requirepass[0];
    return true;
}

/* Users who stay keep their connections. A file that leaves the default user open does not undo `requirepass`. */
static void install(user_set *declared) {
    if (!users_find(declared, SLICE("default"))) users_add(declared, users_new_default());
    bool default_was_open = acl_default_is_open();
    for (size_t i = acl_users.count; i-- > 0;) {
        if (!users_find(declared, slice_of(acl_users.items[i]->name))) user_store_delete(acl_users.items[i]);
    }
    for (size_t i = 0; i < declared->count; i++) {
        acl_user *known = users_find(&acl_users, slice_of(declared->items[i]->name));
        if (known) {
            user_take_over(known, declared->items[i]);
        } else {
            users_add(&acl_users, declared->items[i]);
        }
    }
    declared->count = 0;
    if (acl_default_user.needs_no_password) user_store_apply_requirepass(NULL);
    settle_change(default_was_open);
}

/* A file with no users is how one begins. But on a server that is closed, it has more likely been cut short. */
static bool install_from_file(user_set *declared, buf *problem) {
    bool leaves_open = !users_find(declared, SLICE("default")) && !settings.requirepass[0];
    if (leaves_open && !declared->count && !(acl_default_is_open() && acl_default_user.unrestricted)) {
        buf_add_text(problem,
                     " it declares no user, so anyone could log in. If that is meant, declare the default user");
        return false;
    }
    if (leaves_open)
        log_warning("The ACL file does not declare the default user, who may thus do everything with no password.");
    install(declared);
    return true;
}

bool user_store_load_file(buf *problem) {
    buf text = {0};
    user_set declared = {0};
    acl_context context = context_now();
    bool loaded = source_read_file(user_store_file, &text);
    if (loaded) {
        buf_printf(problem, "%s:", user_store_file);
        loaded = users_declare_file(&declared, buf_slice(&text), &context, problem);
    } else {
        buf_printf(problem, "Error loading ACLs, opening file '%s': %s", user_store_file, strerror(errno));
    }
    loaded = loaded && install_from_file(&declared, problem);
    users_free(&declared);
    buf_free(&text);
    return loaded;
}

bool user_store_save_file(buf *problem) {
    buf text = {0};
    for (size_t i = 0; i < acl_users.count; i++) {
        user_describe(acl_users.items[i], &text);
        buf_add_char(&text, '\n');
    }
    bool saved = config_replace_file(user_store_file, buf_slice(&text));
    if (!saved)
        buf_printf(problem, "There was an error trying to save the ACLs to '%s': %s", user_store_file, strerror(errno));
    buf_free(&text);
    return saved;
}

/* Any name may turn out to be a module's. */
static acl_name_kind any_name(slice name) { return name.len ? ACL_NAME_OF_COMMAND : ACL_NAME_UNKNOWN; }

static bool add_line(const slice *words, size_t count, buf *problem) {
    user_set trial = {0};
    bool sound = users_declare(&trial, words, count, &(acl_context){.catalog = any_name}, problem);
    users_free(&trial);
    if (!sound) return false;
    declarations = mem_realloc_array(declarations, declaration_count + 1, sizeof *declarations);
    declarations[declaration_count++] = (struct declaration){slices_dup(words, count), count};
    return true;
}

static bool cancel_lines(slice value, buf *problem) {
    (void)value;
    (void)problem;
    while (declaration_count) mem_free(declarations[--declaration_count].words);
    return true;
}

static bool load_declarations(buf *problem) {
    user_set declared = {0};
    acl_context context = context_now();
    bool sound = true;
    for (size_t i = 0; sound && i < declaration_count; i++) {
        sound = users_declare(&declared, declarations[i].words, declarations[i].count, &context, problem);
    }
    if (sound) install(&declared);
    users_free(&declared);
    return sound;
}

bool user_store_start(void) {
    buf problem = {0};
    bool has_both = user_store_file[0] && declaration_count;
    had_requirepass = settings.requirepass[0];
    if (has_both) buf_add_text(&problem, "users are declared both in the config and by aclfile; keep one of the two");
    bool started = !has_both && (user_store_file[0] ? user_store_load_file(&problem) : load_declarations(&problem));
    if (!started) log_warning("Aborting Redis startup because of ACL errors: %s", buf_text(&problem));
    if (had_requirepass && !settings.requirepass[0]) {
        log_warning(
            "The setting 'requirepass' has no effect, since the default user is declared with other passwords.");
    }
    cancel_lines(SLICE(""), NULL);
    buf_free(&problem);
    return started;
}

/* Whether `requirepass` says all there is to say, so that the config can stay one that 5.0 reads. */
static bool users_are_plain(void) {
    const acl_user *user = &acl_default_user;
    return acl_users.count == 1 && user->enabled && user->unrestricted && user->selector_count == 1 &&
           !user->skips_sanitizing &&
           (user->needs_no_password || (user->password_count == 1 && settings.requirepass[0]));
}

static void write_lines(buf *lines) {
    if (user_store_file[0] || users_are_plain()) return;
    buf description = {0};
    for (size_t i = 0; i < acl_users.count; i++) {
        description.len = 0;
        user_describe(acl_users.items[i], &description);
        slice rest = buf_slice(&description);
        for (slice word; acl_next_word(&rest, &word);) {
            words_quote_if_needed(lines, word);
            buf_add_char(lines, rest.len ? ' ' : '\n');
        }
    }
    buf_free(&description);
}

const custom_setting user_store_lines = {add_line, cancel_lines, write_lines, write_lines};

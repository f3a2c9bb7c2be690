/* ACL. */
#include "base/random.h"
#include "cmd/access/family.h"
#include "cmd/access/user_store.h"
#include "exec/access_log.h"
#include "exec/call.h"

enum { MOST_PASSWORD_BITS = 4096 };

static bool has_at_most(call *c, size_t words) {
    if (c->argc > words) call_fail_subcommand(c);
    return c->argc <= words;
}

static void setuser_command(call *c) {
    const char *bad_name = user_name_problem(c->argv[2]);
    rule_error error = {0};
    if (bad_name) {
        call_failf(c, "ERR %s", bad_name);
    } else if (user_store_set(c->argv[2], c->argv + 3, c->argc - 3, &error)) {
        reply_ok(c->reply);
    } else if (error.cause) {
        call_failf(c, "ERR Error in ACL SETUSER modifier '%s': %s", buf_text(&error.word), error.cause);
    } else {
        call_failf(c, "ERR Unmatched parenthesis in acl selector starting at '%s'.", buf_text(&error.word));
    }
    buf_free(&error.word);
}

static void deluser_command(call *c) {
    for (size_t at = 2; at < c->argc; at++) {
        if (users_find(&acl_users, c->argv[at]) != &acl_default_user) continue;
        call_fail(c, "ERR The 'default' user cannot be removed");
        return;
    }
    int64_t deleted = 0;
    for (size_t at = 2; at < c->argc; at++) {
        acl_user *user = users_find(&acl_users, c->argv[at]);
        if (user) user_store_delete(user);
        deleted += user != NULL;
    }
    reply_int(c->reply, deleted);
}

static void reply_selector_fields(reply *r, const acl_selector *s) {
    static const struct {
        const char *name;
        void (*describe)(const acl_selector *s, buf *out);
    } fields[] = {{"commands", selector_describe_commands},
                  {"keys", selector_describe_keys},
                  {"channels", selector_describe_channels}};
    buf text = {0};
    for (size_t i = 0; i < countof(fields); i++) {
        text.len = 0;
        fields[i].describe(s, &text);
        reply_text(r, fields[i].name);
        reply_bulk(r, buf_slice(&text));
    }
    buf_free(&text);
}

static void getuser_command(call *c) {
    const acl_user *user = users_find(&acl_users, c->argv[2]);
    reply *r = c->reply;
    if (!user) {
        reply_null(r);
        return;
    }
    reply_map(r, 6);
    reply_text(r, "flags");
    reply_set(r, 2 + (size_t)user->needs_no_password);
    reply_text(r, user->enabled ? "on" : "off");
    if (user->needs_no_password) reply_text(r, "nopass");
    reply_text(r, user->skips_sanitizing ? "skip-sanitize-payload" : "sanitize-payload");
    reply_text(r, "passwords");
    reply_array(r, user->password_count);
    for (size_t i = 0; i < user->password_count; i++) reply_text(r, user->passwords[i].digits);
    reply_selector_fields(r, &user->selectors[0]);
    reply_text(r, "selectors");
    reply_array(r, user->selector_count - 1);
    for (size_t i = 1; i < user->selector_count; i++) {
        reply_map(r, 3);
        reply_selector_fields(r, &user->selectors[i]);
    }
}

static void list_command(call *c) {
    buf line = {0};
    reply_array(c->reply, acl_users.count);
    for (size_t i = 0; i < acl_users.count; i++) {
        line.len = 0;
        user_describe(acl_users.items[i], &line);
        reply_bulk(c->reply, buf_slice(&line));
    }
    buf_free(&line);
}

static void users_command(call *c) {
    reply_array(c->reply, acl_users.count);
    for (size_t i = 0; i < acl_users.count; i++) reply_text(c->reply, acl_users.items[i]->name);
}

static void whoami_command(call *c) { reply_text(c->reply, c->client->user->name); }

static void use_file(call *c, bool (*use)(buf *problem), const char *after_problem) {
    buf problem = {0};
    if (!user_store_file[0]) {
        call_fail(c, "ERR This Redis instance is not configured to use an ACL file. You may want to specify users via "
                     "the ACL SETUSER command and then issue a CONFIG REWRITE (assuming you have a Redis configuration "
                     "file set) in order to store users in the Redis configuration.");
    } else if (use(&problem)) {
        reply_ok(c->reply);
    } else {
        call_failf(c, "ERR %s%s", buf_text(&problem), after_problem);
    }
    buf_free(&problem);
}

static void load_command(call *c) {
    use_file(c, user_store_load_file,
             ". WARNING: ACL errors detected, no change to the previously active ACL rules was performed");
}

static void save_command(call *c) { use_file(c, user_store_save_file, ""); }

static void reply_commands_in(reply *r, category_set category) {
    reply_opening names = reply_open(r, SHAPE_ARRAY, 1);
    size_t count = 0;
    for (size_t i = 0; i < command_count(); i++) {
        const command *top = command_at(i);
        for (size_t n = 0; n <= top->subcommand_count; n++) {
            const command *row = n ? &top->subcommands[n - 1] : top;
            if (!(row->categories & category)) continue;
            reply_text(r, row->full_name);
            count++;
        }
    }
    reply_close(r, names, count);
}

static void cat_command(call *c) {
    if (!has_at_most(c, 3)) return;
    if (c->argc == 2) {
        reply_array(c->reply, category_count());
        for (size_t i = 0; i < category_count(); i++) reply_text(c->reply, category_name(i));
    } else if (category_find(c->argv[2])) {
        reply_commands_in(c->reply, category_find(c->argv[2]));
    } else {
        call_failf(c, "ERR Unknown category '%.*s'", SLICE_ARGS(c->argv[2]));
    }
}

static void genpass_command(call *c) {
    int64_t bits = 256;
    if (!has_at_most(c, 3) || (c->argc == 3 && !arg_int(c, 2, &bits))) return;
    if (bits <= 0 || bits > MOST_PASSWORD_BITS) {
        call_fail(c, "ERR ACL GENPASS argument must be the number of bits for the output password, a positive number "
                     "up to 4096");
        return;
    }
    char digits[MOST_PASSWORD_BITS / 4 + 1];
    size_t count = ((size_t)bits + 3) / 4;
    random_hex(digits, count);
    reply_bulk(c->reply, (slice){digits, count});
}

static void reply_log_entry(call *c, const access_log_entry *e) {
    static const char *const reasons[] = {[DENIED_COMMAND] = "command",
                                          [DENIED_KEY] = "key",
                                          [DENIED_CHANNEL] = "channel",
                                          [DENIED_AUTH] = "auth",
                                          [DENIED_CERTIFICATE] = "tls-cert"};
    reply *r = c->reply;
    reply_map(r, 10);
    reply_text(r, "count");
    reply_int(r, (int64_t)e->count);
    const slice texts[] = {SLICE("reason"), slice_of(reasons[e->reason]), SLICE("context"),  slice_of(e->context),
                           SLICE("object"), buf_slice(&e->object),        SLICE("username"), buf_slice(&e->user_name)};
    for (size_t i = 0; i < countof(texts); i++) reply_bulk(r, texts[i]);
    reply_text(r, "age-seconds");
    reply_double(r, (double)(c->now - e->updated_at) / 1000);
    reply_text(r, "client-info");
    reply_bulk(r, buf_slice(&e->client_line));
    reply_text(r, "entry-id");
    reply_int(r, (int64_t)e->id);
    reply_text(r, "timestamp-created");
    reply_int(r, e->created_at);
    reply_text(r, "timestamp-last-updated");
    reply_int(r, e->updated_at);
}

static void log_command(call *c) {
    int64_t wanted = 10;
    if (!has_at_most(c, 3)) return;
    if (arg_is(c, 2, "reset")) {
        access_log_trim(0);
        reply_ok(c->reply);
        return;
    }
    if (c->argc == 3 && !arg_int(c, 2, &wanted)) return;
    size_t count = min_size((size_t)max_i64(wanted, 0), access_log_count());
    reply_array(c->reply, count);
    for (const chain *link = access_log_entries()->prev; count > 0; count--, link = link->prev) {
        reply_log_entry(c, container_of(link, access_log_entry, link));
    }
}

static void reply_denial(reply *r, const acl_user *user, denial d, slice object) {
    buf text = {0};
    buf_printf(&text, "User %s has no permissions to %s the '", user->name,
               d.reason == DENIED_COMMAND ? "run" : "access");
    buf_add_slice(&text, object);
    static const char *const things[] = {
        [DENIED_COMMAND] = "command", [DENIED_KEY] = "key", [DENIED_CHANNEL] = "channel"};
    buf_printf(&text, "' %s", things[d.reason]);
    reply_bulk(r, buf_slice(&text));
    buf_free(&text);
}

static void dryrun_command(call *c) {
    acl_user *user = users_find(&acl_users, c->argv[2]);
    const slice *argv = c->argv + 3;
    size_t argc = c->argc - 3;
    const command *cmd = command_resolve(command_find(argv[0]), argv, argc);
    if (!user) {
        call_failf(c, "ERR User '%.*s' not found", SLICE_ARGS(c->argv[2]));
    } else if (!cmd || (cmd->subcommand_count && argc > 1)) {
        call_failf(c, "ERR Command '%.*s' not found", SLICE_ARGS(argv[0]));
    } else if (!command_arity_fits(cmd, argc)) {
        call_failf(c, ERR_ARITY_FORMAT, cmd->full_name);
    } else {
        denial d = access_check(user, cmd, argv, argc);
        if (!d.reason) reply_ok(c->reply);
        if (d.reason) reply_denial(c->reply, user, d, access_denied_object(d, cmd, argv));
    }
}

/* Even a mistyped subcommand may carry a password. */
static void hide_all_but_subcommand(slice *argv, size_t argc) { command_hide_all(argv + 1, argc - 1); }

enum { FOR_ANYONE = CMD_NOSCRIPT | CMD_LOADING | CMD_STALE, FOR_ADMINS = FOR_ANYONE | CMD_ADMIN };
#define DANGEROUS "@admin @slow @dangerous"

static const command_spec subcommands[] = {
    {"cat", cat_command, -2, FOR_ANYONE, "6.0.0", "@slow", NO_KEYS,
     .help = "[<category>] -- List the categories, or the commands in one."},
    {"deluser", deluser_command, -3, FOR_ADMINS, "6.0.0", DANGEROUS, NO_KEYS,
     .help = "<user> [<user> ...] -- Delete users, and close their connections."},
    {"dryrun", dryrun_command, -4, FOR_ADMINS, "7.0.0", DANGEROUS, NO_KEYS,
     .help = "<user> <command> [<arg> ...] -- Tell whether the user may run that."},
    {"genpass", genpass_command, -2, FOR_ANYONE, "6.0.0", "@slow", NO_KEYS,
     .help = "[<bits>] -- Make a random password, of 256 bits unless told."},
    {"getuser", getuser_command, 3, FOR_ADMINS, "6.0.0", DANGEROUS, NO_KEYS, .help = "<user> -- Describe a user."},
    {"list", list_command, 2, FOR_ADMINS, "6.0.0", DANGEROUS, NO_KEYS,
     .help = "-- All users, as the lines of an ACL file."},
    {"load", load_command, 2, FOR_ADMINS, "6.0.0", DANGEROUS, NO_KEYS,
     .help = "-- Replace the users by those of the ACL file."},
    {"log", log_command, -2, FOR_ADMINS, "6.0.0", DANGEROUS, NO_KEYS,
     .help = "[<count> | RESET] -- The latest denials."},
    {"save", save_command, 2, FOR_ADMINS, "6.0.0", DANGEROUS, NO_KEYS, .help = "-- Write the users to the ACL file."},
    {"setuser", setuser_command, -3, FOR_ADMINS, "6.0.0", DANGEROUS, NO_KEYS,
     .help = "<user> [<rule> ...] -- Create or change a user."},
    {"users", users_command, 2, FOR_ADMINS, "6.0.0", DANGEROUS, NO_KEYS, .help = "-- The names of all users."},
    {"whoami", whoami_command, 2, FOR_ANYONE, "6.0.0", "@slow", NO_KEYS, .help = "-- The user of this connection."},
    {"help", call_reply_help, 2, CMD_LOADING | CMD_STALE, "6.0.0", "@slow", NO_KEYS},
    {0},
};

const command_spec acl_commands[] = {
    {"acl", NULL, -2, FOR_ADMINS, "6.0.0", "@slow", NO_KEYS, .subcommands = subcommands,
     .hide_secrets = hide_all_but_subcommand},
    {0},
};

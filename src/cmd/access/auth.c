#include "cmd/access/auth.h"

#include "cmd/access/family.h"
#include "exec/access_log.h"

/* A guess at an unknown user is hashed too, so that it takes as long. */
static bool try_password(const call *attempt, slice name, slice password) {
    client *c = attempt->client;
    acl_user *user = users_find(&acl_users, name);
    bool fits = user_has_password(user ? user : &acl_nobody, password);
    if (user && user->enabled && (fits || user->needs_no_password)) {
        client_log_in(c, user);
        /* It has shown no password, so it is locked out with the rest when `requirepass` is set. */
        if (user == &acl_default_user && !fits) client_log_out(c);
        return true;
    }
    access_log_add(c, DENIED_AUTH, attempt->argv[0], name);
    return false;
}

bool auth_log_in(call *c, slice name, slice password) {
    return try_password(c, name, password) ||
           call_fail(c, "WRONGPASS invalid username-password pair or user is disabled.");
}

/* With one argument it is 5.0's command, where a failure locks the connection out. */
static void auth_command(call *c) {
    if (c->argc > 3) {
        call_fail_arity(c);
    } else if (c->argc == 3) {
        if (auth_log_in(c, c->argv[1], c->argv[2])) reply_ok(c->reply);
    } else if (acl_default_user.needs_no_password) {
        call_fail(c, "ERR Client sent AUTH, but no password is set");
    } else if (try_password(c, SLICE("default"), c->argv[1])) {
        reply_ok(c->reply);
    } else {
        client_log_out(c->client);
        call_fail(c, "ERR invalid password");
    }
}

const command_spec auth_commands[] = {
    {"auth", auth_command, -2,
     CMD_NOSCRIPT | CMD_LOADING | CMD_STALE | CMD_SKIP_MONITOR | CMD_FAST | CMD_NO_AUTH | CMD_WHILE_BUSY, "1.0.0",
     "@fast @connection", NO_KEYS, .hide_secrets = command_hide_all},
    {0},
};

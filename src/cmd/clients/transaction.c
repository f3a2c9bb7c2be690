/* MULTI, EXEC, DISCARD and WATCH. */
#include "client/watch.h"
#include "cmd/clients/family.h"
#include "exec/multi.h"

static bool in_multi(const call *c) { return (c->client->flags & CLIENT_IN_MULTI) != 0; }

static void multi_command(call *c) {
    if (in_multi(c)) {
        call_fail(c, "ERR MULTI calls can not be nested");
        return;
    }
    multi_begin(c->client);
    reply_ok(c->reply);
}

static void exec_command(call *c) {
    if (in_multi(c)) {
        multi_exec(c);
    } else {
        call_fail(c, "ERR EXEC without MULTI");
    }
}

static void discard_command(call *c) {
    if (!in_multi(c)) {
        call_fail(c, "ERR DISCARD without MULTI");
        return;
    }
    multi_discard(c->client);
    reply_ok(c->reply);
}

static void watch_command(call *c) {
    if (in_multi(c)) {
        call_fail(c, "ERR WATCH inside MULTI is not allowed");
        return;
    }
    for (size_t at = 1; at < c->argc; at++) watch_key(c->client, c->argv[at]);
    reply_ok(c->reply);
}

static void unwatch_command(call *c) {
    watch_forget(c->client);
    reply_ok(c->reply);
}

/* Were MULTI refused and a later command of the same pipeline not, that would run alone. */
enum { PREPARING = CMD_NOSCRIPT | CMD_FAST | CMD_LATER_WITHOUT_DATA | CMD_LATER_WHILE_BUSY };

const command_spec transaction_commands[] = {
    {"multi", multi_command, 1, PREPARING | CMD_NO_QUEUE, "1.2.0", "@fast @transaction", NO_KEYS},
    {"exec", exec_command, 1, CMD_NOSCRIPT | CMD_SKIP_MONITOR | CMD_NO_QUEUE | CMD_RUNS_QUEUE | CMD_LATER_STALE,
     "1.2.0", "@slow @transaction", NO_KEYS},
    {"discard", discard_command, 1, PREPARING | CMD_NO_QUEUE, "2.0.0", "@fast @transaction", NO_KEYS},
    {"watch", watch_command, -2, PREPARING | CMD_NO_QUEUE | CMD_KEEPS_WORDS, "2.2.0", "@fast @transaction",
     KEYS(KEY_RANGE(1, -1, 1, KEY_INSPECTED))},
    {"unwatch", unwatch_command, 1, PREPARING, "2.2.0", "@fast @transaction", NO_KEYS},
    {0},
};

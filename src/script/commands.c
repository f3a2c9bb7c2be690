/* EVAL, EVALSHA and SCRIPT. */
#include "exec/admit.h"
#include "script/run.h"
#include "script/script.h"

/* What a master or the log sends is still run: dropping it would lose writes. */
static bool check_enabled(call *c) {
    if (likely(settings.scripting_enabled) || call_is_replay(c)) return true;
    return call_fail(c, "ERR scripting is turned off by the setting scripting-enabled");
}

static bool arg_key_count(call *c, size_t *key_count) {
    int64_t count;
    if (!arg_int(c, 2, &count)) return false;
    *key_count = (size_t)count;
    if (count > (int64_t)c->argc - 3) return call_fail(c, "ERR Number of keys can't be greater than number of args");
    return count >= 0 || call_fail(c, "ERR Number of keys can't be negative");
}

/* NULL after replying with the error. */
static const cached_script *arg_source(call *c, size_t at) {
    buf problem = {0};
    const cached_script *script = cache_load(c->argv[at], run_budget(c), &problem);
    if (script) return script;
    call_failf(c, "ERR Error compiling script (new function): %s ", buf_text(&problem));
    buf_free(&problem);
    return NULL;
}

static void eval_command(call *c) {
    size_t key_count;
    if (!check_enabled(c) || !arg_key_count(c, &key_count)) return;
    const cached_script *script = arg_source(c, 1);
    if (script) run_script(c, script, key_count);
}

static void evalsha_command(call *c) {
    size_t key_count = 0;
    if (!check_enabled(c)) return;
    if (c->argv[1].len == SHA_DIGITS && !arg_key_count(c, &key_count)) return;
    const cached_script *script = cache_find(c->argv[1]);
    if (script) {
        run_script(c, script, key_count);
    } else {
        call_fail(c, "NOSCRIPT No matching script. Please use EVAL.");
    }
}

/* SCRIPT reaches its handlers while a script is busy, for the sake of KILL alone. */
static bool script_may_run(call *c) { return !admit_refuse_if_busy(c) && check_enabled(c); }

static void script_load(call *c) {
    const cached_script *script = script_may_run(c) ? arg_source(c, 2) : NULL;
    if (!script) return;
    /* So that clients find it on a replica, and after a failover. */
    journal_effect_words(c->db, WORDS(SLICE("SCRIPT"), SLICE("LOAD"), c->argv[2]));
    reply_text(c->reply, script->sha);
}

static void script_exists(call *c) {
    if (!script_may_run(c)) return;
    reply_array(c->reply, c->argc - 2);
    for (size_t i = 2; i < c->argc; i++) reply_int(c->reply, cache_find(c->argv[i]) != NULL);
}

static void script_flush(call *c) {
    if (!script_may_run(c)) return;
    run_reset();
    journal_effect_words(c->db, WORDS(SLICE("SCRIPT"), SLICE("FLUSH")));
    reply_ok(c->reply);
}

static void script_kill(call *c) {
    const char *refusal = run_kill();
    if (refusal) {
        call_fail(c, refusal);
    } else {
        reply_ok(c->reply);
    }
}

static void script_debug(call *c) {
    if (!script_may_run(c)) return;
    if (arg_is(c, 2, "no")) {
        reply_ok(c->reply);
    } else if (arg_is(c, 2, "yes") || arg_is(c, 2, "sync")) {
        call_fail(c, "ERR this server has no Lua debugger");
    } else {
        call_fail(c, "ERR Use SCRIPT DEBUG yes/sync/no");
    }
}

static void script_help(call *c) {
    if (!admit_refuse_if_busy(c)) call_reply_help(c);
}

static void script_other(call *c) {
    /* Redis 6.2 and later log SCRIPT FLUSH with its ASYNC or SYNC. */
    if (call_is_replay(c) && c->argc == 3 && arg_is(c, 1, "flush")) {
        script_flush(c);
    } else if (!admit_refuse_if_busy(c)) {
        call_fail_subcommand(c);
    }
}

enum { SCRIPT_FLAGS = CMD_NOSCRIPT | CMD_WHILE_BUSY };
static const command_spec script_subcommands[] = {
    {"debug", script_debug, 3, SCRIPT_FLAGS, "3.2.0", "@slow @scripting", NO_KEYS,
     .help = "NO -- Accepted for compatibility. There is no debugger to turn on."},
    {"exists", script_exists, -2, SCRIPT_FLAGS, "2.6.0", "@slow @scripting", NO_KEYS,
     .help = "[<sha1> ...] -- Tell which of these scripts are in the cache."},
    {"flush", script_flush, 2, SCRIPT_FLAGS | CMD_MAY_REPLICATE, "2.6.0", "@slow @scripting", NO_KEYS,
     .help = "-- Empty the script cache."},
    {"kill", script_kill, 2, SCRIPT_FLAGS, "2.6.0", "@slow @scripting", NO_KEYS,
     .help = "-- Stop the running script, unless it has written."},
    {"load", script_load, 3, SCRIPT_FLAGS | CMD_MAY_REPLICATE, "2.6.0", "@slow @scripting", NO_KEYS,
     .help = "<script> -- Add a script to the cache without running it."},
    {"help", script_help, 2, SCRIPT_FLAGS, "5.0.0", "@slow @scripting", NO_KEYS},
    {0},
};

static const command_spec commands[] = {
    {"eval", eval_command, -3, CMD_NOSCRIPT | CMD_MAY_REPLICATE, "2.6.0", "@slow @scripting",
     KEYS(KEYS_COUNTED(2, 1, KEY_EXCHANGED))},
    {"evalsha", evalsha_command, -3, CMD_NOSCRIPT | CMD_MAY_REPLICATE, "2.6.0", "@slow @scripting",
     KEYS(KEYS_COUNTED(2, 1, KEY_EXCHANGED))},
    {"script", script_other, -2, SCRIPT_FLAGS, "2.6.0", "@slow", NO_KEYS, .subcommands = script_subcommands},
    {0},
};

const feature script_feature = {COMMAND_TABLES(commands), .setup = run_reset};

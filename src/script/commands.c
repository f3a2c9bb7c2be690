/* EVAL and its kin, and SCRIPT. */
#include "script/commands.h"

#include "config/compat.h"
#include "exec/admit.h"
#include "script/cache.h"
#include "script/debugger.h"
#include "script/run.h"

static unsigned flags_of_source(const slice *argv, size_t argc, unsigned flags) {
    (void)argc;
    if (likely(!header_is_present(argv[1]))) return flags;
    unsigned declared;
    buf problem = {0};
    if (header_read_script(argv[1], &declared, &problem)) flags = run_flags_as_declared(declared, flags);
    buf_free(&problem);
    return flags;
}

static unsigned flags_of_sha(const slice *argv, size_t argc, unsigned flags) {
    (void)argc;
    const cached_script *script = cache_find(argv[1]);
    return script && script->routine.dialect == DIALECT_STRICT ? run_flags_as_declared(script->routine.flags, flags)
                                                               : flags;
}

static bool arg_key_count(call *c, int64_t *count) { return arg_int(c, 2, count) && run_check_key_count(c, *count); }

/* NULL after replying with the error. */
static const cached_script *arg_source(call *c, size_t at, cache_claim claim) {
    buf problem = {0};
    cache_terms terms = {call_is_replay(c) ? CLAIM_KEPT : claim, run_budget(c), call_is_replay(c)};
    const cached_script *script = cache_load(c->argv[at], &terms, &problem);
    if (!script) script_reply_problem(c, &problem);
    return script;
}

static void evaluate(call *c) {
    int64_t key_count;
    const cached_script *script = arg_key_count(c, &key_count) ? arg_source(c, 1, CLAIM_PASSING) : NULL;
    if (!script) return;
    if (unlikely(debugger_is_on)) {
        debugger_run(c, script, (size_t)key_count);
    } else {
        run_routine(c, &script->routine, (size_t)key_count);
    }
}

static void eval_command(call *c) {
    if (!run_is_allowed(c)) return;
    if (unlikely(c->client->script_debugging)) {
        debugger_hold_session(c, evaluate);
    } else {
        evaluate(c);
    }
}

static void evalsha_command(call *c) {
    int64_t key_count = 0;
    if (!run_is_allowed(c)) return;
    if (c->argv[1].len == SHA_DIGITS && unlikely(c->client->script_debugging)) {
        call_fail(c, "ERR Please use EVAL instead of EVALSHA for debugging");
        return;
    }
    if (c->argv[1].len == SHA_DIGITS && !arg_key_count(c, &key_count)) return;
    cached_script *script = cache_find(c->argv[1]);
    if (script) {
        cache_touch(script);
        run_routine(c, &script->routine, (size_t)key_count);
    } else {
        call_fail(c, "NOSCRIPT No matching script. Please use EVAL.");
    }
}

static void script_load(call *c) {
    const cached_script *script = run_is_allowed(c) ? arg_source(c, 2, CLAIM_KEPT) : NULL;
    if (!script) return;
    /* So that clients find it on a replica, and after a failover. */
    if (script->portable) journal_effect_words(c->db, WORDS(SLICE("SCRIPT"), SLICE("LOAD"), c->argv[2]));
    reply_text(c->reply, script->sha);
}

static void script_exists(call *c) {
    if (!run_is_allowed(c)) return;
    reply_array(c->reply, c->argc - 2);
    for (size_t i = 2; i < c->argc; i++) reply_int(c->reply, cache_find(c->argv[i]) != NULL);
}

static void script_flush(call *c) {
    if (!run_is_allowed(c)) return;
    if (c->argc == 2 || (c->argc == 3 && (arg_is(c, 2, "sync") || arg_is(c, 2, "async")))) {
        if (c->argc == 3) call_has_later_option(c);
        cache_clear();
        journal_effect_words(c->db, WORDS(SLICE("SCRIPT"), SLICE("FLUSH")));
        reply_ok(c->reply);
    } else if (compat_at_least(COMPAT_6_2)) {
        call_fail(c, "ERR SCRIPT FLUSH only support SYNC|ASYNC option");
    } else {
        call_fail_subcommand(c);
    }
}

static void script_kill(call *c) { run_kill(c, false); }

static void script_debug(call *c) {
    static const char *const modes[] = {
        [DEBUGGING_OFF] = "no", [DEBUGGING_FORKED] = "yes", [DEBUGGING_IN_PLACE] = "sync"};
    if (!run_is_allowed(c)) return;
    for (size_t mode = 0; mode < countof(modes); mode++) {
        if (!arg_is(c, 2, modes[mode])) continue;
        c->client->script_debugging = c->client->transport && !call_is_replay(c) ? (uint8_t)mode : DEBUGGING_OFF;
        reply_ok(c->reply);
        return;
    }
    call_failf(c, "ERR Use SCRIPT DEBUG %s", compat_at_least(COMPAT_6_2) ? "YES/SYNC/NO" : "yes/sync/no");
}

/* SCRIPT reaches its handlers while a script is busy, for the sake of KILL alone. */
static void script_help(call *c) {
    if (!admit_refuse_if_busy(c)) call_reply_help(c);
}

static void script_other(call *c) {
    if (!admit_refuse_if_busy(c)) call_fail_subcommand(c);
}

enum { SCRIPT_FLAGS = CMD_NOSCRIPT | CMD_WHILE_BUSY };
static const command_spec script_subcommands[] = {
    {"debug", script_debug, 3, SCRIPT_FLAGS, "3.2.0", "@slow @scripting", NO_KEYS,
     .help =
         "YES|SYNC|NO -- Debug this connection's next EVAL: in a copy of the server, in the server itself, or not."},
    {"exists", script_exists, -2, SCRIPT_FLAGS, "2.6.0", "@slow @scripting", NO_KEYS,
     .help = "[<sha1> ...] -- Tell which of these scripts are in the cache."},
    {"flush", script_flush, -2, SCRIPT_FLAGS | CMD_MAY_REPLICATE, "2.6.0", "@slow @scripting", NO_KEYS,
     .help = "[ASYNC|SYNC] -- Empty the script cache."},
    {"kill", script_kill, 2, SCRIPT_FLAGS, "2.6.0", "@slow @scripting", NO_KEYS,
     .help = "-- Stop the running script, unless it has written."},
    {"load", script_load, 3, SCRIPT_FLAGS | CMD_MAY_REPLICATE | CMD_KEEPS_WORDS, "2.6.0", "@slow @scripting", NO_KEYS,
     .help = "<script> -- Add a script to the cache without running it."},
    {"help", script_help, 2, SCRIPT_FLAGS, "5.0.0", "@slow @scripting", NO_KEYS},
    {0},
};

const command_spec script_commands[] = {
    {"eval", eval_command, -3, CMD_NOSCRIPT | CMD_MAY_REPLICATE, "2.6.0", "@slow @scripting",
     KEYS(KEYS_COUNTED(2, 1, KEY_EXCHANGED)), .declared_flags = flags_of_source},
    {"evalsha", evalsha_command, -3, CMD_NOSCRIPT | CMD_MAY_REPLICATE, "2.6.0", "@slow @scripting",
     KEYS(KEYS_COUNTED(2, 1, KEY_EXCHANGED)), .declared_flags = flags_of_sha},
    {"eval_ro", eval_command, -3, CMD_NOSCRIPT | CMD_READONLY, "7.0.0", "@slow @scripting",
     KEYS(KEYS_COUNTED(2, 1, KEY_READ)), .declared_flags = flags_of_source},
    {"evalsha_ro", evalsha_command, -3, CMD_NOSCRIPT | CMD_READONLY, "7.0.0", "@slow @scripting",
     KEYS(KEYS_COUNTED(2, 1, KEY_READ)), .declared_flags = flags_of_sha},
    {"script", script_other, -2, SCRIPT_FLAGS, "2.6.0", "@slow", NO_KEYS, .subcommands = script_subcommands},
    {0},
};

#include "script/lib_redis.h"

#include "base/log.h"
#include "exec/commit.h"
#include "exec/exec.h"
#include "exec/housekeeping.h"
#include "script/cache.h"
#include "script/convert.h"
#include "script/libs.h"

enum { INLINE_WORDS = 32, REPLY_KEPT = 64 << 10, STEPS_PER_COMMAND = 50 };

static client script_client;

/* Effects are what is replicated in every case. `as_effects` is what the script is led to believe: without it, it is
 * held to 5.0's rules for scripts that are replicated whole. */
static struct {
    bool as_effects;
    bool sorts_replies;
    bool saw_random;
    unsigned targets; /* the journal's, as the script found them */
} run;

void lib_redis_begin(const call *c) {
    if (unlikely(!script_client.flags)) client_init(&script_client, NULL, CLIENT_SCRIPT);
    script_client.flags =
        CLIENT_SCRIPT | CLIENT_AUTHENTICATED | (c->client->flags & (CLIENT_REPLAY | CLIENT_SPEAKS_5 | CLIENT_SPEAKS_7));
    script_client.db = c->db;
    script_client.user = c->client->user;
    script_client.reply.limit = vm.budget == SIZE_MAX ? 0 : vm.budget;
    /* A script is in a log only because it was replicated whole, and must see here what it saw there. Whether it is
     * also refused what it was refused there follows the setting, as in 5.0: 4.0 counted fewer commands as random. */
    run.as_effects = settings.lua_replicate_commands;
    run.sorts_replies = !run.as_effects || call_is_replay(c);
    run.saw_random = false;
    run.targets = journal_allowed_targets();
    if (!call_is_replay(c) && housekeeping_is_out_of_room()) script_client.flags |= CLIENT_OUT_OF_ROOM;
}

void lib_redis_end(void) {
    journal_allow_targets(run.targets);
    if (lib_redis_has_written()) commit_as_transaction();
    if (unlikely(script_client.reply.out.cap > REPLY_KEPT)) buf_free(&script_client.reply.out);
}

bool lib_redis_has_written(void) { return (script_client.flags & CLIENT_UNDER_WAY) != 0; }

/* Pushes `problem` after the position of the caller, as 5.0 words the errors that it finds before running a command. */
static void push_placed(lua_State *lua, const char *problem) {
    lua_Debug caller;
    if (lua_getstack(lua, 1, &caller) && lua_getinfo(lua, "Sl", &caller)) {
        lua_pushfstring(lua, "%s: %d: %s", caller.source, caller.currentline, problem);
    } else {
        lua_pushstring(lua, problem);
    }
}

/* The message is on top of the stack. */
static int fail(lua_State *lua, bool raises) {
    if (raises) return lua_error(lua);
    convert_push_line(lua, "err", vm_to_slice(lua, -1));
    return 1;
}

static int refuse(lua_State *lua, bool raises, const char *problem) {
    push_placed(lua, problem);
    return fail(lua, raises);
}

/* The server's own refusal is quoted as a whole error line: clients look for "-READONLY" and "-OOM" in a script's
 * error. */
static const char *request_problem(lua_State *lua, const request *r) {
    verdict v = admit(&script_client, r, FROM_SCRIPT);
    if (v == REFUSED_UNKNOWN) return "Unknown Redis command called from Lua script";
    if (v == REFUSED_ARITY) return "Wrong number of args calling Redis command From Lua script";
    if (v == REFUSED_HERE) return "Lua script attempted to access a non local key in a cluster node";
    if (v == REFUSED_ORIGIN) return "This Redis command is not allowed from scripts";
    if (v == REFUSED_PERMISSION) return admit_error();
    if (r->command->spec.flags & CMD_WRITE && run.saw_random && !run.as_effects) {
        return "Write commands not allowed after non deterministic commands. Call redis.replicate_commands() at the "
               "start of your script in order to switch to single commands replication mode.";
    }
    return v ? lua_pushfstring(lua, "-%s\r\n", admit_error()) : NULL;
}

/* The words point into the arguments; numbers are spelled out in the scratch buffer, with all 17 digits. */
static bool read_words(lua_State *lua, slice *words, size_t count) {
    char *digits = NULL;
    for (size_t i = 0; i < count; i++) {
        int type = lua_type(lua, (int)i + 1);
        if (type == LUA_TSTRING) {
            words[i] = vm_to_slice(lua, (int)i + 1);
            continue;
        }
        if (type != LUA_TNUMBER) return false;
        if (!digits) {
            vm_scratch_clear();
            digits = vm_scratch_extend(lua, (count - i) * NUM_DOUBLE_SIZE);
        }
        char *end = num_format_double(digits, lua_tonumber(lua, (int)i + 1));
        words[i] = (slice){digits, (size_t)(end - digits)};
        digits = end;
    }
    return true;
}

static int execute(lua_State *lua, const request *r, bool raises) {
    unsigned flags = r->command->spec.flags;
    if (flags & CMD_WRITE) script_client.flags |= CLIENT_UNDER_WAY;
    run.saw_random |= (flags & CMD_RANDOM) != 0;

    reply *answer = &script_client.reply;
    answer->out.len = 0;
    answer->overflowed = false;
    exec_nested(&script_client, r);
    if (unlikely(answer->overflowed)) vm_raise(lua, VM_NO_MEMORY);

    slice encoded = buf_slice(&answer->out);
    vm_spend(lua, STEPS_PER_COMMAND + encoded.len / 16);
    if (unlikely(encoded.ptr[0] == '-')) {
        lua_pushlstring(lua, encoded.ptr + 1, encoded.len - 3);
        return fail(lua, raises);
    }
    bool sorted = flags & CMD_SORT_FOR_SCRIPT && run.sorts_replies;
    (sorted ? convert_push_sorted_reply : convert_push_reply)(lua, encoded);
    return 1;
}

static int run_command(lua_State *lua, bool raises) {
    size_t count = (size_t)lua_gettop(lua);
    if (count < 1) return refuse(lua, raises, "Please specify at least one argument for redis.call()");
    slice inline_words[INLINE_WORDS];
    slice *words = count <= INLINE_WORDS ? inline_words : lua_newuserdata(lua, count * sizeof *words);
    if (!read_words(lua, words, count))
        return refuse(lua, raises, "Lua redis() command arguments must be strings or integers");
    request r = {.argv = words, .argc = count, .command = exec_find_command(&script_client, words, count)};
    const char *problem = request_problem(lua, &r);
    return problem ? refuse(lua, raises, problem) : execute(lua, &r, raises);
}

static int call_raising(lua_State *lua) { return run_command(lua, true); }
static int call_protected(lua_State *lua) { return run_command(lua, false); }

static int make_line(lua_State *lua, const char *field) {
    if (lua_gettop(lua) != 1 || lua_type(lua, 1) != LUA_TSTRING)
        return refuse(lua, false, "wrong number or type of arguments");
    convert_push_line(lua, field, vm_to_slice(lua, 1));
    return 1;
}

static int error_reply(lua_State *lua) { return make_line(lua, "err"); }
static int status_reply(lua_State *lua) { return make_line(lua, "ok"); }

static int sha1_hex(lua_State *lua) {
    if (lua_gettop(lua) != 1) vm_raise(lua, "wrong number of arguments");
    slice text = vm_to_slice(lua, 1);
    char sha[SHA_DIGITS + 1];
    cache_digest(text.ptr ? text : SLICE(""), sha);
    vm_spend(lua, text.len);
    lua_pushstring(lua, sha);
    return 1;
}

static int write_log(lua_State *lua) {
    int count = lua_gettop(lua);
    if (count < 2) vm_raise(lua, "redis.log() requires two arguments or more.");
    if (!lua_isnumber(lua, 1)) vm_raise(lua, "First argument must be a number (log level).");
    int64_t level = vm_truncate(lua_tonumber(lua, 1));
    if (level < LEVEL_DEBUG || level > LEVEL_WARNING) vm_raise(lua, "Invalid debug level.");
    vm_scratch_clear();
    for (int i = 2; i <= count; i++) {
        slice word = vm_to_slice(lua, i);
        if (!word.ptr) continue;
        if (i > 2) vm_scratch_add_char(lua, ' ');
        vm_scratch_add(lua, word);
    }
    log_line((log_level)level, "%s", buf_text(&vm.scratch));
    return 0;
}

static int replicate_commands(lua_State *lua) {
    if (!lib_redis_has_written()) {
        run.as_effects = true;
        run.sorts_replies = false;
        lib_math_reseed();
    }
    lua_pushboolean(lua, !lib_redis_has_written());
    return 1;
}

static int set_replication(lua_State *lua) {
    if (!run.as_effects) {
        vm_raise(lua, "You can set the replication behavior only after turning on single commands replication with "
                      "redis.replicate_commands().");
    }
    if (lua_gettop(lua) != 1) vm_raise(lua, "redis.set_repl() requires two arguments.");
    int64_t targets = vm_truncate(lua_tonumber(lua, 1));
    if (targets < 0 || targets > (TO_AOF | TO_REPLICAS)) {
        vm_raise(lua, "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.");
    }
    journal_allow_targets((unsigned)targets & run.targets);
    return 0;
}

/* These two do what they do in 5.0 outside a debugging session. */

static int breakpoint(lua_State *lua) {
    lua_pushboolean(lua, false);
    return 1;
}

static int debug(lua_State *lua) {
    (void)lua;
    return 0;
}

void lib_redis_open(lua_State *lua) {
    static const luaL_Reg functions[] = {{"call", call_raising},
                                         {"pcall", call_protected},
                                         {"error_reply", error_reply},
                                         {"status_reply", status_reply},
                                         {"sha1hex", sha1_hex},
                                         {"log", write_log},
                                         {"replicate_commands", replicate_commands},
                                         {"set_repl", set_replication},
                                         {"breakpoint", breakpoint},
                                         {"debug", debug},
                                         {0}};
    luaL_register(lua, NULL, functions);
    vm_set_number(lua, "LOG_DEBUG", LEVEL_DEBUG);
    vm_set_number(lua, "LOG_VERBOSE", LEVEL_VERBOSE);
    vm_set_number(lua, "LOG_NOTICE", LEVEL_NOTICE);
    vm_set_number(lua, "LOG_WARNING", LEVEL_WARNING);
    vm_set_number(lua, "REPL_NONE", 0);
    vm_set_number(lua, "REPL_AOF", TO_AOF);
    vm_set_number(lua, "REPL_SLAVE", TO_REPLICAS);
    vm_set_number(lua, "REPL_REPLICA", TO_REPLICAS);
    vm_set_number(lua, "REPL_ALL", TO_AOF | TO_REPLICAS);
}

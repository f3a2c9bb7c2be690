#include "script/lib_redis.h"

#include "base/mem.h"
#include "db/slots.h"
#include "exec/access.h"
#include "exec/commit.h"
#include "exec/exec.h"
#include "exec/extension.h"
#include "exec/housekeeping.h"
#include "script/debugger.h"
#include "script/errors.h"
#include "script/lib_helpers.h"
#include "script/libs.h"

enum { INLINE_WORDS = 32, REPLY_KEPT = 64 << 10, STEPS_PER_COMMAND = 50, NO_SLOT = -1 };

static client script_client;

/* Effects are what is replicated in every case. `as_effects` is what the script is led to believe: without it, it is
 * held to 5.0's rules for scripts that are replicated whole. */
static struct {
    bool as_effects;
    bool sorts_replies;
    bool saw_random;
    bool read_only, keeps_to_slot;
    int slot;
    bool is_doubtful; /* something here may stand against a command that the server admits */
    convert_types types;
    unsigned targets; /* the journal's, as the script found them */
} run;

static bool replica_is_stale(void) {
    return gate_is_closed(GATE_REPLICA) && gate_is_closed(GATE_MASTER_DOWN) && !settings.replica_serve_stale_data;
}

void lib_redis_begin(const call *c, const routine *what, const slice *first_key) {
    bool strict = what->dialect == DIALECT_STRICT;
    if (unlikely(!script_client.flags)) client_init(&script_client, NULL, CLIENT_SCRIPT);
    script_client.flags =
        CLIENT_SCRIPT | CLIENT_AUTHENTICATED | (c->client->flags & (CLIENT_REPLAY | CLIENT_SPEAKS_5 | CLIENT_SPEAKS_7));
    script_client.db = c->db;
    script_client.user = c->client->user;
    script_client.may_try_blocking = errors_are_later();
    script_client.reply.resp3 = false;
    script_client.reply.limit = vm.budget == SIZE_MAX ? 0 : vm.budget;
    /* A script is in a log only because it was replicated whole, and must see here what it saw there. Whether it is
     * also refused what it was refused there follows the setting, as in 5.0: 4.0 counted fewer commands as random. */
    run.as_effects = settings.lua_replicate_commands || strict;
    run.sorts_replies = !run.as_effects || (call_is_replay(c) && !strict);
    run.saw_random = false;
    run.read_only = (c->command->spec.flags & CMD_READONLY) || (what->flags & SCRIPT_NO_WRITES);
    run.keeps_to_slot =
        strict && gate_is_closed(GATE_ROUTED) && !(what->flags & SCRIPT_ALLOW_CROSS_SLOT) && !call_is_replay(c);
    run.slot = unlikely(run.keeps_to_slot) && first_key ? (int)db_slot_of(*first_key) : NO_SLOT;
    run.is_doubtful =
        !run.as_effects || run.keeps_to_slot || run.read_only || (what->flags & SCRIPT_ALLOW_STALE) || debugger_is_on;
    run.types = strict || compat_at_least(COMPAT_6_2) ? TYPES_OF_TABLES : TYPES_OF_5_0;
    run.targets = journal_allowed_targets();
    if (!call_is_replay(c) && !(what->flags & SCRIPT_ALLOW_OOM) && housekeeping_is_out_of_room()) {
        script_client.flags |= CLIENT_OUT_OF_ROOM;
    }
}

void lib_redis_end(void) {
    journal_allow_targets(run.targets);
    if (lib_redis_has_written()) commit_as_transaction();
    if (unlikely(script_client.reply.out.cap > REPLY_KEPT)) buf_free(&script_client.reply.out);
}

bool lib_redis_has_written(void) { return (script_client.flags & CLIENT_UNDER_WAY) != 0; }

convert_types lib_redis_types(void) { return run.types; }

/* Pushes a mistake that was found before any command ran. 5.0 puts the position of the caller in front. */
static void push_mistake(lua_State *lua, const char *problem) {
    lua_Debug caller;
    if (unlikely(debugger_is_on)) debugger_show_refusal(problem);
    if (errors_are_later()) {
        lua_pushfstring(lua, "ERR %s", problem);
    } else if (lua_getstack(lua, 1, &caller) && lua_getinfo(lua, "Sl", &caller)) {
        lua_pushfstring(lua, "%s: %d: %s", caller.source, caller.currentline, problem);
    } else {
        lua_pushstring(lua, problem);
    }
}

/* The message is on top of the stack. */
static int fail(lua_State *lua, bool raises) {
    if (!raises || errors_are_later()) convert_push_line(lua, "err", vm_to_slice(lua, -1));
    return raises ? lua_error(lua) : 1;
}

static int refuse(lua_State *lua, bool raises, const char *problem) {
    push_mistake(lua, problem);
    return fail(lua, raises);
}

int lib_redis_return_mistake(lua_State *lua, const char *problem) { return refuse(lua, false, problem); }

static const char *form_problem(verdict v, const request *r) {
    /* A parent without a subcommand that fits is left to give its own error in 5.0. */
    bool lacks_subcommand = r->command && r->command->subcommand_count && r->argc > 1 && errors_are_later();
    if (lacks_subcommand) v = command_names_subcommand(r->command, r->argv[1]) ? REFUSED_ARITY : REFUSED_UNKNOWN;
    switch (v) {
    case REFUSED_UNKNOWN:
        return errors_choose("Unknown Redis command called from Lua script",
                             "Unknown Redis command called from script");
    case REFUSED_ARITY:
        return errors_choose("Wrong number of args calling Redis command From Lua script",
                             "Wrong number of args calling Redis command from script");
    case REFUSED_ORIGIN:
        return errors_choose("This Redis command is not allowed from scripts",
                             "This Redis command is not allowed from script");
    case REFUSED_HERE:
        return errors_choose("Lua script attempted to access a non local key in a cluster node",
                             "Script attempted to access a non local key in a cluster node");
    default: return NULL;
    }
}

typedef struct {
    key_visitor visitor;
    const slice *argv;
    bool strays;
} slot_check;

static void check_slot(key_visitor *visitor, size_t at, unsigned access) {
    (void)access;
    slot_check *check = container_of(visitor, slot_check, visitor);
    int slot = (int)db_slot_of(check->argv[at]);
    if (run.slot == NO_SLOT) run.slot = slot;
    check->strays |= slot != run.slot;
}

/* The first key that a script names or touches decides its slot. */
static bool leaves_slot(const command *cmd, const slice *argv, size_t argc) {
    slot_check check = {{check_slot}, argv, false};
    if (run.keeps_to_slot && command_has_keys(cmd)) command_visit_keys(cmd, argv, argc, &check.visitor);
    return check.strays;
}

/* What the script itself has ruled out. */
static const char *own_problem(const request *r) {
    const command *cmd = r->command;
    unsigned flags = cmd->spec.flags;
    if (flags & CMD_WRITE && run.saw_random && !run.as_effects) {
        return "Write commands not allowed after non deterministic commands. Call redis.replicate_commands() at the "
               "start of your script in order to switch to single commands replication mode.";
    }
    if (run.read_only && (flags & (CMD_WRITE | CMD_MAY_REPLICATE))) {
        return "Write commands are not allowed from read-only scripts.";
    }
    if ((flags & (CMD_WRITE | CMD_READONLY)) && vm.dialect == DIALECT_STRICT && replica_is_stale()) {
        return "Can not execute the command on a stale replica";
    }
    if (leaves_slot(cmd, r->argv, r->argc)) return "Script attempted to access keys that do not hash to the same slot";
    return debugger_is_on ? debugger_refusal(cmd) : NULL;
}

/* Pushes the reason and returns true if the request may not run. */
static NOINLINE bool push_refusal(lua_State *lua, const request *r, verdict v) {
    const char *problem = form_problem(v, r);
    if (!problem && v != REFUSED_PERMISSION) problem = own_problem(r);
    if (!problem && !v) return false;
    r->command->stats.refusals++;
    if (problem) {
        push_mistake(lua, problem);
    } else if (errors_are_later()) {
        lua_pushstring(lua, admit_error());
    } else if (v == REFUSED_PERMISSION) {
        push_mistake(lua, admit_error());
    } else { /* a whole error line: clients look for "-READONLY" and "-OOM" in a script's error */
        push_mistake(lua, lua_pushfstring(lua, "-%s\r\n", admit_error()));
    }
    return true;
}

/* The words point into the arguments; numbers are spelled out in the scratch buffer. */
ALWAYS_INLINE bool read_words(lua_State *lua, slice *words, size_t count) {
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
        char *end = (vm.dialect == DIALECT_STRICT ? convert_format_shortest
                                                  : num_format_double)(digits, lua_tonumber(lua, (int)i + 1));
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
    if (unlikely(debugger_is_on)) debugger_show_reply(encoded);
    if (unlikely(encoded.ptr[0] == '-')) {
        lua_pushlstring(lua, encoded.ptr + 1, encoded.len - 3);
        return fail(lua, raises);
    }
    bool sorted = flags & CMD_SORT_FOR_SCRIPT && run.sorts_replies && encoded.ptr[0] == '*';
    (sorted ? convert_push_sorted_reply : convert_push_reply)(lua, encoded);
    return 1;
}

/* The words last until the next command, since an error leaves by a jump. */
static slice *filtered(slice *words, size_t *count) {
    static slice *latest;
    mem_free(latest);
    latest = exec_extension->filter(words, count);
    return latest ? latest : words;
}

/* Reads the arguments of a call into `r`, or returns what is wrong with them. */
ALWAYS_INLINE const char *read_request(lua_State *lua, slice inline_words[INLINE_WORDS], request *r) {
    size_t count = (size_t)lua_gettop(lua);
    if (count < 1) {
        return errors_choose("Please specify at least one argument for redis.call()",
                             "Please specify at least one argument for this redis lib call");
    }
    slice *words = count <= INLINE_WORDS ? inline_words : lua_newuserdata(lua, count * sizeof *words);
    if (!read_words(lua, words, count)) {
        return errors_choose("Lua redis() command arguments must be strings or integers",
                             "Lua redis lib command arguments must be strings or integers");
    }
    if (unlikely(exec_extension)) words = filtered(words, &count);
    *r = (request){.argv = words, .argc = count, .command = exec_find_command(&script_client, words, count)};
    return NULL;
}

static int run_command(lua_State *lua, bool raises) {
    slice words[INLINE_WORDS];
    request r;
    const char *problem = read_request(lua, words, &r);
    if (unlikely(problem)) return refuse(lua, raises, problem);
    if (unlikely(debugger_is_on)) debugger_show_request(r.argv, r.argc);
    if (unlikely(!r.command)) return refuse(lua, raises, form_problem(REFUSED_UNKNOWN, &r));
    verdict v = admit(&script_client, &r, FROM_SCRIPT);
    if (unlikely(v || run.is_doubtful || r.command->subcommand_count) && push_refusal(lua, &r, v))
        return fail(lua, raises);
    return execute(lua, &r, raises);
}

static int check_permission(lua_State *lua) {
    slice words[INLINE_WORDS];
    request r;
    const char *problem = read_request(lua, words, &r);
    if (problem) return refuse(lua, true, problem);
    if (!r.command) return refuse(lua, true, "Invalid command passed to redis.acl_check_cmd()");
    if (!command_arity_fits(r.command, r.argc))
        return refuse(lua, true, "Wrong number of args for redis.acl_check_cmd()");
    acl_user *user = script_client.user;
    lua_pushboolean(lua,
                    (script_client.flags & CLIENT_REPLAY) || !access_check(user, r.command, r.argv, r.argc).reason);
    return 1;
}

static int set_protocol(lua_State *lua) {
    if (lua_gettop(lua) != 1) vm_raise(lua, "redis.setresp() requires one argument.");
    int64_t version = vm_truncate(lua_tonumber(lua, 1));
    if (version != 2 && version != 3) vm_raise(lua, "RESP version must be 2 or 3.");
    script_client.reply.resp3 = version == 3;
    run.types = version == 3 ? TYPES_OF_RESP3 : TYPES_OF_TABLES;
    return 0;
}

static int call_raising(lua_State *lua) { return run_command(lua, true); }
int lib_redis_pcall(lua_State *lua) { return run_command(lua, false); }

static int replicate_commands(lua_State *lua) {
    bool strict = vm.dialect == DIALECT_STRICT;
    if (!strict && !lib_redis_has_written()) {
        run.as_effects = true;
        run.sorts_replies = false;
        lib_math_reseed();
    }
    lua_pushboolean(lua, strict || !lib_redis_has_written());
    return 1;
}

static int set_replication(lua_State *lua) {
    if (!run.as_effects) {
        vm_raise(lua, "You can set the replication behavior only after turning on single commands replication with "
                      "redis.replicate_commands().");
    }
    if (lua_gettop(lua) != 1)
        vm_raise(lua,
                 errors_choose("redis.set_repl() requires two arguments.", "redis.set_repl() requires one argument."));
    int64_t targets = vm_truncate(lua_tonumber(lua, 1));
    if (targets < 0 || targets > (TO_AOF | TO_REPLICAS)) {
        vm_raise(lua, "Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.");
    }
    journal_allow_targets((unsigned)targets & run.targets);
    return 0;
}

void lib_redis_open(lua_State *lua) {
    static const luaL_Reg functions[] = {{"call", call_raising},
                                         {"pcall", lib_redis_pcall},
                                         {"acl_check_cmd", check_permission},
                                         {"setresp", set_protocol},
                                         {"replicate_commands", replicate_commands},
                                         {"set_repl", set_replication},
                                         {"breakpoint", debugger_break_at_next_line},
                                         {"debug", debugger_show_values},
                                         {0}};
    luaL_register(lua, NULL, functions);
    lib_helpers_open(lua);
    vm_set_number(lua, "REPL_NONE", 0);
    vm_set_number(lua, "REPL_AOF", TO_AOF);
    vm_set_number(lua, "REPL_SLAVE", TO_REPLICAS);
    vm_set_number(lua, "REPL_REPLICA", TO_REPLICAS);
    vm_set_number(lua, "REPL_ALL", TO_AOF | TO_REPLICAS);
}

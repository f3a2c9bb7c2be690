#include "script/run.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/panic.h"
#include "exec/exec.h"
#include "script/debugger.h"
#include "script/errors.h"
#include "script/lib_redis.h"
#include "script/sandbox.h"
#include "script/script.h"

/* These stay at the bottom of a state's stack, from its first run on. */
enum { ERROR_HANDLER = 1, RUNNER, STACK_BASE = RUNNER };
enum { FIRST_KEY = 3 };

static struct {
    call *caller; /* NULL between runs */
    const routine *routine;
    size_t key_count;
    uint64_t started_at, yielded_at; /* ticks */
    bool busy, kill_wanted;
    bool replying;
    size_t reply_start;
} current;

bool run_is_allowed(call *c) {
    /* What a master or the log sends is still run: dropping it would lose writes. */
    if (unlikely(!settings.scripting_enabled) && !call_is_replay(c)) {
        return call_fail(c, "ERR scripting is turned off by the setting scripting-enabled");
    }
    if (likely(!current.caller)) return true;
    return !admit_refuse_if_busy(c) && call_fail(c, "ERR a script is running, and cannot be entered again");
}

bool run_check_key_count(call *c, int64_t count) {
    if (count > (int64_t)c->argc - FIRST_KEY)
        return call_fail(c, "ERR Number of keys can't be greater than number of args");
    return count >= 0 || call_fail(c, "ERR Number of keys can't be negative");
}

unsigned run_flags_as_declared(unsigned script_flags, unsigned command_flags) {
    command_flags &= ~(unsigned)CMD_MAY_REPLICATE;
    if (!(script_flags & SCRIPT_NO_WRITES)) command_flags |= CMD_WRITE;
    if (!(script_flags & (SCRIPT_NO_WRITES | SCRIPT_ALLOW_OOM))) command_flags |= CMD_DENYOOM;
    return script_flags & SCRIPT_ALLOW_STALE ? command_flags | CMD_STALE : command_flags;
}

static int64_t elapsed_ms(void) { return (int64_t)((clock_ticks() - current.started_at) / clock_shared.ticks_per_ms); }

run_status run_look(void) { return (run_status){current.caller, current.routine, elapsed_ms()}; }

static void become_busy(void) {
    bool in_library = current.routine->in_library;
    log_warning("%s script detected: still in execution after %lld milliseconds. You can try killing the script using "
                "the %s KILL command. Script %s is: %s",
                errors_choose("Lua slow", "Slow"), (long long)elapsed_ms(), in_library ? "FUNCTION" : "SCRIPT",
                errors_choose("SHA1", "name"), current.routine->name);
    current.busy = true;
    admit_set_busy_with_function(in_library);
    gate_set(GATE_BUSY, true);
}

static const char *watchdog(void) {
    if (!current.busy) {
        if (settings.lua_time_limit == 0 || elapsed_ms() < settings.lua_time_limit) return NULL;
        become_busy();
    }
    if (clock_ticks() - current.yielded_at < clock_shared.ticks_per_ms / 4) return NULL;
    exec_yield();
    current.yielded_at = clock_ticks();
    if (!current.kill_wanted) return NULL;
    log_warning("Lua script killed by user with SCRIPT KILL.");
    return "Script killed by user with SCRIPT KILL...";
}

void run_kill(call *c, bool of_library) {
    if (!current.caller) {
        call_fail(c, "NOTBUSY No scripts in execution right now.");
    } else if (call_is_replay(current.caller)) {
        call_fail(c, "UNKILLABLE The busy script was sent by a master instance in the context of replication and "
                     "cannot be killed.");
    } else if (lib_redis_has_written()) {
        call_fail(c, "UNKILLABLE Sorry the script already executed write commands against the dataset. You can either "
                     "wait the script termination or kill the server in a hard way using the SHUTDOWN NOSAVE command.");
    } else if (of_library == current.routine->in_library || !admit_refuse_if_busy(c)) {
        current.kill_wanted = true;
        reply_ok(c->reply);
    }
}

static int handle_error(lua_State *lua) { return errors_handle(lua, current.routine); }

static int run_and_reply(lua_State *lua) {
    call *c = current.caller;
    const routine *what = current.routine;
    lua_rawgeti(lua, LUA_REGISTRYINDEX, what->function);
    (what->in_library ? sandbox_push_arguments : sandbox_set_arguments)(lua, c->argv + FIRST_KEY, c->argc - FIRST_KEY,
                                                                        current.key_count);
    lua_call(lua, what->in_library ? 2 : 0, 1);
    current.replying = true;
    current.reply_start = c->reply->out.len;
    convert_to_reply(lua, c->reply, lib_redis_types());
    return 0;
}

static int make_runner(lua_State *lua) {
    lua_pushcfunction(lua, handle_error);
    lua_rawseti(lua, LUA_REGISTRYINDEX, SLOT_ERROR_HANDLER);
    lua_pushcfunction(lua, run_and_reply);
    lua_rawseti(lua, LUA_REGISTRYINDEX, SLOT_RUNNER);
    return 0;
}

static COLD void push_runner(void) {
    if (!vm_protect(make_runner, NULL)) panic("Cannot set up Lua: %s", lua_tostring(vm.lua, -1));
    lua_rawgeti(vm.lua, LUA_REGISTRYINDEX, SLOT_ERROR_HANDLER);
    lua_rawgeti(vm.lua, LUA_REGISTRYINDEX, SLOT_RUNNER);
}

static COLD void restore_environment(const routine *what) {
    lua_rawgeti(vm.lua, LUA_REGISTRYINDEX, what->function);
    lua_pushvalue(vm.lua, LUA_GLOBALSINDEX);
    lua_setfenv(vm.lua, -2);
    lua_pop(vm.lua, 1);
}

static bool check_declared_flags(call *c, unsigned flags) {
    if ((c->command->spec.flags & CMD_READONLY) && !(flags & SCRIPT_NO_WRITES)) {
        return call_fail(c, "ERR Can not execute a script with write flag using *_ro command.");
    }
    if ((flags & SCRIPT_NO_CLUSTER) && gate_is_closed(GATE_ROUTED) && !call_is_replay(c)) {
        return call_fail(c, "ERR Can not run script on cluster, 'no-cluster' flag is set.");
    }
    return true;
}

bool script_is_running(void) { return current.caller != NULL; }

void run_routine(call *c, const routine *what, size_t key_count) {
    require(!current.caller);
    if (what->dialect == DIALECT_STRICT && !check_declared_flags(c, what->flags)) return;
    sandbox_enter(what->dialect);
    if (unlikely(lua_gettop(vm.lua) == 0)) push_runner();
    current.caller = c;
    current.routine = what;
    current.key_count = key_count;
    current.started_at = clock_ticks();
    current.replying = false;
    errors_of_later_command = c->command->after_5_0;
    vm_begin_run(run_budget(c), unlikely(debugger_is_on) ? debugger_watchdog : watchdog);
    lib_redis_begin(c, what, key_count ? &c->argv[FIRST_KEY] : NULL);

    lua_pushvalue(vm.lua, RUNNER);
    int status = lua_pcall(vm.lua, 0, 0, ERROR_HANDLER);
    if (unlikely(status != 0)) {
        if (current.replying) reply_truncate(c->reply, current.reply_start);
        errors_reply(c->reply, what, status);
        lua_settop(vm.lua, STACK_BASE);
    }

    lib_redis_end();
    if (unlikely(sandbox_restore(vm.lua))) restore_environment(what);
    vm_end_run();
    if (unlikely(current.busy)) gate_set(GATE_BUSY, false);
    current.busy = current.kill_wanted = errors_of_later_command = false;
    current.caller = NULL;
}

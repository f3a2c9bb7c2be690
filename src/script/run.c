#include "script/run.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/panic.h"
#include "exec/exec.h"
#include "exec/gates.h"
#include "script/convert.h"
#include "script/lib_redis.h"
#include "script/sandbox.h"
#include "script/script.h"

/* These stay at the bottom of the main thread's stack. */
enum { ERROR_HANDLER = 1, RUNNER, STACK_BASE = RUNNER };
enum { FIRST_KEY = 3 };

static struct {
    call *caller; /* NULL between runs */
    const cached_script *script;
    size_t key_count;
    uint64_t started_at, yielded_at; /* ticks */
    bool busy, kill_wanted;
    bool replying;
    size_t reply_start;
} current;

static int64_t elapsed_ms(void) { return (int64_t)((clock_ticks() - current.started_at) / clock_shared.ticks_per_ms); }

static bool watchdog(void) {
    if (!current.busy) {
        if (settings.lua_time_limit == 0 || elapsed_ms() < settings.lua_time_limit) return false;
        log_warning("Lua slow script detected: still in execution after %lld milliseconds. You can try killing the "
                    "script using the SCRIPT KILL command. Script SHA1 is: %s",
                    (long long)elapsed_ms(), current.script->sha);
        current.busy = true;
        gate_set(GATE_BUSY, true);
    }
    if (clock_ticks() - current.yielded_at < clock_shared.ticks_per_ms / 4) return false;
    exec_yield();
    current.yielded_at = clock_ticks();
    if (current.kill_wanted) log_warning("Lua script killed by user with SCRIPT KILL.");
    return current.kill_wanted;
}

const char *run_kill(void) {
    if (!current.caller) return "NOTBUSY No scripts in execution right now.";
    if (call_is_replay(current.caller)) {
        return "UNKILLABLE The busy script was sent by a master instance in the context of replication and cannot be "
               "killed.";
    }
    if (lib_redis_has_written()) {
        return "UNKILLABLE Sorry the script already executed write commands against the dataset. You can either wait "
               "the script termination or kill the server in a hard way using the SHUTDOWN NOSAVE command.";
    }
    current.kill_wanted = true;
    return NULL;
}

/* Leaves a string on top of the stack, whatever the script raised. */
static void describe_error(lua_State *lua) {
    if (lua_istable(lua, 1)) {
        lua_pushliteral(lua, "err");
        lua_rawget(lua, 1);
    }
    if (!lua_isstring(lua, -1)) lua_pushfstring(lua, "(error object is a %s value)", luaL_typename(lua, 1));
}

/* Puts the source and line before the message: those of the function that failed or, if that is ours, its caller. */
static int place_error(lua_State *lua) {
    describe_error(lua);
    lua_Debug frame;
    for (int level = 1; level <= 2 && lua_getstack(lua, level, &frame); level++) {
        lua_getinfo(lua, "Sl", &frame);
        if (frame.what[0] == 'C') continue;
        lua_pushfstring(lua, "%s:%d: %s", frame.source, frame.currentline, lua_tostring(lua, -1));
        return 1;
    }
    lua_tostring(lua, -1);
    return 1;
}

static int run_and_reply(lua_State *lua) {
    call *c = current.caller;
    sandbox_set_arguments(lua, c->argv + FIRST_KEY, c->argc - FIRST_KEY, current.key_count);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, current.script->function);
    lua_call(lua, 0, 1);
    current.replying = true;
    current.reply_start = c->reply->out.len;
    convert_to_reply(lua, c->reply);
    return 0;
}

static COLD void reply_failure(call *c, int status) {
    if (current.replying) reply_truncate(c->reply, current.reply_start);
    bool is_text = lua_type(vm.lua, -1) == LUA_TSTRING;
    const char *cause = status == LUA_ERRMEM || !is_text ? VM_NO_MEMORY : lua_tostring(vm.lua, -1);
    reply_errorf(c->reply, "ERR Error running script (call to f_%s): %.1048576s ", current.script->sha, cause);
    lua_settop(vm.lua, STACK_BASE);
}

static COLD void restore_environment(const cached_script *script) {
    lua_rawgeti(vm.lua, LUA_REGISTRYINDEX, script->function);
    lua_pushvalue(vm.lua, LUA_GLOBALSINDEX);
    lua_setfenv(vm.lua, -2);
    lua_pop(vm.lua, 1);
}

void run_script(call *c, const cached_script *script, size_t key_count) {
    require(!current.caller);
    current.caller = c;
    current.script = script;
    current.key_count = key_count;
    current.started_at = clock_ticks();
    current.replying = false;
    vm_begin_run(run_budget(c));
    lib_redis_begin(c);

    lua_pushvalue(vm.lua, RUNNER);
    int status = lua_pcall(vm.lua, 0, 0, ERROR_HANDLER);
    if (unlikely(status != 0)) reply_failure(c, status);

    lib_redis_end();
    if (unlikely(sandbox_restore(vm.lua))) restore_environment(script);
    vm_end_run();
    if (unlikely(current.busy)) gate_set(GATE_BUSY, false);
    current.busy = current.kill_wanted = false;
    current.caller = NULL;
}

static int install(lua_State *lua) {
    sandbox_install(lua, lib_redis_open);
    lua_pushcfunction(lua, place_error);
    lua_setfield(lua, LUA_REGISTRYINDEX, "handler");
    lua_pushcfunction(lua, run_and_reply);
    lua_setfield(lua, LUA_REGISTRYINDEX, "runner");
    return lua_gc(lua, LUA_GCCOLLECT, 0);
}

void run_reset(void) {
    cache_clear();
    if (vm.lua) vm_close();
    vm_open(watchdog);
    if (!vm_protect(install, NULL)) panic("Cannot set up Lua: %s", lua_tostring(vm.lua, -1));
    lua_getfield(vm.lua, LUA_REGISTRYINDEX, "handler");
    lua_getfield(vm.lua, LUA_REGISTRYINDEX, "runner");
}

size_t script_memory(void) { return vm.heap; }

/* Our replacements in the base, coroutine, math and os libraries. */
#include <math.h>
#include <time.h>

#include "base/log.h"
#include "base/random.h"
#include "script/errors.h"
#include "script/libs.h"

static int unpack(lua_State *lua) {
    luaL_checktype(lua, 1, LUA_TTABLE);
    int64_t first = luaL_optint(lua, 2, 1);
    int64_t last = lua_isnoneornil(lua, 3) ? (int64_t)lua_objlen(lua, 1) : luaL_checkint(lua, 3);
    int64_t count = last - first + 1;
    if (count <= 0) return 0;
    if (count > LUAI_MAXCSTACK || last > INT32_MAX || !lua_checkstack(lua, (int)count)) {
        vm_fail(lua, "too many results to unpack");
    }
    for (int64_t i = first; i <= last; i++) lua_rawgeti(lua, 1, (int)i);
    return (int)count;
}

static int nil_before_reason(lua_State *lua) {
    lua_pushnil(lua);
    lua_insert(lua, -2);
    return 2;
}

static int load_string(lua_State *lua) {
    slice source = vm_check_slice(lua, 1);
    vm_spend(lua, source.len);
    return vm_compile(lua, source, luaL_optstring(lua, 2, source.ptr)) ? 1 : nil_before_reason(lua);
}

/* Joins what the reader function returns, stopping once that is too much to compile. */
static int read_source(lua_State *lua) {
    luaL_Buffer source;
    luaL_buffinit(lua, &source);
    for (size_t size = 0; size <= VM_MAX_SOURCE_SIZE;) {
        vm_spend(lua, 1);
        lua_pushvalue(lua, 1);
        lua_call(lua, 0, 1);
        slice piece = vm_to_slice(lua, -1);
        if (!piece.ptr && !lua_isnil(lua, -1)) vm_raise(lua, "reader function must return a string");
        if (piece.len == 0) {
            lua_pop(lua, 1);
            break;
        }
        size += piece.len;
        luaL_addvalue(&source);
    }
    luaL_pushresult(&source);
    return 1;
}

/* The whole source is read first, so that no script code runs inside the parser. */
static int load(lua_State *lua) {
    luaL_checktype(lua, 1, LUA_TFUNCTION);
    const char *name = luaL_optstring(lua, 2, "=(load)");
    lua_pushcfunction(lua, read_source);
    lua_pushvalue(lua, 1);
    return lua_pcall(lua, 1, 1, 0) == 0 && vm_compile(lua, vm_to_slice(lua, -1), name) ? 1 : nil_before_reason(lua);
}

/* A kill is raised from the hook, and its handler would run with hooks off, where nothing could stop it. */
static int handle_unless_killed(lua_State *lua) {
    if (vm.killed) return 1;
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_insert(lua, 1);
    lua_call(lua, 1, 1);
    return 1;
}

static int call_with_handler(lua_State *lua) {
    luaL_checkany(lua, 2);
    lua_settop(lua, 2);
    lua_pushcclosure(lua, handle_unless_killed, 1);
    lua_insert(lua, 1);
    bool succeeded = lua_pcall(lua, 0, LUA_MULTRET, 1) == 0;
    luaL_checkstack(lua, 1, "too many results");
    lua_pushboolean(lua, succeeded);
    lua_replace(lua, 1);
    return lua_gettop(lua);
}

/* Where commands raise tables, pcall still gives their text, as it does in 5.0. */
static int call_protected(lua_State *lua) {
    int results = vm_call_wrapped(lua);
    if (likely(results != 2 || lua_toboolean(lua, -2)) || !errors_are_later() || !lua_istable(lua, -1)) return results;
    if (errors_push_text(lua, lua_gettop(lua))) lua_replace(lua, -2);
    return results;
}

/* The collector is shared by all scripts, so the options that would stop or tune it only remember their value. */
enum { USUAL_TUNING = 200 };
static int tunings[2] = {USUAL_TUNING, USUAL_TUNING};

static int collect_garbage(lua_State *lua) {
    static const char *const options[] = {"count",   "collect",  "step",       "stop",
                                          "restart", "setpause", "setstepmul", NULL};
    enum { COUNT, COLLECT, STEP, STOP, RESTART, FIRST_TUNING };
    int option = luaL_checkoption(lua, 1, "collect", options);
    if (option == STEP) {
        lua_pushboolean(lua, lua_gc(lua, LUA_GCSTEP, luaL_optint(lua, 2, 0)));
    } else if (option >= FIRST_TUNING) {
        int wanted = luaL_optint(lua, 2, 0);
        lua_pushinteger(lua, tunings[option - FIRST_TUNING]);
        tunings[option - FIRST_TUNING] = wanted;
    } else {
        if (option == COLLECT) lua_gc(lua, LUA_GCCOLLECT, 0);
        lua_pushnumber(lua, option == COUNT ? (double)vm_memory(vm.dialect) / 1024 : 0);
    }
    vm_poll(lua);
    return 1;
}

/* To the log, where 5.0 writes to the standard output. */
static int print(lua_State *lua) {
    int count = lua_gettop(lua);
    luaL_Buffer line;
    luaL_buffinit(lua, &line);
    for (int i = 1; i <= count; i++) {
        if (i > 1) luaL_addchar(&line, ' ');
        lua_getglobal(lua, "tostring");
        lua_pushvalue(lua, i);
        lua_call(lua, 1, 1);
        if (!lua_isstring(lua, -1)) vm_fail(lua, "'tostring' must return a string to 'print'");
        luaL_addvalue(&line);
    }
    luaL_pushresult(&line);
    log_notice("%s", lua_tostring(lua, -1));
    return 0;
}

void lib_base_open(lua_State *lua) {
    static const luaL_Reg functions[] = {{"unpack", unpack},
                                         {"loadstring", load_string},
                                         {"load", load},
                                         {"xpcall", call_with_handler},
                                         {"collectgarbage", collect_garbage},
                                         {"print", print},
                                         {0}};
    luaL_register(lua, NULL, functions);
    vm_wrap(lua, "pcall", call_protected);
}

static int start_coroutine(lua_State *lua) {
    vm_before_new_coroutine(lua);
    return vm_call_wrapped(lua);
}

void lib_coroutine_open(lua_State *lua) {
    vm_wrap(lua, "create", start_coroutine);
    vm_wrap(lua, "wrap", start_coroutine);
}

/* POSIX's lrand48, which gives 5.0's sequence on every platform. Only the classic dialect starts it again for each
 * script. */
enum { SEED_LOW_BITS = 0x330E };
static uint64_t random_states[DIALECT_COUNT] = {SEED_LOW_BITS, SEED_LOW_BITS};

void lib_base_reset(void) {
    random_states[DIALECT_CLASSIC] = SEED_LOW_BITS;
    tunings[0] = tunings[1] = USUAL_TUNING;
}

void lib_math_reseed(void) { random_states[vm.dialect] = random_next(); }

static int seed_random(lua_State *lua) {
    random_states[vm.dialect] = (uint64_t)(uint32_t)luaL_checkint(lua, 1) << 16 | SEED_LOW_BITS;
    return 0;
}

static int draw_random(lua_State *lua) {
    uint64_t *state = &random_states[vm.dialect];
    *state = (*state * UINT64_C(0x5DEECE66D) + 11) & ((UINT64_C(1) << 48) - 1);
    double drawn = (double)((*state >> 17) % INT32_MAX) / INT32_MAX;
    int count = lua_gettop(lua);
    if (count > 2) vm_fail(lua, "wrong number of arguments");
    if (count > 0) {
        double low = count == 2 ? luaL_checkint(lua, 1) : 1;
        double high = luaL_checkint(lua, count);
        if (low > high) vm_fail_argument(lua, count, "interval is empty");
        drawn = floor(drawn * (high - low + 1)) + low;
    }
    lua_pushnumber(lua, drawn);
    return 1;
}

void lib_math_open(lua_State *lua) {
    static const luaL_Reg functions[] = {{"random", draw_random}, {"randomseed", seed_random}, {0}};
    luaL_register(lua, NULL, functions);
    if (vm.dialect == DIALECT_STRICT) lib_math_reseed();
}

static int processor_seconds(lua_State *lua) {
    lua_pushnumber(lua, (double)clock() / CLOCKS_PER_SEC);
    return 1;
}

void lib_os_open(lua_State *lua) {
    lua_pushcfunction(lua, processor_seconds);
    lua_setfield(lua, -2, "clock");
}

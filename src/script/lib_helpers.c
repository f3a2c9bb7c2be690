#include "script/lib_helpers.h"

#include <stdlib.h>

#include "base/log.h"
#include "script/cache.h"
#include "script/errors.h"
#include "script/lib_redis.h"
#include "script/sandbox.h"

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
    if (level < LEVEL_DEBUG || level > LEVEL_WARNING)
        vm_raise(lua, errors_choose("Invalid debug level.", "Invalid log level."));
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

/* From 7.0 on, an error always has a code: its first word, or else ERR. */
static void give_error_a_code(lua_State *lua) {
    const char *text = lua_tostring(lua, 1);
    text += *text == '-';
    size_t length = strlen(text);
    while (length > 0 && (text[length - 1] == '\r' || text[length - 1] == '\n')) length--;
    lua_pushstring(lua, strchr(text, ' ') ? "" : "ERR ");
    lua_pushlstring(lua, text, length);
    lua_concat(lua, 2);
}

static int make_line(lua_State *lua, bool is_error) {
    if (lua_gettop(lua) != 1 || lua_type(lua, 1) != LUA_TSTRING) {
        return lib_redis_return_mistake(lua, "wrong number or type of arguments");
    }
    if (is_error && errors_are_later()) give_error_a_code(lua);
    convert_push_line(lua, is_error ? "err" : "ok", vm_to_slice(lua, -1));
    return 1;
}

static int error_reply(lua_State *lua) { return make_line(lua, true); }
static int status_reply(lua_State *lua) { return make_line(lua, false); }

/* A byte for each of the three parts. */
static lua_Integer version_number(void) {
    char *rest;
    long major = strtol(compat_version(), &rest, 10), minor = strtol(rest + 1, &rest, 10);
    return major << 16 | minor << 8 | strtol(rest + 1, NULL, 10);
}

/* The version follows redis-compat, which may change, so it is looked up at each use. */
static int read_missing_member(lua_State *lua) {
    slice name = lua_type(lua, 2) == LUA_TSTRING ? vm_to_slice(lua, 2) : SLICE("");
    if (errors_are_later() && slice_equal(name, SLICE("REDIS_VERSION"))) {
        lua_pushstring(lua, compat_version());
        return 1;
    }
    if (errors_are_later() && slice_equal(name, SLICE("REDIS_VERSION_NUM"))) {
        lua_pushinteger(lua, version_number());
        return 1;
    }
    bool must_exist = lua_toboolean(lua, lua_upvalueindex(1));
    return must_exist ? sandbox_refuse_missing(lua) : 0;
}

static void open_shared_part(lua_State *lua, bool members_must_exist) {
    lua_pushcfunction(lua, write_log);
    lua_setfield(lua, -2, "log");
    vm_set_number(lua, "LOG_DEBUG", LEVEL_DEBUG);
    vm_set_number(lua, "LOG_VERBOSE", LEVEL_VERBOSE);
    vm_set_number(lua, "LOG_NOTICE", LEVEL_NOTICE);
    vm_set_number(lua, "LOG_WARNING", LEVEL_WARNING);
    lua_createtable(lua, 0, 1);
    lua_pushboolean(lua, members_must_exist);
    lua_pushcclosure(lua, read_missing_member, 1);
    lua_setfield(lua, -2, "__index");
    lua_setmetatable(lua, -2);
}

void lib_helpers_open(lua_State *lua) {
    static const luaL_Reg functions[] = {
        {"error_reply", error_reply}, {"status_reply", status_reply}, {"sha1hex", sha1_hex}, {0}};
    luaL_register(lua, NULL, functions);
    open_shared_part(lua, false);
}

void lib_helpers_open_for_loading(lua_State *lua) { open_shared_part(lua, true); }

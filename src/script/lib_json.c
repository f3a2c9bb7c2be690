/* `cjson`: the functions and their options. Each has its instance's options as its upvalue. */
#include "script/json.h"
#include "script/libs.h"
#include "script/sandbox.h"

static const json_options defaults = {.sparse_ratio = 2,
                                      .sparse_safe = 10,
                                      .encode_max_depth = 1000,
                                      .decode_max_depth = 1000,
                                      .precision = 14,
                                      .decode_invalid = INVALID_ALLOWED,
                                      .keep_buffer = true};

/* Those of `cjson` itself. An instance from cjson.new has its own. */
static json_options shared;

void lib_json_reset(void) { shared = defaults; }

static json_options *own_options(lua_State *lua) { return lua_touserdata(lua, lua_upvalueindex(1)); }

static void check_one_argument(lua_State *lua) {
    if (lua_gettop(lua) != 1) vm_fail_argument(lua, 1, "expected 1 argument");
}

static int encode(lua_State *lua) {
    check_one_argument(lua);
    json_encode(lua, own_options(lua));
    return 1;
}

static int decode(lua_State *lua) {
    check_one_argument(lua);
    json_decode(lua, own_options(lua), vm_check_slice(lua, 1));
    return 1;
}

static json_options *options_to_set(lua_State *lua, int arguments) {
    if (lua_gettop(lua) > arguments) vm_fail_argument(lua, arguments + 1, "found too many arguments");
    lua_settop(lua, arguments);
    return own_options(lua);
}

/* These two set an option unless the argument is nil, and push its value. */

static int number_option(lua_State *lua, int at, int *option, int low, int high) {
    if (!lua_isnil(lua, at)) {
        int value = luaL_checkint(lua, at);
        if (value < low || value > high)
            vm_fail_argument(lua, 1, lua_pushfstring(lua, "expected integer between %d and %d", low, high));
        *option = value;
    }
    lua_pushinteger(lua, *option);
    return 1;
}

static int switch_option(lua_State *lua, int *option, bool may_be_null) {
    const char *const words[] = {"off", "on", may_be_null ? "null" : NULL, NULL};
    if (lua_isboolean(lua, 1)) {
        *option = lua_toboolean(lua, 1);
    } else if (!lua_isnil(lua, 1)) {
        *option = luaL_checkoption(lua, 1, NULL, words);
    }
    if (*option == INVALID_AS_NULL) {
        lua_pushliteral(lua, "null");
    } else {
        lua_pushboolean(lua, *option);
    }
    return 1;
}

static int sparse_array(lua_State *lua) {
    json_options *options = options_to_set(lua, 3);
    switch_option(lua, &options->sparse_as_object, false);
    number_option(lua, 2, &options->sparse_ratio, 0, INT32_MAX);
    number_option(lua, 3, &options->sparse_safe, 0, INT32_MAX);
    return 3;
}

static int encode_depth(lua_State *lua) {
    return number_option(lua, 1, &options_to_set(lua, 1)->encode_max_depth, 1, INT32_MAX);
}
static int decode_depth(lua_State *lua) {
    return number_option(lua, 1, &options_to_set(lua, 1)->decode_max_depth, 1, INT32_MAX);
}
static int precision(lua_State *lua) { return number_option(lua, 1, &options_to_set(lua, 1)->precision, 1, 14); }
static int keep_buffer(lua_State *lua) { return switch_option(lua, &options_to_set(lua, 1)->keep_buffer, false); }
static int encode_invalid(lua_State *lua) { return switch_option(lua, &options_to_set(lua, 1)->encode_invalid, true); }
static int decode_invalid(lua_State *lua) { return switch_option(lua, &options_to_set(lua, 1)->decode_invalid, false); }
static int mark_arrays(lua_State *lua) { return switch_option(lua, &options_to_set(lua, 1)->marks_arrays, false); }

static int new_instance(lua_State *lua);

/* Pops the options, and fills the table below them. */
static void fill_instance(lua_State *lua) {
    static const luaL_Reg functions[] = {{"encode", encode},
                                         {"decode", decode},
                                         {"encode_sparse_array", sparse_array},
                                         {"encode_max_depth", encode_depth},
                                         {"decode_max_depth", decode_depth},
                                         {"encode_number_precision", precision},
                                         {"encode_keep_buffer", keep_buffer},
                                         {"encode_invalid_numbers", encode_invalid},
                                         {"decode_invalid_numbers", decode_invalid},
                                         {"decode_array_with_array_mt", mark_arrays},
                                         {"new", new_instance}};
    for (size_t i = 0; i < countof(functions); i++) {
        lua_pushvalue(lua, -1);
        lua_pushcclosure(lua, functions[i].func, 1);
        lua_setfield(lua, -3, functions[i].name);
    }
    lua_pop(lua, 1);
    lua_pushlightuserdata(lua, NULL);
    lua_setfield(lua, -2, "null");
    vm_set_text(lua, "_NAME", "cjson");
    vm_set_text(lua, "_VERSION", "2.1.0");
}

static int new_instance(lua_State *lua) {
    lua_newtable(lua);
    *(json_options *)lua_newuserdata(lua, sizeof defaults) = defaults;
    fill_instance(lua);
    return 1;
}

void lib_json_open(lua_State *lua) {
    lua_createtable(lua, 0, 1);
    lua_pushboolean(lua, true);
    lua_setfield(lua, -2, JSON_ARRAY_FIELD);
    sandbox_freeze(lua);
    lua_rawseti(lua, LUA_REGISTRYINDEX, SLOT_ARRAY_MARK);
    lib_json_reset();
    lua_pushlightuserdata(lua, &shared);
    fill_instance(lua);
}

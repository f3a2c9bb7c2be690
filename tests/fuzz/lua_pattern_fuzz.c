/* The input is a pattern, a subject and a replacement, one a line. Our string functions must agree with Lua's own. */
#include <lauxlib.h>
#include <lualib.h>

#include "base/panic.h"
#include "lua_driver.h"

enum { LONGEST_INPUT = 300 }; /* Lua's own matcher recurses */

static const char source[] =
    "local pattern, subject, replacement = ARGV[1]:match('^([^\\n]*)\\n?([^\\n]*)\\n?(.*)') "
    "local seen = {} "
    "local function note(...) for i = 1, select('#', ...) do seen[#seen + 1] = tostring((select(i, ...))) end end "
    "note(pcall(string.find, subject, pattern)) "
    "note(pcall(string.find, subject, pattern, #replacement - 3, #replacement % 2 == 1)) "
    "note(pcall(string.match, subject, pattern, #replacement - 3)) "
    "note(pcall(string.gsub, subject, pattern, replacement)) "
    "note(pcall(string.gsub, subject, pattern, {a = 'b', b = false, c = true, 1}, #replacement)) "
    "note(pcall(string.gsub, subject, pattern, function(a, b) return b end)) "
    "note(pcall(function() for a, b in subject:gmatch(pattern) do note(a, b) end end)) "
    "return table.concat(seen, '|')";

static slice run_on_stock_lua(const uint8_t *data, size_t size) {
    static lua_State *lua;
    if (!lua) {
        lua = luaL_newstate();
        luaL_openlibs(lua);
        require(luaL_loadbuffer(lua, source, sizeof source - 1, "=driver") == 0);
    }
    lua_settop(lua, 1);
    lua_newtable(lua);
    lua_pushlstring(lua, (const char *)data, size);
    lua_rawseti(lua, -2, 1);
    lua_setglobal(lua, "ARGV");
    lua_pushvalue(lua, 1);
    lua_call(lua, 0, 1);
    slice result;
    result.ptr = lua_tolstring(lua, -1, &result.len);
    return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    slice ours = lua_driver_run(source, data, size);
    if (!ours.ptr || size > LONGEST_INPUT) return 0;
    slice stock = run_on_stock_lua(data, size);
    if (!slice_equal(ours, stock)) panic("we give %s where Lua gives %s", ours.ptr, stock.ptr);
    return 0;
}

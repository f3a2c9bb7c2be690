#include "script/errors.h"

bool errors_of_later_command;

bool errors_push_text(lua_State *lua, int at) {
    lua_pushliteral(lua, "err");
    lua_rawget(lua, at);
    if (lua_isstring(lua, -1)) return true;
    lua_pop(lua, 1);
    return false;
}

enum { RAISED = 1 };

static const char *describe_as_5_0(lua_State *lua) {
    if (lua_istable(lua, RAISED) ? errors_push_text(lua, RAISED) : lua_isstring(lua, RAISED))
        return lua_tostring(lua, -1);
    return lua_pushfstring(lua, "(error object is a %s value)", luaL_typename(lua, RAISED));
}

static const char *describe_as_later(lua_State *lua) {
    if (lua_istable(lua, RAISED)) {
        return errors_push_text(lua, RAISED) ? lua_tostring(lua, -1) : lua_pushfstring(lua, "ERR unknown error");
    }
    const char *text = lua_isstring(lua, RAISED) ? lua_tostring(lua, RAISED) : luaL_typename(lua, RAISED);
    if (lua_isboolean(lua, RAISED)) text = lua_toboolean(lua, RAISED) ? "true" : "false";
    return lua_pushfstring(lua, "ERR %s", text);
}

/* The place is that of the function that failed or, if that is ours, its caller. */
int errors_handle(lua_State *lua, const routine *running) {
    const char *text = errors_are_later() ? describe_as_later(lua) : describe_as_5_0(lua);
    lua_Debug frame;
    for (int level = 1; level <= 2 && lua_getstack(lua, level, &frame); level++) {
        lua_getinfo(lua, "Sl", &frame);
        if (frame.what[0] == 'C') continue;
        if (errors_are_later()) {
            lua_pushfstring(lua, "%s script: %s, on %s:%d.", text, running->name, frame.source, frame.currentline);
        } else {
            lua_pushfstring(lua, "%s:%d: %s", frame.source, frame.currentline, text);
        }
        break;
    }
    return 1;
}

void errors_reply(reply *out, const routine *failed, int status) {
    bool is_text = status != LUA_ERRMEM && lua_type(vm.lua, -1) == LUA_TSTRING;
    const char *cause = is_text ? lua_tostring(vm.lua, -1) : VM_NO_MEMORY;
    if (!errors_are_later()) {
        reply_errorf(out, "ERR Error running script (call to f_%s): %.1048576s ", failed->name, cause);
    } else if (is_text && status == LUA_ERRRUN) {
        reply_errorf(out, "%.1048576s", cause);
    } else {
        reply_errorf(out, "ERR %.1048576s script: %s", cause, failed->name);
    }
}

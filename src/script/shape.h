/* Whether a Lua table is a list or a map, for the encoders. */
#pragma once

#include "script/vm.h"

typedef struct {
    size_t count;   /* of keys */
    bool indexed;   /* every key is a whole number from 1 to INT32_MAX */
    size_t highest; /* of those keys, if so */
} table_shape;

/* Of the table on top of the stack. It needs two free slots. */
static inline table_shape shape_of_table(lua_State *lua) {
    table_shape shape = {.indexed = true};
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1)) {
        shape.count++;
        if (!shape.indexed) continue;
        double key = lua_type(lua, -2) == LUA_TNUMBER ? lua_tonumber(lua, -2) : 0;
        shape.indexed = key >= 1 && key <= INT32_MAX && key == (int32_t)key;
        if (shape.indexed) shape.highest = max_size(shape.highest, (size_t)key);
    }
    vm_spend(lua, 1 + shape.count);
    return shape;
}

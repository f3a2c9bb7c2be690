/* Replies to Lua values, and back. */
#pragma once

#include "resp/reply.h"
#include "script/vm.h"

/* Pushes one of the server's own replies, in RESP2 or RESP3. */
void convert_push_reply(lua_State *lua, slice encoded);
/* The same for an array of strings, which it sorts. */
void convert_push_sorted_reply(lua_State *lua, slice encoded);
/* Pushes {[field] = text}: the form of an error ("err") or a status ("ok"). */
void convert_push_line(lua_State *lua, const char *field, slice text);

/* How far the script has asked for RESP3's types. */
typedef enum {
    TYPES_OF_5_0,
    TYPES_OF_TABLES, /* {map = ...}, {double = ...} and their kin */
    TYPES_OF_RESP3   /* and booleans */
} convert_types;

/* Writes the value on top of the stack as a reply. It runs no script code and never yields. If it raises an error,
 * part of the reply may have been written. */
void convert_to_reply(lua_State *lua, reply *out, convert_types types);

/* As num_format_double, but with no more digits than it takes to read back the same number. */
char *convert_format_shortest(char *out, double number);

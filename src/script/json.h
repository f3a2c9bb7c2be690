/* JSON to and from Lua values, with the output and the errors of 5.0's cjson. */
#pragma once

#include "script/vm.h"

enum { INVALID_REFUSED, INVALID_ALLOWED, INVALID_AS_NULL };

typedef struct {
    /* An array is too sparse if its highest index is above both `sparse_safe` and `sparse_ratio` times its items. */
    int sparse_as_object, sparse_ratio, sparse_safe;
    int encode_max_depth, decode_max_depth;
    int precision;
    int encode_invalid, decode_invalid; /* INVALID_*: NaN, infinity, and numbers that are not JSON's */
    int keep_buffer;                    /* reported, with no effect */
    int marks_arrays;                   /* decoded arrays get the metatable in SLOT_ARRAY_MARK */
} json_options;

/* A table whose metatable has this field set is encoded as an array, even when it is empty. */
#define JSON_ARRAY_FIELD "__is_cjson_array"

/* Pushes the text of the value on top of the stack. */
void json_encode(lua_State *lua, const json_options *options);
/* Pushes the value. `text` must be a Lua string. */
void json_decode(lua_State *lua, const json_options *options, slice text);

/* `cmsgpack`: the part of MessagePack that 5.0 has, which leaves out the binary and extension types. */
#include "base/reader.h"
#include "script/ieee.h"
#include "script/libs.h"
#include "script/shape.h"

/* Tables nested deeper are packed as nil, which also ends cycles. */
enum { MAX_PACKED_DEPTH = 16 };

/* A type that comes in several widths has consecutive tags, each twice as wide as the one before. */
enum {
    TAG_SHORT_MAP = 0x80,
    TAG_SHORT_ARRAY = 0x90,
    TAG_SHORT_STRING = 0xa0,
    TAG_NIL = 0xc0,
    TAG_FALSE = 0xc2,
    TAG_TRUE = 0xc3,
    TAG_FLOAT32 = 0xca,
    TAG_FLOAT64 = 0xcb,
    TAG_UINT8 = 0xcc,
    TAG_INT8 = 0xd0,
    TAG_INT64 = 0xd3,
    TAG_STRING8 = 0xd9,
    TAG_ARRAY16 = 0xdc,
    TAG_MAP16 = 0xde,
    TAG_SHORT_NEGATIVE = 0xe0
};

static void put(lua_State *lua, unsigned tag, uint64_t number, size_t size) {
    char *out = vm_scratch_extend(lua, 1 + size);
    out[0] = (char)tag;
    for (; size > 0; size--, number >>= 8) out[size] = (char)number;
}

/* Writes `number` in the first width, from `size` bytes under `tag`, that has room for `magnitude`. */
static void put_narrowest(lua_State *lua, unsigned tag, size_t size, uint64_t number, uint64_t magnitude) {
    for (; size < 8 && magnitude >> (8 * size); size *= 2) tag++;
    put(lua, tag, number, size);
}

static void pack_number(lua_State *lua, double value) {
    int64_t whole = vm_truncate(value);
    if ((double)whole != value) {
        bool fits_float = (double)(float)value == value;
        if (fits_float) put(lua, TAG_FLOAT32, ieee_float_bits((float)value), sizeof(float));
        if (!fits_float) put(lua, TAG_FLOAT64, ieee_double_bits(value), sizeof(double));
    } else if (whole >= -32 && whole < TAG_SHORT_MAP) {
        put(lua, (uint8_t)whole, 0, 0);
    } else if (whole > 0) {
        put_narrowest(lua, TAG_UINT8, 1, (uint64_t)whole, (uint64_t)whole);
    } else {
        put_narrowest(lua, TAG_INT8, 1, (uint64_t)whole, ~(uint64_t)whole << 1);
    }
}

static void pack_string(lua_State *lua, slice text) {
    if (text.len > UINT32_MAX) vm_fail(lua, "string is too long for MessagePack");
    if (text.len < 32) {
        put(lua, TAG_SHORT_STRING + (unsigned)text.len, 0, 0);
    } else {
        put_narrowest(lua, TAG_STRING8, 1, text.len, text.len);
    }
    vm_scratch_add(lua, text);
}

static void pack_and_pop(lua_State *lua, int depth);

static void pack_table(lua_State *lua, int depth) {
    luaL_checkstack(lua, 4, "too many nested tables");
    table_shape shape = shape_of_table(lua);
    bool is_array = shape.indexed && shape.highest == shape.count;
    if (shape.count < 16) {
        put(lua, (is_array ? TAG_SHORT_ARRAY : TAG_SHORT_MAP) + (unsigned)shape.count, 0, 0);
    } else {
        put_narrowest(lua, is_array ? TAG_ARRAY16 : TAG_MAP16, 2, shape.count, shape.count);
    }
    if (is_array) {
        for (size_t i = 1; i <= shape.count; i++) {
            lua_rawgeti(lua, -1, (int)i);
            pack_and_pop(lua, depth + 1);
        }
        return;
    }
    for (lua_pushnil(lua); lua_next(lua, -2);) {
        lua_pushvalue(lua, -2);
        pack_and_pop(lua, depth + 1);
        pack_and_pop(lua, depth + 1);
    }
}

static void pack_and_pop(lua_State *lua, int depth) {
    int type = lua_type(lua, -1);
    if (type == LUA_TSTRING) {
        pack_string(lua, vm_to_slice(lua, -1));
    } else if (type == LUA_TNUMBER) {
        pack_number(lua, lua_tonumber(lua, -1));
    } else if (type == LUA_TBOOLEAN) {
        put(lua, lua_toboolean(lua, -1) ? TAG_TRUE : TAG_FALSE, 0, 0);
    } else if (type == LUA_TTABLE && depth < MAX_PACKED_DEPTH) {
        pack_table(lua, depth);
    } else {
        put(lua, TAG_NIL, 0, 0);
    }
    lua_pop(lua, 1);
}

static int pack(lua_State *lua) {
    int count = lua_gettop(lua);
    if (count == 0) vm_fail_argument(lua, 0, "MessagePack pack needs input.");
    vm_scratch_clear();
    for (int i = 1; i <= count; i++) {
        lua_pushvalue(lua, i);
        pack_and_pop(lua, 0);
    }
    vm_scratch_push(lua);
    return 1;
}

static void check_not_cut(lua_State *lua, const reader *in) {
    if (in->failed) vm_fail(lua, "Missing bytes in input.");
}

static uint64_t take_number(lua_State *lua, reader *in, size_t size) {
    uint64_t number = reader_be(in, size);
    check_not_cut(lua, in);
    return number;
}

static void unpack_string(lua_State *lua, reader *in, uint64_t size) {
    slice text = reader_take(in, size);
    check_not_cut(lua, in);
    vm_push_slice(lua, text);
}

static void unpack_value(lua_State *lua, reader *in);

/* Tables grow as their items arrive: the count is only a claim. */
static void unpack_array(lua_State *lua, reader *in, uint64_t count) {
    lua_createtable(lua, count < 16 ? (int)count : 0, 0);
    for (uint64_t i = 1; i <= count; i++) {
        unpack_value(lua, in);
        lua_rawseti(lua, -2, (int)i);
    }
}

static void unpack_map(lua_State *lua, reader *in, uint64_t count) {
    lua_newtable(lua);
    for (uint64_t i = 0; i < count; i++) {
        unpack_value(lua, in);
        unpack_value(lua, in);
        lua_rawset(lua, -3);
    }
}

static void unpack_sized(lua_State *lua, reader *in, unsigned tag) {
    if (tag >= TAG_MAP16) {
        unpack_map(lua, in, take_number(lua, in, 2U << (tag - TAG_MAP16)));
    } else if (tag >= TAG_ARRAY16) {
        unpack_array(lua, in, take_number(lua, in, 2U << (tag - TAG_ARRAY16)));
    } else if (tag >= TAG_STRING8) {
        unpack_string(lua, in, take_number(lua, in, 1U << (tag - TAG_STRING8)));
    } else if (tag > TAG_INT64 || tag < TAG_FLOAT32) {
        vm_fail(lua, "Bad data format in input.");
    } else if (tag >= TAG_INT8) {
        size_t size = 1U << (tag - TAG_INT8);
        uint64_t sign = UINT64_C(1) << (8 * size - 1);
        lua_pushnumber(lua, (double)(int64_t)((take_number(lua, in, size) ^ sign) - sign));
    } else if (tag >= TAG_UINT8) {
        /* From 2^63 up it comes out negative, as in every Redis. */
        lua_pushnumber(lua, (double)(int64_t)take_number(lua, in, 1U << (tag - TAG_UINT8)));
    } else {
        size_t size = tag == TAG_FLOAT32 ? sizeof(float) : sizeof(double);
        lua_pushnumber(lua, ieee_value(take_number(lua, in, size), size));
    }
}

/* Each level of nesting holds a slot of Lua's stack, whose size therefore bounds the recursion. */
static void unpack_value(lua_State *lua, reader *in) {
    unsigned tag = (unsigned)take_number(lua, in, 1);
    luaL_checkstack(lua, 1, "too many return values at once; use unpack_one or unpack_limit instead.");
    vm_spend(lua, 1);
    if (tag < TAG_SHORT_MAP || tag >= TAG_SHORT_NEGATIVE) {
        lua_pushnumber(lua, (int8_t)tag);
    } else if (tag < TAG_SHORT_ARRAY) {
        unpack_map(lua, in, tag - TAG_SHORT_MAP);
    } else if (tag < TAG_SHORT_STRING) {
        unpack_array(lua, in, tag - TAG_SHORT_ARRAY);
    } else if (tag < TAG_NIL) {
        unpack_string(lua, in, tag - TAG_SHORT_STRING);
    } else if (tag == TAG_NIL) {
        lua_pushnil(lua);
    } else if (tag == TAG_FALSE || tag == TAG_TRUE) {
        lua_pushboolean(lua, tag == TAG_TRUE);
    } else {
        unpack_sized(lua, in, tag);
    }
}

/* With a limit or an offset, the values come after the offset to go on from, which is -1 at the end. */
static int unpack_some(lua_State *lua, int limit, int offset) {
    slice bytes = vm_check_slice(lua, 1);
    /* 5.0 reports the input's length as the limit. */
    if (offset < 0 || limit < 0)
        vm_fail(lua, "Invalid request to unpack with offset of %d and limit of %d.", offset, (int)bytes.len);
    if ((size_t)offset > bytes.len)
        vm_fail(lua, "Start offset %d greater than input length %d.", offset, (int)bytes.len);
    bool all = limit == 0 && offset == 0;
    lua_settop(lua, 1);
    reader in = reader_over(slice_from(bytes, (size_t)offset));
    int count = 0;
    for (; reader_left(&in) && (all || count < limit); count++) unpack_value(lua, &in);
    if (all) return count;
    luaL_checkstack(lua, 1, "too many results");
    lua_pushinteger(lua, reader_left(&in) ? in.at - bytes.ptr : -1);
    lua_insert(lua, 2);
    return count + 1;
}

static int unpack(lua_State *lua) { return unpack_some(lua, 0, 0); }
static int unpack_one(lua_State *lua) { return unpack_some(lua, 1, luaL_optint(lua, 2, 0)); }

static int unpack_limit(lua_State *lua) {
    int limit = luaL_checkint(lua, 2);
    return unpack_some(lua, limit, luaL_optint(lua, 3, 0));
}

void lib_msgpack_open(lua_State *lua) {
    static const luaL_Reg functions[] = {
        {"pack", pack}, {"unpack", unpack}, {"unpack_one", unpack_one}, {"unpack_limit", unpack_limit}, {0}};
    luaL_register(lua, NULL, functions);
    vm_set_text(lua, "_NAME", "cmsgpack");
    vm_set_text(lua, "_VERSION", "lua-cmsgpack 0.4.0");
}

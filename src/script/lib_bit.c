/* `bit`: operations on signed 32-bit numbers. */
#include "script/ieee.h"
#include "script/libs.h"

/* Adding this leaves the number, rounded and modulo 2^32, in the low bits of the sum. */
static const double ROUNDER = 0x1.8p52;

static uint32_t check_bits(lua_State *lua, int at) {
    return (uint32_t)ieee_double_bits(luaL_checknumber(lua, at) + ROUNDER);
}

static int push_bits(lua_State *lua, uint32_t bits) {
    lua_pushnumber(lua, (int32_t)bits);
    return 1;
}

static int to_bit(lua_State *lua) { return push_bits(lua, check_bits(lua, 1)); }
static int complement(lua_State *lua) { return push_bits(lua, ~check_bits(lua, 1)); }
static int swap_bytes(lua_State *lua) { return push_bits(lua, __builtin_bswap32(check_bits(lua, 1))); }

static int combine(lua_State *lua, char operation) {
    uint32_t result = check_bits(lua, 1);
    for (int at = lua_gettop(lua); at > 1; at--) {
        uint32_t bits = check_bits(lua, at);
        if (operation == '&') result &= bits;
        if (operation == '|') result |= bits;
        if (operation == '^') result ^= bits;
    }
    return push_bits(lua, result);
}

static int and_all(lua_State *lua) { return combine(lua, '&'); }
static int or_all(lua_State *lua) { return combine(lua, '|'); }
static int xor_all(lua_State *lua) { return combine(lua, '^'); }

typedef enum { FILL_ZEROS, FILL_SIGN, FILL_ROTATED } filling;

static int shift(lua_State *lua, bool left, filling fill) {
    uint64_t bits = check_bits(lua, 1);
    unsigned distance = check_bits(lua, 2) & 31;
    uint64_t incoming = fill == FILL_ROTATED ? bits : 0;
    if (fill == FILL_SIGN && bits >> 31) incoming = UINT32_MAX;
    return push_bits(
        lua, (uint32_t)(left ? (bits << 32 | incoming) >> (32 - distance) : (incoming << 32 | bits) >> distance));
}

static int shift_left(lua_State *lua) { return shift(lua, true, FILL_ZEROS); }
static int shift_right(lua_State *lua) { return shift(lua, false, FILL_ZEROS); }
static int shift_right_signed(lua_State *lua) { return shift(lua, false, FILL_SIGN); }
static int rotate_left(lua_State *lua) { return shift(lua, true, FILL_ROTATED); }
static int rotate_right(lua_State *lua) { return shift(lua, false, FILL_ROTATED); }

/* A negative width asks for capitals. */
static int to_hex(lua_State *lua) {
    uint32_t bits = check_bits(lua, 1);
    int64_t width = lua_isnone(lua, 2) ? 8 : (int32_t)check_bits(lua, 2);
    char digits[9];
    snprintf(digits, sizeof digits, width < 0 ? "%08X" : "%08x", bits);
    lua_pushstring(lua, digits + 8 - min_i64(width < 0 ? -width : width, 8));
    return 1;
}

void lib_bit_open(lua_State *lua) {
    static const luaL_Reg functions[] = {{"tobit", to_bit},
                                         {"bnot", complement},
                                         {"bswap", swap_bytes},
                                         {"band", and_all},
                                         {"bor", or_all},
                                         {"bxor", xor_all},
                                         {"lshift", shift_left},
                                         {"rshift", shift_right},
                                         {"arshift", shift_right_signed},
                                         {"rol", rotate_left},
                                         {"ror", rotate_right},
                                         {"tohex", to_hex},
                                         {0}};
    luaL_register(lua, NULL, functions);
}

#include <math.h>

#include "base/num.h"
#include "script/json.h"
#include "script/shape.h"

static _Noreturn void refuse(lua_State *lua, int at, const char *reason) {
    vm_fail(lua, "Cannot serialise %s: %s", luaL_typename(lua, at), reason);
}

static void add_escape(lua_State *lua, unsigned char c) {
    static const char letters[128] = {
        ['"'] = '"', ['\\'] = '\\', ['/'] = '/', ['\b'] = 'b', ['\f'] = 'f', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't'};
    static const char hex[] = "0123456789abcdef";
    char escape[] = {'\\', 'u', '0', '0', hex[c >> 4], hex[c & 15]};
    if (letters[c]) escape[1] = letters[c];
    vm_scratch_add(lua, (slice){escape, letters[c] ? 2 : sizeof escape});
}

static void add_string(lua_State *lua, slice text) {
    vm_spend(lua, text.len / 8);
    vm_scratch_add_char(lua, '"');
    size_t copied = 0;
    for (size_t i = 0; i < text.len; i++) {
        unsigned char c = (unsigned char)text.ptr[i];
        if (likely(c >= ' ' && c != '"' && c != '\\' && c != '/' && c != 0x7f)) continue;
        vm_scratch_add(lua, (slice){text.ptr + copied, i - copied});
        add_escape(lua, c);
        copied = i + 1;
    }
    vm_scratch_add(lua, slice_from(text, copied));
    vm_scratch_add_char(lua, '"');
}

/* What %.14g gives for a number of at most four decimals, such as a price. Returns NULL for any other. */
static char *format_short_decimal(char *out, double value) {
    enum { SCALE = 10000 };
    if (!(fabs(value) < 1e10)) return NULL;
    uint64_t units = (uint64_t)(fabs(value) * SCALE + 0.5);
    if ((double)units / SCALE != fabs(value)) return NULL;
    *out = '-';
    out = num_format_u64(out + (value < 0), units / SCALE);
    *out++ = '.';
    for (units %= SCALE; units; units = units * 10 % SCALE) *out++ = (char)('0' + units * 10 / SCALE);
    return out;
}

static void add_number(lua_State *lua, const json_options *options, int at) {
    double value = lua_tonumber(lua, at);
    char digits[NUM_DOUBLE_SIZE];
    slice text = {digits, 0};
    if (!isfinite(value) && options->encode_invalid == INVALID_REFUSED) refuse(lua, at, "must not be NaN or Inf");
    if (!isfinite(value) && options->encode_invalid == INVALID_AS_NULL) {
        text = SLICE("null");
    } else if (isnan(value)) {
        text = SLICE("nan");
    } else if (options->precision == 14 && fabs(value) < 1e14 && value == (double)(int64_t)value) {
        text.len = (size_t)(num_format_double(digits, value) - digits);
    } else {
        char *end = options->precision == 14 ? format_short_decimal(digits, value) : NULL;
        text.len = (size_t)(end ? end - digits : snprintf(digits, sizeof digits, "%.*g", options->precision, value));
    }
    vm_scratch_add(lua, text);
}

static void add_value(lua_State *lua, const json_options *options, int depth);

static void add_array(lua_State *lua, const json_options *options, int depth, size_t length) {
    for (size_t i = 1; i <= length; i++) {
        vm_spend(lua, 1);
        vm_scratch_add_char(lua, i == 1 ? '[' : ',');
        lua_rawgeti(lua, -1, (int)i);
        add_value(lua, options, depth);
        lua_pop(lua, 1);
    }
    vm_scratch_add_char(lua, ']');
}

static void add_key(lua_State *lua, const json_options *options) {
    if (lua_type(lua, -2) == LUA_TSTRING) {
        add_string(lua, vm_to_slice(lua, -2));
    } else if (lua_type(lua, -2) == LUA_TNUMBER) {
        vm_scratch_add_char(lua, '"');
        add_number(lua, options, -2);
        vm_scratch_add_char(lua, '"');
    } else {
        refuse(lua, -2, "table key must be a number or string");
    }
    vm_scratch_add_char(lua, ':');
}

static void add_object(lua_State *lua, const json_options *options, int depth) {
    vm_scratch_add_char(lua, '{');
    size_t start = vm.scratch.len;
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1)) {
        if (vm.scratch.len > start) vm_scratch_add_char(lua, ',');
        add_key(lua, options);
        add_value(lua, options, depth);
    }
    vm_scratch_add_char(lua, '}');
}

/* The mark that decoding gives is a view, which a raw look finds empty. */
static bool is_marked_as_array(lua_State *lua) {
    if (!lua_getmetatable(lua, -1)) return false;
    lua_rawgeti(lua, LUA_REGISTRYINDEX, SLOT_ARRAY_MARK);
    bool marked = lua_rawequal(lua, -1, -2);
    lua_pop(lua, 1);
    lua_pushliteral(lua, JSON_ARRAY_FIELD);
    lua_rawget(lua, -2);
    marked |= lua_toboolean(lua, -1);
    lua_pop(lua, 2);
    return marked;
}

static void add_table(lua_State *lua, const json_options *options, int depth) {
    if (depth > options->encode_max_depth || !lua_checkstack(lua, 3))
        vm_fail(lua, "Cannot serialise, excessive nesting (%d)", depth);
    if (unlikely(is_marked_as_array(lua))) {
        if (lua_objlen(lua, -1) == 0) {
            vm_scratch_add(lua, SLICE("[]"));
        } else {
            add_array(lua, options, depth, lua_objlen(lua, -1));
        }
        return;
    }
    table_shape shape = shape_of_table(lua);
    bool too_sparse = shape.indexed && options->sparse_ratio > 0 && shape.highest > (size_t)options->sparse_safe &&
                      shape.highest > (uint64_t)shape.count * (uint64_t)options->sparse_ratio;
    if (too_sparse && !options->sparse_as_object) refuse(lua, -1, "excessively sparse array");
    if (shape.indexed && shape.count > 0 && !too_sparse) {
        add_array(lua, options, depth, shape.highest);
    } else {
        add_object(lua, options, depth);
    }
}

static void add_value(lua_State *lua, const json_options *options, int depth) {
    switch (lua_type(lua, -1)) {
    case LUA_TSTRING: add_string(lua, vm_to_slice(lua, -1)); break;
    case LUA_TNUMBER: add_number(lua, options, -1); break;
    case LUA_TBOOLEAN: vm_scratch_add(lua, lua_toboolean(lua, -1) ? SLICE("true") : SLICE("false")); break;
    case LUA_TTABLE: add_table(lua, options, depth + 1); break;
    case LUA_TNIL:
    case LUA_TLIGHTUSERDATA: vm_scratch_add(lua, SLICE("null")); break;
    default: refuse(lua, -1, "type not supported");
    }
}

void json_encode(lua_State *lua, const json_options *options) {
    vm_scratch_clear();
    add_value(lua, options, 0);
    vm_scratch_push(lua);
}

/* `struct`: numbers and strings to and from binary records. */
#include "base/reader.h"
#include "script/ieee.h"
#include "script/libs.h"

enum { MAX_INTEGER_SIZE = 32, NATIVE_ALIGNMENT = 8 };

typedef struct {
    lua_State *lua;
    const char *at;
    bool big_endian;
    size_t alignment;
} format;

typedef struct {
    enum { FIELD_SIGNED, FIELD_UNSIGNED, FIELD_FLOAT, FIELD_PADDING, FIELD_CHARS, FIELD_STRING } kind;
    size_t size; /* 0 for a string, and for "c0" */
} field;

static format format_argument(lua_State *lua) {
    slice text = vm_check_slice(lua, 1);
    vm_spend(lua, text.len);
    return (format){lua, text.ptr, BYTE_ORDER == BIG_ENDIAN, 1};
}

static size_t read_count(format *f, size_t otherwise) {
    if (*f->at < '0' || *f->at > '9') return otherwise;
    uint64_t count = 0;
    for (; *f->at >= '0' && *f->at <= '9'; f->at++) {
        count = count * 10 + (uint64_t)(*f->at - '0');
        if (count > INT32_MAX) vm_fail(f->lua, "integral size overflow");
    }
    return (size_t)count;
}

static size_t read_integer_size(format *f, char letter) {
    switch (letter) {
    case 'b': return 1;
    case 'h': return 2;
    case 'l': return sizeof(long);
    default: break;
    }
    size_t size = read_count(f, sizeof(int));
    if (size > MAX_INTEGER_SIZE)
        vm_fail(f->lua, "integral size %d is larger than limit of %d", (int)size, MAX_INTEGER_SIZE);
    return size;
}

static void apply_option(format *f, char letter) {
    if (letter == '<' || letter == '>') {
        f->big_endian = letter == '>';
    } else if (letter == '!') {
        f->alignment = read_count(f, NATIVE_ALIGNMENT);
        if (__builtin_popcountll(f->alignment) != 1)
            vm_fail(f->lua, "alignment %d is not a power of 2", (int)f->alignment);
    } else if (letter != ' ') {
        vm_fail_argument(f->lua, 1, lua_pushfstring(f->lua, "invalid format option '%c'", letter));
    }
}

static bool next_field(format *f, field *out) {
    while (*f->at) {
        char letter = *f->at++;
        switch (letter) {
        case 'b':
        case 'h':
        case 'i':
        case 'l': *out = (field){FIELD_SIGNED, read_integer_size(f, letter)}; return true;
        case 'B':
        case 'H':
        case 'I':
        case 'L': *out = (field){FIELD_UNSIGNED, read_integer_size(f, ascii_lower(letter))}; return true;
        case 'T': *out = (field){FIELD_UNSIGNED, sizeof(size_t)}; return true;
        case 'f': *out = (field){FIELD_FLOAT, sizeof(float)}; return true;
        case 'd': *out = (field){FIELD_FLOAT, sizeof(double)}; return true;
        case 'x': *out = (field){FIELD_PADDING, 1}; return true;
        case 'c': *out = (field){FIELD_CHARS, read_count(f, 1)}; return true;
        case 's': *out = (field){FIELD_STRING, 0}; return true;
        default: apply_option(f, letter);
        }
    }
    return false;
}

/* The padding before a field that would start at `offset`. */
static size_t padding_before(const format *f, field next, size_t offset) {
    if (next.size == 0 || next.kind == FIELD_CHARS) return 0;
    size_t unit = min_size(next.size, f->alignment);
    return (unit - (offset & (unit - 1))) & (unit - 1);
}

static uint64_t number_bits(field number, double value) {
    if (number.kind != FIELD_FLOAT)
        return value >= 0x1p63 && value < 0x1p64 ? (uint64_t)value : (uint64_t)vm_truncate(value);
    return number.size == sizeof(float) ? ieee_float_bits((float)value) : ieee_double_bits(value);
}

static void pack_number(const format *f, field number, double value) {
    uint64_t bits = number_bits(number, value);
    char *out = vm_scratch_extend(f->lua, number.size);
    for (size_t i = 0; i < number.size; i++, bits >>= 8) out[f->big_endian ? number.size - 1 - i : i] = (char)bits;
}

static void pack_text(lua_State *lua, field text, int argument) {
    slice value = vm_check_slice(lua, argument);
    /* 5.0 names the argument after the one at fault. */
    if (value.len < text.size) vm_fail_argument(lua, argument + 1, "string too short");
    vm_scratch_add(lua, (slice){value.ptr, text.size ? text.size : value.len});
    if (text.kind == FIELD_STRING) vm_scratch_add_char(lua, '\0');
}

static int pack(lua_State *lua) {
    format f = format_argument(lua);
    int argument = 2;
    lua_pushnil(lua); /* a missing value is reported as nil */
    vm_scratch_clear();
    for (field next; next_field(&f, &next);) {
        size_t zeros = padding_before(&f, next, vm.scratch.len) + (next.kind == FIELD_PADDING);
        memset(vm_scratch_extend(lua, zeros), 0, zeros);
        if (next.kind <= FIELD_FLOAT) pack_number(&f, next, luaL_checknumber(lua, argument++));
        if (next.kind >= FIELD_CHARS) pack_text(lua, next, argument++);
    }
    vm_scratch_push(lua);
    return 1;
}

static double unpack_number(const format *f, field number, slice bytes) {
    uint64_t bits = 0;
    for (size_t i = 0; i < bytes.len; i++) bits = bits << 8 | (uint8_t)bytes.ptr[f->big_endian ? i : bytes.len - 1 - i];
    if (number.kind == FIELD_FLOAT) return ieee_value(bits, number.size);
    if (number.kind == FIELD_UNSIGNED || number.size == 0) return (double)bits;
    uint64_t sign = UINT64_C(1) << (8 * min_size(number.size, 8) - 1);
    return (double)(int64_t)((bits ^ sign) - sign);
}

static slice take(lua_State *lua, reader *data, uint64_t size) {
    slice bytes = reader_take(data, size);
    if (data->failed) vm_fail_argument(lua, 2, "data string too short");
    return bytes;
}

enum { UNPACK_ARGUMENTS = 3 };

/* "c0" takes its size from the value before it, which it replaces. */
static uint64_t pop_size(lua_State *lua) {
    if (lua_gettop(lua) == UNPACK_ARGUMENTS || !lua_isnumber(lua, -1))
        vm_fail(lua, "format 'c0' needs a previous size");
    int64_t size = vm_truncate(lua_tonumber(lua, -1));
    lua_pop(lua, 1);
    return (uint64_t)size;
}

static void unpack_field(const format *f, field next, reader *data) {
    lua_State *lua = f->lua;
    slice bytes = take(lua, data, next.kind == FIELD_CHARS && next.size == 0 ? pop_size(lua) : next.size);
    luaL_checkstack(lua, 2, "too many results");
    if (next.kind <= FIELD_FLOAT) lua_pushnumber(lua, unpack_number(f, next, bytes));
    if (next.kind == FIELD_CHARS) vm_push_slice(lua, bytes);
    if (next.kind == FIELD_STRING) {
        size_t size = strnlen(data->at, reader_left(data));
        if (size == reader_left(data)) vm_fail(lua, "unfinished string in data");
        lua_pushlstring(lua, take(lua, data, size + 1).ptr, size);
    }
}

static int unpack(lua_State *lua) {
    format f = format_argument(lua);
    slice bytes = vm_check_slice(lua, 2);
    lua_Integer position = luaL_optinteger(lua, 3, 1);
    if (position == 0) vm_fail_argument(lua, 3, "offset must be 1 or greater");
    if (!*f.at) { /* with nothing to read, any offset will do */
        lua_pushinteger(lua, position);
        return 1;
    }
    lua_settop(lua, UNPACK_ARGUMENTS);
    reader data = reader_over(bytes);
    take(lua, &data, (uint64_t)position - 1);
    for (field next; next_field(&f, &next);) {
        take(lua, &data, padding_before(&f, next, (size_t)(data.at - bytes.ptr)));
        unpack_field(&f, next, &data);
    }
    lua_pushinteger(lua, data.at - bytes.ptr + 1);
    return lua_gettop(lua) - UNPACK_ARGUMENTS;
}

static int measure(lua_State *lua) {
    format f = format_argument(lua);
    uint64_t size = 0;
    for (field next; next_field(&f, &next);) {
        if (next.kind == FIELD_STRING) vm_fail_argument(lua, 1, "option 's' has no fixed size");
        if (next.kind == FIELD_CHARS && next.size == 0) vm_fail_argument(lua, 1, "option 'c0' has no fixed size");
        size += padding_before(&f, next, (size_t)size) + next.size;
    }
    lua_pushnumber(lua, (double)size);
    return 1;
}

void lib_struct_open(lua_State *lua) {
    static const luaL_Reg functions[] = {{"pack", pack}, {"unpack", unpack}, {"size", measure}, {0}};
    luaL_register(lua, NULL, functions);
}

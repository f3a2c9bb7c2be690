#include "script/convert.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/num.h"
#include "resp/reader.h"

enum { MAX_REPLY_DEPTH = 1000 };

char *convert_format_shortest(char *out, double number) {
    if (fabs(number) < 0x1p62 && number == trunc(number)) return num_format_i64(out, (int64_t)number);
    for (int digits = 15;; digits++) {
        int length = snprintf(out, NUM_DOUBLE_SIZE, "%.*g", digits, number);
        if (digits == 17 || strtod(out, NULL) == number) return out + length;
    }
}

void convert_push_line(lua_State *lua, const char *field, slice text) {
    lua_createtable(lua, 0, 1);
    vm_push_slice(lua, text);
    lua_setfield(lua, -2, field);
}

static void push_next(lua_State *lua, resp_cursor *cursor);

static void push_pairs(lua_State *lua, resp_cursor *cursor, bool has_values) {
    int64_t count = resp_next_number(cursor);
    lua_newtable(lua); /* not sized ahead, which would give it another order than in Redis */
    while (count-- > 0) {
        push_next(lua, cursor);
        if (has_values) {
            push_next(lua, cursor);
        } else {
            lua_pushboolean(lua, true);
        }
        lua_rawset(lua, -3);
    }
}

static void push_verbatim(lua_State *lua, slice content) {
    enum { FORMAT_SIZE = 3 };
    convert_push_line(lua, "format", (slice){content.ptr, FORMAT_SIZE});
    vm_push_slice(lua, slice_from(content, FORMAT_SIZE + 1));
    lua_setfield(lua, -2, "string");
}

/* Pushes the value, and returns the field under which it belongs in a table of its own, or NULL. */
static const char *push_bare_resp3(lua_State *lua, resp_cursor *cursor) {
    switch (*cursor->at) {
    case '%': push_pairs(lua, cursor, true); return "map";
    case '~': push_pairs(lua, cursor, false); return "set";
    case ',': lua_pushnumber(lua, strtod(resp_next_line(cursor).ptr, NULL)); return "double";
    case '(': vm_push_slice(lua, resp_next_line(cursor)); return "big_number";
    case '=': push_verbatim(lua, resp_next_content(cursor, resp_next_number(cursor))); return "verbatim_string";
    case '#': lua_pushboolean(lua, resp_next_line(cursor).ptr[0] == 't'); return NULL;
    case '|':
        for (int64_t left = 2 * resp_next_number(cursor); left > 0; left--) resp_skip(cursor);
        push_next(lua, cursor);
        return NULL;
    default:
        resp_skip(cursor);
        lua_pushnil(lua);
        return NULL;
    }
}

static NOINLINE void push_resp3(lua_State *lua, resp_cursor *cursor) {
    luaL_checkstack(lua, 6, "reply is nested too deeply");
    const char *field = push_bare_resp3(lua, cursor);
    if (!field) return;
    lua_createtable(lua, 0, 1);
    lua_insert(lua, -2);
    lua_setfield(lua, -2, field);
}

static void push_next(lua_State *lua, resp_cursor *cursor) {
    char mark = *cursor->at;
    if (unlikely(mark != '$' && mark != ':' && mark != '*' && mark != '+' && mark != '-')) {
        push_resp3(lua, cursor);
        return;
    }
    resp_item item = resp_next(cursor);
    switch (item.kind) {
    case RESP_STRING: vm_push_slice(lua, item.text); break;
    case RESP_INTEGER: lua_pushnumber(lua, (double)item.number); break;
    case RESP_NULL: lua_pushboolean(lua, false); break;
    case RESP_STATUS: convert_push_line(lua, "ok", item.text); break;
    case RESP_ERROR: convert_push_line(lua, "err", item.text); break;
    default:
        luaL_checkstack(lua, 4, "reply is nested too deeply");
        lua_createtable(lua, (int)item.number, 0);
        for (int i = 1; i <= item.number; i++) {
            push_next(lua, cursor);
            lua_rawseti(lua, -2, i);
        }
    }
}

void convert_push_reply(lua_State *lua, slice encoded) { push_next(lua, &(resp_cursor){encoded.ptr}); }

/* Lua's own order of strings, which follows the locale. */
static int compare_strings(const void *a, const void *b) {
    const slice *left = a, *right = b;
    int order = strcoll(left->ptr, right->ptr);
    return order ? order : slice_compare(*left, *right);
}

void convert_push_sorted_reply(lua_State *lua, slice encoded) {
    convert_push_reply(lua, encoded);
    size_t count = lua_objlen(lua, -1);
    slice *items = lua_newuserdata(lua, count * sizeof *items);
    for (size_t i = 0; i < count; i++) {
        lua_rawgeti(lua, -2, (int)i + 1);
        items[i] = vm_check_slice(lua, -1);
        lua_pop(lua, 1);
    }
    qsort(items, count, sizeof *items, compare_strings);
    lua_createtable(lua, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        vm_push_slice(lua, items[i]);
        lua_rawseti(lua, -2, (int)i + 1);
    }
    lua_replace(lua, -3);
    lua_pop(lua, 1);
}

typedef struct {
    lua_State *lua;
    reply *out;
    size_t start;
    convert_types types;
} writer;

/* Pushes a field of the table on top of the stack, if it has that type. */
static bool push_field(lua_State *lua, slice field, int type) {
    vm_push_slice(lua, field);
    lua_rawget(lua, -2);
    if (lua_type(lua, -1) == type) return true;
    lua_pop(lua, 1);
    return false;
}

/* Writes the table's `field` with `write`, if it is a string. As in 5.0, it ends at a NUL. */
static bool write_line(const writer *w, slice field, void (*write)(reply *, slice)) {
    if (!push_field(w->lua, field, LUA_TSTRING)) return false;
    write(w->out, slice_of(lua_tostring(w->lua, -1)));
    lua_pop(w->lua, 1);
    return true;
}

static void write_value(const writer *w, int depth);

/* Tables can share their parts, so a small heap does not mean a small reply. */
static void check_size(const writer *w) {
    if (w->out->out.len - w->start > vm.budget) vm_raise(w->lua, VM_NO_MEMORY);
}

/* A line of RESP3, which is a bulk string in RESP2. */
static void write_marked_line(const writer *w, char mark, slice text) {
    if (w->out->resp3) {
        reply_encoded(w->out, (slice){&mark, 1});
    } else {
        reply_header(w->out, '$', text.len);
    }
    char *to = reply_room(w->out, text.len);
    for (size_t i = 0; i < text.len; i++)
        *to++ = (char)(text.ptr[i] == '\r' || text.ptr[i] == '\n' ? ' ' : text.ptr[i]);
    reply_end_at(w->out, to);
    reply_encoded(w->out, SLICE("\r\n"));
}

static void write_double(const writer *w, double number) {
    char digits[NUM_DOUBLE_SIZE];
    char *end = isnan(number) ? stpcpy(digits, "nan") : convert_format_shortest(digits, number);
    write_marked_line(w, ',', (slice){digits, (size_t)(end - digits)});
}

/* The table that has `format` and `string` is on top of the stack. */
static bool write_verbatim(const writer *w) {
    char prefix[] = "   :";
    if (!push_field(w->lua, SLICE("format"), LUA_TSTRING)) return false;
    const char *format = lua_tostring(w->lua, -1);
    copy_bytes(prefix, format, strnlen(format, strlen(prefix) - 1));
    lua_pop(w->lua, 1);
    if (!push_field(w->lua, SLICE("string"), LUA_TSTRING)) return false;
    slice text = vm_to_slice(w->lua, -1);
    reply_header(w->out, w->out->resp3 ? '=' : '$', text.len + (w->out->resp3 ? strlen(prefix) : 0));
    if (w->out->resp3) reply_encoded(w->out, slice_of(prefix));
    reply_encoded(w->out, text);
    reply_encoded(w->out, SLICE("\r\n"));
    lua_pop(w->lua, 1);
    return true;
}

static void write_pairs(const writer *w, reply_shape shape, int depth) {
    reply_opening opening = reply_open(w->out, shape, 1);
    size_t count = 0;
    for (lua_pushnil(w->lua); lua_next(w->lua, -2); count++) {
        if (w->out->overflowed) vm_raise(w->lua, VM_NO_MEMORY);
        check_size(w);
        lua_pushvalue(w->lua, -2);
        write_value(w, depth + 1);
        lua_pop(w->lua, 1);
        if (shape == SHAPE_MAP) write_value(w, depth + 1);
        lua_pop(w->lua, 1);
    }
    reply_close(w->out, opening, count);
}

/* Returns false, having written nothing, for a table that stands for none of RESP3's types. */
static bool write_typed_table(const writer *w, int depth) {
    bool written = true;
    if (push_field(w->lua, SLICE("double"), LUA_TNUMBER)) {
        write_double(w, lua_tonumber(w->lua, -1));
    } else if (push_field(w->lua, SLICE("big_number"), LUA_TSTRING)) {
        write_marked_line(w, '(', vm_to_slice(w->lua, -1));
    } else if (push_field(w->lua, SLICE("verbatim_string"), LUA_TTABLE)) {
        written = write_verbatim(w);
    } else if (push_field(w->lua, SLICE("map"), LUA_TTABLE)) {
        write_pairs(w, SHAPE_MAP, depth);
    } else if (push_field(w->lua, SLICE("set"), LUA_TTABLE)) {
        write_pairs(w, SHAPE_SET, depth);
    } else {
        return false;
    }
    lua_pop(w->lua, 1);
    return written;
}

static void write_table(const writer *w, int depth) {
    if (depth == MAX_REPLY_DEPTH || !lua_checkstack(w->lua, 5)) {
        reply_error(w->out, "ERR reached lua stack limit");
        return;
    }
    if (write_line(w, SLICE("err"), reply_error_slice) || write_line(w, SLICE("ok"), reply_status)) return;
    if (w->types != TYPES_OF_5_0 && write_typed_table(w, depth)) return;
    reply_opening array = reply_open(w->out, SHAPE_ARRAY, lua_objlen(w->lua, -1));
    int count = 0;
    for (; !w->out->overflowed; count++) {
        check_size(w);
        lua_rawgeti(w->lua, -1, count + 1);
        bool ended = lua_isnil(w->lua, -1);
        if (!ended) write_value(w, depth + 1);
        lua_pop(w->lua, 1);
        if (ended) break;
    }
    reply_close(w->out, array, (size_t)count);
}

static void write_value(const writer *w, int depth) {
    int type = lua_type(w->lua, -1);
    if (type == LUA_TNUMBER) {
        reply_int(w->out, vm_truncate(lua_tonumber(w->lua, -1)));
    } else if (type == LUA_TSTRING) {
        reply_bulk(w->out, vm_to_slice(w->lua, -1));
    } else if (type == LUA_TTABLE) {
        write_table(w, depth);
    } else if (type == LUA_TBOOLEAN && w->types == TYPES_OF_RESP3 && w->out->resp3) {
        reply_encoded(w->out, lua_toboolean(w->lua, -1) ? SLICE("#t\r\n") : SLICE("#f\r\n"));
    } else if (type == LUA_TBOOLEAN && (w->types == TYPES_OF_RESP3 || lua_toboolean(w->lua, -1))) {
        reply_int(w->out, lua_toboolean(w->lua, -1));
    } else {
        reply_null(w->out);
    }
}

void convert_to_reply(lua_State *lua, reply *out, convert_types types) {
    write_value(&(writer){lua, out, out->out.len, types}, 0);
}

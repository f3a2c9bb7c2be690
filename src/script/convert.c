#include "script/convert.h"

#include <stdlib.h>

#include "resp/reader.h"

enum { MAX_REPLY_DEPTH = 1000 };

void convert_push_line(lua_State *lua, const char *field, slice text) {
    lua_createtable(lua, 0, 1);
    vm_push_slice(lua, text);
    lua_setfield(lua, -2, field);
}

static void push_next(lua_State *lua, resp_cursor *cursor) {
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
} writer;

/* Writes the table's `field` with `write`, if it is a string. As in 5.0, it ends at a NUL. */
static bool write_line(const writer *w, slice field, void (*write)(reply *, slice)) {
    vm_push_slice(w->lua, field);
    lua_rawget(w->lua, -2);
    bool found = lua_type(w->lua, -1) == LUA_TSTRING;
    if (found) write(w->out, slice_of(lua_tostring(w->lua, -1)));
    lua_pop(w->lua, 1);
    return found;
}

static void write_value(const writer *w, int depth);

static void write_table(const writer *w, int depth) {
    if (depth == MAX_REPLY_DEPTH || !lua_checkstack(w->lua, 2)) {
        reply_error(w->out, "ERR reached lua stack limit");
        return;
    }
    if (write_line(w, SLICE("err"), reply_error_slice) || write_line(w, SLICE("ok"), reply_status)) return;
    reply_opening array = reply_open(w->out, SHAPE_ARRAY, lua_objlen(w->lua, -1));
    int count = 0;
    for (; !w->out->overflowed; count++) {
        /* Tables can share their parts, so a small heap does not mean a small reply. */
        if (w->out->out.len - w->start > vm.budget) vm_raise(w->lua, VM_NO_MEMORY);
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
    } else if (type == LUA_TBOOLEAN && lua_toboolean(w->lua, -1)) {
        reply_int(w->out, 1);
    } else {
        reply_null(w->out);
    }
}

void convert_to_reply(lua_State *lua, reply *out) { write_value(&(writer){lua, out, out->out.len}, 0); }

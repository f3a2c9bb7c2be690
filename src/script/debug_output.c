#include "script/debug_output.h"

#include "base/words.h"
#include "resp/encode.h"
#include "resp/reader.h"

/* Tables can share their parts, and a loop can log without end, so both a line and a batch are bounded. */
enum { MOST_LEVELS = 10, LONGEST_LINE = 16 << 20, LONGEST_BATCH = 64 << 20 };

void debug_output_end_line(debug_output *out) {
    if (out->lines.len < LONGEST_BATCH) {
        buf_add_char(&out->lines, '+');
        for (size_t i = 0; i < out->line.len; i++) {
            char c = out->line.data[i];
            buf_add_char(&out->lines, (char)(c == '\r' || c == '\n' ? ' ' : c));
        }
        buf_add_text(&out->lines, out->lines.len < LONGEST_BATCH ? "\r\n" : " ... (further lines are dropped)\r\n");
        out->count++;
    }
    out->line.len = 0;
}

void debug_output_end_session(debug_output *out) {
    buf_add_text(&out->lines, "+<endsession>\r\n");
    out->count++;
}

void debug_output_say(debug_output *out, const char *format, ...) {
    va_list args;
    va_start(args, format);
    buf_vprintf(&out->line, format, args);
    va_end(args);
    debug_output_end_line(out);
}

void debug_output_end_trimmed(debug_output *out) {
    if (!out->maxlen || out->line.len <= out->maxlen) {
        debug_output_end_line(out);
        return;
    }
    out->line.len = out->maxlen;
    debug_output_say(out, " ...");
    if (out->needs_hint)
        debug_output_say(out, "<hint> The above reply was trimmed. Use 'maxlen 0' to disable trimming.");
    out->needs_hint = false;
}

static void add_value(buf *line, lua_State *lua, int depth);

/* Whether the keys of the table on top of the stack come as 1, 2, 3. */
static bool is_list(lua_State *lua) {
    int top = lua_gettop(lua);
    bool in_order = true;
    lua_pushnil(lua);
    for (double index = 1; in_order && lua_next(lua, top); lua_pop(lua, 1)) {
        in_order = lua_type(lua, -2) == LUA_TNUMBER && lua_tonumber(lua, -2) == index++;
    }
    lua_settop(lua, top);
    return in_order;
}

static void add_table(buf *line, lua_State *lua, int depth) {
    int top = lua_gettop(lua);
    bool shows_keys = !is_list(lua);
    const char *separator = "";
    buf_add_char(line, '{');
    for (lua_pushnil(lua); line->len < LONGEST_LINE && lua_next(lua, top); lua_pop(lua, 1)) {
        buf_add_text(line, separator);
        separator = "; ";
        if (shows_keys) {
            buf_add_char(line, '[');
            lua_pushvalue(lua, -2);
            add_value(line, lua, depth + 1);
            lua_pop(lua, 1);
            buf_add_text(line, "]=");
        }
        add_value(line, lua, depth + 1);
    }
    lua_settop(lua, top);
    buf_add_char(line, '}');
}

static void add_value(buf *line, lua_State *lua, int depth) {
    if (depth == MOST_LEVELS) {
        buf_add_text(line, "<max recursion level reached! Nested table?>");
        return;
    }
    switch (lua_type(lua, -1)) {
    case LUA_TSTRING: words_quote(line, vm_to_slice(lua, -1)); break;
    case LUA_TNUMBER: buf_printf(line, "%g", lua_tonumber(lua, -1)); break;
    case LUA_TBOOLEAN: buf_add_text(line, lua_toboolean(lua, -1) ? "true" : "false"); break;
    case LUA_TNIL: buf_add_text(line, "nil"); break;
    case LUA_TTABLE: add_table(line, lua, depth); break;
    case LUA_TLIGHTUSERDATA: buf_printf(line, "\"light-userdata@%p\"", lua_topointer(lua, -1)); break;
    default: buf_printf(line, "\"%s@%p\"", luaL_typename(lua, -1), lua_topointer(lua, -1));
    }
}

void debug_output_add_value(debug_output *out, lua_State *lua, int at) {
    if (!lua_checkstack(lua, 3 * MOST_LEVELS + 1)) {
        buf_add_text(&out->line, "<no room on the stack>");
        return;
    }
    lua_pushvalue(lua, at);
    add_value(&out->line, lua, 0);
    lua_pop(lua, 1);
}

static void add_reply(buf *line, resp_cursor *cursor) {
    const char *start = cursor->at;
    resp_item item = resp_next(cursor);
    switch (item.kind) {
    case RESP_STRING: words_quote(line, item.text); break;
    case RESP_STATUS:
    case RESP_ERROR: words_quote(line, (slice){start, item.text.len + 1}); break;
    case RESP_INTEGER: buf_printf(line, "%lld", (long long)item.number); break;
    case RESP_NULL: buf_add_text(line, "NULL"); break;
    default:
        buf_add_char(line, item.kind == RESP_MAP ? '{' : '[');
        for (int64_t i = 0; i < item.number; i++) {
            if (i) buf_add_text(line, item.kind == RESP_MAP && i % 2 ? " => " : ",");
            add_reply(line, cursor);
        }
        buf_add_char(line, item.kind == RESP_MAP ? '}' : ']');
    }
}

void debug_output_add_reply(debug_output *out, slice encoded) { add_reply(&out->line, &(resp_cursor){encoded.ptr}); }

void debug_output_take(debug_output *out, buf *batch) {
    resp_add_array(batch, out->count);
    buf_add_slice(batch, buf_slice(&out->lines));
    out->lines.len = out->count = 0;
}

void debug_output_free(debug_output *out) {
    buf_free(&out->lines);
    buf_free(&out->line);
}

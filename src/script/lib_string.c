/* The string functions whose stock versions cannot be killed, or recurse as deep as the script likes. */
#include "base/checked.h"
#include "script/libs.h"
#include "script/pattern.h"

/* Where a search starts, from the optional third argument. */
static const char *search_start(lua_State *lua, slice subject) {
    int64_t position = luaL_optinteger(lua, 3, 1), length = (int64_t)subject.len;
    if (position < 0) position += length + 1;
    return subject.ptr + min_i64(max_i64(position, 1) - 1, length);
}

static int not_found(lua_State *lua) {
    lua_pushnil(lua);
    return 1;
}

static int find(lua_State *lua) {
    slice subject = vm_check_slice(lua, 1), wanted = vm_check_slice(lua, 2), found;
    const char *from = search_start(lua, subject);
    pattern p;
    p.capture_count = 0;
    if (lua_toboolean(lua, 4) || !strpbrk(wanted.ptr, "^$*+?.([%-")) {
        size_t left = subject.len - (size_t)(from - subject.ptr);
        vm_spend(lua, left / 64);
        found = (slice){memmem(from, left, wanted.ptr, wanted.len), wanted.len};
    } else {
        pattern_compile(&p, lua, wanted.ptr, subject, true);
        found = pattern_search(&p, from);
    }
    if (!found.ptr) return not_found(lua);
    lua_pushinteger(lua, found.ptr - subject.ptr + 1);
    lua_pushinteger(lua, found.ptr + found.len - subject.ptr);
    return 2 + (p.capture_count ? pattern_push_captures(&p, found) : 0);
}

static int match(lua_State *lua) {
    slice subject = vm_check_slice(lua, 1);
    const char *source = luaL_checkstring(lua, 2), *from = search_start(lua, subject);
    pattern p;
    pattern_compile(&p, lua, source, subject, true);
    slice found = pattern_search(&p, from);
    return found.ptr ? pattern_push_captures(&p, found) : not_found(lua);
}

/* After an empty match the search moves on by one character. */
static size_t offset_after(slice subject, slice found) {
    return (size_t)(found.ptr - subject.ptr) + max_size(found.len, 1);
}

/* What gmatch has left to do. Its strings live as long as the iterator, which has them as further upvalues. */
typedef struct {
    slice subject;
    const char *source;
    size_t offset;
} match_cursor;

static int advance_cursor(lua_State *lua) {
    match_cursor *cursor = lua_touserdata(lua, lua_upvalueindex(1));
    if (cursor->offset > cursor->subject.len) return 0;
    pattern p;
    pattern_compile(&p, lua, cursor->source, cursor->subject, false);
    slice found = pattern_search(&p, cursor->subject.ptr + cursor->offset);
    if (!found.ptr) return 0;
    cursor->offset = offset_after(cursor->subject, found);
    return pattern_push_captures(&p, found);
}

static int each_match(lua_State *lua) {
    match_cursor start = {.subject = vm_check_slice(lua, 1)};
    start.source = vm_check_slice(lua, 2).ptr;
    *(match_cursor *)lua_newuserdata(lua, sizeof start) = start;
    for (int argument = 1; argument <= 2; argument++) lua_pushvalue(lua, argument);
    lua_pushcclosure(lua, advance_cursor, 3);
    return 1;
}

enum { REPLACEMENT = 3 };

/* luaL_addlstring copies byte by byte, so long runs go in as values. */
static void add_slice(luaL_Buffer *out, slice s) {
    vm_spend(out->L, 1 + s.len / 64);
    if (s.len < 64) {
        for (size_t i = 0; i < s.len; i++) luaL_addchar(out, s.ptr[i]);
    } else {
        vm_push_slice(out->L, s);
        luaL_addvalue(out);
    }
}

static void add_template(luaL_Buffer *out, const pattern *p, slice found) {
    slice text = vm_to_slice(p->lua, REPLACEMENT);
    vm_spend(p->lua, text.len);
    for (size_t i = 0; i < text.len; i++) {
        bool escaped = text.ptr[i] == '%';
        i += escaped;
        char c = text.ptr[i]; /* after a final '%', the string's NUL, as in Lua */
        if (!escaped || c < '0' || c > '9') {
            luaL_addchar(out, c);
        } else if (c == '0') {
            add_slice(out, found);
        } else {
            pattern_push_capture(p, c - '1', found);
            luaL_addvalue(out);
        }
    }
}

static void add_looked_up(luaL_Buffer *out, const pattern *p, slice found) {
    lua_State *lua = p->lua;
    if (lua_istable(lua, REPLACEMENT)) {
        pattern_push_capture(p, 0, found);
        lua_gettable(lua, REPLACEMENT);
    } else {
        lua_pushvalue(lua, REPLACEMENT);
        lua_call(lua, pattern_push_captures(p, found), 1);
    }
    if (lua_isstring(lua, -1)) {
        luaL_addvalue(out);
        return;
    }
    if (lua_toboolean(lua, -1)) vm_fail(lua, "invalid replacement value (a %s)", luaL_typename(lua, -1));
    lua_pop(lua, 1);
    add_slice(out, found);
}

static int substitute(lua_State *lua) {
    slice subject = vm_check_slice(lua, 1);
    const char *source = luaL_checkstring(lua, 2);
    int64_t most = lua_isnoneornil(lua, 4) ? INT64_MAX : luaL_checkint(lua, 4), count = 0;
    bool is_template = lua_isstring(lua, REPLACEMENT);
    if (!is_template && !lua_istable(lua, REPLACEMENT) && !lua_isfunction(lua, REPLACEMENT)) {
        vm_fail_argument(lua, REPLACEMENT, "string/function/table expected");
    }
    pattern p;
    pattern_compile(&p, lua, source, subject, true);
    if (p.anchored) most = min_i64(most, 1);

    luaL_Buffer out;
    luaL_buffinit(lua, &out);
    const char *copied = subject.ptr;
    for (size_t offset = 0; count < most && offset <= subject.len; count++) {
        slice found = pattern_search(&p, subject.ptr + offset);
        if (!found.ptr) break;
        add_slice(&out, (slice){copied, (size_t)(found.ptr - copied)});
        (is_template ? add_template : add_looked_up)(&out, &p, found);
        copied = found.ptr + found.len;
        offset = offset_after(subject, found);
    }
    add_slice(&out, slice_from(subject, (size_t)(copied - subject.ptr)));
    luaL_pushresult(&out);
    lua_pushinteger(lua, count);
    return 2;
}

static int repeat(lua_State *lua) {
    slice piece = vm_check_slice(lua, 1);
    size_t size = (size_t)saturating_mul((int64_t)piece.len, max_i64(luaL_checkinteger(lua, 2), 0));
    vm_scratch_clear();
    char *out = vm_scratch_extend(lua, size);
    size_t filled = min_size(piece.len, size);
    memcpy(out, piece.ptr, filled);
    for (; filled < size; filled *= 2) memcpy(out + filled, out, min_size(filled, size - filled));
    vm_scratch_push(lua);
    vm_spend(lua, size / 64);
    return 1;
}

void lib_string_open(lua_State *lua) {
    static const luaL_Reg functions[] = {{"find", find},
                                         {"match", match},
                                         {"gmatch", each_match},
                                         {"gfind", each_match},
                                         {"gsub", substitute},
                                         {"rep", repeat},
                                         {0}};
    luaL_register(lua, NULL, functions);
}

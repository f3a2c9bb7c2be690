#include "script/sandbox.h"

#include <lualib.h>

#include "base/panic.h"
#include "config/settings.h"
#include "script/errors.h"
#include "script/libs.h"

enum { SMALL_ARGUMENTS_SIZE = 64 << 10 };

#define ERR_READ_ONLY_TABLE "Attempt to modify a readonly table"

/* In the registry, SLOT_CONTENTS is a table from each view to the table behind it. SLOT_GLOBALS is the view of the
 * globals, behind which stands SLOT_RUN_GLOBALS or SLOT_LOAD_GLOBALS. */
static sandbox_tables tables;
static bool touched;              /* a view or an environment may have changed */
static bool strict_has_arguments; /* KEYS and ARGV of a "#!lua" script are still there */

void sandbox_setup(sandbox_tables given) { tables = given; }

/* Pushes the table behind the view at `at`. For any other table it pushes nothing and returns false. */
static bool push_contents(lua_State *lua, int at) {
    if (likely(!lua_getmetatable(lua, at))) return false;
    lua_rawgeti(lua, LUA_REGISTRYINDEX, SLOT_CONTENTS);
    lua_pushvalue(lua, at);
    lua_rawget(lua, -2);
    lua_replace(lua, -3);
    bool found = lua_istable(lua, -2);
    lua_pop(lua, found ? 1 : 2);
    return found;
}

/* The functions that bypass metatables must know about views. */

static int raw_get(lua_State *lua) {
    luaL_checktype(lua, 1, LUA_TTABLE);
    luaL_checkany(lua, 2);
    lua_pushvalue(lua, 2);
    lua_rawget(lua, 1);
    if (lua_isnil(lua, -1) && push_contents(lua, 1)) {
        lua_pushvalue(lua, 2);
        lua_rawget(lua, -2);
    }
    return 1;
}

static void before_raw_write(lua_State *lua) {
    luaL_checktype(lua, 1, LUA_TTABLE);
    if (!push_contents(lua, 1)) return;
    if (vm.dialect == DIALECT_STRICT) vm_raise(lua, ERR_READ_ONLY_TABLE);
    touched = true;
    lua_pop(lua, 1);
}

static int raw_set(lua_State *lua) {
    before_raw_write(lua);
    luaL_checkany(lua, 2);
    luaL_checkany(lua, 3);
    lua_settop(lua, 3);
    lua_rawset(lua, 1);
    return 1;
}

static int table_insert(lua_State *lua) {
    before_raw_write(lua);
    int count = lua_gettop(lua);
    if (count != 2 && count != 3) vm_fail(lua, "wrong number of arguments to 'insert'");
    size_t length = lua_objlen(lua, 1);
    if (length >= INT32_MAX) vm_fail_argument(lua, 1, "table is too long");
    int place = count == 3 ? luaL_checkint(lua, 2) : (int)length + 1;
    for (int from = (int)length; from >= place; from--) {
        if (from == INT32_MIN) vm_fail_argument(lua, 2, "position out of bounds");
        vm_spend(lua, 1);
        lua_rawgeti(lua, 1, from);
        lua_rawseti(lua, 1, from + 1);
    }
    lua_rawseti(lua, 1, place);
    return 0;
}

/* Whether `table` itself has the key at `key`. */
static bool holds(lua_State *lua, int table, int key) {
    lua_pushvalue(lua, key);
    lua_rawget(lua, table);
    bool found = !lua_isnil(lua, -1);
    lua_pop(lua, 1);
    return found;
}

/* A walk keeps its table and its last key at the bottom of the stack. */
enum { WALKED = 1, LAST_KEY };

/* First come the keys of the contents, then the view's others. */
static bool push_next_of_view(lua_State *lua) {
    int contents = lua_gettop(lua);
    bool in_contents = lua_isnil(lua, LAST_KEY) || holds(lua, contents, LAST_KEY);
    lua_pushvalue(lua, LAST_KEY);
    if (in_contents) {
        if (lua_next(lua, contents)) {
            lua_pushvalue(lua, -2);
            lua_gettable(lua, WALKED);
            lua_remove(lua, -2);
            return true;
        }
        lua_pushnil(lua);
    }
    for (; lua_next(lua, WALKED); lua_pop(lua, 1)) {
        if (!holds(lua, contents, -2)) return true;
    }
    return false;
}

/* Leaves the key after LAST_KEY, and its value, on top of the stack. False at the end. */
static bool push_next(lua_State *lua) {
    if (push_contents(lua, WALKED)) return push_next_of_view(lua);
    lua_pushvalue(lua, LAST_KEY);
    return lua_next(lua, WALKED);
}

/* Leaves `count` arguments, of which the first must be a table, with nil for those that are missing. */
static void take_arguments(lua_State *lua, int count) {
    luaL_checktype(lua, WALKED, LUA_TTABLE);
    lua_settop(lua, count);
}

static int next(lua_State *lua) {
    take_arguments(lua, LAST_KEY);
    if (push_next(lua)) return 2;
    lua_pushnil(lua);
    return 1;
}

/* Makes the arguments of a walk's first step, and slips `next` in below them. */
static int pairs(lua_State *lua) {
    take_arguments(lua, WALKED);
    lua_settop(lua, LAST_KEY);
    lua_pushvalue(lua, lua_upvalueindex(1));
    lua_insert(lua, WALKED);
    return lua_gettop(lua);
}

/* The walk ends at the first result that is not nil. */
static int table_foreach(lua_State *lua) {
    enum { VISITOR = LAST_KEY + 1 };
    luaL_checktype(lua, WALKED, LUA_TTABLE);
    luaL_checktype(lua, 2, LUA_TFUNCTION);
    lua_settop(lua, 2);
    lua_pushnil(lua);
    lua_insert(lua, LAST_KEY);
    for (; push_next(lua); lua_settop(lua, VISITOR)) {
        vm_spend(lua, 1);
        lua_pushvalue(lua, -2);
        lua_replace(lua, LAST_KEY);
        lua_pushvalue(lua, VISITOR);
        lua_insert(lua, -3);
        lua_call(lua, 2, 1);
        if (!lua_isnil(lua, -1)) return 1;
    }
    return 0;
}

static int set_metatable(lua_State *lua) {
    if (errors_are_later() && lua_istable(lua, 1) && push_contents(lua, 1)) vm_raise(lua, ERR_READ_ONLY_TABLE);
    return vm_call_wrapped(lua);
}

static int refuse_write(lua_State *lua) { vm_fail(lua, ERR_READ_ONLY_TABLE); }

static int set_environment(lua_State *lua) {
    touched = true;
    return vm_call_wrapped(lua);
}

static const char *global_name(lua_State *lua) { return lua_isstring(lua, 2) ? lua_tostring(lua, 2) : "?"; }

/* Whether the code that touched a global is of this `kind`, in the words of lua_Debug.what. */
static bool accessor_is(lua_State *lua, const char *kind, lua_Debug *frame) {
    return lua_getstack(lua, 1, frame) && lua_getinfo(lua, "S", frame) && strcmp(frame->what, kind) == 0;
}

/* As in 5.0, a library function that is handed _G finds nil. */
int sandbox_refuse_missing(lua_State *lua) {
    lua_Debug frame;
    if (accessor_is(lua, "C", &frame)) return 0;
    vm_fail(lua, "Script attempted to access nonexistent global variable '%s'", global_name(lua));
}

/* As in 5.0, the top level of a chunk from load or loadstring may make globals: scripts share helpers that way. */
static int write_global(lua_State *lua) {
    lua_Debug frame;
    bool may_create = accessor_is(lua, "main", &frame) && strcmp(frame.source, VM_SCRIPT_NAME) != 0;
    push_contents(lua, 1);
    if (may_create || holds(lua, lua_gettop(lua), 2)) return raw_set(lua);
    if (errors_are_later()) return refuse_write(lua);
    vm_fail(lua, "Script attempted to create global variable '%s'", global_name(lua));
}

/* Replaces the two values on top of the stack, the contents and what getmetatable is to give, with a view. */
static void make_view_showing(lua_State *lua, lua_CFunction write) {
    lua_newtable(lua);
    lua_createtable(lua, 0, 3);
    lua_pushvalue(lua, -4);
    lua_setfield(lua, -2, "__index");
    lua_pushcfunction(lua, vm.dialect == DIALECT_STRICT ? refuse_write : write);
    lua_setfield(lua, -2, "__newindex");
    lua_pushvalue(lua, -3);
    lua_setfield(lua, -2, "__metatable");
    lua_setmetatable(lua, -2);

    lua_rawgeti(lua, LUA_REGISTRYINDEX, SLOT_CONTENTS);
    lua_pushvalue(lua, -2);
    lua_pushvalue(lua, -5);
    lua_rawset(lua, -3);
    lua_pop(lua, 1);
    lua_replace(lua, -3);
    lua_pop(lua, 1);
}

void sandbox_freeze(lua_State *lua) {
    lua_pushboolean(lua, false);
    make_view_showing(lua, refuse_write);
}

static void make_view(lua_State *lua) {
    lua_pushboolean(lua, false);
    make_view_showing(lua, raw_set);
}

static void remove_field(lua_State *lua, int table, const char *name) {
    lua_pushstring(lua, name);
    lua_pushnil(lua);
    lua_rawset(lua, table);
}

static void open_globals(lua_State *lua) {
    lib_base_open(lua);
    static const luaL_Reg functions[] = {{"rawget", raw_get}, {"rawset", raw_set}, {"next", next}, {0}};
    luaL_register(lua, NULL, functions);
    lua_getfield(lua, -1, "next");
    lua_pushcclosure(lua, pairs, 1);
    lua_setfield(lua, -2, "pairs");
    vm_wrap(lua, "setfenv", set_environment);
    vm_wrap(lua, "setmetatable", set_metatable);
    if (vm.dialect == DIALECT_STRICT) {
        remove_field(lua, lua_gettop(lua), "print");
        if (settings.lua_enable_deprecated_api) return;
        remove_field(lua, lua_gettop(lua), "getfenv");
        remove_field(lua, lua_gettop(lua), "setfenv");
        return;
    }
    /* Each run stores its own in the view. */
    lua_pushboolean(lua, false);
    lua_setfield(lua, -2, "KEYS");
    lua_pushboolean(lua, false);
    lua_setfield(lua, -2, "ARGV");
}

/* One instruction that may walk a whole array. */
static int walk_table(lua_State *lua) {
    if (lua_istable(lua, 1)) vm_spend(lua, lua_objlen(lua, 1));
    return vm_call_wrapped(lua);
}

static void open_table(lua_State *lua) {
    static const char *const walkers[] = {"concat", "foreachi", "maxn", "remove", "sort"};
    for (size_t i = 0; i < countof(walkers); i++) vm_wrap(lua, walkers[i], walk_table);
    static const luaL_Reg functions[] = {{"insert", table_insert}, {"foreach", table_foreach}, {0}};
    luaL_register(lua, NULL, functions);
}

typedef struct {
    const char *name;
    const char *stock; /* the members taken from Lua's own library of that name, each followed by a space */
    void (*open)(lua_State *lua);
} library;

static const library globals = {"_G",
                                "_VERSION assert error gcinfo getfenv getmetatable ipairs pcall rawequal select "
                                "setfenv setmetatable tonumber tostring type ",
                                open_globals};

static const library libraries[] = {
    {"coroutine", "create resume running status wrap yield ", lib_coroutine_open},
    {"table", "concat foreachi getn maxn remove setn sort ", open_table},
    {"string", "byte char dump format len lower reverse sub upper ", lib_string_open},
    {"math",
     "abs acos asin atan atan2 ceil cos cosh deg exp floor fmod frexp huge ldexp log log10 max min mod modf pi pow rad "
     "sin sinh sqrt tan tanh ",
     lib_math_open},
    {"os", "", lib_os_open},
    {"bit", "", lib_bit_open},
    {"cjson", "", lib_json_open},
    {"cmsgpack", "", lib_msgpack_open},
    {"struct", "", lib_struct_open},
};

/* Pushes the library's contents. Lua's own libraries are still in the globals. */
static void push_library(lua_State *lua, const library *lib) {
    lua_newtable(lua);
    lua_getglobal(lua, lib->name);
    for (const char *name = lib->stock; *name; name = strchr(name, ' ') + 1) {
        lua_pushlstring(lua, name, strcspn(name, " "));
        lua_pushvalue(lua, -1);
        lua_rawget(lua, -3);
        lua_rawset(lua, -4);
    }
    lua_pop(lua, 1);
    lib->open(lua);
}

static void add_library(lua_State *lua, const library *lib) {
    push_library(lua, lib);
    make_view(lua);
    lua_setfield(lua, -2, lib->name);
}

/* Strings get their methods from the view of `string`, which is in the table on top of the stack. */
static void protect_string_metatable(lua_State *lua) {
    lua_pushliteral(lua, "");
    for (int copy = 0; copy < 2; copy++) {
        lua_createtable(lua, 0, 2);
        lua_getfield(lua, -3 - copy, "string");
        lua_setfield(lua, -2, "__index");
    }
    make_view(lua);
    lua_setfield(lua, -2, "__metatable");
    lua_setmetatable(lua, -2);
    lua_pop(lua, 1);
}

static void empty_table_on_top(lua_State *lua) {
    for (lua_pushnil(lua); lua_next(lua, -2);) {
        lua_pop(lua, 1);
        lua_pushvalue(lua, -1);
        lua_pushnil(lua);
        lua_rawset(lua, -4);
    }
}

/* Ends the globals on top of the stack with `redis`, and leaves a copy of them in the registry. */
static void finish_globals(lua_State *lua, void (*open_redis)(lua_State *lua), int slot) {
    add_library(lua, &(library){"redis", "", open_redis});
    if (vm.dialect == DIALECT_STRICT) { /* Valkey's libraries use this name */
        lua_getfield(lua, -1, "redis");
        lua_setfield(lua, -2, "server");
    }
    lua_createtable(lua, 0, 1);
    lua_pushcfunction(lua, sandbox_refuse_missing);
    lua_setfield(lua, -2, "__index");
    lua_setmetatable(lua, -2);
    lua_pushvalue(lua, -1);
    lua_rawseti(lua, LUA_REGISTRYINDEX, slot);
}

static int install(lua_State *lua) {
    static const lua_CFunction stock[] = {luaopen_base, luaopen_table, luaopen_string, luaopen_math};
    for (size_t i = 0; i < countof(stock); i++) {
        lua_pushcfunction(lua, stock[i]);
        lua_call(lua, 0, 0);
    }
    lua_pushnil(lua);
    lua_setfield(lua, LUA_REGISTRYINDEX, "_LOADED");
    lua_newtable(lua);
    lua_rawseti(lua, LUA_REGISTRYINDEX, SLOT_CONTENTS);
    if (vm.dialect == DIALECT_STRICT) {
        lua_newtable(lua);
        finish_globals(lua, tables.open_redis_for_loading, SLOT_LOAD_GLOBALS);
    }

    push_library(lua, &globals);
    for (size_t i = 0; i < countof(libraries); i++) add_library(lua, &libraries[i]);
    finish_globals(lua, tables.open_redis, SLOT_RUN_GLOBALS);
    protect_string_metatable(lua);
    /* The stock globals stay alive as the environment of C functions. */
    lua_pushvalue(lua, LUA_GLOBALSINDEX);
    empty_table_on_top(lua);
    lua_pop(lua, 1);

    lua_pushvalue(lua, -1);
    if (vm.dialect == DIALECT_STRICT) {
        lua_newtable(lua);
        make_view(lua);
    } else {
        lua_pushboolean(lua, false);
    }
    make_view_showing(lua, write_global);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, -3, "_G");
    lua_pushvalue(lua, -1);
    lua_rawseti(lua, LUA_REGISTRYINDEX, SLOT_GLOBALS);
    lua_replace(lua, LUA_GLOBALSINDEX);
    return 0;
}

void sandbox_install(void) {
    if (!vm_protect(install, NULL)) panic("Cannot set up Lua: %s", lua_tostring(vm.lua, -1));
    vm_collect(vm.dialect);
}

static void drop_script_arguments(lua_State *lua) {
    if (likely(!strict_has_arguments)) return;
    remove_field(lua, LUA_GLOBALSINDEX, "KEYS");
    remove_field(lua, LUA_GLOBALSINDEX, "ARGV");
    strict_has_arguments = false;
}

void sandbox_set_loading(lua_State *lua, bool loading) {
    drop_script_arguments(lua);
    lua_getmetatable(lua, LUA_GLOBALSINDEX);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, loading ? SLOT_LOAD_GLOBALS : SLOT_RUN_GLOBALS);
    lua_setfield(lua, -2, "__index");
    lua_pop(lua, 1);
}

static void push_list(lua_State *lua, const slice *words, size_t count) {
    lua_createtable(lua, (int)count, 0);
    for (size_t i = 0; i < count; i++) {
        vm_push_slice(lua, words[i]);
        lua_rawseti(lua, -2, (int)i + 1);
    }
}

void sandbox_set_arguments(lua_State *lua, const slice *words, size_t count, size_t key_count) {
    size_t heap_before = vm.heap;
    strict_has_arguments |= vm.dialect == DIALECT_STRICT;
    lua_pushliteral(lua, "KEYS");
    push_list(lua, words, key_count);
    lua_rawset(lua, LUA_GLOBALSINDEX);
    lua_pushliteral(lua, "ARGV");
    push_list(lua, words + key_count, count - key_count);
    lua_rawset(lua, LUA_GLOBALSINDEX);
    /* Small ones simply stay until the next run replaces them. */
    if (vm.heap > heap_before + SMALL_ARGUMENTS_SIZE) touched = true;
}

void sandbox_push_arguments(lua_State *lua, const slice *words, size_t count, size_t key_count) {
    drop_script_arguments(lua);
    push_list(lua, words, key_count);
    push_list(lua, words + key_count, count - key_count);
}

bool sandbox_restore(lua_State *lua) {
    lib_base_reset();
    lib_json_reset();
    if (likely(!touched)) return false;
    touched = false;
    lua_rawgeti(lua, LUA_REGISTRYINDEX, SLOT_CONTENTS);
    for (lua_pushnil(lua); lua_next(lua, -2);) {
        lua_pop(lua, 1);
        empty_table_on_top(lua);
    }
    lua_pop(lua, 1);
    lua_rawgeti(lua, LUA_REGISTRYINDEX, SLOT_GLOBALS);
    lua_replace(lua, LUA_GLOBALSINDEX);
    return true;
}

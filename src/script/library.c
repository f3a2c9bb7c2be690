#include "script/library.h"

#include "base/clock.h"
#include "base/mem.h"
#include "config/settings.h"
#include "ds/table.h"
#include "script/lib_helpers.h"
#include "script/sandbox.h"

enum { LOAD_TIME_LIMIT_US = 500 * 1000 };

static slice exact_name_of(const void *item) { return slice_of(((const library_function *)item)->routine.name); }

static struct {
    library *library; /* NULL between loads */
    table by_name;
    int64_t deadline_us;
} loading = {.by_name = {.key_of = exact_name_of}};

/* The arguments of redis.register_function, once they have been put in these places of the stack. */
enum { NAME = 2, CALLBACK, DESCRIPTION, FLAGS, ARGUMENTS = FLAGS };

static unsigned read_flags(lua_State *lua) {
    unsigned flags = 0;
    for (int i = 1; lua_rawgeti(lua, -1, i), !lua_isnil(lua, -1); i++) {
        unsigned flag = lua_isstring(lua, -1) ? script_flag_find(vm_to_slice(lua, -1), true) : 0;
        if (!flag) vm_raise(lua, "unknown flag given");
        flags |= flag;
        lua_pop(lua, 1);
    }
    lua_pop(lua, 1);
    return flags;
}

/* Pops the value of a named argument into its place. The key is below it. */
static void take_named_argument(lua_State *lua) {
    static const struct {
        const char *name, *kind;
        int place, type;
    } known[] = {{"function_name", "a string", NAME, LUA_TSTRING},
                 {"callback", "a function", CALLBACK, LUA_TFUNCTION},
                 {"description", "a string", DESCRIPTION, LUA_TSTRING},
                 {"flags", "a table representing function flags", FLAGS, LUA_TTABLE}};
    if (!lua_isstring(lua, -2)) vm_raise(lua, "named argument key given to redis.register_function is not a string");
    for (size_t i = 0; i < countof(known) && lua_type(lua, -2) == LUA_TSTRING; i++) {
        if (!slice_is(vm_to_slice(lua, -2), known[i].name)) continue;
        if (known[i].type == LUA_TSTRING ? !lua_isstring(lua, -1) : lua_type(lua, -1) != known[i].type) {
            vm_raise(lua, lua_pushfstring(lua, "%s argument %sto redis.register_function must be %s", known[i].name,
                                          known[i].place == FLAGS ? "" : "given ", known[i].kind));
        }
        if (known[i].place == FLAGS) lua_pushinteger(lua, read_flags(lua));
        lua_replace(lua, known[i].place);
        lua_settop(lua, ARGUMENTS + 1);
        return;
    }
    vm_raise(lua, "unknown argument given to redis.register_function");
}

static void take_named_arguments(lua_State *lua) {
    if (!lua_istable(lua, 1)) {
        vm_raise(lua, "calling redis.register_function with a single argument is only applicable to Lua table "
                      "(representing named arguments).");
    }
    lua_settop(lua, ARGUMENTS);
    for (lua_pushnil(lua); lua_next(lua, 1);) take_named_argument(lua);
    if (lua_isnil(lua, NAME)) vm_raise(lua, "redis.register_function must get a function name argument");
    if (lua_isnil(lua, CALLBACK)) vm_raise(lua, "redis.register_function must get a callback argument");
}

static void take_two_arguments(lua_State *lua) {
    if (!lua_isstring(lua, 1)) vm_raise(lua, "first argument to redis.register_function must be a string");
    if (!lua_isfunction(lua, 2)) vm_raise(lua, "second argument to redis.register_function must be a function");
    lua_pushnil(lua);
    lua_insert(lua, 1);
    lua_settop(lua, ARGUMENTS);
}

/* Copies `text` and a NUL to `*room`, and moves that past them. */
static slice store_text(char **room, slice text) {
    slice stored = {*room, text.len};
    *room = copy_bytes(*room, text.ptr, text.len);
    *(*room)++ = '\0';
    return stored;
}

static void add_function(routine made, slice name, slice description) {
    library_function *function = mem_alloc(sizeof *function + 2 * (name.len + 1) + description.len + 1);
    char *room = (char *)(function + 1), *folded = room;
    *function = (library_function){made, loading.library, .folded_name = store_text(&room, name)};
    for (size_t i = 0; i < name.len; i++) folded[i] = ascii_lower(folded[i]);
    function->routine.name = store_text(&room, name).ptr;
    if (description.ptr) function->description = store_text(&room, description);
    table_add(&loading.by_name, function);
    chain_append(&loading.library->functions, &function->in_library);
    loading.library->function_count++;
    loading.library->bytes += mem_size_of(function);
}

static int register_function(lua_State *lua) {
    if (!loading.library) vm_raise(lua, "redis.register_function can only be called on FUNCTION LOAD command");
    int count = lua_gettop(lua);
    if (count != 1 && count != 2) vm_raise(lua, "wrong number of arguments to redis.register_function");
    (count == 1 ? take_named_arguments : take_two_arguments)(lua);
    slice name = vm_to_slice(lua, NAME), description = vm_to_slice(lua, DESCRIPTION);
    if (!script_name_is_valid(name)) vm_raise(lua, ERR_SCRIPT_NAME);
    if (table_find(&loading.by_name, name)) vm_raise(lua, "Function already exists in the library");
    /* One string may describe any number of functions, so the copies are held to the budget too. */
    if (loading.library->bytes + 2 * name.len + description.len > vm.budget) vm_raise(lua, VM_NO_MEMORY);
    routine made = {.dialect = DIALECT_STRICT, .flags = (unsigned)lua_tointeger(lua, FLAGS), .in_library = true};
    lua_pushvalue(lua, CALLBACK);
    made.function = vm_keep(lua);
    add_function(made, name, description);
    return 0;
}

void library_open_redis_for_loading(lua_State *lua) {
    lua_pushcfunction(lua, register_function);
    lua_setfield(lua, -2, "register_function");
    lib_helpers_open_for_loading(lua);
}

static const char *watchdog(void) {
    return clock_monotonic_us() > loading.deadline_us ? "FUNCTION LOAD timeout" : NULL;
}

static int compile_and_run(lua_State *lua) {
    const char **stage = lua_touserdata(lua, 1);
    if (!vm_compile(lua, header_skip(loading.library->source), "@user_function")) return lua_error(lua);
    *stage = "Error registering functions: ERR";
    loading.deadline_us = clock_monotonic_us() + LOAD_TIME_LIMIT_US;
    lua_call(lua, 0, 0);
    return 0;
}

static bool register_functions(library *lib, library_origin origin, buf *problem) {
    bool limited = origin == LOAD_FOR_CLIENT;
    const char *stage = "Error compiling function:";
    loading.library = lib;
    sandbox_enter(DIALECT_STRICT);
    sandbox_set_loading(vm.lua, true);
    vm_begin_run(limited ? (size_t)settings.lua_memory_limit : 0, limited ? watchdog : NULL);
    bool ran = vm_protect(compile_and_run, (void *)&stage);
    if (!ran) {
        buf_printf(problem, "ERR %s %s", stage, lua_tostring(vm.lua, -1));
        lua_pop(vm.lua, 1);
    }
    vm_end_run();
    sandbox_set_loading(vm.lua, false);
    table_clear(&loading.by_name, NULL);
    loading.library = NULL;
    if (ran && lib->function_count == 0) buf_add_text(problem, "ERR No functions registered");
    return ran && lib->function_count > 0;
}

library *library_load(slice name, slice source, library_origin origin, buf *problem) {
    library *lib = mem_alloc(sizeof *lib + name.len + 1 + source.len + 1);
    char *room = (char *)(lib + 1);
    *lib = (library){.bytes = mem_size_of(lib), .name = store_text(&room, name)};
    lib->source = store_text(&room, source);
    if (register_functions(lib, origin, problem)) return lib;
    library_free(lib);
    return NULL;
}

void library_free(library *lib) {
    chain_each (link, &lib->functions) {
        vm_release(DIALECT_STRICT, library_function_of(link)->routine.function);
        mem_free(library_function_of(link));
    }
    mem_free(lib);
}

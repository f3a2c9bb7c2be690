#include "script/vm.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/panic.h"

enum {
    POLL_STEPS = 2000,         /* Lua instructions, or steps of C code */
    COROUTINE_POLL_STEPS = 25, /* a big allocation brings only the main thread's poll forward */
    BIG_BLOCK = 64 << 10,
    SCRATCH_KEPT = 64 << 10,
    GARBAGE_KEPT = 4 << 20
};

vm_state vm;

static bool (*watchdog)(void);
static size_t heap_at_start;
static size_t collect_at; /* the heap size at which a run is made to collect its garbage */

static void on_instructions(lua_State *lua, lua_Debug *event);

static void poll_every(lua_State *lua, int instructions) {
    lua_sethook(lua, on_instructions, LUA_MASKCOUNT, instructions);
}

static void on_instructions(lua_State *lua, lua_Debug *event) {
    (void)event;
    poll_every(lua, lua == vm.lua ? POLL_STEPS : COROUTINE_POLL_STEPS);
    vm_poll(lua);
}

/* Each coroutine counts its instructions from zero, so a tree of short ones would never meet the watchdog. It inherits
 * its interval from the thread that makes it. */
void vm_before_new_coroutine(lua_State *lua) {
    poll_every(lua, COROUTINE_POLL_STEPS);
    vm_poll(lua);
}

static void *allocate(void *context, void *block, size_t old_size, size_t size) {
    (void)context;
    if (size == 0) {
        if (block) mem_free(block);
        vm.heap -= old_size;
        return NULL;
    }
    if (unlikely(size > old_size && size - old_size > vm.ceiling - vm.heap)) return NULL;
    /* One instruction that handles this much takes as long as thousands of others. */
    if (unlikely(size >= BIG_BLOCK)) poll_every(vm.lua, 1);
    void *moved = mem_try_realloc(block, size);
    if (moved) vm.heap += size - old_size;
    return moved;
}

static int unprotected_error(lua_State *lua) { panic("Lua error outside a protected call: %s", lua_tostring(lua, -1)); }

/* Lua 5.1 does not collect when an allocation fails, so garbage must go well before the ceiling is reached. */
static void plan_collection(void) { collect_at = vm.heap + max_size((vm.ceiling - vm.heap) / 2, vm.budget / 16); }

void vm_poll(lua_State *lua) {
    vm.fuel = POLL_STEPS;
    if (vm.killed || watchdog()) {
        /* From now on every instruction fails, so pcall cannot keep the script alive. */
        vm.killed = true;
        poll_every(lua, 1);
        poll_every(vm.lua, 1);
        vm_raise(lua, "Script killed by user with SCRIPT KILL...");
    }
    if (vm.heap > collect_at) {
        lua_gc(lua, LUA_GCCOLLECT, 0);
        plan_collection();
    }
}

void vm_open(bool (*new_watchdog)(void)) {
    watchdog = new_watchdog;
    vm = (vm_state){.ceiling = SIZE_MAX, .budget = SIZE_MAX};
    mem_leave_out(&vm.heap);
    vm.lua = lua_newstate(allocate, NULL);
    if (!vm.lua) panic("Out Of Memory creating the Lua state!");
    lua_atpanic(vm.lua, unprotected_error);
    poll_every(vm.lua, POLL_STEPS);
}

void vm_close(void) {
    lua_close(vm.lua);
    buf_free(&vm.scratch);
    vm = (vm_state){0};
}

void vm_begin_run(size_t budget) {
    heap_at_start = vm.heap;
    vm.budget = budget ? budget : SIZE_MAX;
    if (!checked_add(vm.heap, vm.budget, &vm.ceiling)) vm.ceiling = SIZE_MAX;
    plan_collection();
}

static int collect(lua_State *lua) { return lua_gc(lua, LUA_GCCOLLECT, 0); }

void vm_end_run(void) {
    vm.ceiling = SIZE_MAX;
    vm.killed = false;
    if (unlikely(vm.scratch.cap > SCRATCH_KEPT)) buf_free(&vm.scratch);
    /* Otherwise a big run's garbage would stay for as long as no script follows it. */
    if (unlikely(vm.heap > 2 * heap_at_start + GARBAGE_KEPT) && !vm_protect(collect, NULL)) lua_pop(vm.lua, 1);
}

/* Hands the parser a list of slices, up to one whose `ptr` is NULL. */
static const char *next_piece(lua_State *lua, void *context, size_t *size) {
    (void)lua;
    const slice **piece = context;
    while ((*piece)->ptr && (*piece)->len == 0) ++*piece;
    *size = (*piece)->len;
    return (*piece)->ptr ? (*piece)++->ptr : NULL;
}

static bool compile_between(lua_State *lua, slice before, slice source, slice after, const char *name) {
    if (source.len > VM_MAX_SOURCE_SIZE) {
        lua_pushfstring(lua, "the source is larger than %d MB", VM_MAX_SOURCE_SIZE >> 20);
        return false;
    }
    if (source.len && source.ptr[0] == LUA_SIGNATURE[0]) {
        lua_pushliteral(lua, "bytecode is not accepted");
        return false;
    }
    const slice pieces[] = {before, source.len ? source : SLICE(""), after, {NULL, 0}}, *piece = pieces;
    /* The 5.1 parser does not anchor all that it uses, so the collector must not run under it. */
    size_t heap_before = vm.heap;
    lua_gc(lua, LUA_GCSTOP, 0);
    int status = lua_load(lua, next_piece, (void *)&piece, name);
    lua_gc(lua, LUA_GCRESTART, 0);
    /* It catches up now, or the garbage of scripts that never run would pile up. */
    lua_gc(lua, LUA_GCSTEP, vm.heap > heap_before ? (int)((vm.heap - heap_before) >> 10) : 0);
    return status == 0;
}

bool vm_compile(lua_State *lua, slice source, const char *name) {
    return compile_between(lua, SLICE(""), source, SLICE(""), name);
}

bool vm_compile_script(lua_State *lua, slice source) {
    size_t heap_before = vm.heap;
    if (!compile_between(lua, SLICE("function f() "), source, SLICE("\nend"), VM_SCRIPT_NAME)) return false;
    lua_pop(lua, 1);
    /* The trial is not charged to the script. */
    if (vm.heap > heap_before && !checked_add(vm.ceiling, vm.heap - heap_before, &vm.ceiling)) vm.ceiling = SIZE_MAX;
    return vm_compile(lua, source, VM_SCRIPT_NAME);
}

static _Noreturn void raise_top(lua_State *lua) {
    lua_error(lua);
    __builtin_unreachable();
}

void vm_raise(lua_State *lua, const char *message) {
    lua_pushstring(lua, message);
    raise_top(lua);
}

void vm_fail(lua_State *lua, const char *format, ...) {
    luaL_where(lua, 1);
    va_list args;
    va_start(args, format);
    lua_pushvfstring(lua, format, args);
    va_end(args);
    lua_concat(lua, 2);
    raise_top(lua);
}

void vm_fail_argument(lua_State *lua, int argument, const char *problem) {
    luaL_argerror(lua, argument, problem);
    __builtin_unreachable();
}

void vm_scratch_grow(lua_State *lua, size_t more) {
    size_t size;
    bool allowed = checked_add(vm.scratch.len, more, &size) && size <= min_size(vm.budget, SIZE_MAX / 4);
    if (!allowed || !buf_try_grow(&vm.scratch, more)) vm_raise(lua, VM_NO_MEMORY);
}

#include "script/vm.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/panic.h"
#include "script/pool.h"

enum {
    POLL_STEPS = 2000,         /* Lua instructions, or steps of C code */
    COROUTINE_POLL_STEPS = 25, /* a big allocation brings only the main thread's poll forward */
    BIG_BLOCK = 64 << 10,
    SCRATCH_KEPT = 64 << 10,
    GARBAGE_KEPT = 4 << 20,
    /* A cycle of the collector walks all that lives, which in a small heap is mostly the libraries. So there it waits
     * until the heap has grown fourfold, and elsewhere until it has doubled. */
    SMALL_HEAP = 1 << 20,
    LONG_PAUSE = 400,
    USUAL_PAUSE = 200
};

vm_state vm = {.ceiling = SIZE_MAX, .budget = SIZE_MAX};

static vm_watchdog *watchdog;
static void (*line_tracer)(lua_State *lua, lua_Debug *frame);
static size_t heap_at_start;
static size_t collect_at; /* the heap size at which a run is made to collect its garbage */

static void on_instructions(lua_State *lua, lua_Debug *event);

static void poll_every(lua_State *lua, int instructions) {
    lua_sethook(lua, on_instructions, LUA_MASKCOUNT | (line_tracer ? LUA_MASKLINE : 0), instructions);
}

static void on_instructions(lua_State *lua, lua_Debug *event) {
    if (unlikely(event->event == LUA_HOOKLINE)) {
        if (line_tracer && !vm.killed) line_tracer(lua, event);
        return;
    }
    poll_every(lua, lua == vm.lua ? POLL_STEPS : COROUTINE_POLL_STEPS);
    vm_poll(lua);
}

void vm_trace_lines(void (*on_line)(lua_State *lua, lua_Debug *frame)) {
    line_tracer = on_line;
    poll_every(vm.lua, POLL_STEPS);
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
        if (block) pool_give_back(block, old_size);
        vm.heap -= old_size;
        return NULL;
    }
    if (unlikely(size > old_size && size - old_size > vm.ceiling - vm.heap)) return NULL;
    /* One instruction that handles this much takes as long as thousands of others. */
    if (unlikely(size >= BIG_BLOCK)) poll_every(vm.lua, 1);
    void *moved = block ? pool_resize(block, old_size, size) : pool_take(size);
    if (moved) vm.heap += size - old_size;
    return moved;
}

static int unprotected_error(lua_State *lua) { panic("Lua error outside a protected call: %s", lua_tostring(lua, -1)); }

/* Lua 5.1 does not collect when an allocation fails, so garbage must go well before the ceiling is reached. */
static void plan_collection(void) { collect_at = vm.heap + max_size((vm.ceiling - vm.heap) / 2, vm.budget / 16); }

static void choose_pause(void) { lua_gc(vm.lua, LUA_GCSETPAUSE, vm.heap < SMALL_HEAP ? LONG_PAUSE : USUAL_PAUSE); }

void vm_kill(lua_State *lua, const char *message) {
    vm.killed = message;
    poll_every(lua, 1);
    poll_every(vm.lua, 1);
    vm_raise(lua, message);
}

void vm_poll(lua_State *lua) {
    vm.fuel = POLL_STEPS;
    const char *end = vm.killed || !watchdog ? vm.killed : watchdog();
    if (end) vm_kill(lua, end);
    choose_pause();
    if (vm.heap > collect_at) {
        lua_gc(lua, LUA_GCCOLLECT, 0);
        plan_collection();
    }
}

/* Place 0 is luaL_ref's list of free places. With it there, vm_release never allocates. */
static int reserve_slots(lua_State *lua) {
    for (int slot = 0; slot < SLOT_LIMIT; slot++) {
        lua_pushinteger(lua, 0);
        lua_rawseti(lua, LUA_REGISTRYINDEX, slot);
    }
    return 0;
}

bool vm_open(vm_dialect dialect) {
    mem_leave_out(&lua_pool.held); /* as in 5.0 */
    vm.lua = vm.states[dialect] = lua_newstate(allocate, NULL);
    if (!vm.lua || !vm_protect(reserve_slots, NULL)) panic("Out Of Memory creating the Lua state!");
    lua_atpanic(vm.lua, unprotected_error);
    poll_every(vm.lua, POLL_STEPS);
    return true;
}

void vm_close(vm_dialect dialect) {
    if (vm.states[dialect]) lua_close(vm.states[dialect]);
    vm.lua = vm.states[dialect] = NULL;
    buf_free(&vm.scratch);
}

static int collect(lua_State *lua) { return lua_gc(lua, LUA_GCCOLLECT, 0); }

void vm_collect(vm_dialect dialect) {
    if (!vm.states[dialect]) return;
    vm_select(dialect);
    if (!vm_protect(collect, NULL)) lua_pop(vm.lua, 1);
}

size_t vm_memory(vm_dialect dialect) {
    lua_State *lua = vm.states[dialect];
    return lua ? (size_t)lua_gc(lua, LUA_GCCOUNT, 0) * 1024 + (size_t)lua_gc(lua, LUA_GCCOUNTB, 0) : 0;
}

static void raise_ceiling(size_t bytes) {
    if (!checked_add(vm.ceiling, bytes, &vm.ceiling)) vm.ceiling = SIZE_MAX;
}

int vm_keep(lua_State *lua) {
    size_t room = vm.ceiling - vm.heap;
    vm.ceiling = SIZE_MAX;
    int reference = luaL_ref(lua, LUA_REGISTRYINDEX);
    vm.ceiling = vm.heap;
    raise_ceiling(room);
    return reference;
}

void vm_release(vm_dialect dialect, int reference) { luaL_unref(vm.states[dialect], LUA_REGISTRYINDEX, reference); }

void vm_renew_budget(void) {
    vm.ceiling = vm.heap;
    raise_ceiling(vm.budget);
    plan_collection();
}

void vm_begin_run(size_t budget, vm_watchdog *new_watchdog) {
    watchdog = new_watchdog;
    heap_at_start = vm.heap;
    vm.budget = budget ? budget : SIZE_MAX;
    vm_renew_budget();
}

void vm_end_run(void) {
    vm.ceiling = SIZE_MAX;
    vm.killed = NULL;
    watchdog = NULL;
    if (unlikely(vm.scratch.cap > SCRATCH_KEPT)) buf_free(&vm.scratch);
    /* Otherwise a big run's garbage would stay for as long as no script follows it. */
    if (unlikely(vm.heap > 2 * heap_at_start + GARBAGE_KEPT)) vm_collect(vm.dialect);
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
    vm.compiled_size = vm.heap > heap_before ? vm.heap - heap_before : 0;
    /* It catches up now, or the garbage of scripts that never run would pile up. */
    choose_pause();
    lua_gc(lua, LUA_GCSTEP, (int)(vm.compiled_size >> 10));
    return status == 0;
}

bool vm_compile(lua_State *lua, slice source, const char *name) {
    return compile_between(lua, SLICE(""), source, SLICE(""), name);
}

bool vm_compile_as_body(lua_State *lua, slice source) {
    return compile_between(lua, SLICE("return function() "), source, SLICE("\nend"), VM_SCRIPT_NAME);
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

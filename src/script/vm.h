/* The Lua states, and the limits on whatever runs in one: memory, source size and time.
 *
 * Lua reports errors by longjmp, and any call that allocates may fail. So code in this folder holds no memory of its
 * own across a Lua call, and the server enters Lua only through vm_protect or lua_pcall. */
#pragma once

#include <lauxlib.h>
#include <lua.h>

#include "base/buf.h"

enum { VM_MAX_SOURCE_SIZE = 64 << 20 };
#define VM_SCRIPT_NAME "@user_script"
#define VM_NO_MEMORY "not enough memory (see lua-memory-limit)"

/* Each has a state of its own. Plain scripts live in the classic one, which is 5.0's. Functions and scripts that begin
 * with "#!lua" live in the strict one, which is 8.8's. */
typedef enum { DIALECT_CLASSIC, DIALECT_STRICT, DIALECT_COUNT } vm_dialect;

/* The first places in a state's registry. */
enum {
    SLOT_CONTENTS = 1, /* these four are the sandbox's */
    SLOT_GLOBALS,
    SLOT_RUN_GLOBALS,
    SLOT_LOAD_GLOBALS,
    SLOT_ARRAY_MARK, /* cjson's */
    SLOT_ERROR_HANDLER,
    SLOT_RUNNER,
    SLOT_LIMIT
};

/* Called every few microseconds of a run. Returns NULL, or the error that is to end it. */
typedef const char *vm_watchdog(void);

typedef struct {
    lua_State *lua; /* the selected state */
    vm_dialect dialect;
    lua_State *states[DIALECT_COUNT]; /* NULL until opened */
    size_t heap;                      /* bytes that they hold together */
    size_t ceiling;                   /* the most that `heap` may reach; SIZE_MAX between runs */
    size_t budget;                    /* what the run may add to the heap, and the most that one buffer may hold */
    size_t compiled_size;             /* what the latest compilation added to it */
    int64_t fuel;                     /* steps of C code left before the next look at the watchdog */
    const char *killed;               /* the error that is ending the run, or NULL */
    buf scratch;
} vm_state;

extern vm_state vm;

bool vm_open(vm_dialect dialect);
/* Between runs. Returns true if the state had to be opened, and so is empty. */
static inline bool vm_select(vm_dialect dialect) {
    vm.dialect = dialect;
    vm.lua = vm.states[dialect];
    return unlikely(!vm.lua) && vm_open(dialect);
}
/* These three take a state that is not open, too. */
void vm_close(vm_dialect dialect);
void vm_collect(vm_dialect dialect);
size_t vm_memory(vm_dialect dialect);

/* Pops a value into the registry, which is not charged to the run, and lets it go again. */
int vm_keep(lua_State *lua);
void vm_release(vm_dialect dialect, int reference);

/* Bracket a run, which may allocate `budget` bytes; 0 means any number. `watchdog` may be NULL. */
void vm_begin_run(size_t budget, vm_watchdog *watchdog);
void vm_end_run(void);
/* Counts the budget from now. */
void vm_renew_budget(void);
/* Raises `message`, which must be constant, and raises it again at every instruction: pcall cannot outlive it. */
_Noreturn void vm_kill(lua_State *lua, const char *message);
/* Has `on_line` called before each line, until it is set to NULL. */
void vm_trace_lines(void (*on_line)(lua_State *lua, lua_Debug *frame));

/* Calls `function` with `context` as its one argument. On failure the error is left on the stack. */
static inline bool vm_protect(lua_CFunction function, void *context) {
    return lua_cpcall(vm.lua, function, context) == 0;
}

/* Pushes the compiled chunk, or returns false and pushes the reason. It refuses bytecode. */
bool vm_compile(lua_State *lua, slice source, const char *name);
/* The same as 5.0 and 6.2 do it: the chunk returns a function without parameters, whose body is the source. They exit
 * on a snapshot that holds a script which does not compile so. */
bool vm_compile_as_body(lua_State *lua, slice source);

/* Raises `message` as it is, with no position in front. */
_Noreturn void vm_raise(lua_State *lua, const char *message);
/* luaL_error and luaL_argerror, declared never to return. */
_Noreturn void vm_fail(lua_State *lua, const char *format, ...) PRINTF_LIKE(2, 3);
_Noreturn void vm_fail_argument(lua_State *lua, int argument, const char *problem);

/* C code whose running time the script chooses must account for its steps, or it could not be killed. */
void vm_poll(lua_State *lua);
static inline void vm_spend(lua_State *lua, size_t steps) {
    vm.fuel -= (int64_t)steps;
    if (unlikely(vm.fuel < 0)) vm_poll(lua);
}

void vm_before_new_coroutine(lua_State *lua);

/* Replaces the stock function `name`, in the table on top of the stack, with `wrapper`. That ends in vm_call_wrapped,
 * which runs the stock function in the same frame, so that stack levels keep their meaning. */
static inline void vm_wrap(lua_State *lua, const char *name, lua_CFunction wrapper) {
    lua_getfield(lua, -1, name);
    lua_pushcclosure(lua, wrapper, 1);
    lua_setfield(lua, -2, name);
}
static inline int vm_call_wrapped(lua_State *lua) { return lua_tocfunction(lua, lua_upvalueindex(1))(lua); }

static inline void vm_push_slice(lua_State *lua, slice s) { lua_pushlstring(lua, s.ptr, s.len); }
static inline slice vm_check_slice(lua_State *lua, int at) {
    slice s;
    s.ptr = luaL_checklstring(lua, at, &s.len);
    return s;
}
/* Empty, with a NULL `ptr`, unless the value is a string or a number. A number is turned into a string in place. */
static inline slice vm_to_slice(lua_State *lua, int at) {
    slice s;
    s.ptr = lua_tolstring(lua, at, &s.len);
    return s;
}

/* Truncates toward zero. What does not fit gives INT64_MIN, as it does in 5.0 on x86-64. */
static inline int64_t vm_truncate(double number) {
    return number >= -0x1p63 && number < 0x1p63 ? (int64_t)number : INT64_MIN;
}

/* One buffer in which library functions build a string. It is lost when any Lua function is called. */
void vm_scratch_grow(lua_State *lua, size_t more);
static inline void vm_scratch_clear(void) { vm.scratch.len = 0; }
/* Adds `size` bytes for the caller to fill. */
static inline char *vm_scratch_extend(lua_State *lua, size_t size) {
    if (unlikely(vm.scratch.cap - vm.scratch.len <= size)) vm_scratch_grow(lua, size);
    vm.scratch.len += size;
    return vm.scratch.data + vm.scratch.len - size;
}
static inline void vm_scratch_add(lua_State *lua, slice s) { copy_bytes(vm_scratch_extend(lua, s.len), s.ptr, s.len); }
static inline void vm_scratch_add_char(lua_State *lua, char c) { *vm_scratch_extend(lua, 1) = c; }
static inline void vm_scratch_push(lua_State *lua) { vm_push_slice(lua, buf_slice(&vm.scratch)); }

/* Set a field of the table on top of the stack. */
static inline void vm_set_number(lua_State *lua, const char *name, double value) {
    lua_pushnumber(lua, value);
    lua_setfield(lua, -2, name);
}
static inline void vm_set_text(lua_State *lua, const char *name, const char *value) {
    lua_pushstring(lua, value);
    lua_setfield(lua, -2, name);
}

/* The one Lua state, and the limits on whatever runs in it: memory, source size and time.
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

typedef struct {
    lua_State *lua;
    size_t heap;    /* bytes that Lua holds */
    size_t ceiling; /* the most that `heap` may reach; SIZE_MAX between runs */
    size_t budget;  /* what the run may add to the heap, and the most that one buffer may hold */
    int64_t fuel;   /* steps of C code left before the next look at the watchdog */
    bool killed;
    buf scratch;
} vm_state;

extern vm_state vm;

/* An empty state. `watchdog` is called every few microseconds of a run, and returns true to kill it. */
void vm_open(bool (*watchdog)(void));
void vm_close(void);

/* Bracket a run, which may allocate `budget` bytes; 0 means any number. */
void vm_begin_run(size_t budget);
void vm_end_run(void);

/* Calls `function` with `context` as its one argument. On failure the error is left on the stack. */
static inline bool vm_protect(lua_CFunction function, void *context) {
    return lua_cpcall(vm.lua, function, context) == 0;
}

/* Pushes the compiled chunk, or returns false and pushes the reason. It refuses bytecode. */
bool vm_compile(lua_State *lua, slice source, const char *name);
/* The same, but the source must also compile as 5.0 and 6.2 do it, as the body of a function without parameters. They
 * exit on a snapshot that holds any other script. */
bool vm_compile_script(lua_State *lua, slice source);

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

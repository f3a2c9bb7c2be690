#include "lua_driver.h"

#include "base/panic.h"
#include "script/sandbox.h"

enum { MOST_POLLS = 20, MEMORY_BUDGET = 32 << 20, DRIVER = 1 };

static int polls;

static const char *watchdog(void) { return ++polls > MOST_POLLS ? "out of time" : NULL; }
static void open_nothing(lua_State *lua) { (void)lua; }

slice lua_driver_run(const char *source, const uint8_t *data, size_t size) {
    if (!vm.lua) {
        sandbox_setup((sandbox_tables){open_nothing, open_nothing});
        sandbox_enter(DIALECT_CLASSIC);
        require(vm_compile(vm.lua, slice_of(source), "=driver"));
    }
    lua_settop(vm.lua, DRIVER);
    sandbox_set_arguments(vm.lua, &(slice){(const char *)data, size}, 1, 0);
    polls = 0;
    vm_begin_run(MEMORY_BUDGET, watchdog);
    lua_pushvalue(vm.lua, DRIVER);
    int status = lua_pcall(vm.lua, 0, 1, 0);
    if (status != 0 && status != LUA_ERRMEM && !vm.killed) panic("%s", lua_tostring(vm.lua, -1));
    sandbox_restore(vm.lua);
    vm_end_run();
    return status == 0 ? vm_to_slice(vm.lua, -1) : (slice){NULL, 0};
}

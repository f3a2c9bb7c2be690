/* Each line of the input is a command of the Lua debugger, at the next line of a fixed script. Whatever they are, each
 * batch is one well-formed reply, and the script's stack is left as it was. */
#include "base/panic.h"
#include "base/words.h"
#include "config/source.h"
#include "resp/reader.h"
#include "script/debug_commands.h"
#include "script/sandbox.h"

enum { MOST_POLLS = 20, MEMORY_BUDGET = 16 << 20 };

static const char script[] = "local t = {1, 'x', {b = 2.5}, [{}] = type}\n"
                             "t.loop = t\n"
                             "local function f(n)\n"
                             "  return n * 2\n"
                             "end\n"
                             "for i = 1, 3 do t[i] = f(i) end\n";

static debug_state state;
static line_reader orders;
static word_list words;
static int polls;

static const char *watchdog(void) { return ++polls > MOST_POLLS ? "out of time" : NULL; }
static void open_nothing(lua_State *lua) { (void)lua; }

static void check_batch(void) {
    buf batch = {0};
    size_t size;
    debug_output_take(&state.out, &batch);
    resp_status status = resp_measure(buf_slice(&batch), SIZE_MAX / 2, &(resp_progress){0}, &size);
    require(batch.len > RESP_MAX_LINE || (status == RESP_WHOLE && size == batch.len));
    buf_free(&batch);
}

static void on_line(lua_State *lua, lua_Debug *frame) {
    if (state.evaluating) return;
    state.line = frame->currentline;
    int top = lua_gettop(lua);
    for (slice line; source_next_line(&orders, &line);) {
        /* `redis` needs a server. */
        if (!words_split(&words, line) || words.count == 0 || ascii_lower(words.items[0].ptr[0]) == 'r') continue;
        debug_outcome outcome = debug_run_command(&state, lua, words.items, words.count);
        require(lua_gettop(lua) == top);
        check_batch();
        if (outcome != DEBUG_STAY) return;
    }
}

static int run(lua_State *lua) {
    require(vm_compile(lua, slice_of(script), VM_SCRIPT_NAME));
    lua_call(lua, 0, 0);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    sandbox_setup((sandbox_tables){open_nothing, open_nothing});
    sandbox_enter(DIALECT_CLASSIC);
    state = (debug_state){.out = {.maxlen = 256, .needs_hint = true}};
    debug_set_source(&state, slice_of(script));
    orders = source_lines((slice){size ? (const char *)data : "", size});
    polls = 0;
    vm_begin_run(MEMORY_BUDGET, watchdog);
    vm_trace_lines(on_line);
    if (!vm_protect(run, NULL)) lua_pop(vm.lua, 1);
    vm_trace_lines(NULL);
    sandbox_restore(vm.lua);
    vm_end_run();
    debug_output_free(&state.out);
    words_free(&words);
    return 0;
}

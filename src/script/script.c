#include "script/script.h"

#include "exec/info_fields.h"
#include "script/cache.h"
#include "script/commands.h"
#include "script/debugger.h"
#include "script/lib_redis.h"
#include "script/library_notes.h"
#include "script/sandbox.h"

static void setup(void) {
    sandbox_setup((sandbox_tables){lib_redis_open, library_open_redis_for_loading});
    library_set_setup();
    notes_define(&library_notes);
    sandbox_enter(DIALECT_CLASSIC);
}

size_t script_memory(void) { return vm_memory(DIALECT_CLASSIC); }
size_t script_vm_bytes(void) { return vm.heap; }
size_t script_library_bytes(void) { return library_set_live()->bytes; }

static void add_memory(buf *out) {
    const library_set *set = library_set_live();
    buf_printf(out,
               "used_memory_vm_eval:%zu\r\nused_memory_scripts_eval:%zu\r\nnumber_of_functions:%zu\r\n"
               "number_of_libraries:%zu\r\nused_memory_vm_functions:%zu\r\nused_memory_functions:%zu\r\n",
               script_memory(), script_cache_bytes(), set->function_count, table_count(&set->by_name),
               vm_memory(DIALECT_STRICT), set->bytes);
    info_size(out, "used_memory_vm_total", vm.heap);
}

static void add_stats(buf *out) { buf_printf(out, "evicted_scripts:%llu\r\n", (unsigned long long)cache_evictions); }
static void reset_stats(void) { cache_evictions = 0; }

const feature script_feature = {
    COMMAND_TABLES(script_commands, function_commands),
    INFO_PARTS(INFO_PART("Memory", add_memory), INFO_PART("Stats", add_stats)),
    .setup = setup,
    .tick = debugger_reap,
    .reset_stats = reset_stats,
};

/* Weak stand-ins for parts that are not built yet. */
#include "cmd/setup.h"
#include "exec/call.h"

#define UNBUILT(declaration, body)                                                                                     \
    declaration;                                                                                                       \
    __attribute__((weak)) declaration { body; }

UNBUILT(void collection_commands_setup(void), )
UNBUILT(void sort_commands_setup(void), )
UNBUILT(void geo_commands_setup(void), )
UNBUILT(void stream_commands_setup(void), )
UNBUILT(void dump_commands_setup(void), )
UNBUILT(void script_setup(void), )
UNBUILT(void persist_setup(void), )
UNBUILT(void repl_setup(void), )
UNBUILT(void persist_wire(void), )
UNBUILT(void repl_wire(void), )
UNBUILT(void persist_tick(void), )
UNBUILT(void repl_tick(void), )
UNBUILT(void repl_start(void), )
UNBUILT(void repl_finish_turn(void), )
UNBUILT(bool persist_load(void), return true)
UNBUILT(int64_t stream_upkeep_run(void), return INT64_MAX)
UNBUILT(void persist_run_check_tool(int argc, char **argv), (void)argc; (void)argv)
UNBUILT(bool stream_annotation_apply(call *c), (void)c; return false)
UNBUILT(void stream_upkeep_info(buf *out), (void)out)

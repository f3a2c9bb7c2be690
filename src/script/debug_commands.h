/* The commands of the debugger, for a script that has stopped. They know no connection. */
#pragma once

#include "script/debug_output.h"

enum { MOST_BREAKPOINTS = 64 };

typedef struct {
    debug_output out;
    slice source;
    int line, line_count; /* the current one, from 1 */
    int breakpoints[MOST_BREAKPOINTS];
    size_t breakpoint_count;
    bool stepping;   /* it stops at the next line, and its commands are shown */
    bool evaluating; /* the code that runs is the user's, not the script's */
} debug_state;

typedef enum { DEBUG_STAY, DEBUG_RESUME, DEBUG_ABORT } debug_outcome;

void debug_set_source(debug_state *state, slice source);
bool debug_has_breakpoint(const debug_state *state, int line);
void debug_show_line(debug_state *state, int line);

/* From the line hook of `lua`. There is at least one word. */
debug_outcome debug_run_command(debug_state *state, lua_State *lua, const slice *words, size_t count);

/* What a debugging session says: lines, gathered into the next batch, and how values are written in them. */
#pragma once

#include "script/vm.h"

typedef struct {
    buf lines; /* as RESP status replies */
    size_t count;
    buf line;      /* the one being written */
    size_t maxlen; /* 0 for none */
    bool needs_hint;
} debug_output;

void debug_output_say(debug_output *out, const char *format, ...) PRINTF_LIKE(2, 3);
/* These end `line`; the second cuts it at `maxlen`. */
void debug_output_end_line(debug_output *out);
void debug_output_end_trimmed(debug_output *out);
/* Adds the line by which the client knows the last batch, however long that is. */
void debug_output_end_session(debug_output *out);

/* These add to `line`. They run no script code and raise no error. */
void debug_output_add_value(debug_output *out, lua_State *lua, int at);
void debug_output_add_reply(debug_output *out, slice encoded);

/* Moves the lines to the end of `batch`, as one array. */
void debug_output_take(debug_output *out, buf *batch);
void debug_output_free(debug_output *out);

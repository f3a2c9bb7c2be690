/* The items in which a module saves and loads its data. */
#pragma once

#include <setjmp.h>

#include "module/api.h"
#include "rdb/input.h"
#include "rdb/output.h"

struct RedisModuleIO {
    context ctx;
    rdb_in *in; /* one of these two */
    rdb_out *out;
    slice key; /* with no `ptr` for aux data */
    module_string *key_string;
    bool is_bare; /* the form from before 4.0, whose items have no numbers */
    jmp_buf escape;
};

typedef RedisModuleIO module_io;

module_io *io_new(module *m, slice key);
void io_free(module_io *io);

/* Calls `load`, which reads from `io`, and then reads the end mark. A module that cannot hear of a bad read is left by
 * a jump. Afterwards `in` has failed, or all is well. */
void io_load(module_io *io, void (*load)(module_io *io, void *argument), void *argument);
void io_write_end(rdb_out *out);
/* Passes over items and their end mark. */
void io_skip(rdb_in *in);

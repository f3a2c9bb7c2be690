/* The commands of an append-only file, after any preamble.
 *
 * A transaction is checked up to its EXEC before its first command is given out, so a file that ends inside one yields
 * nothing of it. MULTI and EXEC themselves, and annotation lines, are not given out. */
#pragma once

#include "rdb/input.h"
#include "resp/request.h"

typedef enum {
    AOF_COMMAND,
    AOF_END,
    AOF_CUT,    /* the file ends inside the command or transaction at `offset` */
    AOF_DAMAGED /* `in` has the cause and its place; everything before `offset` is whole */
} aof_step;

/* Set `in`, and leave the rest zero. */
typedef struct {
    rdb_in *in;
    request_args args; /* the command, valid until the next step */
    uint64_t offset;   /* of the command */
    uint64_t cut_at;   /* after AOF_CUT: where the whole commands end, those of an unfinished transaction too */
    uint64_t transaction_end;
    bool saw_annotation;
} aof_reader;

aof_step aof_reader_next(aof_reader *r);
void aof_reader_free(aof_reader *r);

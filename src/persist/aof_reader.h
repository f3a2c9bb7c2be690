/* The commands of an append-only file, after any preamble.
 *
 * A transaction is checked up to its end before its first command is given out, so a file that ends inside one yields
 * nothing of it. MULTI and EXEC themselves, annotation lines and seals are not given out. A seal is checked when it is
 * reached, after the commands that it covers: nothing is sound before the last step. */
#pragma once

#include "rdb/input.h"
#include "resp/request.h"

typedef enum {
    AOF_COMMAND,
    AOF_END,
    AOF_CUT,    /* the file ends inside the command or transaction at `offset`, or in zeros from there on */
    AOF_DAMAGED /* `in` has the cause and its place; everything before `offset` is whole */
} aof_step;

/* Set `in`, and leave the rest zero. */
typedef struct {
    rdb_in *in;
    request_args args; /* the command, valid until the next step */
    uint64_t offset;   /* of the command */
    bool saw_seal;
    bool irregular; /* it has annotations, or a transaction with no EXEC */

    /* After AOF_CUT. */
    uint64_t cut_at;      /* where the whole commands end, those of an unfinished transaction too */
    bool cut_is_doubtful; /* what follows `offset` may have been confirmed after all */

    bool begun;
    bool writer_seals;  /* no server has opened the file since the last seal, as far as one can tell */
    uint64_t end;       /* of the file, less the zeros that a power cut may leave */
    uint64_t sealed_to; /* the end of the last seal */
    uint64_t transaction_end;
} aof_reader;

aof_step aof_reader_next(aof_reader *r);
void aof_reader_free(aof_reader *r);

/* Where the file's last byte that is not zero ends, but not before `from`. A read error fails `in`. */
uint64_t aof_end_before_zeros(rdb_in *in, uint64_t from);

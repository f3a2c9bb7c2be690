/* Telling a cut from damage. A length that has grown makes a file seem to end inside one long word, with all the later
 * commands in it. */
#pragma once

#include "base/slice.h"

typedef struct {
    const char *damage; /* the cause, or NULL if it may be a cut */
    bool doubtful;      /* it may be a cut, but the unfinished word looks as if it held more than itself */
} aof_cut_verdict;

/* `rest` runs from the start of a command to the end of the file, and is not a whole command. If its writer is known to
 * add seals, they alone decide. */
aof_cut_verdict aof_judge_cut(slice rest, bool writer_seals);

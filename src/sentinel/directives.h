/* The `sentinel` lines of the config file, which are also the Sentinel's memory. */
#pragma once

#include "sentinel/model.h"

/* The words of a line, after `sentinel`. Each has a NUL after it. */
typedef struct {
    const slice *words;
    size_t count;
    bool in_own_file; /* the one that is rewritten, which repeats what included files and flags have said */
} sentinel_line;

/* Applies all lines, in any order. On failure `*bad` is the index of the line, and `problem` says why. */
bool sentinel_read_directives(sentinel *s, const sentinel_line *lines, size_t count, size_t *bad, buf *problem);
/* Lines that 5.0 reads too, unless a later feature is in use. */
void sentinel_write_directives(const sentinel *s, buf *lines);

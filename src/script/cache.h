/* Compiled scripts, by SHA-1 and by source. Scripts stay until cache_clear. */
#pragma once

#include "base/buf.h"

enum { SHA_DIGITS = 40 };

typedef struct {
    int function; /* its reference in Lua's registry */
    char sha[SHA_DIGITS + 1];
    size_t source_len;
    char source[];
} cached_script;

/* In lower case, with a NUL. */
void cache_digest(slice bytes, char sha[SHA_DIGITS + 1]);

/* `sha` in any letter case. NULL if there is none. */
const cached_script *cache_find(slice sha);
/* Finds the script, or compiles it within `budget` bytes and adds it. Returns NULL with the reason in `problem`. */
const cached_script *cache_load(slice source, size_t budget, buf *problem);
/* Forgets the scripts. Their functions go with the Lua state, which the caller closes. */
void cache_clear(void);

/* Compiled scripts, by SHA-1 and by source.
 *
 * What SCRIPT LOAD, a master or a log has brought stays until cache_clear. What came by EVAL alone shares a budget of
 * memory, since some programs put their arguments in the source. Past it, the least recently used go: first those that
 * nobody has called by SHA-1. */
#pragma once

#include "ds/chain.h"
#include "script/routine.h"

enum { SHA_DIGITS = 40 };

/* From weakest to strongest. A script's claim only grows. */
typedef enum { CLAIM_PASSING, CLAIM_NAMED, CLAIM_KEPT } cache_claim;

typedef struct {
    routine routine;
    char sha[SHA_DIGITS + 1];
    bool portable; /* 5.0 compiles it too, so it may go into a snapshot or to a replica */
    cache_claim claim;
    chain in_claim;
    size_t cost; /* bytes, Lua's included */
    size_t source_len;
    char source[];
} cached_script;

static inline slice cache_source(const cached_script *script) { return (slice){script->source, script->source_len}; }

/* In lower case, with a NUL. */
void cache_digest(slice bytes, char sha[SHA_DIGITS + 1]);

/* `sha` in any letter case. NULL if there is none. */
cached_script *cache_find(slice sha);
/* Records a use by SHA-1. */
void cache_touch(cached_script *script);

typedef struct {
    cache_claim claim;
    size_t budget; /* for the compiler; 0 means any */
    bool replayed; /* decided elsewhere: it is taken if it compiles at all, and pushes no other out */
} cache_terms;

/* Finds the script, or compiles and adds it. Returns NULL with the whole error reply in `problem`. */
cached_script *cache_load(slice source, const cache_terms *terms, buf *problem);
/* Forgets the scripts, and closes the classic state. */
void cache_clear(void);

extern uint64_t cache_evictions;

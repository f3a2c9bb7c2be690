/* A library: the functions that one source registers when it is loaded. They live in the strict state. */
#pragma once

#include "ds/chain.h"
#include "script/routine.h"

typedef struct library library;

typedef struct {
    routine routine;
    library *library;
    chain in_library;
    slice description; /* `ptr` is NULL if it has none */
    slice folded_name; /* in lower case, since FCALL takes any */
} library_function;

struct library {
    chain in_set;
    chain functions; /* in the order of registration */
    size_t function_count;
    size_t bytes; /* outside Lua */
    slice name, source;
};

static inline library_function *library_function_of(chain *link) {
    return container_of(link, library_function, in_library);
}

/* What a client asks for is held to limits of time and memory. What a file or a master holds is not. */
typedef enum { LOAD_FOR_CLIENT, LOAD_REPLAYED } library_origin;

/* Compiles and runs the source, whose header has given `name`. No script may be running. Returns NULL with the whole
 * error reply in `problem`. */
library *library_load(slice name, slice source, library_origin origin, buf *problem);
void library_free(library *lib);

/* For sandbox_tables. */
void library_open_redis_for_loading(lua_State *lua);

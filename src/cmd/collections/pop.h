/* Popping from the first of several keys that has elements, now or once one has. */
#pragma once

#include "exec/blocking.h"

typedef struct {
    const slice *keys;
    size_t key_count;
    value_type type;
    int64_t deadline; /* 0 for a command that never blocks */
    bool from_back;
    size_t count;
} pop_request;

/* The collection to pop from. NULL if the client has been answered or blocked instead. */
object *pop_find_source(call *c, const pop_request *request);
/* Blocks the client, which must be allowed to. */
void pop_block(call *c, const pop_request *request);

/* Parses `key ... timeout`, as in BLPOP. */
bool pop_parse_blocking(call *c, pop_request *request);
/* Parses `[timeout] numkeys key ... front|back [COUNT count]`, as in LMPOP and BLMPOP. */
bool pop_parse_multi(call *c, bool blocking, const char *front, const char *back, pop_request *request);
/* A timeout in seconds, which may have a fraction. */
bool arg_decimal_deadline(call *c, size_t at, int64_t *deadline);

/* A point in a master's command stream, and the database that the stream has selected there. */
#pragma once

#include "base/compiler.h"

enum { REPL_ID_DIGITS = 40 };

typedef struct {
    char id[REPL_ID_DIGITS + 1];
    uint64_t offset;
    int db;
} repl_position;

/* What EVAL or FCALL runs. */
#pragma once

#include "script/header.h"
#include "script/vm.h"

typedef struct {
    const char *name; /* a script's SHA-1 */
    vm_dialect dialect;
    int function;   /* its reference in the registry of that dialect's state */
    unsigned flags; /* SCRIPT_*, in the strict dialect */
    bool in_library;
} routine;

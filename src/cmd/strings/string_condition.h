/* IFEQ, IFNE, IFDEQ and IFDNE: a string compared with a value, or with a value's digest. */
#pragma once

#include "exec/call.h"

typedef struct {
    bool by_digest, negated;
    size_t at; /* the operand's position, or 0 if there is no condition */
} string_condition;

/* Whether the words from `at` on are such an option and its operand. */
bool string_condition_named(const call *c, size_t at, string_condition *condition);
/* `o` is a string, or NULL, which equals nothing. False after an error reply. */
bool string_condition_check(call *c, const string_condition *condition, const object *o, bool *holds);

/* DIGEST, DELEX and DELIFEQ. */
extern const command_spec string_condition_commands[];

/* How many error replies there have been, by their first word. */
#pragma once

#include "base/slice.h"

/* Scripts can make up codes without end, so further ones count only toward the total. */
enum { MOST_ERROR_CODES = 128, LONGEST_ERROR_CODE = 32 };

typedef struct {
    char code[LONGEST_ERROR_CODE + 1]; /* fit for the name of an INFO field */
    uint64_t count;
} error_count;

void error_tally_add(slice error);
/* Takes the latest error back if it only repeats the one before it. */
void error_tally_drop_repeat(void);
void error_tally_reset(void);

uint64_t error_tally_total(void);
/* NULL past the last. */
const error_count *error_tally_at(size_t index);

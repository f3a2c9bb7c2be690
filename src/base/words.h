/* The quoting shared by inline commands and config files. */
#pragma once

#include "base/buf.h"

/* All zero is empty. The items point into `bytes`, and each has a NUL after it. */
typedef struct {
    slice *items;
    size_t count, capacity;
    buf bytes;
} word_list;

/* Replaces the content of `words`. Returns false for a quote left open or followed by more text. */
bool words_split(word_list *words, slice line);
void words_free(word_list *words);

/* Appends `word` in double quotes, as printable ASCII that words_split reads back. */
void words_quote(buf *out, slice word);
/* The same, but with no quotes if it reads back without. */
void words_quote_if_needed(buf *out, slice word);
